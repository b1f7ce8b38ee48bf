/*
 * Threads that read files for the collector. A job that sits on a stalled filesystem is noticed,
 * so that samples stop waiting for it, and other jobs get another thread. One filesystem can take
 * only a few threads, however many of its files are wanted.
 */
#pragma once

#include <pthread.h>

#include "base/table.h"
#include "base/vec.h"

struct collector;

/* Closed while samples should wait for something. A zeroed gate is open. */
struct gate {
	bool is_busy, is_stalled;
};

static inline bool gate_is_closed(const struct gate *gate)
{
	return gate->is_busy && !gate->is_stalled;
}

struct job {
	/* On a worker: touches only what the job owns, and what is thread-safe. */
	void (*run)(struct job *job);
	/* On the collector's thread, however late; frees the job. It may not have run. */
	void (*finish)(struct collector *collector, struct job *job);
	struct gate *gate;   /* may be NULL; the job keeps its owner alive */
	uint64_t filesystem; /* equal for jobs that would stall together; 0 if not known */
	/* On the collector's thread, if it stalls; it must submit nothing. May be NULL. */
	void (*give_up)(struct collector *collector, struct job *job);
	uint64_t submitted;
	bool is_given_up;
	struct job *next;
};

struct workers {
	pthread_mutex_t lock;
	pthread_cond_t wanted;
	struct job *queued, **queue_end, *done;
	struct table backlogs; /* by filesystem */
	VEC(struct worker *) threads;
	size_t idle, thread_limit;
	uint64_t last_start;
	int niceness, bell;
	bool is_closing;
};

/* `bell` rings when a job is done. */
void workers_init(struct workers *workers, size_t thread_limit, int niceness, int bell);

/* Finishes the jobs that are left, without running them. False when a thread is stuck in one. */
bool workers_deinit(struct workers *workers, struct collector *collector);

void workers_submit(struct workers *workers, struct job *job);

/* Finishes the jobs that have run. False when all that is left, if anything, has stalled. */
bool workers_collect(struct workers *workers, struct collector *collector);
