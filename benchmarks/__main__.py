"""Run suites of jobs, each in its own process, and print or write the table."""

import argparse
import ast
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from benchmarks.job import Outcome, Rival, race
from benchmarks.tables import row, table

FOLDER = Path(__file__).parent / "suites"
SUITES = sorted(path.stem for path in FOLDER.glob("[a-z]*.py"))
PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
SECTION = "\n### "


def run_suite(name: str, only: str) -> None:
    """Print one JSON line for each job. A suite is a module whose `jobs(folder)` yields them one by one."""
    with tempfile.TemporaryDirectory() as folder:
        for job in import_module(f"benchmarks.suites.{name}").jobs(Path(folder)):
            if re.search(only, job.name):
                print(json.dumps(asdict(race(job))), flush=True)


def outcomes_of(name: str, only: str) -> Iterator[Outcome]:
    # Peers get the BLAS kernels that suit this processor, whatever the environment pins, and scripts get
    # cached bytecode, as they do once installed.
    pins = ("OPENBLAS_", "PYTHONDONTWRITEBYTECODE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(pins)}
    command = [sys.executable, "-m", "benchmarks", name, "--child", "--only", only]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
        for fields in (json.loads(line) for line in child.stdout if line.startswith('{"name"')):
            outcome = Outcome(**fields | {"rivals": [Rival(**rival) for rival in fields["rivals"]]})
            print(row(outcome), end="", flush=True)
            yield outcome
    if child.returncode:
        sys.exit(f"The suite {name} failed.")


def write(name: str, outcomes: list[Outcome]) -> None:
    """Replace the section that has the first line of the suite's docstring as its heading."""
    title = ast.get_docstring(ast.parse((FOLDER / f"{name}.py").read_text())).splitlines()[0]
    heading = f"\n### {title.rstrip('.')}\n"
    before, _, after = PAGE.read_text().partition(heading)
    PAGE.write_text(f"{before}{heading}\n{table(outcomes)}{''.join(after.partition(SECTION)[1:])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; the default is all")
    parser.add_argument("--only", default="", help="run the jobs whose names match this pattern")
    parser.add_argument("--write", action="store_true", help="put their tables in docs/performance.md")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write and arguments.only:
        parser.error("--write takes whole suites, so leave out --only")
    if arguments.child:
        run_suite(arguments.suites[0], arguments.only)
        return
    for name in arguments.suites or SUITES:
        outcomes = list(outcomes_of(name, arguments.only))
        if arguments.write and outcomes:
            write(name, outcomes)


if __name__ == "__main__":
    main()
