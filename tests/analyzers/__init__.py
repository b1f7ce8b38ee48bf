"""Runs perf, hotspot's parser and LLVM's tools, and reads what they print.

Most of them fail with exit status 0, so tests assert names and counts.
"""

import os
import tempfile

from harness import require_programs, run


def analyze(*command, **options):
    """Runs a tool with no cache, no symbol server and no vmlinux at hand."""
    require_programs(command[0])
    with tempfile.TemporaryDirectory() as home:
        environment = {"PATH": os.environ["PATH"], "HOME": home, "DEBUGINFOD_URLS": ""}
        return run(*command, **{"env": environment, "cwd": home, **options})
