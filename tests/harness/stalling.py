"""A FUSE filesystem where every name is a copy of one file, and that keeps some users waiting."""

import contextlib
import errno
import os
import select
import struct
import threading
import zlib
from pathlib import Path

from harness.needs import require
from harness.processes import run

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, INIT, INTERRUPT, BATCH_FORGET = (
    1, 2, 3, 14, 15, 18, 26, 36, 42)
ROOT = 1


def attributes(node, size):
    mode = 0o40755 if node == ROOT else 0o100755
    return struct.pack("<6Q10I", node, size, 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(opcode, node, body, contents):
    """Nothing may be cached, so that every question comes here."""
    if opcode == INIT:
        return struct.pack("<4I2HI", 7, 22, 65536, 0, 0, 0, 65536)
    if opcode == LOOKUP:
        node = ROOT + 1 + zlib.crc32(body)
        return struct.pack("<4Q2I", node, 0, 0, 0, 0, 0) + attributes(node, len(contents))
    if opcode == GETATTR:
        return bytes(16) + attributes(node, len(contents))
    if opcode == READ:
        offset, size = struct.unpack_from("<QI", body, 8)
        return contents[offset:offset + size]
    return {OPEN: bytes(16), RELEASE: b""}.get(opcode)


def is_stalled(pid, user):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text().strip() not in (user, "mount", "umount")
    return False


def reply_to(device, request, contents, refuses=False):
    _, opcode, unique, node = struct.unpack_from("<2I2Q", request)
    if opcode not in (FORGET, BATCH_FORGET, INTERRUPT):
        reply = answer(opcode, node, request[40:], contents)
        status, reply = (-errno.ENOSYS, b"") if reply is None else (0, reply)
        if refuses and opcode == OPEN:
            status, reply = -errno.EACCES, b""
        os.write(device, struct.pack("<IiQ", 16 + len(reply), status, unique) + reply)


def serve(device, contents, user, refuses, recovered, stop):
    waiting = []
    while not stop.is_set():
        if select.select([device], [], [], 0.05)[0]:
            request = os.read(device, 1 << 17)
            is_stranger = is_stalled(struct.unpack_from("<I", request, 32)[0], user)
            if is_stranger and not refuses:
                waiting.append(request)
            else:
                reply_to(device, request, contents, is_stranger)
        while waiting and recovered.is_set():
            reply_to(device, waiting.pop(0), contents)


@contextlib.contextmanager
def stalling_folder(folder, contents, user, refuses=False):
    """Serves only the processes named `user`. Others wait until the event that it gives is set, or
    with `refuses`, may open nothing."""
    require(os.access("/dev/fuse", os.W_OK), "FUSE")
    folder.mkdir()
    device, recovered, stop = os.open("/dev/fuse", os.O_RDWR), threading.Event(), threading.Event()
    run("mount", "-i", "-t", "fuse", "-o", f"fd={device},rootmode=40000,user_id=0,group_id=0",
        "stalling", folder, pass_fds=[device])
    server = threading.Thread(target=serve,
                              args=(device, contents, user, refuses, recovered, stop))
    server.start()
    try:
        yield recovered
    finally:
        stop.set()
        server.join()
        os.close(device)
        run("umount", "-l", folder)
