/* The filters that every reading command shares. */
#pragma once

#include "trace/model.h"

/* A sample passes when it matches one entry of each list that is not empty. Zeroed passes all. */
struct filter {
	VEC(uint32_t) pids;
	VEC(uint32_t) cpus;
	VEC(const char *) comms;
	VEC(const char *) containers; /* an id or its prefix, or a pod's name or UID */
	VEC(const char *) hosts;
	VEC(const char *) events;
	VEC(const char *) objects; /* the leaf's: a name, a path, or a build-id or its prefix */
	uint64_t from, to;         /* as trace_sample_offset() gives; `to` is 0 for no end */
};

void filter_deinit(struct filter *filter);

/* Whether it asks anything of who ran, where or when: anything but the object and the event. */
bool filter_picks_tasks(const struct filter *filter);

/* Whether `pattern` is the object's name, one of its paths, or its build-id in either case. */
bool object_matches(const struct trace *trace, uint32_t object, const char *pattern);

bool comm_matches(const char *comm, const char *pattern);
bool event_matches(const char *name, const char *pattern);

/* For listings: by the lists that can speak of a process, or of an object. */
bool filter_passes_process(const struct filter *filter, const struct trace *trace,
			   uint32_t process);
bool filter_passes_object(const struct filter *filter, const struct trace *trace, uint32_t object);

/* The other parts of a sample's test. Its moment is its time and its CPU. */
bool filter_passes_thread(const struct filter *filter, const struct trace *trace, uint32_t thread);
bool filter_passes_event(const struct filter *filter, const struct trace *trace, uint32_t event);

/* Also trims a wait to its part within the filter's stretch of time. */
bool filter_passes_moment(const struct filter *filter, const struct trace *trace,
			  struct sample *sample);
