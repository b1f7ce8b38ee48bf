"""Runs tests on Debian's 6.1 and 6.12 kernels, in QEMU guests that are each booted once.

A scenario is a function that makes something happen in a guest and returns what tests need.
It becomes a fixture, and each test that takes it runs once per kernel, with the `guest` mark:

    from vm import scenario

    @scenario
    def hashing(machine):
        machine.run("waybill record -a -o hash.waybill -- sha1sum /usr/bin/bash")
        return machine.folder / "hash.waybill"

    def test_kernel_frames(hashing):
        ...  # reads the trace, outside the guest

The function itself runs outside, in a thread, so it takes no fixtures; build programs there, into
`machine.folder`, since a guest is 20 times slower. Only `machine.run()` enters the guest. Both
guests work through the scenarios of the selected tests at the same time. `-k 6.12` selects one.
A scenario must leave the guest as it found it: no module, mount, process or setting stays.

`@scenario(here=True)` also runs it on this machine's kernel, so it must not record system-wide.
The fixture `kernel_trace` (traces.py) is a ready-made scenario with kernel and module frames.

A guest sees this machine's files through a throwaway overlay, and `machine.folder`, writable, at
the same path as outside. Both are 9p: to test real paths, make a filesystem on a loop device.
To try something by hand: `cd tests && python3 -m vm 6.12 FOLDER SCRIPT`.
"""

from vm.scenarios import scenario

__all__ = ["scenario"]
