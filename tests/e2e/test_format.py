"""The trace format: frozen files, the second reader, strangers' files, limits and damage."""

import collections
import gzip
import json
import os
import resource
import secrets

import pytest

from harness import REPOSITORY, WAYBILL, Trace, build, record, run, waybill
from traces import crafting, reference_reader
from traces.crafting import lone_chunk, pack, recursion
from traces.expect import folded_lines, sorted_objects

FROZEN = sorted((REPOSITORY / "tests/traces").glob("*.waybill"))
SAMPLE = REPOSITORY / "tests/traces/segments.waybill"
MIB = 1 << 20


def folded(data, **options):
    result = waybill("export", "--format", "folded", "-", input=data, text=False, **options)
    lines = (line.rsplit(" ", 1) for line in result.stdout.decode().splitlines())
    return {stack: int(count) for stack, count in lines}, result.stderr.decode()


def check(data, status):
    return json.loads(waybill("check", "--json", "-", input=data, text=False, status=status).stdout)


def holds(actual, expected):
    """Later builds may add fields to the JSON, and must keep those that there are."""
    if isinstance(expected, dict):
        return all(key in actual and holds(actual[key], expected[key]) for key in expected)
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(holds, actual, expected))
    return actual == expected


def assert_readers_agree(trace):
    ours = collections.Counter()
    for stack in trace.stacks():
        ours[";".join((stack.comm, *stack.frames))] += stack.count
    assert ours and ours == reference_reader.folded(trace.path.read_bytes())


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: path.stem)
def test_frozen_traces_read_as_they_always_did(path):
    trace = Trace(path)
    assert check(path.read_bytes(), 0)["format_version"] == 1
    assert folded_lines(trace) == path.with_suffix(".folded").read_text().splitlines()
    assert holds(sorted_objects(trace), json.loads(path.with_suffix(".objects.json").read_text()))


def test_the_reference_reader_agrees_on_a_frozen_trace():
    assert_readers_agree(Trace(SAMPLE))


def test_the_reference_reader_agrees_on_a_new_recording(tmp_path):
    program = build("hot.c", "-g")
    trace = record(tmp_path, "-e", "cpu-clock", "--embed", "--argv", "--", program, 700)
    assert_readers_agree(trace)
    segments = reference_reader.segments(trace.path.read_bytes())
    theirs = [(sample.time, sample.cpu, sample.weight)
              for segment in segments for sample in segment.samples]
    assert sorted(theirs) == sorted((sample["monotonic_ns"], sample["cpu"], sample["weight"])
                                    for sample in trace.samples())
    assert segments[0].stated["header"][0].host == os.uname().nodename
    assert segments[-1].processes[1].arguments.endswith(b"\x00700\x00")
    assert b"".join(part.piece for segment in segments for part in segment.stated["embedded"]
                    if segment.objects[part.object].name == "hot") == program.read_bytes()
    assert any(levels[0][0] == "spin" and levels[-1][0] == "hot"
               for levels in segments[0].lines.values())


def test_no_secret_of_a_stack_environment_or_argument_is_in_the_trace(tmp_path):
    secret = secrets.token_hex(16).encode()
    trace = record(tmp_path, "--", build("secret.c"), 400, secret,
                   env={**os.environ, "SECRET": secret})
    assert trace.stacks().count("main", "keeper") > 50
    assert trace.stacks().cut.count("impostor") > 50
    data = trace.path.read_bytes()
    records = b"".join(chunk.records for chunk in reference_reader.chunks(data))
    assert b"keeper" in records
    assert not any(secret[at:at + 8] in records + data for at in range(len(secret) - 7))
    # An address would be written as a difference, so look at the decoded ones too.
    assert all(frame.offset < 1 << 48 for segment in reference_reader.segments(data)
               for frame in segment.frames[1:])


def test_zstd_takes_a_trace_as_it_is():
    records = b"".join(chunk.records for chunk in reference_reader.chunks(SAMPLE.read_bytes()))
    assert run("zstd", "-dc", SAMPLE, text=False).stdout == records


def test_unknown_records_and_fields_are_skipped_and_survive_a_merge():
    unknown = crafting.record(999, "from the future")
    longer_note = crafting.record(19, "a note", 5, "more")
    data = pack(lone_chunk(unknown, longer_note, *recursion(3), unknown))
    assert folded(data) == ({"deep;again;again;again": 1}, "")
    assert check(data, 0)["recordings"][0]["notes"] == ["a note"]
    merged = waybill("merge", "-o", "-", "-", input=data, text=False).stdout
    assert unknown in next(reference_reader.chunks(merged)).records


