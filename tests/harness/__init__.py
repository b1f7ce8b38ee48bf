"""What the end-to-end tests share.

    from harness import build, record

    def test_hot(tmp_path):
        trace = record(tmp_path, "--", build("hot.c"), 200)
        assert trace.stacks().share("main", "hot") > 0.9
"""

from harness.needs import require, require_programs, require_root
from harness.processes import background, run, wait_until
from harness.stacks import Stack, Stacks
from harness.traces import Trace, record, recording
from harness.waybill import REPOSITORY, WAYBILL, waybill
from harness.workloads import WORKLOADS, build

__all__ = [
    "REPOSITORY", "WAYBILL", "WORKLOADS", "Stack", "Stacks", "Trace", "background", "build",
    "record", "recording", "require", "require_programs", "require_root", "run", "wait_until",
    "waybill",
]
