"""The newest kernel that Debian backports, since `struct module` changes every few releases.

Its headers need a newer compiler than Debian 12's, so only its stock modules are used.
"""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import build
from vm.burners import stock
from vm.guest import Guest
from vm.kernels import Kernel
from vm.packages import call
from vm.scenarios import Machine
from vm.traces import record_machine

pytestmark = [pytest.mark.slow, pytest.mark.guest]

SUITE = "trixie-backports"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class NewestKernel(Kernel):
    """It comes from this system's mirror, by way of package lists that are kept in `state`."""

    meta_packages = {"newest": "linux-image-amd64"}

    def __init__(self, state):
        mirror = call("apt-get", "indextargets", "--format", "$(REPO_URI)",
                      "Codename: bookworm").decode().split()[0]
        (state / "lists/partial").mkdir(parents=True)
        (state / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror} {SUITE} main\n")
        self._options = [f"-oDir::Etc::SourceList={state}/sources.list",
                         "-oDir::Etc::SourceParts=/dev/null", f"-oDir::State={state}",
                         "-oDir::State::Status=/dev/null", f"-oDir::Cache={state}"]
        call("apt-get", *self._options, "-qq", "update", "--error-on=any")
        super().__init__("newest")

    def dependencies(self, package):
        listed = call("apt-cache", *self._options, "depends", package).decode()
        return re.findall(r"Depends: (linux-image-\S+)", listed)

    def unpack(self, _, folder):
        packages = [f"linux-{part}-{self.release}" for part in ("base", "binary", "modules")]
        with tempfile.TemporaryDirectory() as downloads:
            call("apt-get", *self._options, "-qq", "download", *packages, cwd=downloads)
            for package in Path(downloads).glob("*.deb"):
                call("dpkg-deb", "-x", package, folder)
        (folder / "boot").mkdir(exist_ok=True)
        shutil.move(folder / "usr/lib/modules" / self.release / "vmlinuz",
                    folder / f"boot/vmlinuz-{self.release}")


class NewestGuest(Guest):
    drivers = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay"]


@pytest.fixture(scope="module", name="trace")
def fixture_trace(tmp_path_factory):
    kernel = NewestKernel(tmp_path_factory.mktemp("apt"))
    share = tmp_path_factory.mktemp("newest")
    with NewestGuest(kernel, share) as guest:
        machine = Machine("newest", kernel, share / "work", lambda: guest)
        build("hash_socket.c", to=machine.folder / "hash_socket")
        trace = record_machine(
            machine, target="-a --off-cpu",
            before="modprobe -a algif_hash wp512; echo 0 >/proc/sys/crypto/af_alg_restrict",
            during="""./hash_socket wp512 600; rmmod wp512
                      modprobe rmd160; ./hash_socket rmd160 600""")
    trace.kernel = kernel
    return trace


@pytest.mark.parametrize("name, function, evidence", [
    ("wp512", "wp512_process_buffer", "matched"), ("rmd160", "rmd160_transform", "observed")])
def test_module_has_its_names_sections_and_file(trace, name, function, evidence):
    module, path = stock(trace.kernel, name)
    counts = trace.functions(module)
    assert counts[function] >= 10 and None not in counts
    assert {frame["section"] for _, frame in trace.leaves(symbol=function)} == {".text"}
    assert trace.location(module) == (evidence, path, None)


def test_stack_runs_from_main_into_the_module(trace):
    stacks = trace.stacks("--event", "cpu-clock").having("wp512_process_buffer_[k]")
    assert stacks.share("main", ..., "vfs_write_[k]") > 0.9, stacks


def test_kernel_is_tied_to_its_boot_image(trace):
    assert [place["path"] for place in trace.only(kind="kernel")["locations"]] == [
        f"/boot/vmlinuz-{trace.kernel.release}"]
