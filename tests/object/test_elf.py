"""Build-ids, content ids and archives."""

import os
import shutil
import tarfile
import zipfile

import pytest

from harness import build, elves, run
from inspection import identity, inspect, shapes


@pytest.mark.parametrize("size", [0, 3, 8, 16, 20, 32, 64])
def test_a_build_id_keeps_its_length(size):
    digits = bytes(range(1, size + 1)).hex()
    style = f"0x{digits}" if size else "none"
    assert identity(shapes(f"-Wl,--build-id={style}")).build_id == digits


@pytest.mark.parametrize("flags", [(), ("-static",), ("-m32", "-no-pie")])
def test_stripping_keeps_the_content_id(tmp_path, flags):
    program = build("hot.c", "-g", *flags, to=tmp_path / "hot")
    whole = identity(program)
    run("strip", program)
    assert identity(program)[:2] == (elves.build_id(program), whole.content_id)
    assert identity(program).names_digest != whole.names_digest


def test_the_content_id_is_the_hash_of_the_segments(tmp_path):
    program = build("hot.c", to=tmp_path / "hot")
    found = identity(program).content_id
    elves.drop_section_headers(program)
    rows = [line.split() for line in run("readelf", "-lW", program).stdout.splitlines()]
    loaded = b"".join(program.read_bytes()[int(row[1], 16):][:int(row[4], 16)]
                      for row in rows if row[:1] == ["LOAD"])
    assert run("xxh128sum", input=loaded, text=False).stdout.split()[0].decode() == found


def test_a_modules_content_id_is_of_what_is_loaded(tmp_path):
    module = build("shapes.c", "-c", "-g", to=tmp_path / "module")
    before = identity(module).content_id
    run("strip", "-g", module)
    assert identity(module).content_id == before
    elves.patch(module, elves.section(module, ".text")[2], "B", 0xCC)
    assert identity(module).content_id != before


def test_equal_code_with_other_names_has_another_digest():
    first, second = (identity(build("hot.c", f"-DNAME={name}", "-Wl,--build-id=none"))
                     for name in ("one", "two"))
    assert first.content_id == second.content_id
    assert first.names_digest != second.names_digest


def test_a_huge_or_cut_segment_gives_an_error(tmp_path):
    library = shapes(to=tmp_path / "library")
    elves.patch(library, 64 + 32, "2Q", 1 << 40, 1 << 40)
    os.truncate(library, 1 << 41)
    assert "2 GiB" in inspect("identity", library, status=2)[0][1]
    os.truncate(shapes(to=library), 5000)
    assert "cannot read the file's segments" in inspect("identity", library, status=2)[0][1]


def pack(kind, folder, names):
    archive = folder / "archive"
    if kind.startswith("tar"):
        with tarfile.open(archive, "w", format=getattr(tarfile, f"{kind[4:]}_FORMAT")) as file:
            for name in names:
                file.add(folder / name, name)
        return archive
    command = {"zip": ["zip", "-0"], "zip64": ["zip", "-0", "-fz"], "ar": ["ar", "qcSP"],
               "ar-bsd": ["llvm-ar", "--format=bsd", "qcS"]}[kind.removesuffix("+script")]
    run(*command, "archive.x", *names, cwd=folder)
    prefix = b"#!/bin/sh\n" * kind.endswith("+script")
    archive.write_bytes(prefix + (folder / "archive.x").read_bytes())
    return archive


@pytest.mark.parametrize(
    "kind", ["zip", "zip64", "zip+script", "tar-USTAR", "tar-GNU", "tar-PAX", "ar", "ar-bsd"])
def test_each_member_of_an_archive_is_found(tmp_path, kind):
    long = "l" * 90 + ("/" if kind.startswith(("tar", "zip")) else "") + "o" * 60 + ".so"
    members = {"a.so": shapes(to=tmp_path / "a.so"), long: shapes("-g", to=tmp_path / long)}
    (tmp_path / "text").write_text("not a library")
    archive = pack(kind, tmp_path, ["text", *members])
    for name, path in members.items():
        base, size = archive.read_bytes().index(path.read_bytes()), path.stat().st_size
        for offset in (base, base + size - 1):
            assert inspect("member", archive, offset) == [[name, str(base), str(size)]]
    assert inspect("member", archive, archive.read_bytes().index(b"not a library")) == []


def test_a_compressed_member_cannot_be_mapped(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(shapes(), "a.so")
    assert inspect("member", tmp_path / "a.zip", 100) == []


@pytest.mark.parametrize("is_after_program", [False, True])
def test_a_library_in_an_unknown_container_has_no_name(tmp_path, is_after_program):
    blob, base = tmp_path / "blob", 1 << 20
    if is_after_program:
        shutil.copy(build("hot.c"), blob)
    with open(blob, "ab") as file:
        file.truncate(base)
        file.write(shapes().read_bytes() + bytes(1 << 20))
    assert inspect("member", blob, base + 4096)[0][:2] == ["", str(base)]
    beyond = [row[1] for row in inspect("member", blob, 2 * base)]
    assert beyond == ["0"] * is_after_program
