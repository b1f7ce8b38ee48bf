"""What --off-cpu costs a program that switches 100,000 times a second."""

import os
import subprocess
import tempfile

from measure import HERE, WAYBILL, cost_of, medians, show, start


def record(*arguments):
    return [WAYBILL, "record", "-q", "-e", "cpu-clock", *arguments]


def outside(switcher):
    with start(record("--off-cpu", "--", "sh", "-c", "echo; exec cat"),
               stdin=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        return float(cost_of(switcher).output)


def recorders_own(switcher):
    cost = cost_of(record("--off-cpu", "--", *switcher))
    return cost.cpu - float(cost.output) - cost_of(record("--off-cpu", "--", "true")).cpu


def main():
    cost_of(["cc", "-O2", "-pthread", "-D_GNU_SOURCE", "-o", "switcher", HERE / "switcher.c"])
    switcher = ["./switcher", cost_of(["./switcher"]).output.strip()]
    trials = {
        "not recorded": lambda: float(cost_of(switcher).output),
        "recorded": lambda: float(cost_of(record("--", *switcher)).output),
        "recorded with --off-cpu": lambda: float(
            cost_of(record("--off-cpu", "--", *switcher)).output),
        "outside the scope of an --off-cpu recording": lambda: outside(switcher),
        "the recorder's own, past its start": lambda: recorders_own(switcher),
    }
    show("CPU time for 100,000 switches")
    for name, seconds in zip(trials, medians(*trials.values())):
        show(name, f"{seconds:.3f} s")
    show("the trace", f"{os.path.getsize('trace.waybill.old') / 1000:.0f} kB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
