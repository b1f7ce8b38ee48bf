"""Recorders and targets that a test handles while they run."""

import contextlib
import json
import subprocess

from harness.needs import require_root
from harness.processes import TEXT, TIMEOUT, background, wait_until
from harness.traces import Trace
from harness.waybill import WAYBILL, waybill
from harness.workloads import build

FOREVER = 10**7  # milliseconds


def verdict(trace, status=None):
    """What `check` says of a trace, or None while there is none."""
    printed = waybill("check", "--json", trace.path, status=status).stdout
    return json.loads(printed) if printed else None


def await_samples(trace, count=1):
    wait_until(lambda: (verdict(trace) or {}).get("samples", 0) >= count, f"{count} samples")


@contextlib.contextmanager
def recorder(folder, *arguments, **options):
    """Gives a running `waybill record` and its trace."""
    require_root()
    trace = Trace(folder / "trace.waybill")
    with background(WAYBILL, "record", "-o", trace.path, *arguments,
                    **{"stderr": subprocess.PIPE, **TEXT, **options}) as process:
        yield process, trace


@contextlib.contextmanager
def crowd(threads, milliseconds):
    """Gives a process whose threads all exist. Its `work()` sets them going, and waits."""
    with background(build("crowd.c"), threads, milliseconds, stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.work = lambda: process.communicate(timeout=TIMEOUT)
        yield process
