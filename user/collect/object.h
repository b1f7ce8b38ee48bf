/*
 * An object as the collector knows it. What is learned of it is kept here, so that it can be
 * stated again in each segment that uses it.
 */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "collect/contents.h"
#include "collect/workers.h"

/* The id that something has in the trace, which holds for one segment. */
struct stated {
	uint64_t segment;
	uint32_t id;
};

#define NO_FILE_ADDRESS UINT64_MAX

struct region {
	struct region_record record;
	struct stated stated;
	uint64_t file_address;     /* at which the symbols and lines of its file have it */
	uint64_t run_time_address; /* in the kernel, whose own symbols go by that */
};

/* An address that was hit before its name or lines could be known. */
struct due_frame {
	uint64_t offset, time;
	uint32_t region;
	uint32_t leaf_samples;
};

struct object {
	size_t references;
	uint64_t last_used;
	struct object_record record;
	struct stated stated;
	VEC(struct location_record) locations;
	VEC(struct mismatch_record) mismatches;
	VEC(struct region) regions;
	struct arena strings;

	struct file_place place;
	struct gate reading;
	bool is_read, is_sampled;
	struct contents contents;
	struct object *twin; /* whose names it borrows */

	VEC(struct due_frame) due;
	struct table due_index;
	uint32_t tally; /* 1 + its index in the summary */
};

struct object *object_create(struct collector *collector, enum object_kind kind, const char *name);
struct object *object_hold(struct object *object);
void object_release(struct object *object); /* takes NULL */

struct region *object_add_region(struct object *object, struct region_record record);

/* These state the object if this segment lacks it. */
uint32_t object_id(struct collector *collector, struct object *object);
uint32_t object_region_id(struct collector *collector, struct object *object,
			  struct region *region);

/* After a change to its record. */
void object_restate(struct collector *collector, struct object *object);

/* Each copies its strings, and leaves out a repeat. */
void object_add_location(struct collector *collector, struct object *object,
			 struct location_record location);
void object_add_mismatch(struct collector *collector, struct object *object,
			 struct mismatch_record mismatch);
