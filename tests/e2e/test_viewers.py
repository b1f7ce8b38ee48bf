"""Each viewer shows the names and the totals that waybill has."""

import json
import re
from collections import Counter

import pytest

from harness import WORKLOADS, waybill
from viewers import firefox, page, pprof, speedscope
from viewers.common import export
from viewers.fixtures import CONTAINER, ODD_NAMES, ODD_THREAD
from viewers.made import MS, make_trace, process, samples

pytest_plugins = ["viewers.fixtures"]
pytestmark = pytest.mark.analyzer
each_viewer = pytest.mark.parametrize("viewer", [pprof, firefox, speedscope, page],
                                      ids=["pprof", "firefox", "speedscope", "html"])


def own_totals(trace):
    totals = Counter()
    for sample in trace.samples():
        event = {"cpu-clock": "cpu"}.get(sample["event"], sample["event"])
        if event == "off-cpu":
            event = sample["state"]
        totals[event] += sample["weight"]
    return totals


def weight_under(stacks, *chain):
    return sum(weight for stack, weight in stacks.items()
               if any(stack[at:at + len(chain)] == chain for at in range(len(stack))))


def check_totals(shown, trace):
    totals = {metric: sum(stacks.values()) for metric, stacks in shown.items()}
    assert totals == own_totals(trace)


def samples_under(shown, trace, *chain):
    return weight_under(shown["cpu"], *chain) * trace.stacks().total / sum(shown["cpu"].values())


def inlined_call_line():
    lines = (WORKLOADS / "showcase.c").read_text().split("\n")
    return next(number for number, line in enumerate(lines, 1) if "the inlined call" in line)


@each_viewer
def test_recording(viewer, showcase, browser, tmp_path):
    shown = viewer.profile(showcase, tmp_path, browser)
    check_totals(shown, showcase)
    own = showcase.stacks()
    assert samples_under(shown, showcase, "main", "steady") == own.count("main", "steady") > 50
    assert samples_under(shown, showcase, "main", "outer", "inner", "burn") > 50
    for _, _, name in ODD_NAMES:
        assert samples_under(shown, showcase, "awkward", name) > 10
    assert weight_under(shown["blocked"], "main", "nap") >= 190 * MS
    assert not weight_under(shown["blocked"], "steady")
    assert not weight_under(shown["cpu"], "impostor")


@each_viewer
def test_merged_hosts_cut_stacks_and_metrics(viewer, fleet, browser, tmp_path):
    assert viewer.profile(fleet, tmp_path, browser) == {
        "cpu": {
            ("main", "parse"): 52 * MS,
            ("main", "read", "vfs_read"): 20 * MS,
            ("main", "vfs_read"): 5 * MS,
            ("main", "compiled"): 10 * MS,
            ("main", "ioctl", "spin"): 8 * MS,
            ("[cut]", "parse"): 3 * MS,
            ("[cut]", "[unknown]"): 2 * MS,
        },
        "blocked": {("main", "lock"): 100 * MS},
        "runnable": {("main", "lock"): 12 * MS},
        "page-faults": {("main", "parse"): 600},
    }


def test_pprof_lines_paths_and_build_ids(showcase, tmp_path):
    path = export(showcase, tmp_path / "profile.pb.gz")
    assert re.search(rf" outer \S*/showcase.c:{inlined_call_line()}\n",
                     pprof.pprof(path, "-top", "-lines", "-nodefraction=0"))
    assert " inner (inline)\n" in pprof.pprof(path, "-top", "-nodefraction=0")

    [program] = showcase.objects_named("showcase")
    main_mapping = pprof.pprof(path, "-raw").split("Mappings\n")[1].split("\n")[0]
    assert f" {program['locations'][0]['path']} {program['build_id']} [FN]" in main_mapping
    assert pprof.tags(path)["thread"].keys() >= {"showcase", ODD_THREAD}


