/* Events as users name them, in perf's spelling, and what perf_event_open() makes of them. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "records.h"

struct event_spec {
	struct event_record record;
	struct perf_event_attr attributes;
};

/* "cycles", "page-faults:u", "LLC-load-misses", "r01c2:pp". Keeps `text`. */
struct error *event_spec_parse(const char *text, struct event_spec *spec);

/* One of the two is 0. */
void event_spec_set_rate(struct event_spec *spec, uint64_t frequency, uint64_t period);

/* Sees whether the machine has the event. It is opened on a CPU, which is faster than on a task. */
struct error *event_spec_try(const struct event_spec *spec);

/* Whether the CPUs are of several kinds, so that a hardware event would count on only some. */
bool cpus_are_hybrid(void);

/* Gives -1 with errno set when it fails. */
int perf_open(const struct perf_event_attr *attributes, int pid, int cpu, unsigned long flags);

/* Says why perf_open() failed for `what`, and what to do. `cpu` may be -1. */
struct error *perf_open_error(int number, const char *what, int cpu);
