"""The recorder is root and reads files that a container controls. Each of these is in its way, and
the program that runs after them must still be named."""

import os
import random
import shutil
import subprocess

import pytest

from harness import (WAYBILL, Trace, background, build, elves, record, recording, run, wait_until,
                     waybill)
from harness.programs import assert_ran, loader, places, plugin, program
from harness.stalling import stalling_folder

HUGE = 1 << 40


def test_malformed_and_huge_tables(tmp_path):
    steps, names = [], [".symtab", ".strtab", ".shstrtab", ".dynsym", ".eh_frame", ".eh_frame_hdr",
                        ".debug_info", ".debug_line", ".note.gnu.build-id"]
    for number, name in enumerate(names):
        level = "-O1" if number else "-Os"  # so that the first has no twin to lend it names
        sparse = plugin("damaged", tmp_path / f"sparse{number}.so", "-g", level)
        elves.move_section(sparse, name, 1 << 20, HUGE // 2)
        os.truncate(sparse, HUGE)
        noisy = plugin("damaged", tmp_path / f"noisy{number}.so", "-g")
        _, _, offset, size = elves.section(noisy, name)
        elves.patch(noisy, offset, f"{size}s", random.Random(number).randbytes(size))
        steps += [step for path in (sparse, noisy) for step in ("map", path, 0, "run", 20)]
    vast = plugin("damaged", tmp_path / "vast.so")
    elves.patch(vast, 64 + 32, "2Q", HUGE, HUGE)
    os.truncate(vast, HUGE)
    trace = record(tmp_path, "--", loader(), *steps, "map", vast, 0, "run", 20, "burn", 200)
    assert_ran(trace.stacks(), "main", ..., "own")
    assert trace.objects_named("sparse0.so")[0]["names"] == "unreadable"


def test_a_library_truncated_while_it_is_read(tmp_path):
    steps = [step for number in range(40) for path in [plugin("cut", tmp_path / f"{number}.so")]
             for step in ("map", path, 0, "run", 1 + number / 2, "shell", f": >{path}")]
    assert_ran(record(tmp_path, "--", loader(), *steps, "burn", 200).stacks(), "main", ..., "own")


@pytest.fixture
def jail(tmp_path):
    root = tmp_path / "jail"
    (root / "tmp").mkdir(parents=True)
    build("jit.c", "-static", to=root / "jit")
    shutil.copy("/bin/busybox", root / "sh")
    return root


def record_jailed(root, script):
    return record(root.parent, "--", "unshare", "--pid", "--fork", f"--root={root}", "/sh", "-c",
                  script)


@pytest.mark.parametrize("kind", ["fifo", "device", "link", "climbing link", "sparse", "noise"])
def test_a_perf_map_that_is_a_trap(jail, kind):
    trap, secret = jail / "tmp/perf-1.map", jail.parent / "secret"
    secret.write_text("1000 800000000000 leaked\n")
    {"fifo": lambda: os.mkfifo(trap),
     "device": lambda: run("mknod", trap, "c", 1, 5),
     "link": lambda: trap.symlink_to(secret),
     "climbing link": lambda: trap.symlink_to("../../secret"),
     "sparse": lambda: run("truncate", "-s", HUGE, trap),
     "noise": lambda: trap.write_bytes(random.Random(1).randbytes(1 << 20))}[kind]()
    stacks = record_jailed(jail, "exec /jit").stacks()
    assert stacks.count("main", "run_first") >= 200 and "leaked" not in stacks.names


def test_a_debug_file_is_not_fetched_from_outside_the_root(jail):
    app = program("leaked", jail / "app", "-static")
    outside = elves.split_debug(app, jail.parent / "app.debug", link=True)
    (jail / "app.debug").symlink_to(outside)
    (jail / ".debug").symlink_to("..")
    fifo = elves.build_id_path(jail, app)
    fifo.parent.mkdir(parents=True)
    os.mkfifo(fifo)
    trace = record_jailed(jail, "exec /app")
    assert "leaked" not in trace.stacks().names
    assert trace.objects_named("app")[0]["samples"] >= 100


def test_a_stalled_filesystem_costs_only_its_own_files(tmp_path):
    library, trace = plugin("stalled", tmp_path / "library.so"), Trace(tmp_path / "trace.waybill")
    steps = [step for number in range(100) for step in ("map", f"mount/{number}", 0)]
    # The pause lets the files above take all the threads that they can.
    steps += ["run", 200, "shell", "sleep 2",
              "open", plugin("healthy", tmp_path / "healthy.so"), "run", 200]
    with stalling_folder(tmp_path / "mount", library.read_bytes(), "loader"):
        # The kernel keeps the recorder from being reaped until the filesystem has gone.
        with background("setsid", "--fork", WAYBILL, "record", "--", loader(), *steps,
                        cwd=tmp_path):
            wait_until(lambda: waybill("check", trace.path, status=None).returncode == 0,
                       "a finished trace")
    assert_ran(trace.stacks(), "main", "run", "enter", "healthy")
    stalled, = trace.objects_named("99")
    assert stalled["samples"] >= 100
    assert stalled["locations"][0]["seen_as"] == f"{tmp_path}/mount/99"
    assert "99: unreadable" in trace.read("report")


def test_a_stalled_filesystem_that_comes_back(tmp_path):
    def has_given_up():
        return '"unreadable"' in waybill("objects", "--json", trace.path).stdout

    library = plugin("late", tmp_path / "library.so")
    with stalling_folder(tmp_path / "mount", library.read_bytes(), "loader") as recovered:
        with background(loader(), "map", tmp_path / "mount/file", 0, "pause", "run", 600, "pause",
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
            process.stdout.readline()
            with recording(tmp_path, "-p", process.pid) as trace:
                try:
                    wait_until(has_given_up, "the recorder to give up")
                finally:
                    recovered.set()
                process.stdin.write(b"\n")
                process.stdout.readline()
    assert_ran(trace.stacks(), "main", "run", "enter", "late")


def test_a_filesystem_that_refuses_root(tmp_path):
    library, path = plugin("refused", tmp_path / "library.so"), tmp_path / "mount/file"
    with stalling_folder(path.parent, library.read_bytes(), "loader", refuses=True):
        trace = record(tmp_path, "--", loader(), "map", path, 0, "run", 200)
    refused, = trace.objects_named("file")
    assert refused["samples"] >= 100 and places(refused) == {(str(path), str(path))}
    assert "file: unreadable" in trace.result.stderr
