"""Tables, and results kept between runs."""

import json
import os
import platform
import sys
from importlib.metadata import version


def print_machine():
    packages = ("scikit-learn", "numpy", "scipy", "numba")
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in packages)
    )


def print_table(title, rows):
    """Print dicts with the same keys as a Markdown table."""
    if not rows:
        return
    lines = [list(rows[0]), *([str(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        print(
            "|", " | ".join(map(str.ljust, line, widths, strict=True)), "|", flush=True
        )


def progress(message):
    print(message, file=sys.stderr, flush=True)


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


def verdict(met):
    return "met" if met else "MISSED"


class Saved:
    """Results by key, kept in a JSON file if `path` is not None."""

    def __init__(self, path):
        self.path = path
        self.results = json.loads(path.read_text()) if path and path.exists() else {}
        self.n_reused = 0

    def get(self, key, compute):
        """Return the saved result, or else compute and save it."""
        if key in self.results:
            self.n_reused += 1
        else:
            self.results[key] = compute()
            if self.path:
                draft = self.path.with_suffix(".tmp")
                draft.write_text(json.dumps(self.results))
                draft.replace(self.path)
        return self.results[key]

    def print_reuse(self, what):
        if self.n_reused:
            print(
                f"\nREUSED: {self.n_reused} sets of {what} were read from "
                f"{self.path.name}, not measured in this run."
            )
