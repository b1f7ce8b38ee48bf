"""Encodes and decodes deeply nested JSON for about a second of CPU time."""

import json
import time

value = {"leaf": [1, 2.5, "three", None]}
for depth in range(20):
    value = {"depth": depth, "name": f"level {depth}", "items": [value, True]}
while time.process_time() < 1:
    for _ in range(100):
        json.loads(json.dumps(value))
