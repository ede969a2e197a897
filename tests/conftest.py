"""Hypothesis profiles: `pytest --hypothesis-profile=thorough` runs the long one."""

from hypothesis import HealthCheck, settings

SEEDED = {
    "derandomize": True,
    "database": None,
    "deadline": None,
    "suppress_health_check": [HealthCheck.too_slow],
}
settings.register_profile("quick", max_examples=40, **SEEDED)
settings.register_profile("thorough", max_examples=4000, **SEEDED)
settings.load_profile("quick")
