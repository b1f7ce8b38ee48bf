#include "report/summary.h"

uint64_t summary_duration(const struct trace *trace)
{
	uint64_t longest = 0;

	vec_for_each(recording, &trace->recordings)
		if (recording->span.to > recording->span.from)
			longest = MAX(longest, recording->span.to - recording->span.from);
	return longest;
}

bool summary_is_fleet(const struct trace *trace)
{
	const char *last = vec_last(&trace->recordings)->header.host ?: "";

	for (size_t i = 1; i < trace->recordings.count; i++)
		if (strcmp(trace->recordings.items[i].header.host ?: "", last) != 0)
			return true;
	return false;
}

void summary_json(struct json *json, const struct trace *trace)
{
	json_uint(json, "duration_ns", summary_duration(trace));
	json_begin_object(json, "losses");
	for (const struct loss *loss = losses; loss->what; loss++)
		json_uint(json, counter_name(loss->counter), trace_counter(trace, loss->counter));
	json_end_object(json);
	json_begin_array(json, "damage");
	vec_for_each(sentence, &trace->damage)
		json_string(json, NULL, *sentence);
	json_end_array(json);
}

const char *measure_state(const struct trace *trace, uint32_t measure)
{
	if (measure_event(trace, measure)->unit != UNIT_OFF_CPU_NS)
		return "running";
	return measure % 2 ? "runnable" : "blocked";
}

char *measure_title(const struct trace *trace, uint32_t measure)
{
	const struct event_record *event = measure_event(trace, measure);

	if (event->unit != UNIT_OFF_CPU_NS)
		return xstrdup(event->name);
	return xasprintf("%s, %s", event->name, measure_state(trace, measure));
}

void measure_json(struct json *json, const struct trace *trace, uint32_t measure)
{
	const struct event_record *event = measure_event(trace, measure);

	json_string(json, "event", event->name);
	json_string(json, "state", measure_state(trace, measure));
	json_string(json, "unit", event->unit == UNIT_COUNT ? "count" : "ns");
}

struct quantity format_weight(enum event_unit unit, uint64_t weight)
{
	return unit == UNIT_COUNT ? format_count(weight) : format_duration(weight);
}
