"""Each way of getting waybill gives one that records and reports, away from the checkout."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import REPOSITORY, build, require, require_programs, require_root, run

slow = pytest.mark.slow
HOUR = 3600
MIRROR = os.environ.get("DEBIAN_MIRROR", "http://deb.debian.org/debian")
# The mounts last only as long as the command.
ENTER_ROOT = """
    mount --bind "$0" "$0"
    for folder in $MOUNTS; do mkdir -p "$0/$folder" && mount --rbind "/$folder" "$0/$folder"; done
    exec chroot "$0" "$@"
"""


def make(folder, *arguments, before=()):
    """As a user would run it, and not as a part of the make that runs the tests."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return run(*before, "make", "-C", folder, *arguments, env=environment, timeout=HOUR)


def inside(root, mounts="proc sys dev"):
    require_root()
    return ["env", "-i", "PATH=/usr/sbin:/usr/bin", "HOME=/root", f"MOUNTS={mounts}",
            "unshare", "--mount", "sh", "-ec", ENTER_ROOT, root]


def check_profiles(program, folder, before=()):
    """`folder` is where the command starts: for one that enters a root, that root."""
    require_root()
    build("hot.c", "-static", to=folder / "hot")
    run(*before, program, "record", "--", "./hot", cwd=folder)
    report = run(*before, program, "report", cwd=folder).stdout
    assert re.search(r"(9\d\.\d|100)%.* hot\b", report), report
    run(*before, program, "export", "-o", "flame.html", cwd=folder)
    assert '["hot","program"' in (folder / "flame.html").read_text()


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def made_file(target, pattern):
    make(REPOSITORY, target)
    return max((REPOSITORY / "build").glob(pattern), key=os.path.getmtime)


@pytest.fixture(scope="module")
def package():
    return made_file("deb", "waybill_*.deb")


@pytest.fixture(scope="module")
def tarball():
    return made_file("dist", "waybill-*.tar.gz")


@pytest.fixture(scope="module")
def pristine_root(tmp_path_factory):
    require_root()
    require_programs("debootstrap")
    root = tmp_path_factory.mktemp("debian")
    run("debootstrap", "--variant=minbase", "--include=make", "bookworm", root, MIRROR,
        timeout=HOUR)
    # However this machine reaches the registries, so must the new one.
    for setting in filter(Path.exists, map(Path, ["/etc/hosts", "/etc/resolv.conf"])):
        shutil.copy(setting, root / "etc")
    yield root
    shutil.rmtree(root)


@pytest.fixture
def bare_debian(pristine_root, tmp_path):
    """Debian 12 with nothing but make."""
    run("cp", "-a", pristine_root, tmp_path / "root")
    yield tmp_path / "root"
    shutil.rmtree(tmp_path / "root")


def test_install_and_uninstall(tmp_path):
    stage = tmp_path / "a stage"
    prefix = stage / "opt/tools"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin/neighbour").touch()
    make(REPOSITORY, "install", "PREFIX=/opt/tools", f"DESTDIR={stage}")
    assert files_in(prefix) >= {
        "bin/waybill", "share/man/man1/waybill.1", "share/bash-completion/completions/waybill",
        "share/zsh/site-functions/_waybill", "share/waybill/initramfs-tools/hooks/waybill"}
    check_profiles(prefix / "bin/waybill", tmp_path)

    make(REPOSITORY, "uninstall", "PREFIX=/opt/tools", f"DESTDIR={stage}")
    assert files_in(stage) == {"opt/tools/bin/neighbour"}
    assert not list(stage.rglob("waybill"))


def test_static_binary_alone_in_an_empty_root(tmp_path):
    static = REPOSITORY / "build/static/waybill"
    require(static.exists(), "build/static/waybill, which `make test` provides")
    shutil.copy(static, tmp_path)
    check_profiles("/waybill", tmp_path, before=inside(tmp_path, mounts="proc sys"))


def test_tarball_has_every_file_of_the_repository(tarball):
    members = {name.partition("/")[2] for name in run("tar", "-tf", tarball).stdout.split("\n")}
    assert "Makefile" in members
    assert not [name for name in members if name.startswith("build/") or name.endswith(".pyc")]
    if shutil.which("git") and (REPOSITORY / ".git").exists():
        tracked = run("git", "-c", "safe.directory=*", "ls-files", cwd=REPOSITORY).stdout
        assert members >= set(tracked.split("\n"))


@slow
def test_package_has_no_lintian_error(package):
    require_programs("lintian")
    run("lintian", "--fail-on", "error,warning", package)


@slow
def test_package_brings_what_it_needs(package, bare_debian):
    shutil.copy(package, bare_debian / "waybill.deb")
    run(*inside(bare_debian), "sh", "-ec", "apt-get update; apt-get install -y /waybill.deb",
        timeout=HOUR)
    check_profiles("waybill", bare_debian, before=inside(bare_debian))


@slow
def test_tarball_builds_with_clang_given_flags_and_no_kernel_btf(tarball, tmp_path):
    require_root()
    run("tar", "-xf", tarball, "--strip-components=1", "--one-top-level=source", cwd=tmp_path)
    hide_btf = ["unshare", "--mount", "sh", "-ec",
                'mount -t tmpfs none /sys/kernel/btf; exec "$@"', "sh"]
    make(tmp_path / "source", "CC=clang", "CFLAGS=-O1 -frecord-command-line",
         "LDFLAGS=-Wl,--build-id=0xfeedc0de", before=hide_btf)
    program = tmp_path / "source/build/waybill"
    assert re.search(r"clang .*-O 1", run("readelf", "-p", ".GCC.command.line", program).stdout)
    assert "Build ID: feedc0de" in run("readelf", "-n", program).stdout
    check_profiles(program, tmp_path)


@slow
def test_clone_builds(tmp_path):
    require_programs("git")
    require((REPOSITORY / ".git").exists(), "a git checkout")
    trust = tmp_path / "gitconfig"
    trust.write_text("[safe]\ndirectory = *\n")
    run("git", "clone", REPOSITORY.as_uri(), tmp_path / "clone",
        env={**os.environ, "GIT_CONFIG_GLOBAL": str(trust)})
    make(tmp_path / "clone")
    program = shutil.move(tmp_path / "clone/build/waybill", tmp_path)
    shutil.rmtree(tmp_path / "clone")
    check_profiles(program, tmp_path)


@slow
@pytest.mark.parametrize("target", ["demo", "test"])
def test_readme_command_on_bare_debian(target, tarball, bare_debian):
    run("tar", "-xf", tarball, "--strip-components=1", "--one-top-level=waybill", cwd=bare_debian)
    result = run(*inside(bare_debian), "env", "CI=true", "make", "-C", "/waybill", target,
                 timeout=2 * HOUR)
    assert re.search({"demo": r"\d%", "test": r"\d+ passed"}[target], result.stdout)


def test_other_distributions_are_told_what_to_install(tmp_path):
    for name in ("sed", "sort", "xargs", "grep", "echo"):
        (tmp_path / name).symlink_to(shutil.which(name))
    result = run(REPOSITORY / "packaging/install-packages",
                 REPOSITORY / "packaging/packages/build.txt", env={"PATH": str(tmp_path)})
    assert {"clang", "libbpf-dev", "libelf-dev"} <= set(result.stderr.split())
