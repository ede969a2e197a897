"""Hypothesis profiles, and the rule that a run with all its data skips nothing.

`pytest --hypothesis-profile=thorough` runs the long profile.
"""

import os

import pytest
from hypothesis import HealthCheck, settings

from sklearn_regpriors._estimators import noise_memo

SEEDED = {
    "derandomize": True,
    "database": None,
    "deadline": None,
    "suppress_health_check": [HealthCheck.too_slow],
}
settings.register_profile("quick", max_examples=40, **SEEDED)
settings.register_profile("thorough", max_examples=4000, **SEEDED)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def forget_other_tests():
    noise_memo.forget()


class FailOnSkip:
    """Fail a run in which a test, a doctest or a whole module was skipped."""

    def __init__(self):
        self.skipped = []

    def pytest_runtest_logreport(self, report):
        if report.skipped:
            self.skipped.append(report.nodeid)

    pytest_collectreport = pytest_runtest_logreport

    def pytest_sessionfinish(self, session):
        if self.skipped and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        for name in self.skipped:
            message = f"FAILED {name} - skipped, though SKLEARN_REGPRIORS_DATA is set"
            terminalreporter.write_line(message, red=True)


def pytest_configure(config):
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers use the cores
    if os.environ.get("SKLEARN_REGPRIORS_DATA"):
        config.pluginmanager.register(FailOnSkip())
