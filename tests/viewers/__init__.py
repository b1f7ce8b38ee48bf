"""Opens exports in the real viewers, and tells what each one shows.

The `profile()` of each viewer gives {metric: {stack: weight}}, where a metric is "cpu", "blocked",
"runnable" or an event's name, a stack is a tuple of names from the root, and time is in ns.
"""
