"""Real recordings that the tests of several exports share, as fixtures for any test.

In each, the recorded programs are gone, and another program is at every path that they had.
For kernel modules, take the fixture kernel_trace.
"""

import shutil
from pathlib import Path

import pytest

from harness.processes import run
from harness.traces import record
from harness.workloads import build

# Relocations let BOLT move functions. Source order puts the cold ones first.
MEDLEY_FLAGS = ("-g", "-Wl,--emit-relocs", "-fno-toplevel-reorder", "-fno-reorder-functions")


def replace_with_impostor(*paths):
    for path in paths:
        path.unlink()
        build("hot.c", "-g", "-DNAME=impostor", to=path)


def record_each(folder, programs, *options):
    """Records builds of hot.c, one after another."""
    return record(folder, *options, "--", "sh", "-c", 'for app; do "$app" 40; done', "-", *programs)


def record_medley(folder, *options):
    """Records medley.c with a stripped library. The trace's `kept` has both files, unstripped."""
    kept, installed = folder / "kept", folder / "installed"
    library = build("medley_library.c", *MEDLEY_FLAGS, "-shared", "-fPIC",
                    "-Wl,-soname,libmedley.so", name="libmedley.so")
    build("medley.c", *MEDLEY_FLAGS, library, "-Wl,-rpath,$ORIGIN", to=kept / "medley")
    shutil.copy(library, kept)
    shutil.copytree(kept, installed)
    run("strip", installed / "libmedley.so")
    trace = record(folder, *options, "--", installed / "medley")
    Path(trace.result.stdout.strip()).unlink()
    replace_with_impostor(*installed.iterdir())
    trace.kept, trace.installed = kept, installed
    return trace


@pytest.fixture(scope="session")
def medley(tmp_path_factory):
    """User, library, unnamed, kernel, vDSO and JIT frames: see workloads/medley.c."""
    return record_medley(tmp_path_factory.mktemp("medley"))


@pytest.fixture(scope="session")
def embedded_medley(tmp_path_factory):
    """The same, with --embed."""
    return record_medley(tmp_path_factory.mktemp("embedded"), "--embed")


@pytest.fixture(scope="session")
def two_containers(tmp_path_factory):
    """Two roots run /app/server at once: in one it calls serve_red, in the other serve_blue.

    The trace's `kept` has a copy of each, as red/server and blue/server.
    """
    folder = tmp_path_factory.mktemp("containers")
    colours = ("red", "blue")
    for colour, padding in zip(colours, (16, 64)):
        kept = build("hot.c", "-static", f"-DNAME=serve_{colour}", f"-falign-functions={padding}",
                     to=folder / "kept" / colour / "server")
        shutil.copytree(kept.parent, folder / colour / "app")
    start = "unshare --mount --pid --fork --root={} /app/server {} &"
    trace = record(folder, "--", "sh", "-c",
                   f"{start.format('red', 200)} {start.format('blue', 100)} wait", cwd=folder)
    replace_with_impostor(*(folder / colour / "app/server" for colour in colours))
    trace.kept = folder / "kept"
    return trace
