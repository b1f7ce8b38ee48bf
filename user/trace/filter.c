#include "trace/filter.h"

#include <strings.h>

#include "base/id.h"

/* Shorter runs of hex digits are too likely to be meant as names, such as "cc" or "dd". */
#define SHORTEST_BUILD_ID_PREFIX 4

/* The kernel cuts a thread's name to this. */
#define COMM_LENGTH 15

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
	vec_deinit(&filter->hosts);
	vec_deinit(&filter->events);
	vec_deinit(&filter->objects);
}

bool filter_picks_tasks(const struct filter *filter)
{
	return filter->pids.count || filter->cpus.count || filter->comms.count ||
	       filter->containers.count || filter->hosts.count || filter->from || filter->to;
}

static bool is(const char *text, const char *pattern)
{
	return text && strcmp(text, pattern) == 0;
}

/* A library is known by its soname: libz.so.1 stands for libz.so.1.2.13. */
static bool name_matches(const char *name, const char *pattern)
{
	return is(name, pattern) || (name && strstr(pattern, ".so") && starts_with(name, pattern) &&
				     name[strlen(pattern)] == '.');
}

/* Copies of one file are one object under one name, so the names of its paths count too. */
static bool path_matches(const char *path, const char *pattern)
{
	return path && (name_matches(path, pattern) || name_matches(base_name(path), pattern));
}

bool object_matches(const struct trace *trace, uint32_t object, const char *pattern)
{
	const struct trace_object *at = &trace->objects.items[object];
	size_t length = strlen(pattern);

	if (name_matches(at->record.name, pattern))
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

bool comm_matches(const char *comm, const char *pattern)
{
	return is(comm, pattern) ||
	       (comm && strlen(comm) == COMM_LENGTH && starts_with(pattern, comm));
}

static bool passes_task(const struct filter *filter, const struct trace *trace,
			const struct trace_process *process, const char *name, uint32_t cgroup_id)
{
	const struct cgroup_record *cgroup = &trace->cgroups.items[cgroup_id];
	const char *own_host = trace->recordings.items[process->recording].header.host;

	return PASSES(pid, &filter->pids, *pid == process->record.pid) &&
	       PASSES(comm, &filter->comms, comm_matches(name, *comm)) &&
	       PASSES(host, &filter->hosts, is(own_host, *host)) &&
	       PASSES(container, &filter->containers, container_matches(cgroup, *container));
}

bool filter_passes_process(const struct filter *filter, const struct trace *trace, uint32_t process)
{
	const struct trace_process *at = &trace->processes.items[process];

	return passes_task(filter, trace, at, at->record.name, at->cgroup);
}

bool filter_passes_thread(const struct filter *filter, const struct trace *trace, uint32_t thread)
{
	const struct trace_thread *at = &trace->threads.items[thread];

	return passes_task(filter, trace, trace_thread_process(trace, thread), at->name,
			   at->cgroup);
}

bool filter_passes_object(const struct filter *filter, const struct trace *trace, uint32_t object)
{
	return PASSES(pattern, &filter->objects, object_matches(trace, object, *pattern));
}

/* Without its modifiers, a name stands for the event with any. */
bool event_matches(const char *name, const char *pattern)
{
	return is(name, pattern) ||
	       (name && starts_with(name, pattern) && name[strlen(pattern)] == ':');
}

bool filter_passes_event(const struct filter *filter, const struct trace *trace, uint32_t event)
{
	return PASSES(name, &filter->events,
		      event_matches(trace->events.items[event].record.name, *name));
}

/* A wait's time is its end, at `offset`, and its weight is its length. */
static bool trim_wait(const struct filter *filter, uint64_t offset, struct sample *wait)
{
	uint64_t late = filter->to && offset > filter->to ? offset - filter->to : 0;

	if (late >= wait->weight || offset <= filter->from)
		return false;
	wait->time -= late;
	wait->weight -= late;
	if (filter->from)
		wait->weight = MIN(wait->weight, offset - late - filter->from);
	return true;
}

bool filter_passes_moment(const struct filter *filter, const struct trace *trace,
			  struct sample *sample)
{
	uint64_t offset = trace_sample_offset(trace, sample);

	if (!PASSES(cpu, &filter->cpus, *cpu == sample->cpu))
		return false;
	if (!filter->from && !filter->to)
		return true;
	if (trace->events.items[sample->event].record.unit == UNIT_OFF_CPU_NS)
		return trim_wait(filter, offset, sample);
	return offset >= filter->from && (!filter->to || offset < filter->to);
}
