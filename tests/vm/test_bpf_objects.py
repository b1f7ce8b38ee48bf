"""The BPF programs, as they were compiled."""

from harness import REPOSITORY, run


def test_no_structure_is_copied_from_a_constant():
    """clang 14 drops the store that comes just before such a copy."""
    objects = sorted((REPOSITORY / "build/bpf").glob("*.bpf.o"))
    sizes = {line.split()[1] for path in objects
             for line in run("size", "-A", path).stdout.splitlines() if line.startswith(".rodata")}
    assert objects and len(sizes) == 1, "a program has constants beside its settings"
