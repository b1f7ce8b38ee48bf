"""A FUSE filesystem of one file, which stops answering anyone but the process that runs it."""

import contextlib
import errno
import os
import select
import struct
import threading
from pathlib import Path

from harness.needs import require
from harness.processes import run

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, INIT, INTERRUPT, BATCH_FORGET = (
    1, 2, 3, 14, 15, 18, 26, 36, 42)
ROOT, FILE = 1, 2


def attributes(node, size):
    mode = 0o40755 if node == ROOT else 0o100755
    return struct.pack("<6Q10I", node, size, 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(opcode, node, body, contents):
    """Nothing may be cached, so that every question comes here."""
    if opcode == INIT:
        return struct.pack("<4I2HI", 7, 22, 65536, 0, 0, 0, 65536)
    if opcode == LOOKUP:
        return struct.pack("<4Q2I", FILE, 0, 0, 0, 0, 0) + attributes(FILE, len(contents))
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


def serve(device, contents, user, stop):
    while not stop.is_set():
        if not select.select([device], [], [], 0.05)[0]:
            continue
        request = os.read(device, 1 << 17)
        _, opcode, unique, node, _, _, pid, _ = struct.unpack_from("<2I2Q4I", request)
        if opcode in (FORGET, BATCH_FORGET, INTERRUPT) or is_stalled(pid, user):
            continue
        reply = answer(opcode, node, request[40:], contents)
        status, reply = (-errno.ENOSYS, b"") if reply is None else (0, reply)
        os.write(device, struct.pack("<IiQ", 16 + len(reply), status, unique) + reply)


@contextlib.contextmanager
def stalling_file(folder, contents, user):
    """Gives the file's path. `user` is the name of the process that is served."""
    require(os.access("/dev/fuse", os.W_OK), "FUSE")
    folder.mkdir()
    device, stop = os.open("/dev/fuse", os.O_RDWR), threading.Event()
    run("mount", "-i", "-t", "fuse", "-o", f"fd={device},rootmode=40000,user_id=0,group_id=0",
        "stalling", folder, pass_fds=[device])
    server = threading.Thread(target=serve, args=(device, contents, user, stop))
    server.start()
    try:
        yield folder / "file"
    finally:
        stop.set()
        server.join()
        os.close(device)
        run("umount", "-l", folder)
