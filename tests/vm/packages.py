"""Unpacks Debian packages into a cache, so that no kernel or boot tool is installed here."""

import contextlib
import fcntl
import functools
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("VM_CACHE", Path.home() / ".cache/waybill-vm"))
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def call(*command, **options):
    """Runs a tool of this machine and returns its output. A failure shows what it printed."""
    result = subprocess.run([str(word) for word in command], capture_output=True,
                            env={**os.environ, "PATH": SYSTEM_PATH, "MAKEFLAGS": ""}, **options)
    if result.returncode:
        raise RuntimeError(f"{result.args} failed:\n{result.stderr.decode(errors='replace')}")
    return result.stdout


@functools.cache
def dependencies(package):
    def listed():
        with contextlib.suppress(RuntimeError):
            return re.findall(r"Depends: (\S+)", call("apt-cache", "depends", package).decode())

    if found := listed():
        return found
    call("apt-get", "-qq", "update")
    if found := listed():
        return found
    raise RuntimeError(f"apt does not know {package}: the guests need Debian 12 with its "
                       "security archive")


def cached(name, fill):
    """The cache's folder of that name. `fill` makes it first if it is not there."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f".{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.is_dir():
            part = CACHE / f"{name}.part"
            shutil.rmtree(part, ignore_errors=True)
            part.mkdir()
            fill(part)
            part.rename(folder)
    return folder


def unpack(packages, folder):
    with tempfile.TemporaryDirectory() as downloads:
        call("apt-get", "-qq", "download", *packages, cwd=downloads)
        for package in Path(downloads).glob("*.deb"):
            call("dpkg-deb", "-x", package, folder)
