"""Writes chunks and records by docs/format.md, also such as no recorder would."""

import struct
import zlib

import zstandard

from traces.reference_reader import CLOSES, ENDS, HEADER, MAGIC, OPENS, Chunk

SKIPPABLE = 0x184d2a50


def number(value):
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7f | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def field(value):
    if isinstance(value, int):
        return number(value)
    if isinstance(value, bytes):
        return number(len(value)) + value
    return b"\0" if value is None else number(len(value) + 1) + value.encode()


def column(*values):
    return b"".join(map(field, values))


def record(kind, *fields, critical=False):
    return number(kind * 2 + critical) + field(column(*fields))


def pack(chunk, padded=True, claimed_size=None):
    """The bytes of a Chunk, made anew from its records."""
    payload = zstandard.compress(chunk.records, 1)
    if padded:
        padding = len(chunk.records) // 128
        payload += struct.pack("<II", SKIPPABLE, padding) + bytes(padding)
    header = HEADER.pack(MAGIC, *chunk[:6], claimed_size or len(chunk.records), len(payload),
                         zlib.crc32(payload), 0)[:-4]
    return header + struct.pack("<I", zlib.crc32(header)) + payload


def lone_chunk(*records):
    """A whole recording: a header, one event, one object with one region, then `records`."""
    preamble = [record(1, 1, 1, 1, 1, 4096, 1, "0", "", "crafted", "x86_64", "6.1", b""),
                record(2, 1, 1000, 0, "cpu-clock"),
                record(4, 1, 1, 0, 1, 62, 3, "app", b"", b"", b""),
                record(7, 1, 0, 0, 4096, 0, 4096, 5, None)]
    return Chunk(1, bytes(16), 2, 1, 0, OPENS | ENDS | CLOSES, b"".join([*preamble, *records]), b"")


def recursion(depth):
    """Records of one sample, of the thread "deep", with `depth` frames of the function "again"."""
    steps = column(0, 1, *[2] * (depth - 2))
    return [record(11, 0, 7, 0, "deep"),
            record(13, 1, column(1), column(0), column(64), column(1), column(6), column(0),
                   b"again"),
            record(15, 1, column(0), column(depth), steps, column(1), column(4), column(16)),
            record(16, 1, column(0), column(0), column(2), column(2), column(2), column(2 * depth),
                   column(0), column(0))]
