"""Whole processes: running one, and measuring its memory."""

import subprocess
import sys
from pathlib import Path

LEASTWISE = Path(sys.executable).with_name("leastwise")
# A process inherits its parent's peak memory, so a small one stands between us and the one that is measured.
_MEASURE = """import resource, subprocess, sys
if cap := int(sys.argv[1]):
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
subprocess.run(sys.argv[2:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"""


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)


def peak(command, cap=0):
    """The most resident memory. With a cap, in bytes, the system refuses the process any more than that."""
    return f"{int(run(sys.executable, '-c', _MEASURE, cap, *command).stderr.split()[-1]) / 1024:,.0f} MB"
