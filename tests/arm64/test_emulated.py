"""The arm64 build and arm64 programs under qemu-user, which needs no guest."""

import shutil

import pytest

from arm64.guest import CROSS, cross_build, cross_built_waybill
from harness import REPOSITORY, WAYBILL, require, require_programs, run

FROZEN = sorted((REPOSITORY / "tests/traces").glob("*.waybill"))


@pytest.fixture
def emulator():
    require_programs("qemu-aarch64")
    return shutil.which("qemu-aarch64")


@pytest.mark.parametrize("trace", FROZEN, ids=lambda path: path.stem)
@pytest.mark.parametrize("command", [
    "report", "objects --json", "processes", "script", "check",
    *(f"export -o - --format {name}" for name in ("folded", "html", "pprof", "firefox",
                                                  "speedscope"))])
def test_both_builds_read_a_trace_alike(emulator, trace, command):
    """Among other things, `char` is unsigned on arm64."""
    here, there = (run(*program, *command.split(), trace, text=False).stdout
                   for program in ([WAYBILL], [emulator, cross_built_waybill()]))
    assert here and here == there


@pytest.mark.slow
def test_every_instruction_of_a_lazily_bound_program(emulator, tmp_path):
    stepper = REPOSITORY / "build/stepper"
    require(stepper.exists(), "build/stepper, which `make unit` builds")
    program = cross_build("stepped.c", "-Wl,-z,lazy", to=tmp_path / "stepped")
    *faults, totals = run(stepper, "--qemu", emulator, "-L", CROSS / "sysroot", program,
                          env={}).stdout.splitlines()
    # glibc's _start has a helper within it, which its unwind data calls a root.
    assert len(faults) <= 1 and all(str(program) in fault for fault in faults), faults
    assert '"cut": 0' in totals and '"signals": 3' in totals
