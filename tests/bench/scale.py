"""How far the collector and the reading commands go."""

import json
import os
import subprocess
import time
from pathlib import Path

from against_perf import WORKLOADS
from measure import BUILD, MB, WAYBILL, cost_of, medians, peak_memory, show, start

BINARIES, PROCESSES = 500, 2000
TIME_SLICE_MS = 3  # the scheduler's shortest on a large machine
READERS = {
    "report": ["report"],
    "report --tree": ["report", "--tree"],
    "objects": ["objects"],
    "processes": ["processes"],
    "script": ["script"],
    "check": ["check"],
    "diff": ["diff", "trace.waybill", "trace.waybill"],
    "merge": ["merge", "-o", "/dev/null", "trace.waybill"],
    **{f"export --format {form}": ["export", "--format", form, "-o", "-"]
       for form in ("folded", "html", "pprof", "speedscope", "firefox")},
}


def replay():
    image = (BUILD / "bench/maze").read_bytes()
    for number in range(BINARIES):
        copy = Path(f"maze{number}")
        copy.write_bytes(image.replace(b"brand_0000", b"brand_%04d" % number))
        copy.chmod(0o755)
    script = f"for ((n = 0; n < {PROCESSES}; n++)); do ./maze$((n % {BINARIES})) 2; done"
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    for slice_ms, goal in ((TIME_SLICE_MS, "150,000"), (1, "")):
        rate, whole = map(float, cost_of([*one_core, BUILD / "bench/replay", 3000000, slice_ms,
                                          "trace.waybill", "bash", "-c", script]).output.split())
        assert whole > 0.99
        show(f"collector, samples a second, {slice_ms} ms slices", "", f"{rate:,.0f}", "", goal)


def reading_costs(samples):
    cost_of([BUILD / "bench/generate", samples, "trace.waybill"], stderr=subprocess.DEVNULL)
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    return os.path.getsize("trace.waybill"), {name: cost_of([WAYBILL, *words], **quiet)
                                              for name, words in READERS.items()}


def reading():
    (small_size, small), (large_size, large) = reading_costs(10**6), reading_costs(10**7)
    show("reading 10 million samples; growth from 1", "time", "memory", "time", "memory")
    show("  the trace", "", f"{large_size / MB:.0f} MB", "", f"{large_size / small_size:.1f}x")
    for name, cost in large.items():
        show(f"  {name}", f"{cost.wall:.2f} s", f"{cost.memory / MB:.0f} MB",
             f"{cost.wall / small[name].wall:.1f}x", f"{cost.memory / small[name].memory:.1f}x")


def first_sight():
    """libLLVM is padded, and put where only this compiler has it, out of the page cache."""
    linked = cost_of(["sh", "-c", "ldd $(command -v clang) | grep -o '/.*libLLVM[^ ]*'"]).output
    library = Path(Path(linked.strip()).name)
    with open(library, "wb") as file:
        file.write(Path(linked.strip()).read_bytes().ljust(200 * MB, b"\0"))
        os.fsync(file.fileno())

    def lost():
        with open(library) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        cost_of([WAYBILL, "record", "-q", "-F", 10000, "--", "env", "LD_LIBRARY_PATH=.", "bash",
                 "-c", WORKLOADS["build"][1].replace("g++", "clang++")])
        return json.loads(cost_of([WAYBILL, "check", "--json"]).output)["counters"]["lost_samples"]

    show("samples lost to a 200 MB library, at 10 kHz", "", f"{medians(lost)[0]:.0f}", "", "0")


def endurance():
    """Each compiler is a new process, and each program that it links a new binary."""
    script = (f"for ((n = 0; ; n++)); do {WORKLOADS['build'][1]}; "
              "echo \"int main() { for (volatile int i = $n; i < 9999999; i++); }\" >once.c; "
              "gcc -o once once.c; ./once; rm once; done")
    began = time.monotonic()
    with start([WAYBILL, "record", "-q", "--", "bash", "-c", script]) as recorder:
        for minutes in (1, 10):
            time.sleep(began + 60 * minutes - time.monotonic())
            show(f"peak memory after {minutes} min of builds", "",
                 f"{peak_memory(recorder.pid) / MB:.0f} MB")
        recorder.terminate()


BENCHMARKS = [replay, first_sight, reading]
