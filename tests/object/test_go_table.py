"""Go's function table: from Debian's Go in each way of linking, and made up for other releases."""

import pytest

import go_tables
from harness import build, elves, run
from inspection import GO_TABLE, identity, inspect, symbols


def table(path):
    return {name: tuple(map(int, fields)) for name, *fields in inspect("go", path)}


@pytest.mark.parametrize("flags", [
    [], ["-ldflags=-linkmode=external"],
    pytest.param(["-buildmode=pie"], marks=pytest.mark.slow),
    pytest.param(["-buildmode=pie", "-ldflags=-linkmode=external"], marks=pytest.mark.slow),
    pytest.param(["-buildmode=pie", "-ldflags=-linkmode=external -extldflags=-fuse-ld=lld"],
                 marks=pytest.mark.slow),
], ids=" ".join)
def test_a_stripped_program_keeps_its_functions(tmp_path, flags):
    program = build("hot.go", *flags, name="hot-go", to=tmp_path / "program")
    expected = elves.functions(program)
    run("llvm-strip", program)
    found = table(program)
    assert identity(program).source == GO_TABLE
    for name in ("main.main", "main.hot", "runtime.mallocgc"):
        assert symbols(program)[name][:2] == found[name][:2] == expected[name]
    assert {name for name, fields in found.items() if fields[2]} >= {
        "runtime.goexit", "runtime.mstart", "runtime.rt0_go"}
    is_top, writes_sp, at_entry, midway = found["runtime.mallocgc"][2:]
    assert (is_top, writes_sp, at_entry) == (0, 0, 0) and midway > 0
    elves.drop_section_headers(program)
    assert table(program) == found


@pytest.mark.parametrize("version", go_tables.MAGICS)
def test_each_layout(tmp_path, version):
    address = 0x800000
    (tmp_path / "table").write_bytes(go_tables.table(version))
    (tmp_path / "module").write_bytes(go_tables.module(address))
    (tmp_path / "go.s").write_text('.section .gopclntab, "a"\n.incbin "table"\n'
                                   '.section .go.module, "aw"\n.incbin "module"\n')
    run("gcc", "-nostdlib", "-static", f"-Wl,--section-start=.gopclntab={address:#x}", "go.s",
        cwd=tmp_path)
    assert table(tmp_path / "a.out") == {
        name: (go_tables.TEXT + number * go_tables.SLOT, 0x30, flags & 1, flags >> 1, 0, 24)
        for number, (name, flags) in enumerate(go_tables.FLAGS.items())}
