#include "export/metrics.h"

/* A second event of one unit, such as task-clock beside cpu-clock, is told apart by its name. */
static void add_time(struct metrics *metrics, const struct trace_event *event, bool is_first,
		     const char *name, const char *title)
{
	const char *own = event->record.name ? event->record.name : "";
	struct metric metric = {
		.name = is_first ? xstrdup(name) : xasprintf("%s_%s", name, own),
		.title = is_first ? xstrdup(title) : xasprintf("%s (%s)", title, own),
		.event = event,
	};

	vec_push(&metrics->list, metric);
}

void metrics_init(struct metrics *metrics, const struct trace *trace)
{
	size_t clocks = 0, waits = 0;

	*metrics = (struct metrics){ 0 };
	for (size_t i = 0; i < trace->events.count; i++) {
		const struct trace_event *event = &trace->events.items[i];
		const char *name = event->record.name ? event->record.name : "events";

		vec_push(&metrics->first_of_event, metrics->list.count);
		if (event->record.unit == UNIT_CPU_NS) {
			add_time(metrics, event, !clocks++, "cpu", "CPU time");
		} else if (event->record.unit == UNIT_OFF_CPU_NS) {
			add_time(metrics, event, !waits, "blocked", "Blocked time");
			add_time(metrics, event, !waits++, "runnable", "Runnable time");
		} else {
			vec_push(&metrics->list,
				 (struct metric){ xstrdup(name), xstrdup(name), event });
		}
	}
}

void metrics_deinit(struct metrics *metrics)
{
	vec_for_each(metric, &metrics->list) {
		free(metric->name);
		free(metric->title);
	}
	vec_deinit(&metrics->list);
	vec_deinit(&metrics->first_of_event);
}

uint32_t metrics_find(const struct metrics *metrics, uint16_t event, uint8_t flags)
{
	uint32_t first = metrics->first_of_event.items[event];

	return first + (metric_unit(&metrics->list.items[first]) == UNIT_OFF_CPU_NS &&
			(flags & SAMPLE_RUNNABLE));
}

uint64_t metric_period(const struct metric *metric)
{
	const struct event_record *event = &metric->event->record;

	if (event->unit == UNIT_CPU_NS && event->frequency)
		return NS_PER_SECOND / event->frequency;
	return event->period;
}
