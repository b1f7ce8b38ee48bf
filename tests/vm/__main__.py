"""Runs one bash script in a fresh guest, prints its output and exits with its status."""

import argparse
import sys
from pathlib import Path

from vm.guest import Guest
from vm.kernels import META_PACKAGES, Kernel

parser = argparse.ArgumentParser(prog="python3 -m vm", description=__doc__)
parser.add_argument("kernel", choices=META_PACKAGES)
parser.add_argument("folder", type=Path, help="shared with the guest; the script starts there")
parser.add_argument("script", type=Path)
arguments = parser.parse_args()

with Guest(Kernel(arguments.kernel), arguments.folder.resolve()) as guest:
    result = guest.run(arguments.script.read_text(), guest.share, check=False, timeout=3600)
sys.stdout.write(result.stdout)
sys.stderr.write(result.stderr)
sys.exit(result.returncode)
