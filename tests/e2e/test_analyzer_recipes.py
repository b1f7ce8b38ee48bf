"""Each recipe of docs/analyzers.md does what the page says."""

import re
import shutil

import pytest

from analyzers.recipes import RECIPES, follow
from harness import WORKLOADS, build, require_root

pytestmark = pytest.mark.analyzer

PRINTS = {
    "perf and hotspot": [r"\d% +server +server +\[\.\] hot", r"\w+ hot\+0x",
                         r"\d\.\d\d +: +\w+: +\w"],
    "BOLT": [r"BOLT-INFO: [1-9]\d* out of \d+ functions .* have non-empty execution profile"],
    "AutoFDO": [],
    "annotate": [r"\d% .* burn\.h:\d+ +spin +for ", r"<clock_gettime@plt>"],
    "symbolize": [r"spin \(inlined in hot\) +burn\.h:\d+"],
    "extract": [r'Line \d+ of "server.c" starts at address 0x\w+ <hot>'],
}


def test_no_recipe_is_left_out():
    """The kernel's is in test_vmlinux.py."""
    assert set(RECIPES) == {*PRINTS, "The kernel"}


@pytest.mark.parametrize("heading", PRINTS)
def test_recipe(heading, tmp_path):
    require_root()
    shutil.copy(WORKLOADS / "hot.c", tmp_path / "server.c")
    shutil.copy(WORKLOADS / "burn.h", tmp_path)
    build("hot.c", "-g", to=tmp_path / "server")
    text = follow(heading, tmp_path).stdout
    for pattern in PRINTS[heading]:
        assert re.search(pattern, text)
    if heading == "AutoFDO":
        assert b"hot\0" in (tmp_path / "server.prof").read_bytes()
