#include "collect/object.h"

#include "collect/state.h"

/* A file can be seen under any number of names, such as one for each short-lived container. */
#define LOCATIONS_KEPT 64

struct object *object_create(struct collector *collector, enum object_kind kind, const char *name)
{
	struct object *object = NEW(struct object);

	object->references = 1;
	object->contents = NO_CONTENTS;
	object->record = (struct object_record){ .serial = ++collector->last_serial,
						 .kind = kind,
						 .name = arena_strdup(&object->strings, name) };
	return object;
}

struct object *object_hold(struct object *object)
{
	object->references++;
	return object;
}

void object_release(struct object *object)
{
	while (object && --object->references == 0) {
		struct object *twin = object->twin;

		vec_deinit(&object->locations);
		vec_deinit(&object->mismatches);
		vec_deinit(&object->regions);
		vec_deinit(&object->due);
		table_deinit(&object->due_index);
		arena_deinit(&object->strings);
		contents_deinit(&object->contents);
		free(object);
		object = twin;
	}
}

struct region *object_add_region(struct object *object, struct region_record record)
{
	record.name = arena_strdup(&object->strings, record.name);
	return vec_push(&object->regions,
			(struct region){ .record = record, .file_address = record.address });
}

static void state_region(struct collector *collector, struct object *object, struct region *region)
{
	region->stated = stated_now(
		collector, writer_region(collector->writer, object->stated.id, &region->record));
}

uint32_t object_id(struct collector *collector, struct object *object)
{
	if (is_stated(collector, &object->stated))
		return object->stated.id;
	object->stated = stated_now(collector, writer_object(collector->writer, &object->record));
	vec_for_each(location, &object->locations)
		writer_location(collector->writer, object->stated.id, location);
	vec_for_each(mismatch, &object->mismatches)
		writer_mismatch(collector->writer, object->stated.id, mismatch);
	/* The layout is part of what an object is. Other regions are stated when they are hit. */
	vec_for_each(region, &object->regions) {
		if (region->record.kind == REGION_SEGMENT || region->record.kind == REGION_SECTION)
			state_region(collector, object, region);
	}
	return object->stated.id;
}

uint32_t object_region_id(struct collector *collector, struct object *object, struct region *region)
{
	if (!is_stated(collector, &region->stated))
		object_id(collector, object);
	if (!is_stated(collector, &region->stated))
		state_region(collector, object, region);
	return region->stated.id;
}

void object_restate(struct collector *collector, struct object *object)
{
	if (is_stated(collector, &object->stated))
		writer_object(collector->writer, &object->record);
	else
		object_id(collector, object);
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

void object_add_location(struct collector *collector, struct object *object,
			 struct location_record location)
{
	vec_for_each(known, &object->locations) {
		if (same_text(known->path, location.path) &&
		    same_text(known->member, location.member) &&
		    same_text(known->seen_as, location.seen_as))
			return;
	}
	writer_location(collector->writer, object_id(collector, object), &location);
	if (object->locations.count >= LOCATIONS_KEPT)
		return;
	location.path = arena_strdup(&object->strings, location.path);
	location.member = arena_strdup(&object->strings, location.member);
	location.seen_as = arena_strdup(&object->strings, location.seen_as);
	vec_push(&object->locations, location);
}

void object_add_mismatch(struct collector *collector, struct object *object,
			 struct mismatch_record mismatch)
{
	vec_for_each(known, &object->mismatches) {
		if (same_text(known->path, mismatch.path))
			return;
	}
	writer_mismatch(collector->writer, object_id(collector, object), &mismatch);
	mismatch.path = arena_strdup(&object->strings, mismatch.path);
	vec_push(&object->mismatches, mismatch);
	summary_add_mismatch(collector, object, mismatch);
}
