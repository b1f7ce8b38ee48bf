/*
 * What a viewer may add up. Each event is a metric, except that off-CPU time is two: blocked and
 * runnable. Samples of different metrics never meet in one sum.
 */
#pragma once

#include "trace/model.h"

struct metric {
	char *name;  /* one word: "cpu", "blocked", "page-faults"; not escaped */
	char *title; /* "CPU time", "Blocked time", "page-faults"; not escaped */
	const struct trace_event *event;
};

struct metrics {
	VEC(struct metric) list;
	VEC(uint32_t) first_of_event;
};

/* For a trace that has been read. */
void metrics_init(struct metrics *metrics, const struct trace *trace);
void metrics_deinit(struct metrics *metrics);

/* The index in `list` for a sample's event and flags. */
uint32_t metrics_find(const struct metrics *metrics, uint16_t event, uint8_t flags);

/* The usual weight of a sample, or 0 if there is none. */
uint64_t metric_period(const struct metric *metric);

static inline enum event_unit metric_unit(const struct metric *metric)
{
	return metric->event->record.unit;
}

/* Whether weights are nanoseconds. */
static inline bool metric_is_time(const struct metric *metric)
{
	return metric_unit(metric) == UNIT_CPU_NS || metric_unit(metric) == UNIT_OFF_CPU_NS;
}
