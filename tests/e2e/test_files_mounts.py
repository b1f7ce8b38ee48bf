"""Real paths through chroots, bind mounts, overlays and btrfs, on this kernel and in the guests."""

import os
import shutil
from types import SimpleNamespace

from harness import Trace, elves, require_programs, run
from harness.containers import Site
from harness.programs import assert_ran, loader, object_of, places, plugin, program
from vm import scenario

LEAST = 15

SCRIPT = """
    modprobe -q btrfs || true
    mount_at -o loop "$out/btrfs.img" pool
    for volume in one two; do
        btrfs -q subvolume create pool/$volume
        cp $volume pool/$volume/app
    done
    [[ $(stat -c %i pool/one/app) == $(stat -c %i pool/two/app) ]]
    mount_at -o subvol=two "$(findmnt -n -o SOURCE pool)" two-alone
    mount_at -t tmpfs tmpfs scratch
    cp unmounted scratch/app
    mount_at -t tmpfs tmpfs cell
    cp confined cell/app

    start_recording TARGET -F 499 -o "$out/trace.waybill"
    (
        echo 0 >"$cgroups$group/cgroup.procs"
        chroot jail /app
        ./loader chroot jail open /library.so run 200
        unshare -m sh -c 'mount --bind source target && exec target/app'
        pool/one/app
        two-alone/app
        scratch/app
        umount scratch
        chroot cell /app
        umount cell
        unshare -m bash -c "$(declare -f mount_at mount_overlay); later() { :; }
            mount_overlay image
            ./loader open image/rootfs/deleted.so run 200 shell 'rm image/rootfs/deleted.so' \\
                open image/rootfs/copied.so run 200 \\
                shell 'cat impostor.so >image/rootfs/copied.so' run 200 \\
                shell './loader open image/rootfs/copied.so run 200'"
    ) >/dev/null
    rm -r image jail source
    stop_recording
"""


@scenario(here=True)
def mounted(machine):
    require_programs("mkfs.btrfs")
    site = Site(machine)
    for function, path in {"jailed": "jail/app", "bound": "source/app", "in_one": "one",
                           "in_two": "two", "on_scratch": "unmounted", "in_cell": "confined"}.items():
        program(function, site.stage / path, "-static")
    plugin("jailed_later", site.stage / "jail/library.so")
    plugin("before_copy", site.stage / "image/lower/copied.so")
    plugin("after_copy", site.stage / "impostor.so")
    deleted_id = elves.build_id(plugin("in_layer", site.stage / "image/lower/deleted.so"))
    shutil.copy(loader(), site.stage)
    for folder in ("target", "image/upper", "image/work"):
        (site.stage / folder).mkdir()

    pool = machine.folder / "btrfs.img"
    pool.touch()
    os.truncate(pool, 32 << 20)
    run("mkfs.btrfs", "-q", "--mixed", pool)
    result = site.run(SCRIPT.replace("TARGET", "-a" if machine.kernel else '-G "$group"'))
    pool.unlink()
    return SimpleNamespace(trace=Trace(machine.folder / "trace.waybill", result), disk=site.disk,
                           deleted_id=deleted_id)


def assert_place(mounted, function, path, seen_as):
    assert_ran(mounted.trace.stacks(), "main", ..., function, least=LEAST)
    assert places(object_of(mounted.trace, function)) == {
        (str(mounted.disk / path), str(mounted.disk / seen_as))}


def test_a_chroot_before_exec(mounted):
    assert_place(mounted, "jailed", "jail/app", "/app")


def test_a_chroot_after_exec(mounted):
    assert_place(mounted, "jailed_later", "jail/library.so", "/library.so")


def test_a_bind_mount_in_another_namespace(mounted):
    assert_place(mounted, "bound", "source/app", "target/app")


def test_subvolumes_with_equal_inode_numbers_stay_apart(mounted):
    assert_place(mounted, "in_one", "pool/one/app", "pool/one/app")
    assert_ran(mounted.trace.stacks(), "main", "in_two", least=LEAST)
    (path, seen_as), = places(object_of(mounted.trace, "in_two"))
    assert seen_as == f"{mounted.disk}/two-alone/app"
    assert path in (seen_as, f"{mounted.disk}/pool/two/app")


def test_a_filesystem_can_be_unmounted_as_soon_as_its_program_ends(mounted):
    assert_place(mounted, "on_scratch", "scratch/app", "scratch/app")
    assert_place(mounted, "in_cell", "cell/app", "/app")


def test_a_deleted_library_of_an_overlay_has_its_layers_path(mounted):
    assert_place(mounted, "in_layer", "image/lower/deleted.so", "image/rootfs/deleted.so")
    assert object_of(mounted.trace, "in_layer")["build_id"] == mounted.deleted_id


def test_a_copy_up_does_not_rename_the_code_that_is_running(mounted):
    names = {}
    for sample in mounted.trace.samples("--comm", "loader"):
        names.setdefault(sample["pid"], []).extend(frame["function"] for frame in sample["frames"])
    first, = (found for found in names.values() if "in_layer" in found)
    assert "after_copy" not in first
    assert first.count("before_copy") > 1.4 * first.count("in_layer")
    assert any(found.count("after_copy") >= LEAST and "before_copy" not in found
               for found in names.values())
