"""Long recordings: --keep-last, saving with SIGUSR2, and --max-size."""

import contextlib
import json
import os
import signal
import subprocess

import pytest

from harness import (WAYBILL, Trace, background, build, record, require_root, wait_until,
                     waybill)

SECOND = 10**9


def verdict(path, status=None):
    return json.loads(waybill("check", "--json", path, status=status).stdout)


def has_dropped_segments(path):
    result = waybill("check", "--json", path, status=None)
    return result.stdout and any(recording["skipped_ns"]
                                 for recording in json.loads(result.stdout)["recordings"])


@contextlib.contextmanager
def rolling(folder):
    """Gives a recorder that keeps a second of a busy process, once it has dropped what is older."""
    require_root()
    path = folder / "trace.waybill"
    program = build("hot.c", to=folder / "hot")
    with background(program, 1e6) as target:
        program.unlink()
        with background(WAYBILL, "record", "--keep-last", "1s", "-p", target.pid, "-o", path,
                        stderr=subprocess.PIPE, text=True) as recorder:
            wait_until(lambda: has_dropped_segments(path), "the oldest segment to go")
            yield recorder, Trace(path)


def assert_holds_the_last_second(trace, status):
    recording, = verdict(trace.path, status)["recordings"]
    assert recording["skipped_ns"] > 0 and recording["duration_ns"] >= SECOND
    assert trace.stacks().share("main", "hot") > 0.9
    assert trace.objects_named("hot")[0]["build_id"]
    assert [process["name"] for process in trace.processes()] == ["hot"]


def test_sigusr2_saves_complete_traces_and_recording_goes_on(tmp_path):
    saves = [Trace(tmp_path / f"trace.{number}.waybill") for number in (1, 2)]
    with rolling(tmp_path) as (recorder, trace):
        for save in saves:
            recorder.send_signal(signal.SIGUSR2)
            wait_until(save.path.exists, "the saved trace")
        saved_until = saves[1].samples()[-1]["time_ns"]
        wait_until(lambda: trace.samples()[0]["time_ns"] > saved_until, "all that was saved to go")
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == 0
        assert "trace.2.waybill" in recorder.stderr.read()
    parts = [trace, *saves]
    assert sorted(os.listdir(tmp_path)) == sorted(part.path.name for part in parts)
    for part in parts:
        assert_holds_the_last_second(part, 0)

    # The saves overlap, the last part need not adjoin them, and they are given out of order.
    merged = Trace(tmp_path / "merged")
    waybill("merge", "-o", merged.path, *(part.path for part in parts))
    times = {sample["time_ns"] for part in parts for sample in part.samples()}
    assert verdict(merged.path, 0)["samples"] == len(times)


def test_a_killed_recorder_leaves_the_newest_segments(tmp_path):
    with rolling(tmp_path) as (recorder, trace):
        recorder.kill()
        recorder.wait()
    assert_holds_the_last_second(trace, 3)
    assert len(verdict(trace.path)["damage"]) == 1


@pytest.mark.parametrize("path", ["-", "/dev/null"])
def test_keep_last_needs_a_file(path):
    require_root()
    result = waybill("record", "--keep-last", "1s", "-o", path, "--", "true", status=2)
    assert "regular file" in result.stderr


def test_max_size_stops_with_a_complete_trace(tmp_path):
    limit = 64 * 1024
    with background(build("hot.c"), 1e6) as target:
        trace = record(tmp_path, "-F", 10000, "--max-size", "64KiB", "-p", target.pid)
    assert "--max-size" in trace.result.stderr
    assert limit / 2 < verdict(trace.path, 0)["size"] <= limit
    assert trace.stacks().share("main", "hot") > 0.9
