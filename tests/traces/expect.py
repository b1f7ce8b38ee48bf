"""python3 -m traces.expect TRACE: writes the expected output beside a trace that is new here.

The output of a trace that has been released never changes, but to correct a wrong result.
"""

import json
import sys

from harness import Trace


def folded_lines(trace):
    return sorted(map(str, trace.stacks()))


def sorted_objects(trace):
    return sorted(trace.objects(), key=lambda found: (found["name"], found["build_id"] or ""))


if __name__ == "__main__":
    new = Trace(sys.argv[1])
    new.path.with_suffix(".folded").write_text("\n".join(folded_lines(new)) + "\n")
    objects = ",\n".join(map(json.dumps, sorted_objects(new)))
    new.path.with_suffix(".objects.json").write_text(f"[\n{objects}\n]\n")
