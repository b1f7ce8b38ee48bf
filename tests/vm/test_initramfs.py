"""Recording from inside an initramfs that the real initramfs-tools made, with our hooks."""

import pytest

from harness import REPOSITORY, build
from vm import scenario
from vm.burners import burner, stock
from vm.guest import Guest
from vm.initramfs import BOOT_ARGUMENTS, make_image
from vm.traces import KernelTrace

pytestmark = pytest.mark.slow  # a boot of its own

ON_THE_REAL_ROOT = """
modprobe -a algif_hash wp512
./hash_socket wp512 1000
recorder=$(cat /run/waybill/boot.pid)
kill $recorder
while [ -e /proc/$recorder/exe ]; do sleep 0.1; done
cp /run/waybill/boot.* .
"""


@scenario
def boot(machine):
    kernel, folder = machine.kernel, machine.folder
    early = burner(kernel, "early")
    make_image(kernel, folder / "image", {"extra/wb_early.ko": early.save(folder / "wb_early.ko")},
               waybill=REPOSITORY / "build/static/waybill")
    build("hash_socket.c", to=folder / "hash_socket")
    arguments = f"{BOOT_ARGUMENTS} waybill.record=3600 wb_early.init_ms=500"
    with Guest(kernel, folder, folder / "image", arguments) as guest:
        guest.run(ON_THE_REAL_ROOT, folder)
    trace = KernelTrace(folder / "boot.waybill")
    trace.kernel, trace.early = kernel, early
    return trace


def test_stopped_from_the_real_root_with_a_whole_trace(boot):
    boot.read("check")
    assert "samples" in boot.path.with_suffix(".log").read_text()


def test_module_that_is_only_in_the_initramfs(boot):
    boot.assert_burned(boot.early, "init_burn")
    (place,) = boot.module(boot.early)["locations"]
    assert place["path"] is None
    assert place["seen_as"] == f"{boot.kernel.guest_tree}/extra/wb_early.ko"


@pytest.mark.parametrize("name", ["9pnet_virtio", "overlay"])
def test_module_has_the_path_used_and_its_twin(boot, name):
    module, path = stock(boot.kernel, name)
    listed = boot.module(module)
    assert all(load["load_ns"] for load in listed["loads"]), "loaded before the recording began"
    assert {place["path"] for place in listed["locations"]} - {None} == {path}
    assert any((place["seen_as"] or "").startswith(path.removesuffix(".xz"))
               for place in listed["locations"])


def test_real_root_gives_real_paths(boot):
    module, path = stock(boot.kernel, "wp512")
    assert boot.location(module) == ("observed", path, None)
    assert boot.functions(module)["wp512_process_buffer"] >= 10
    assert [place["path"] for place in boot.only(name="hash_socket")["locations"]] == [
        str(boot.path.parent / "hash_socket")]


def test_programs_of_the_initramfs_have_no_real_path(boot):
    (place,) = boot.only(name="udevadm")["locations"]
    assert (place["path"], place["seen_as"]) == (None, "/usr/bin/udevadm")


def test_kernel_image_is_found_on_the_real_root(boot):
    assert [place["path"] for place in boot.only(kind="kernel")["locations"]] == [
        f"/boot/vmlinuz-{boot.kernel.release}"]
