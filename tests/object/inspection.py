"""Runs tests/object/inspect.c, which is built under ASan and UBSan."""

from typing import NamedTuple

from harness import REPOSITORY, build, run

# Of enum name_source.
SYMTAB, MINI_DEBUG_INFO, GO_TABLE, STRIPPED, UNREADABLE = 1, 3, 4, 9, 13
TARGETS = {"x86-64": ["gcc"], "i386": ["gcc", "-m32"],
           "arm64": ["clang", "--target=aarch64-linux-gnu"]}


class Symbol(NamedTuple):
    start: int
    size: int
    file: str
    after: str  # the name that the byte after it gets


class Identity(NamedTuple):
    build_id: str
    content_id: str
    names_digest: str
    source: int


def inspect(*arguments, status=0):
    output = run(REPOSITORY / "build/object/inspect", *arguments, status=status).stdout
    return [line.split("\t") for line in output.splitlines()]


def identity(path):
    (*digests, source), = inspect("identity", path)
    return Identity(*digests, int(source))


def symbols(*files):
    return {name: Symbol(int(start), int(size), file, after)
            for name, start, size, file, after in inspect("symbols", *files)}


def shapes(*flags, target="x86-64", to=None):
    """tests/workloads/shapes.c as a library."""
    compiler, *machine = TARGETS[target]
    return build("shapes.c", *machine, "-fPIC", "-shared", "-nostdlib", *flags, compiler=compiler,
                 to=to)
