"""The recipes of docs/analyzers.md, run as written."""

import os
import re

from analyzers import analyze
from harness import REPOSITORY, WAYBILL

PAGE = (REPOSITORY / "docs/analyzers.md").read_text()
RECIPES = dict(re.findall(r"^#+ ([^\n]+)\n\n```sh\n(.*?)```", PAGE, re.M | re.S))


def follow(heading, folder):
    environment = {"PATH": f"{WAYBILL.parent}:{os.environ['PATH']}", "HOME": str(folder)}
    return analyze("bash", "-ec", RECIPES[heading], cwd=folder, env=environment)
