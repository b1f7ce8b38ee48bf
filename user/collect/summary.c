/* Counts what was named and unwound, and where not, for the lines that end a recording. */
#include "collect/state.h"

#define TALLIES_MAX 4096
#define MISMATCHES_MAX 256

/* Objects come and go, so their counts are kept by name. */
static struct object_tally *tally_of(struct collector *collector, struct object *object,
				     const char *process)
{
	struct collector_summary *summary = &collector->summary;

	if (!summary->objects.count)
		vec_push(&summary->objects, (struct object_tally){ 0 });
	if (object && !object->tally) {
		bool is_generated =
			object->record.kind == OBJECT_ANON || object->record.kind == OBJECT_JIT;
		AUTO_FREE char *key =
			xasprintf("%d %d %s %s", object->record.kind, object->record.names,
				  object->record.name, is_generated ? process : "");
		uint64_t hash = hash_bytes(key, strlen(key));

		if (!table_get(&collector->tallies, hash) && summary->objects.count < TALLIES_MAX) {
			table_insert(&collector->tallies, hash)->value = summary->objects.count;
			vec_push(&summary->objects,
				 (struct object_tally){
					 .name = arena_strdup(&collector->strings,
							      object->record.name),
					 .process = arena_strdup(&collector->strings, process),
					 .kind = object->record.kind,
					 .names = object->record.names,
				 });
		}
		object->tally = table_get(&collector->tallies, hash) + 1;
	}
	return &summary->objects.items[object ? object->tally - 1 : 0];
}

void summary_add_sample(struct collector *collector, const struct pending *pending,
			struct object *leaf, bool is_named, struct object *outermost)
{
	struct collector_summary *summary = &collector->summary;
	const char *process = pending->thread->process->name;
	struct object_tally *tally = tally_of(collector, leaf, process);

	tally->samples++;
	tally->unnamed += !is_named;
	if (!stack_end_is_whole(pending->sample.end))
		tally_of(collector, outermost, process)->ends[pending->sample.end]++;
	if (pending->event->event.type == EVENT_SAMPLE)
		summary->samples++;
	else
		summary->waits++;
	summary->named += is_named;
	summary->whole += stack_end_is_whole(pending->sample.end);
	summary->unsure += pending->is_unsure;
}

/* Python's stubs are seldom a sample's leaf, and the advice must still know of their map. */
void summary_add_map(struct collector *collector, struct object *jit, const char *process)
{
	struct object_tally *tally = tally_of(collector, jit, process);

	if (tally->name)
		tally->names = jit->record.names;
}

void summary_name_late(struct collector *collector, struct object *object, uint64_t samples)
{
	if (!samples)
		return;

	struct object_tally *tally = tally_of(collector, object, "");

	tally->unnamed -= samples;
	collector->summary.named += samples;
	if (tally->name)
		tally->names = object->record.names;
}

void summary_add_mismatch(struct collector *collector, const struct object *module,
			  struct mismatch_record file)
{
	if (collector->summary.mismatches.count >= MISMATCHES_MAX)
		return;
	file.path = arena_strdup(&collector->strings, file.path);
	vec_push(&collector->summary.mismatches,
		 (struct module_mismatch){ arena_strdup(&collector->strings, module->record.name),
					   module->record.build_id, file });
}
