"""Real recordings that the tests of several exports share, as fixtures for any test.

In each, the recorded programs are gone, and another program is at every path that they had.
For kernel modules, take the fixture kernel_trace.
"""

import shutil
from pathlib import Path

import pytest

from harness.containers import Site
from harness.processes import run
from harness.traces import Trace, record
from harness.workloads import build
from vm.scenarios import HERE, Machine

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
    """Two runc containers have /app/server: in one it calls serve_red, in the other serve_blue.

    The trace's `kept` has a copy of each, as red/server and blue/server, and `ids` their ids.
    """
    folder = tmp_path_factory.mktemp("containers")
    machine = Machine(HERE, None, folder / "site")
    site, ids = Site(machine), {}
    for colour, padding, milliseconds in (("red", 16, 200), ("blue", 64, 100)):
        kept = build("hot.c", "-static", f"-DNAME=serve_{colour}", f"-falign-functions={padding}",
                     to=folder / "kept" / colour / "server")
        shutil.copytree(kept.parent, site.stage / colour / "lower/app")
        ids[colour] = site.container(colour, "/app/server", milliseconds)
    result = site.run("""
        mount_overlay red
        mount_overlay blue
        start_recording -G "$group" -F 997 -o "$out/trace.waybill"
        contain red
        contain blue
        stop_recording
    """)
    for colour in ids:
        build("hot.c", "-g", "-DNAME=impostor", to=site.disk / colour / "lower/app/server")
    trace = Trace(machine.folder / "trace.waybill", result)
    trace.kept, trace.ids = folder / "kept", ids
    return trace