def test_pprof_labels_and_units(fleet, tmp_path):
    path = export(fleet, tmp_path / "profile.pb.gz")
    assert pprof.sample_types(path) == {
        "samples": "count", "cpu": "nanoseconds",
        "blocked_samples": "count", "blocked": "nanoseconds",
        "runnable_samples": "count", "runnable": "nanoseconds",
        "page-faults_samples": "count", "page-faults": "count",
    }
    assert "Type: cpu\n" in pprof.pprof(path, "-top")
    tags = pprof.tags(path)
    assert tags["host"] == {"alpha": 88, "beta": 6}
    assert tags["process"] == {"server": 88, "worker": 6}
    assert tags["pid"] == {"7": 76, "7#2": 18}
    assert tags["container"] == {CONTAINER: 18}

    waits = export(fleet, tmp_path / "waits.pb.gz", "--event", "off-cpu")
    assert "Type: blocked\n" in pprof.pprof(waits, "-top")


def test_firefox_tracks_categories_and_markers(fleet, tmp_path):
    with firefox.loaded(fleet, tmp_path) as session:
        threads = session.threads()
        assert [(each["processName"], each["pid"], each["name"]) for each in threads] == [
            ("server on alpha", "7", "server"),
            ("server on alpha", "7", "server (blocked)"),
            ("server on alpha", "7", "server (runnable)"),
            ("server on alpha", "7", "server (page-faults)"),
            ("server on alpha", "7#2", "server"),
            ("worker on beta", "7#3", "worker"),
            ("Kernel of alpha", "0", "Kernel modules"),
        ]
        assert [each["cpuMs"] for each in threads[1:3]] == [0, 0]

        # One vfs_read is the kernel's and one is the program's.
        breakdown = session.ask("thread", "samples", "--thread", "t-0,t-4")["categoryBreakdown"]
        assert {each["name"]: each["samples"] for each in breakdown["categories"]} == {
            "User": 50, "Kernel": 28, "JIT": 10}

        [load] = session.ask("thread", "markers", "--list", "--thread", "t-6")["flatMarkers"]
        assert (load["name"], load["data"]["module"]) == ("Module load", "burner")
        waits = session.ask("thread", "markers", "--list", "--thread", "t-1")["flatMarkers"]
        assert [wait["duration"] for wait in waits] == [50, 50]


def test_firefox_stores_each_thing_once_with_its_line(showcase, tmp_path):
    file = json.loads(export(showcase, tmp_path / "profile.firefox.json").read_bytes())
    shared = file["shared"]
    strings, frames, stacks = shared["stringArray"], shared["frameTable"], shared["stackTable"]
    assert len(set(strings)) == len(strings)
    assert len(set(zip(stacks["frame"], stacks["prefix"]))) == stacks["length"]
    assert len(set(zip(frames["func"], frames["address"], frames["inlineDepth"],
                       frames["line"]))) == frames["length"]
    assert len({lib["breakpadId"] for lib in file["libs"]}) == len(file["libs"])

    places = {(strings[shared["funcTable"]["name"][func]], depth, line)
              for func, depth, line in zip(frames["func"], frames["inlineDepth"], frames["line"])}
    assert ("outer", 0, inlined_call_line()) in places
    assert {depth for name, depth, _ in places if name == "inner"} == {1}


def test_speedscope_keeps_processes_apart(fleet, browser, tmp_path):
    stacks = speedscope.whole_profile(fleet, tmp_path, browser)["cpu"]
    assert {stack[:2] for stack in stacks} == {
        ("server 7 on alpha", "server (thread 7)"),
        ("server 7#2 on alpha", "server (thread 7)"),
        ("worker 7 on beta", "worker (thread 7)"),
    }


@pytest.mark.parametrize("name", ["html", "firefox", "speedscope"])
def test_text_formats_are_safe_on_a_terminal(name, showcase):
    text = showcase.read("export", "--format", name, "-o", "-", text=False).decode()
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]|\\u00[01]", text)


@pytest.mark.parametrize("name", ["firefox", "speedscope"])
def test_viewers_that_need_samples_get_no_empty_file(name, fleet, tmp_path):
    result = waybill("export", "--format", name, "--pid", 1, "-o", tmp_path / "out", fleet.path,
                     status=1)
    assert "no samples" in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("ending", ["html", "firefox.json"])
def test_deep_stacks_share_their_prefixes(ending, tmp_path):
    depths = range(1, 1000)
    trace = make_trace(tmp_path / "deep", [
        process(7, "deep"), *(samples(";".join(["recurse"] * depth)) for depth in depths)])
    assert export(trace, tmp_path / f"deep.{ending}").stat().st_size < sum(depths) / 4
