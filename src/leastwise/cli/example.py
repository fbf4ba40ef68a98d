"""`leastwise example`."""

import sys
from importlib.resources import files


def example() -> None:
    """Print a small table of synthetic house sales, as CSV, to try things on."""
    sys.stdout.write((files("leastwise") / "examples" / "houses.csv").read_text(encoding="utf-8"))