def test_the_deepest_stack_is_read():
    assert folded(pack(lone_chunk(*recursion(16384))))[0] == {"deep" + ";again" * 16384: 1}


def oversized_segment():
    first = lone_chunk()._replace(flags=reference_reader.OPENS)
    filler = first._replace(flags=0, records=crafting.record(999, bytes(15 * MIB)))
    return pack(first) + b"".join(pack(filler._replace(number=at)) for at in range(1, 10))


REFUSED = {
    "is empty": lambda: b"",
    "is a perf.data file": lambda: b"PERFILE2" + bytes(200),
    "is an ELF file": WAYBILL.read_bytes,
    "is a gzip file": lambda: gzip.compress(SAMPLE.read_bytes()),
    "is not a waybill trace": lambda: b"app;main 12\n" * 100,
    "format version is 2, newer": lambda: pack(lone_chunk()._replace(version=2)),
    "record of type 999": lambda: pack(lone_chunk(crafting.record(999, critical=True))),
    "record of type 19": lambda: pack(lone_chunk(crafting.record(19, "a", 1, critical=True))),
    "chunk larger than 16 MiB": lambda: pack(lone_chunk(), claimed_size=0xffffffff),
    "expands more than 128 times":
        lambda: pack(lone_chunk(crafting.record(999, bytes(15 * MIB))), padded=False) * 1000,
    "segment larger than 128 MiB": oversized_segment,
    "string longer than 4 MiB": lambda: pack(lone_chunk(crafting.record(19, "x" * (4 * MIB + 1)))),
    "stack deeper than 16384": lambda: pack(lone_chunk(*recursion(16385))),
    "more than 4096 events": lambda: pack(lone_chunk(crafting.record(2, 0, 0, 1, "e") * 4096)),
}


def cap_memory_and_time():
    resource.setrlimit(resource.RLIMIT_AS, (128 * MIB, 128 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


@pytest.mark.parametrize("message", REFUSED)
def test_a_file_that_cannot_be_read_is_refused_for_what_it_is(tmp_path, message):
    path = tmp_path / "input"
    path.write_bytes(REFUSED[message]())
    for command in (["report"], ["check"], ["merge", "-o", tmp_path / "out"]):
        result = waybill(*command, path, status=1, preexec_fn=cap_memory_and_time)
        assert message in result.stderr and str(path) in result.stderr and not result.stdout
    assert os.listdir(tmp_path) == ["input"]


def test_a_folder_and_an_endless_stream_are_refused(tmp_path):
    assert "is a folder" in waybill("report", tmp_path, status=1).stderr
    endless = waybill("report", "/dev/zero", status=1, preexec_fn=cap_memory_and_time)
    assert "is not a waybill trace" in endless.stderr


def test_headers_that_each_claim_the_rest_of_the_file_take_linear_time():
    filler = crafting.record(999, os.urandom(8 * MIB))
    header = pack(lone_chunk(filler))[:reference_reader.HEADER.size]
    result = waybill("check", "-", input=header * 250000, text=False, status=3,
                     preexec_fn=cap_memory_and_time)
    assert b"incomplete" in result.stdout


def test_a_malformed_record_is_damage():
    data = pack(lone_chunk(*recursion(2), crafting.record(11, 5, 7, 0, "of no such process")))
    assert check(data, 3)["damage"] == ["chunk 0 of segment 1 is malformed"]
    assert folded(data)[0] == {"deep;again;again": 1}


@pytest.mark.parametrize("harm", ["flip", "cut", "drop"])
def test_damage_to_any_chunk_is_told_and_costs_at_most_its_segment(harm):
    chunks = list(reference_reader.chunks(SAMPLE.read_bytes()))
    whole, _ = folded(SAMPLE.read_bytes())
    assert len({chunk.segment for chunk in chunks}) > 2
    for at, chunk in enumerate(chunks):
        before, after = chunks[:at], [] if harm == "cut" else chunks[at + 1:]
        harmed = {"flip": chunk.raw[:-9] + bytes([chunk.raw[-9] ^ 1]) + chunk.raw[-8:],
                  "cut": chunk.raw[:-9], "drop": b""}[harm]
        data = b"".join([*(kept.raw for kept in before), harmed, *(kept.raw for kept in after)])
        safe = before + [kept for kept in after if kept.segment != chunk.segment]
        least = sum(reference_reader.folded(b"".join(kept.raw for kept in safe)).values())
        stacks, warnings = folded(data)
        assert all(count <= whole[stack] for stack, count in stacks.items())
        assert least <= sum(stacks.values())
        verdict = check(data, 3)
        assert not verdict["complete"] and verdict["damage"][0] in warnings
