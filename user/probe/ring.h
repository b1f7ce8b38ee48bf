/*
 * Reads a BPF ring buffer. libbpf's reader goes on for as long as records come, and does not say
 * when it stopped at one that is still being written; ordering by time needs both to be otherwise.
 */
#pragma once

#include "base/error.h"
#include "events.h"

struct ring {
	int fd;
	size_t size;
	unsigned long *consumed;
	const unsigned long *produced;
	const uint8_t *data;
};

typedef void ring_visitor(const struct event *event, void *context);

/* Maps a ring of `size` bytes. `fd` stays the caller's. */
struct error *ring_init(int fd, size_t size, struct ring *ring);

/* Takes a zeroed ring too. */
void ring_deinit(struct ring *ring);

/* Visits what the ring holds now. False when it had to stop short of that. */
bool ring_drain(struct ring *ring, ring_visitor *visit, void *context);
