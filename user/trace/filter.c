#include "trace/filter.h"

#include <strings.h>

#include "base/id.h"

/* Shorter runs of hex digits are too likely to be meant as names, such as "cc" or "dd". */
#define SHORTEST_BUILD_ID_PREFIX 4

/* Whether `list` is empty, or `test` holds for an `entry` of it. */
#define PASSES(entry, list, test)              \
	({                                     \
		bool passes_ = !(list)->count; \
		vec_for_each(entry, list)      \
			passes_ |= (test);     \
		passes_;                       \
	})

void filter_deinit(struct filter *filter)
{
	vec_deinit(&filter->pids);
	vec_deinit(&filter->cpus);
	vec_deinit(&filter->comms);
	vec_deinit(&filter->containers);
	vec_deinit(&filter->events);
	vec_deinit(&filter->objects);
}

static bool is(const char *text, const char *pattern)
{
	return text && strcmp(text, pattern) == 0;
}

/* Copies of one file are one object under one name, so the names of its paths count too. */
static bool path_matches(const char *path, const char *pattern)
{
	return path && (is(path, pattern) || is(base_name(path), pattern));
}

bool object_matches(const struct trace *trace, uint32_t object, const char *pattern)
{
	const struct trace_object *at = &trace->objects.items[object];
	size_t length = strlen(pattern);

	if (is(at->record.name, pattern))
		return true;
	vec_for_each(location, &at->locations) {
		if (path_matches(location->record.path, pattern) ||
		    path_matches(location->record.member, pattern) ||
		    path_matches(location->record.seen_as, pattern))
			return true;
	}
	return length >= SHORTEST_BUILD_ID_PREFIX &&
	       strncasecmp(build_id_hex(&at->record.build_id).text, pattern, length) == 0;
}

static bool container_matches(const struct cgroup_record *cgroup, const char *pattern)
{
	return (cgroup->container_id && *pattern &&
		strncasecmp(cgroup->container_id, pattern, strlen(pattern)) == 0) ||
	       is(cgroup->pod_name, pattern) || is(cgroup->pod_uid, pattern);
}

static bool passes_task(const struct filter *filter, const struct process_record *process,
			const char *name, const struct cgroup_record *cgroup)
{
	return PASSES(pid, &filter->pids, *pid == process->pid) &&
	       PASSES(comm, &filter->comms, is(name, *comm)) &&
	       PASSES(container, &filter->containers, container_matches(cgroup, *container));
}

bool filter_passes_process(const struct filter *filter, const struct trace *trace, uint32_t process)
{
	const struct trace_process *at = &trace->processes.items[process];

	return passes_task(filter, &at->record, at->record.name, &trace->cgroups.items[at->cgroup]);
}

bool filter_passes_thread(const struct filter *filter, const struct trace *trace, uint32_t thread)
{
	const struct trace_thread *at = &trace->threads.items[thread];

	return passes_task(filter, &trace_thread_process(trace, thread)->record, at->name,
			   &trace->cgroups.items[at->cgroup]);
}

bool filter_passes_object(const struct filter *filter, const struct trace *trace, uint32_t object)
{
	return PASSES(pattern, &filter->objects, object_matches(trace, object, *pattern));
}

bool filter_passes_event(const struct filter *filter, const struct trace *trace, uint32_t event)
{
	return PASSES(name, &filter->events, is(trace->events.items[event].record.name, *name));
}

bool filter_passes_moment(const struct filter *filter, const struct trace *trace,
			  const struct sample *sample)
{
	uint64_t offset = trace_sample_offset(trace, sample);

	return offset >= filter->from && (!filter->to || offset < filter->to) &&
	       PASSES(cpu, &filter->cpus, *cpu == sample->cpu);
}
