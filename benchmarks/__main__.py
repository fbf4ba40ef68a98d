"""Run suites of jobs, each in its own process, and print or write the table."""

import argparse
import ast
import json
import os
import platform
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.job import timed

FOLDER = Path(__file__).parent / "suites"
SUITES = sorted(path.stem for path in FOLDER.glob("[a-z]*.py"))
PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
START, END = "<!-- table -->\n", "<!-- end of table -->\n"
HEADER = """| Job | Leastwise | Fastest peer | Ratio | Target | Other peers, and notes |
|---|--:|---|--:|--:|---|
"""


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def run_suite(name: str, only: str) -> None:
    """Print one JSON line for each job. A suite is a module whose `jobs(folder)` yields them one by one."""
    with tempfile.TemporaryDirectory() as folder:
        for job in import_module(f"benchmarks.suites.{name}").jobs(Path(folder)):
            if only not in job.name:
                continue
            seconds, answer = timed(job.ours)
            peers = []
            for peer, contestant in job.peers.items():
                theirs, their_answer = timed(contestant)
                gap = job.compare(answer, their_answer)
                peers.append(
                    (
                        theirs,
                        f"{peer} {duration(theirs)}"
                        + ("" if gap <= job.tolerance else f" (off by {gap:.0e})"),
                    )
                )
            peers.sort()
            ratio = peers[0][0] / seconds
            others = [text for _, text in peers[1:]] + ([job.note()] if job.note else [])
            target = (
                ""
                if job.target is None
                else f"{job.target:.3g}×" + ("" if ratio >= job.target else " missed")
            )
            cells = [
                job.name,
                duration(seconds),
                peers[0][1],
                f"{ratio:.{2 if ratio < 1.1 else 1 if ratio < 20 else 0}f}×",
                target,
                "; ".join(others),
            ]
            print(json.dumps(cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; the default is all")
    parser.add_argument("--only", default="", help="run the jobs with this text in their names")
    parser.add_argument("--write", action="store_true", help="put the table in docs/performance.md")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        run_suite(arguments.suites[0], arguments.only)
        return
    # Peers get the BLAS kernels that suit this processor, whatever the environment pins.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    table = f"Python {platform.python_version()}, {os.cpu_count()} cores.\n"
    for name in arguments.suites or SUITES:
        heading = ast.get_docstring(ast.parse((FOLDER / f"{name}.py").read_text())).splitlines()[0]
        table += f"\n### {heading.rstrip('.')}\n\n{HEADER}"
        command = [sys.executable, "-m", "benchmarks", name, "--child", "--only", arguments.only]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
            for line in child.stdout:
                if line.startswith('["'):
                    table += (row := f"| {' | '.join(json.loads(line))} |\n")
                    print(row, end="", flush=True)
        if child.returncode:
            sys.exit(f"The suite {name} failed.")
    if arguments.write:
        page = PAGE.read_text()
        PAGE.write_text(page[: page.index(START)] + START + table + page[page.index(END) :])


if __name__ == "__main__":
    main()
