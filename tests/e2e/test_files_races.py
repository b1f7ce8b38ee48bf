"""Programs that are gone, with their files, within milliseconds. Each is a job whose process and
function have the same name."""

import json
import os
import re

import pytest

from harness import Trace, background, build, record
from harness.containers import Site
from vm.scenarios import HERE, Machine

RATE = 4000


def model():
    return build("hot.c", "-DNAME=job_0000")


def tally(trace):
    """The jobs that ran their own code, and those of them that have no name. None may have
    another's, and each miss must have been counted."""
    sampled, named = set(), set()
    for stack in trace.stacks():
        jobs = {name for name in stack.user if re.fullmatch(r"job_\d+", name)}
        assert jobs <= {stack.comm}
        named |= jobs
        if stack.comm.startswith("job_") and (jobs or "+0x" in stack.frames[-1]
                                              or "[unknown]" in stack.user):
            sampled.add(stack.comm)
    missed = json.loads(trace.read("check", "--json"))["counters"]["missed_pins"]
    assert len(sampled - named) <= missed
    return sampled, sampled - named


@pytest.mark.parametrize("count, milliseconds, allowed", [(100, 10, 0), (400, 1, 4)])
def test_brief_programs_that_are_deleted_at_once(tmp_path, count, milliseconds, allowed):
    sampled, unnamed = tally(record(tmp_path, "-F", RATE, "--", build("brief.c"), model(), count,
                                    milliseconds, cwd=tmp_path))
    assert len(sampled) >= 0.98 * count and len(unnamed) <= allowed


# Jobs from 9000 up run for 10 ms. Each line joins the cgroup just before its exec.
RACES = """
    in_group() { (echo 0 >"$cgroups$group/cgroup.procs" && exec "$@"); }
    mkdir scratch
    later umount scratch
    for round in $(seq ROUNDS); do
        mkdir -p image/{lower,upper,work,root}
        cp jobs/job_9000 jobs/job_9001 .
        cp jobs/job_9002 image/lower
        start_recording -G "$group" -F RATE -o "$out/$round.waybill"
        in_group ./brief model 30 1
        in_group ./job_9000 10
        rm job_9000
        mount -t tmpfs tmpfs scratch
        mv job_9001 scratch
        in_group scratch/job_9001 10
        umount scratch
        in_group unshare -m sh -c 'mount -t overlay overlay image/root \\
            -o lowerdir=image/lower,upperdir=image/upper,workdir=image/work &&
            exec image/root/job_9002 10'
        rm -r image
        for job in job_9003 job_9004; do
            cp jobs/$job in-place
            in_group links/$job 10
        done
        rm in-place
        stop_recording
    done
"""


@pytest.mark.parametrize("rounds", [1, pytest.param(50, marks=pytest.mark.slow)])
def test_races_under_load(tmp_path, rounds):
    site = Site(Machine(HERE, None, tmp_path / "site"))
    build("brief.c", to=site.stage / "brief")
    image = build("hot.c", "-DNAME=job_0000", to=site.stage / "model").read_bytes()
    longer = {f"job_{number}" for number in range(9000, 9005)}
    for folder in ("jobs", "links"):
        (site.stage / folder).mkdir()
    for name in longer:
        (site.stage / "jobs" / name).write_bytes(image.replace(b"job_0000", name.encode()))
        (site.stage / "jobs" / name).chmod(0o755)
        (site.stage / "links" / name).symlink_to("../in-place")
    busy = f"for _ in $(seq {os.cpu_count()}); do {build('hot.c')} 3600000 & done; wait"
    with background("sh", "-c", busy):
        site.run(RACES.replace("ROUNDS", str(rounds)).replace("RATE", str(RATE)))
    tallies = [tally(Trace(path)) for path in site.machine.folder.glob("*.waybill")]
    assert len(tallies) == rounds
    assert all(longer <= sampled - unnamed for sampled, unnamed in tallies), tallies
    assert sum(len(sampled - longer) for sampled, _ in tallies) >= 0.9 * 30 * rounds
    assert sum(len(unnamed) for _, unnamed in tallies) <= max(1, 0.01 * 30 * rounds)
