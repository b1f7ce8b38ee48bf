"""nested_json.py SECONDS: encodes and decodes deeply nested JSON for that much CPU time."""

import json
import sys
import time

value = [1, 2.5, "three"]
for depth in range(40):
    value = {"depth": depth, "items": [value, None, "x" * depth]}
while time.process_time() < float(sys.argv[1]):
    json.loads(json.dumps(value))
