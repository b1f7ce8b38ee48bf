"""What the drivers of the viewers share."""

from harness import REPOSITORY, require, waybill

BUILT = REPOSITORY / "build/viewers"
METRIC_OF_TITLE = {"CPU time": "cpu", "Blocked time": "blocked", "Runnable time": "runnable"}


def built(path):
    require((BUILT / path).exists(), f"{BUILT / path}, which `make test` provides")
    return BUILT / path


def export(trace, output, *arguments):
    """The format follows from the output's name."""
    waybill("export", "-o", output, *arguments, trace.path)
    return output


def metric_named(title):
    return METRIC_OF_TITLE.get(title, title)
