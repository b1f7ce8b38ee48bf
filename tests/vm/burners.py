"""Module files for tests: stock ones, and any number of copies of modules/wb_alpha.c."""

import dataclasses
import hashlib
import re

from vm.guest import module_bytes
from vm.packages import call

COMPRESSORS = {".xz": ["xz", "--check=crc32", "--lzma2=dict=1MiB"], ".zst": ["zstd"],
               ".gz": ["gzip"]}
BUILD_ID_NOTE = re.compile(rb"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0(.{20})", re.DOTALL)


@dataclasses.dataclass
class Module:
    name: str
    data: bytes = dataclasses.field(repr=False)
    prefix: str = None  # of a burner's functions

    @property
    def build_id(self):
        note = BUILD_ID_NOTE.search(self.data)
        return note and note[1].hex()

    def without_build_id(self):
        data = BUILD_ID_NOTE.sub(lambda note: note[0].replace(b"GNU", b"XYZ", 1), self.data)
        return dataclasses.replace(self, data=data)

    def save(self, path):
        """Writes it, compressed as the path's ending says."""
        compressor = COMPRESSORS.get(path.suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(call(*compressor, input=self.data) if compressor else self.data)
        return path


def burner(kernel, word, prefix=None, source="wb_alpha"):
    """The module wb_WORD, with functions PREFIX_burn and so on, and a build-id of its own.

    Both words have five letters, as "alpha" has, so that nothing in the file moves.
    """
    prefix = prefix or word
    assert len(word) == len(prefix) == len("alpha")
    data = (kernel.test_modules / f"{source}.ko").read_bytes()
    data = data.replace(source.encode(), f"wb_{word}".encode())
    data = data.replace(b"alpha_", f"{prefix}_".encode())
    data = data.replace(BUILD_ID_NOTE.search(data)[1], hashlib.sha1(data).digest())
    return Module(f"wb_{word}", data, prefix)


def saved_burners(machine, *words):
    """Burners, each as NAME.ko in the scenario's folder."""
    modules = [burner(machine.kernel, word) for word in words]
    for module in modules:
        module.save(machine.folder / f"{module.name}.ko")
    return modules


def codeless(kernel):
    return Module("wb_empty", (kernel.test_modules / "wb_empty.ko").read_bytes())


def stock(kernel, name):
    """The module, and its path as a guest names it."""
    path = kernel.stock_modules(name)[-1]
    return Module(name, module_bytes(path)), f"{kernel.guest_tree}/{path.relative_to(kernel.tree)}"
