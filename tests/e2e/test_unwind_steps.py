"""The unwinder at every instruction of a program, against the true call chain."""

import json
import platform
import shutil
import struct
from typing import NamedTuple

import pytest

from harness import REPOSITORY, build, require, require_programs, run

STEPPER = REPOSITORY / "build/stepper"
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
ARM64_CC = "clang-15 --target=aarch64-linux-gnu -fuse-ld=lld"


class Outcome(NamedTuple):
    places: list  # (verdict, file, address)
    steps: int
    cut: int
    wrong: int
    signals: int

    def faults(self, verdict):
        return [(file, address) for found, file, address in self.places if found == verdict]


def compiled(command):
    compiler, *flags = command.split()
    return build("stepped.c", *flags, compiler=compiler)


def step(*arguments):
    require(STEPPER.exists(), "build/stepper, which `make unit` builds")
    require(platform.machine() == "x86_64", "an x86-64 machine")
    # The C library spends thousands of instructions on each variable.
    *lines, totals = run(STEPPER, *arguments, env={}).stdout.splitlines()
    places = [(words[0], words[-2], int(words[-1], 16)) for words in map(str.split, lines)]
    outcome = Outcome(places, **json.loads(totals))
    assert outcome.steps > 5000 and outcome.signals == 3
    return outcome


def assert_wrong_only_in_start(outcome, program):
    """glibc's _start has a helper of two instructions within it, which its FDE calls a root."""
    entry, = struct.unpack_from("<I", program.read_bytes(), 24)
    assert outcome.wrong <= 2
    for file, address in outcome.faults("wrong"):
        assert file == str(program) and 0 < address - entry < 64


@pytest.mark.parametrize("command", [
    "gcc",
    f"clang -fuse-ld=lld {NO_TABLES}",
    "clang -static -O0",
    f"gcc -static -g -gz {NO_TABLES}",
    f"clang -static -g -gdwarf64 -gdwarf-5 {NO_TABLES}",
    f"clang -static -fno-omit-frame-pointer {NO_TABLES}",
    pytest.param("gcc -fuse-ld=mold", marks=pytest.mark.slow),
    pytest.param("gcc -fuse-ld=gold -no-pie", marks=pytest.mark.slow),
    pytest.param("gcc -fcf-protection -Wl,-z,ibtplt,--no-ld-generated-unwind-info",
                 marks=pytest.mark.slow),
])
def test_every_stack_is_whole_and_right(command):
    assert step(compiled(command), "threads").places == []


def test_a_new_thread_from_its_first_instruction():
    assert step("--thread", compiled("gcc -static"), "threads").places == []


def test_a_file_with_no_section_headers(tmp_path):
    program = build("stepped.c", "-static-pie", to=tmp_path / "bare")
    contents = bytearray(program.read_bytes())
    contents[40:48], contents[58:64] = bytes(8), bytes(6)
    program.write_bytes(contents)
    assert step(program, "threads").places == []


@pytest.mark.parametrize("mode", [(), ("--thread",)])
@pytest.mark.parametrize("command", [
    f"musl-gcc -static {NO_TABLES}",
    f"musl-gcc -static -O0 {NO_TABLES}",
    f"gcc -static -fno-omit-frame-pointer {NO_TABLES}",
])
def test_code_with_no_unwind_data_is_never_wrong_and_seldom_cut(command, mode):
    outcome = step(*mode, compiled(f"{command} -s"), "threads")
    assert outcome.faults("wrong") == []
    assert outcome.cut < 0.02 * outcome.steps, outcome


@pytest.mark.parametrize("mode", [(), ("--thread",)])
@pytest.mark.parametrize("command", [
    "gcc -m32 -static",
    pytest.param("gcc -m32 -fuse-ld=lld", marks=pytest.mark.slow),
    pytest.param("gcc -m32 -fuse-ld=mold", marks=pytest.mark.slow),
])
def test_i386(command, mode):
    """Some of glibc's string functions have wrong unwind data, so their stacks are cut."""
    program = compiled(command)
    outcome = step(*mode, program, "threads")
    assert_wrong_only_in_start(outcome, program)
    assert outcome.cut < 0.01 * outcome.steps, outcome


@pytest.mark.parametrize("flags, most_cut", [
    ("-mbranch-protection=standard", 0),
    (NO_TABLES, 20),
    pytest.param(f"-g {NO_TABLES}", 0, marks=pytest.mark.slow),
])
def test_arm64(flags, most_cut):
    require_programs("qemu-aarch64")
    program = compiled(f"{ARM64_CC} -static {flags}")
    outcome = step("--qemu", shutil.which("qemu-aarch64"), program)
    assert_wrong_only_in_start(outcome, program)
    assert outcome.cut <= most_cut, outcome
