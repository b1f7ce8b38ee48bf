"""Finding a debug file inside a root, and refusing the wrong one."""

import os

import pytest

from harness import build, elves, run
from inspection import inspect

ONE_ID = "-Wl,--build-id=0x0123456789abcdef"


def search(root):
    return dict(inspect("debug", root / "usr/bin/app", root, "/usr/bin/app"))


def app(root, *flags):
    return build("hot.c", *flags, to=root / "usr/bin/app")


@pytest.mark.parametrize("place", ["/usr/bin", "/usr/bin/.debug", "/usr/lib/debug/usr/bin",
                                   "/usr/lib/debug/bin"])
def test_a_debuglink_is_followed_and_its_crc_checked(tmp_path, place):
    path = f"{place}/app.debug"
    debug = elves.split_debug(app(tmp_path, "-Wl,--build-id=none"), tmp_path / path[1:], link=True)
    assert search(tmp_path) == {path: "found"}
    debug.write_bytes(debug.read_bytes() + b"\0")
    assert "CRC" in search(tmp_path)[path]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_a_file_is_found_by_build_id(tmp_path, linker):
    program = app(tmp_path, f"-fuse-ld={linker}", "-Wl,--build-id")
    elves.split_debug(program, elves.build_id_path(tmp_path, program))
    assert list(search(tmp_path).values()) == ["found"]


@pytest.mark.parametrize("flags, is_split, reason", [
    (["-O0"], True, "its build-id is"),
    ([ONE_ID, "-O0"], True, "it is for other code"),
    ([ONE_ID, "-DNAME=other"], True, "its CRC"),
    ([ONE_ID, "-Wl,-z,now"], False, "other code"),
])
def test_another_builds_file_is_refused(tmp_path, flags, is_split, reason):
    program = app(tmp_path, ONE_ID)
    debug = elves.split_debug(program, tmp_path / "usr/bin/app.debug", link=True)
    build("hot.c", *flags, to=debug)
    if is_split:
        run("objcopy", "--only-keep-debug", debug)
    assert reason in search(tmp_path)["/usr/bin/app.debug"]


def test_no_link_leads_out_of_the_root_and_no_fifo_is_opened(tmp_path):
    root = tmp_path / "root"
    outside = elves.split_debug(app(root), tmp_path / "app.debug", link=True)
    (root / "usr/bin/app.debug").symlink_to(outside)
    (root / "usr/bin/.debug").symlink_to("../../..")
    fifo = elves.build_id_path(root, root / "usr/bin/app")
    fifo.parent.mkdir(parents=True)
    os.mkfifo(fifo)
    assert search(root) == {f"/{fifo.relative_to(root)}": "not a regular file"}
    os.link(outside, root / "app.debug")
    assert search(root)["/usr/bin/.debug/app.debug"] == "found"
