"""Each place that names can come from, and what is said when there is none."""

import re

import pytest

from harness import build, elves, record, run
from harness.programs import assert_ran, loader, object_of, plugin, program


def test_names_from_a_debuglink_or_mini_debug_info(tmp_path):
    elves.split_debug(program("linked", tmp_path / "a"), tmp_path / ".debug/a.debug", link=True)
    elves.keep_mini_debug_info(program("packed", tmp_path / "b", "-O1"))
    trace = record(tmp_path, "--", "sh", "-c", "./a && ./b", cwd=tmp_path)
    for function, source in (("linked", "debug-file"), ("packed", "mini-debug-info")):
        assert_ran(trace.stacks(), "main", function)
        assert object_of(trace, function)["names"] == source


def test_a_stale_debug_file_with_the_same_build_id_is_not_used(tmp_path):
    app, stale = program("fresh", tmp_path / "app"), program("stale", tmp_path / "old")
    assert elves.build_id(app) == elves.build_id(stale)
    elves.split_debug(stale, elves.split_debug(app, tmp_path / "app.debug", link=True))
    trace = record(tmp_path, "--", app)
    assert not {"fresh", "stale"} & trace.stacks().names
    assert trace.objects_named("app")[0]["names"] == "stripped"


def test_equal_code_with_other_names_is_two_objects(tmp_path):
    for name in ("one", "two"):
        program(name, tmp_path / name / "app")
    trace = record(tmp_path, "--", "sh", "-c", "one/app 100 && two/app 300", cwd=tmp_path)
    stacks = trace.stacks()
    assert stacks.count("one") / stacks.count("two") == pytest.approx(1 / 3, rel=0.3)
    first, second = trace.objects_named("app")
    assert first["content_id"] == second["content_id"]


@pytest.mark.parametrize("order", ["./whole && ./bare", "./bare && ./whole"])
def test_a_stripped_file_borrows_its_twins_names(tmp_path, order):
    run("strip", "-o", tmp_path / "bare", program("shared", tmp_path / "whole"))
    trace = record(tmp_path, "--", "sh", "-c", order, cwd=tmp_path)
    assert_ran(trace.stacks("--comm", "bare"), "main", "shared")


def test_a_stripped_function_is_one_unnamed_frame_and_gets_advice(tmp_path):
    library = plugin("secret", tmp_path / "libfoo.so", "-fno-toplevel-reorder")
    start, _ = elves.functions(library)["secret"]
    run("strip", library)
    trace = record(tmp_path, "--", loader(), "open", library, "run", 300)
    stacks = trace.stacks()
    assert_ran(stacks, "main", "run", "enter", f"libfoo.so+{start:#x}", least=150)
    assert [name for name in stacks.names if name.startswith("libfoo")] == [f"libfoo.so+{start:#x}"]
    for text in (trace.result.stderr, trace.read("report")):
        assert re.search(r"libfoo.so: stripped, \d+(\.\d)?% of samples; install its debug", text)


def test_a_plt_stub_is_named(tmp_path):
    source = tmp_path / "stubs.c"
    source.write_text("#include <stdlib.h>\nint main(void) {\n"
                      "for (int i = 0, sum = 0; i < 100000000; i++) sum ^= abs(i);\n}\n")
    trace = record(tmp_path, "-F", 4000, "--", build(source, "-O0", "-fno-builtin"))
    assert_ran(trace.stacks(), "_start", ..., "main", "abs@plt", least=5)


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_jit_code_at_a_reused_address_is_named_by_time(tmp_path, kind):
    trace = record(tmp_path, "--", "unshare", "--pid", "--fork", "--mount", "sh", "-c",
                   f"exec 3<{build('jit.c')}; mount -t tmpfs tmpfs /tmp; /dev/fd/3 {kind} /tmp")
    least = 280 if kind == "dump" else 100
    assert_ran(trace.stacks(), "main", "run_first", "jit_first", least=least)
    assert_ran(trace.stacks(), "main", "run_second", "jit_second", least=least)
