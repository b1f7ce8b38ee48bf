"""Where a trace goes: its mode and owner, symlinks, pipes and failed writes.

`record` and `merge` share that code, so what needs no recording is tried with the quicker `merge`.
"""

import os
import pty
import resource
import stat
import subprocess

import pytest

from harness import REPOSITORY, WAYBILL, Trace, background, build, record, require_root, waybill

SAMPLE = REPOSITORY / "tests/traces/segments.waybill"
SUDO_USER, STRANGER = 4001, 4002
SUDO = {**os.environ, "SUDO_UID": str(SUDO_USER), "SUDO_GID": "4003"}


def write(path, **options):
    return waybill("merge", "-o", path, SAMPLE, **options)


def assert_whole(data):
    waybill("check", "-", input=data, text=False)


def link(path, target, owner):
    require_root()
    path.symlink_to(target)
    os.lchown(path, owner, owner)


def test_a_recording_is_private_to_the_user_who_ran_sudo(tmp_path):
    status = record(tmp_path, "--", "true", env=SUDO, umask=0).path.stat()
    assert (status.st_mode, status.st_uid, status.st_gid) == (stat.S_IFREG | 0o600, SUDO_USER, 4003)


def test_an_earlier_file_is_moved_and_never_written_to(tmp_path):
    out, victim = tmp_path / "out", tmp_path / "victim"
    victim.write_text("precious")
    os.link(victim, out)
    (tmp_path / "out.old").symlink_to("victim")
    write(out)
    assert victim.read_text() == (tmp_path / "out.old").read_text() == "precious"
    assert_whole(out.read_bytes())


@pytest.mark.parametrize("target, path", [
    ("safe/victim", "link"), ("safe/new", "link"), ("safe", "link/victim"), ("safe", "link/new"),
    ("safe/victim", "ours"),
])
def test_a_symlink_that_another_user_planted_is_refused(tmp_path, target, path):
    (tmp_path / "safe").mkdir()
    (tmp_path / "safe/victim").write_text("precious")
    link(tmp_path / "link", target, STRANGER)
    link(tmp_path / "ours", "link", 0)
    result = record(tmp_path, "--", "touch", tmp_path / "safe/ran", name=path, env=SUDO, status=1)
    assert "symlink that belongs to another user" in result.result.stderr
    assert os.listdir(tmp_path / "safe") == ["victim"]
    assert (tmp_path / "safe/victim").read_text() == "precious"


@pytest.mark.parametrize("owner", [0, SUDO_USER])
def test_the_users_own_symlinks_are_followed(tmp_path, owner):
    (tmp_path / "disk").mkdir()
    link(tmp_path / "folder", tmp_path / "disk", owner)
    link(tmp_path / "out", "folder/../folder/real", owner)
    for _ in range(2):
        write(tmp_path / "out", env=SUDO)
    assert (tmp_path / "out").is_symlink()
    assert sorted(os.listdir(tmp_path / "disk")) == ["real", "real.old"]


@pytest.mark.parametrize("path, cause", [
    ("missing/out", "no such file"), (".", "is a directory"), ("file/", "not a directory"),
    ("file/out", "not a directory"), ("loop", "too many levels"), ("file", "cannot keep"),
    ("/dev/full", "no space left"),
])
def test_an_output_that_cannot_be_written_says_why(tmp_path, path, cause):
    (tmp_path / "file").write_text("precious")
    (tmp_path / "file.old").mkdir()
    (tmp_path / "loop").symlink_to("loop")
    assert cause in write(path, cwd=tmp_path, status=1).stderr
    assert sorted(os.listdir(tmp_path)) == ["file", "file.old", "loop"]
    assert (tmp_path / "file").read_text() == "precious"


@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
def test_a_recording_goes_down_a_pipe_apart_from_its_commands_output(path):
    require_root()
    result = waybill("record", "-o", path, "--", "echo", "greeting", text=False)
    assert_whole(result.stdout)
    assert b"greeting\n" in result.stderr


def test_devices_fifos_and_descriptors_are_written_in_place(tmp_path):
    write("/dev/null")
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode)
    os.mkfifo(tmp_path / "fifo")
    with background("cat", tmp_path / "fifo", stdout=subprocess.PIPE) as reader:
        write(tmp_path / "fifo")
        assert_whole(reader.stdout.read())
    with open(tmp_path / "file", "wb") as file:
        write(f"/dev/fd/{file.fileno()}", pass_fds=[file.fileno()])
    assert_whole((tmp_path / "file").read_bytes())
    assert sorted(os.listdir(tmp_path)) == ["fifo", "file"]


def test_another_users_fifo_is_refused(tmp_path):
    require_root()
    os.mkfifo(tmp_path / "fifo")
    os.chown(tmp_path / "fifo", STRANGER, STRANGER)
    assert "belongs to another user" in write(tmp_path / "fifo", status=1).stderr


def test_a_terminal_is_refused():
    ours, theirs = pty.openpty()
    with open(ours), open(theirs):
        for path in ("-", os.ttyname(theirs)):
            assert "terminal" in write(path, stdout=theirs, status=1).stderr


def test_a_reader_that_goes_away_ends_the_recording_with_its_cause():
    require_root()
    with background(build("hot.c"), 100000) as target, \
            background(WAYBILL, "record", "-o", "-", "-p", target.pid, stdout=subprocess.PIPE,
                       stderr=subprocess.PIPE) as recorder:
        recorder.stdout.read(1)
        recorder.stdout.close()
        assert recorder.wait(60) == 1
        assert b"broken pipe" in recorder.stderr.read()


def test_a_failed_write_ends_the_recording_and_leaves_the_rest_readable(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (24000, 24000))

    with background(build("hot.c"), 100000) as target:
        trace = record(tmp_path, "-F", 4000, "-p", target.pid, preexec_fn=limit, status=1)
    assert "file too large" in trace.result.stderr
    assert "unfinished" in Trace(trace.path).read("check", status=3)
    assert trace.stacks().share("main", "hot") > 0.9
