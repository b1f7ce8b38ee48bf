"""Runs the program under test: build/waybill, or $WAYBILL."""

import os
from pathlib import Path

from harness.processes import run

REPOSITORY = Path(__file__).resolve().parents[2]
WAYBILL = Path(os.environ.get("WAYBILL", REPOSITORY / "build/waybill")).resolve()
NOBODY = 65534


def waybill(*arguments, unprivileged=False, **options):
    """Takes the options of run()."""
    if not unprivileged or os.geteuid() != 0:
        return run(WAYBILL, *arguments, **options)
    # By descriptor, since the checkout may be in a folder that only root can enter.
    with open(WAYBILL, "rb") as program:
        return run(WAYBILL, *arguments, executable=f"/proc/self/fd/{program.fileno()}",
                   pass_fds=[program.fileno()], user=NOBODY, group=NOBODY, extra_groups=[],
                   **{"cwd": "/", **options})
