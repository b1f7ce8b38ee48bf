"""Writes small Go function tables in each layout. As a program: seeds, into a folder."""

import struct
import sys
from pathlib import Path

MAGICS = {"1.16": 0xFFFFFFFA, "1.18": 0xFFFFFFF0, "1.20": 0xFFFFFFF1, "1.26": 0xFFFFFFF1}
TEXT = 0x401000
SLOT = 0x40  # each function takes 0x30 bytes of one, with frame sizes 0, 24 and 0
FRAME_SIZES = bytes([0, 2, 4, 48, 40, 47, 4, 0])
FLAGS = {"main.first": 0, "main.(*T).second": 0, "runtime.systemstack": 2, "main.top": 1}


def words(pointer_size, *values):
    return b"".join(value.to_bytes(pointer_size, "little") for value in values)


def functions(version, pointer_size, names):
    field, base = (pointer_size, TEXT) if version == "1.16" else (4, 0)
    index, records = b"", b""
    for number, (name, flags) in enumerate(FLAGS.items()):
        entry = base + number * SLOT
        index += words(field, entry, (2 * len(FLAGS) + 2) * field + len(records))
        records += words(field, entry) + words(4, names.index(name.encode()), 0, 0, 1, 0, 0, 0, 0)
        records += (words(4, 77) if version >= "1.20" else b"") + bytes([0, flags, 0, 0])
    return index + words(field, base + len(FLAGS) * SLOT, 0) + records


def table(version, pointer_size=8):
    names = "".join(name + "\0" for name in FLAGS).encode()
    text = {"1.16": [], "1.26": [0]}.get(version, [TEXT])
    start = 8 + (7 + len(text)) * pointer_size
    end = start + len(names)
    header = struct.pack("<IHBB", MAGICS[version], 0, 1, pointer_size)
    header += words(pointer_size, len(FLAGS), 0, *text, start, end, end, end,
                    end + len(FRAME_SIZES))
    return header + names + FRAME_SIZES + functions(version, pointer_size, names)


def module(address):
    """The runtime's description of a 64-bit table at `address`, from Go 1.18 on."""
    return words(8, address, address + 72, *[0] * 20, TEXT)


if __name__ == "__main__":
    for version in MAGICS:
        for size in (4, 8):
            seed = table(version, size).ljust(512, b"\0") + module(0x400000)
            Path(sys.argv[1], f"{version}-{size}").write_bytes(seed)
            Path(sys.argv[1], f"{version}-{size}-odd").write_bytes(seed + b"\0")
