"""merge: objects unite by identity, never by path, and each sample keeps its host."""

import collections
import json
import shutil

import pytest

from harness import WAYBILL, Trace, build, require_root, run, waybill
from traces import reference_reader


def record_on(host, folder, *programs):
    """Records each program, under another host name."""
    require_root()
    trace = Trace(folder / f"{host}.waybill")
    run("unshare", "--uts", "sh", "-c", 'echo "$0" >/proc/sys/kernel/hostname && exec "$@"', host,
        WAYBILL, "record", "-e", "cpu-clock", "-o", trace.path, "--",
        "sh", "-c", 'for program; do "$program" 150; done', "sh", *programs)
    return trace


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """Two hosts have different programs at one path, and one program at different paths."""
    folder = tmp_path_factory.mktemp("hosts")
    traces = []
    for host in ("alpha", "beta"):
        traces.append(record_on(
            host, folder,
            build("hot.c", f"-DNAME=only_{host}", "-Wl,--build-id=0x0123456789abcdef",
                  to=folder / "bin/server"),
            build("hot.c", "-DNAME=common", to=folder / "bin" / host / "tool")))
        shutil.rmtree(folder / "bin")
    return traces


def merge(path, *traces, **options):
    return Trace(path, waybill("merge", "-o", path, *(trace.path for trace in traces), **options))


@pytest.fixture(scope="module")
def fleet(hosts):
    return merge(hosts[0].path.with_name("fleet.waybill"), *hosts)


def counts(*traces):
    total = collections.Counter()
    for stack in (stack for trace in traces for stack in trace.stacks()):
        total[stack[:3]] += stack.count
    return total


def test_a_merged_trace_is_the_sum_of_its_parts(hosts, fleet):
    assert counts(fleet) == counts(*hosts)
    assert "warning" not in fleet.result.stderr
    verdict = json.loads(fleet.read("check", "--json"))
    assert [recording["host"] for recording in verdict["recordings"]] == ["alpha", "beta"]


def test_objects_unite_by_identity_and_never_by_path(fleet):
    stacks = fleet.stacks()
    assert stacks.count("only_alpha") > 50 and stacks.count("only_beta") > 50
    servers = fleet.objects_named("server")
    # Their code and build-ids are equal, and only their symbol tables differ.
    assert sorted([place["host"] for place in server["locations"]] for server in servers) == [
        ["alpha"], ["beta"]]
    tool, = fleet.objects_named("tool")
    assert [place["path"].split("/")[-2] for place in tool["locations"]] == ["alpha", "beta"]
    assert tool["samples"] == fleet.stacks("--object", "tool").total
    assert len(fleet.objects_named("libc.so.6")) == 1


def test_each_sample_keeps_its_host(hosts, fleet):
    found = collections.Counter(sample["host"] for sample in fleet.samples())
    assert found == {"alpha": hosts[0].stacks().total, "beta": hosts[1].stacks().total}
    assert fleet.stacks("--host", "beta").total == found["beta"]
    assert {process["host"] for process in fleet.processes("--host", "alpha")} == {"alpha"}


@pytest.mark.parametrize("name", ["html", "pprof", "firefox", "speedscope", "perf"])
def test_exports_work_on_a_merged_trace(fleet, tmp_path, name):
    waybill("export", "--format", name, "-o", tmp_path / "out", fleet.path)
    out = tmp_path / "out"
    files = [path for path in out.rglob("*") if path.is_file()] if out.is_dir() else [out]
    text = run("gzip", "-dcf", *files, text=False).stdout
    assert b"only_alpha" in text and b"only_beta" in text


def test_one_bolt_profile_comes_from_both_hosts(fleet):
    profile = fleet.read("export", "--format", "bolt", "--object", "tool", "-o", "-")
    total = sum(int(line.split()[-1]) for line in profile.splitlines() if " common " in line)
    assert total == fleet.stacks().where(lambda stack: stack.frames[-1:] == ("common",)).total


def test_what_inputs_share_is_counted_once_and_said(hosts, fleet, tmp_path):
    again = merge(tmp_path / "again", hosts[0], hosts[0], fleet)
    assert "repeats an earlier input" in again.result.stderr and "overlaps" in again.result.stderr
    assert counts(again) == counts(fleet)
    again.read("check")


def test_the_output_may_be_an_input(hosts, fleet, tmp_path):
    growing = Trace(shutil.copy(hosts[0].path, tmp_path))
    assert counts(merge(growing.path, growing, hosts[1])) == counts(fleet)


def test_a_damaged_input_stays_damaged_unless_another_has_it_whole(hosts, tmp_path):
    cut = Trace(tmp_path / "cut")
    cut.path.write_bytes(hosts[0].path.read_bytes()[:-1])
    damaged = merge(tmp_path / "damaged", cut, hosts[1])
    assert "warning" in damaged.result.stderr
    assert "unfinished" in damaged.read("check", status=3)
    mended = merge(tmp_path / "mended", cut, hosts[0])
    mended.read("check")
    assert counts(mended) == counts(hosts[0])


def test_a_recording_that_goes_missing_from_a_merged_trace_is_noticed(fleet):
    chunks = list(reference_reader.chunks(fleet.path.read_bytes()))
    for recording in {chunk.recording for chunk in chunks}:
        rest = b"".join(chunk.raw for chunk in chunks if chunk.recording != recording)
        assert b"merged" in waybill("check", "-", input=rest, text=False, status=3).stdout
