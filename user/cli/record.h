/* What the parts of `waybill record` share. */
#pragma once

#include <signal.h>

#include "collect/collector.h"
#include "probe/probe.h"

/* The flags, as given. */
struct record_flags {
	bool all;
	number_list pids, tids, cpus;
	const char *cgroup, *container, *host_root;
	VEC(const char *) events;
	uint64_t frequency, period;
	uint64_t delay, duration, keep_last, max_size, ring_size;
	bool off_cpu, embed, arguments, quiet;
	const char *output;
};

/* The flags, checked against the machine. */
struct record_plan {
	const struct record_flags *flags;
	char **command; /* or NULL */
	char *options;  /* for the trace's header */
	enum scope_kind scope;
	number_list ids;
	VEC(struct event_spec) events;
	VEC(char *) notes; /* shown once recording has started, and kept in the trace */
};

/* record_plan.c */
struct error *record_plan_init(const struct record_flags *flags, char **command,
			       struct record_plan *plan);
void record_plan_deinit(struct record_plan *plan);

/* The events' records go in `events`, which the header then points to. */
struct header_record record_plan_header(const struct record_plan *plan,
					struct event_record *events);

/* record_child.c: the command, which is forked early and held until everything is ready. */
struct child {
	pid_t pid;  /* 0 when there is none, or it has been reaped */
	int link;   /* to it, until it is released; else -1 */
	int status; /* as a shell gives it, once reaped */
};

struct error *child_fork(char **command, const sigset_t *mask, bool stdout_is_taken,
			 struct child *child);
struct error *child_release(struct child *child, const char *name);

/* True once it has ended. */
bool child_reap(struct child *child, uint64_t timeout_ns);

/* A child that was never released ends without running anything. */
void child_deinit(struct child *child);

/* record_run.c. `status` is the exit status if all went well. */
struct error *record_run(struct record_plan *plan, int *status);

/* record_summary.c */
struct record_outcome {
	const struct collector_summary *summary;
	uint64_t wall_time, size;
	bool is_file;
};

void print_status_line(const struct collector_status *status, uint64_t elapsed);
void clear_status_line(void);
void print_summary(const struct record_plan *plan, const struct record_outcome *outcome);
