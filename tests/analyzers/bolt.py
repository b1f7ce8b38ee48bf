"""Writes and reads .fdata, and asks llvm-bolt what it makes of it."""

import re
from collections import Counter

from analyzers import analyze
from harness import waybill


def export(trace, wanted, output, **options):
    return waybill("export", "--format", "bolt", "--object", wanted, "-o", output, trace.path,
                   **options)


def entries(fdata):
    header, *lines = fdata.read_text().splitlines()
    assert re.fullmatch(r"no_lbr \S+:", header)
    return [(name, int(offset, 16), int(count)) for _, name, offset, count in map(str.split, lines)]


def by_function(fdata):
    counts = Counter()
    for name, _, count in entries(fdata):
        counts[name.split("/")[0]] += count
    return counts


def profiled(binary, fdata, output, *flags):
    """Runs BOLT, and gives the samples that it has put in each function, by its own name for it."""
    wanted = ",".join(re.escape(name) + "(/.*)?" for name in by_function(fdata))
    text = analyze("llvm-bolt-19", binary, "-data", fdata, "-o", output, "-print-cfg",
                   f"-print-only={wanted}", *flags).stdout
    counts = {}
    for name, dump in re.findall(r'^Binary Function "(.*?)(?:\(\*\d+\))?" after building cfg \{'
                                 r"(.*?)^End of Function", text, re.M | re.S):
        # It scales the samples of each block by 1000.
        blocks = re.findall(r"^  Exec Count : (\d+)", dump.split("\n}\n")[1], re.M)
        counts[name] = sum(map(int, blocks)) // 1000
    return {name: count for name, count in counts.items() if count}
