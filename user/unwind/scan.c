#include "unwind/scan.h"

#define PATH_LIMIT 192
#define INSTRUCTION_LIMIT 4096
#define START_DISTANCE_LIMIT (4 * KIB)
#define START_CANDIDATE_LIMIT 4
#define NEIGHBOURHOOD (16 * KIB)
#define STRAIGHT_LIMIT 256
#define OFFSET_LIMIT (1 << 28)

/* A register's value where the scan began, plus an offset; or the word at that address. */
struct value {
	uint8_t origin; /* enum tracked */
	bool is_loaded;
	int32_t offset;
};

static const struct value unknown = { .origin = UNTRACKED };

/* One way through the code, and what it has done so far. */
struct path {
	uint64_t address;
	struct value registers[UNTRACKED + 1];
	struct spill {
		struct value place, value;
	} spills[UNTRACKED];
	struct value highest_call; /* the highest sp at which it made one */
};

struct scan {
	const struct architecture *architecture;
	const struct code *code;
	uint64_t goal; /* 0 to look for a return */
	struct rule *rule;
	size_t budget, path_count;
	struct path
		paths[PATH_LIMIT]; /* breadth first, since long paths cross more doubtful calls */
};

static bool is_address(struct value value)
{
	return value.origin != UNTRACKED && !value.is_loaded;
}

static bool is_same(struct value a, struct value b)
{
	return a.origin != UNTRACKED && a.origin == b.origin && a.is_loaded == b.is_loaded &&
	       a.offset == b.offset;
}

static bool is_unchanged(struct value value, enum tracked subject)
{
	return is_same(value, (struct value){ .origin = subject });
}

static struct value plus(struct value value, int32_t offset)
{
	int64_t sum = (int64_t)value.offset + offset;

	if (!is_address(value) || sum > OFFSET_LIMIT || sum < -OFFSET_LIMIT)
		return offset ? unknown : value;
	value.offset = sum;
	return value;
}

static void apply(struct path *path, const struct effect *effect)
{
	struct value operand = plus(path->registers[effect->base], effect->offset);
	struct value *subject = &path->registers[effect->subject];
	struct spill *spill = &path->spills[effect->subject];

	if (effect->action == ACTION_SET) {
		*subject = operand;
	} else if (effect->action == ACTION_STORE) {
		if (!is_address(spill->place))
			*spill = (struct spill){ operand, *subject };
	} else if (!is_address(operand)) {
		*subject = unknown;
	} else if (is_same(operand, spill->place)) {
		*subject = spill->value;
		spill->place = unknown;
	} else {
		*subject = (struct value){ operand.origin, true, operand.offset };
	}
}

static void note_call(struct path *path)
{
	struct value sp = path->registers[TRACKED_SP];

	if (sp.origin != path->highest_call.origin || sp.offset > path->highest_call.offset)
		path->highest_call = sp;
	path->registers[TRACKED_LR] = unknown;
}

/*
 * A path that runs past a call that never returns goes on into the next function. That gives
 * itself away: the call would have been made with no frame at all.
 */
static bool calls_were_within(const struct path *path, struct value entry_sp)
{
	return entry_sp.origin != path->highest_call.origin ||
	       entry_sp.offset > path->highest_call.offset;
}

static uint8_t register_number(const struct scan *scan, enum tracked subject)
{
	const struct architecture *architecture = scan->architecture;

	return subject == TRACKED_SP   ? architecture->sp
	       : subject == TRACKED_FP ? architecture->fp
				       : architecture->return_column;
}

static void begin_rule(struct scan *scan, enum tracked base, int32_t entry_sp_offset)
{
	const struct architecture *architecture = scan->architecture;
	int32_t pushed = call_size(architecture);

	rule_init_step(scan->rule, architecture->return_column, register_number(scan, base),
		       entry_sp_offset + pushed);
	scan->rule->flags = RULE_INFERRED;
	if (pushed)
		rule_add_saved(scan->rule, architecture->return_column, -pushed);
}

/* Says where the caller's `subject` is, given the value that it is handed back. */
static bool add_restored(struct scan *scan, enum tracked subject, struct value value,
			 struct value entry_sp)
{
	uint8_t number = register_number(scan, subject);

	if (value.is_loaded && value.origin == entry_sp.origin && value.offset < entry_sp.offset)
		rule_add_saved(scan->rule, number,
			       value.offset - entry_sp.offset - call_size(scan->architecture));
	else if (!is_unchanged(value, subject))
		return false;
	return true;
}

static bool conclude(struct scan *scan, const struct path *path, struct value entry_sp,
		     struct value fp)
{
	if (!is_address(entry_sp) || entry_sp.origin == TRACKED_LR || entry_sp.offset < 0 ||
	    !calls_were_within(path, entry_sp))
		return false;
	begin_rule(scan, entry_sp.origin, entry_sp.offset);
	return add_restored(scan, TRACKED_FP, fp, entry_sp) &&
	       (!has_link_register(scan->architecture) ||
		add_restored(scan, TRACKED_LR, path->registers[TRACKED_LR], entry_sp));
}

static bool conclude_at_return(struct scan *scan, const struct path *path)
{
	return !scan->goal &&
	       conclude(scan, path, path->registers[TRACKED_SP], path->registers[TRACKED_FP]);
}

static bool has_frame_pointer(const struct path *path)
{
	return is_same(path->registers[TRACKED_FP], path->spills[TRACKED_FP].place);
}

/* Where calls push, a new frame record lies right under the return address. */
static bool conclude_at_prologue(struct scan *scan, const struct path *path)
{
	const struct spill *record = &path->spills[TRACKED_FP];

	return !scan->goal && call_size(scan->architecture) && has_frame_pointer(path) &&
	       is_same(plus(record->place, scan->architecture->word_size),
		       (struct value){ .origin = TRACKED_SP }) &&
	       conclude(scan, path, (struct value){ .origin = TRACKED_SP }, record->value);
}

/* The scan began at the function's start, so all is relative to its first sp. */
static bool conclude_at_goal(struct scan *scan, const struct path *path)
{
	enum tracked base = has_frame_pointer(path) ? TRACKED_FP : TRACKED_SP;
	enum tracked last = has_link_register(scan->architecture) ? TRACKED_LR : TRACKED_FP;
	struct value value = path->registers[base];

	if (value.origin != TRACKED_SP || value.is_loaded || value.offset > 0 ||
	    !calls_were_within(path, (struct value){ .origin = TRACKED_SP }))
		return false;
	begin_rule(scan, base, -value.offset);
	for (enum tracked subject = TRACKED_FP; subject <= last; subject++) {
		const struct spill *spill = &path->spills[subject];

		if (spill->place.origin == TRACKED_SP && is_unchanged(spill->value, subject))
			rule_add_saved(scan->rule, register_number(scan, subject),
				       spill->place.offset - call_size(scan->architecture));
		else if (!is_unchanged(path->registers[subject], subject))
			return false;
	}
	return true;
}

static void add_path(struct scan *scan, const struct path *from, uint64_t address)
{
	for (size_t i = 0; i < scan->path_count; i++)
		if (scan->paths[i].address == address)
			return;
	if (scan->path_count == PATH_LIMIT)
		return;
	scan->paths[scan->path_count] = *from;
	scan->paths[scan->path_count++].address = address;
}

/* A jump to described code is a tail call. */
static bool take_jump(struct scan *scan, const struct path *path, uint64_t target)
{
	struct code_view view;

	if (!code_find(scan->code, target, &view))
		return scan->code->is_complete && conclude_at_return(scan, path);
	add_path(scan, path, target);
	return false;
}

static bool decode_at(const struct architecture *architecture, const struct code *code,
		      uint64_t address, struct instruction *instruction)
{
	struct code_view view;

	*instruction = (struct instruction){ 0 };
	if (code_find(code, address, &view))
		architecture->decode(view, instruction);
	return instruction->flow != FLOW_UNKNOWN;
}

static bool follow(struct scan *scan, struct path path)
{
	for (struct instruction next; scan->budget; path.address += next.size) {
		scan->budget--;
		if (scan->goal && path.address == scan->goal)
			return conclude_at_goal(scan, &path);
		if (!decode_at(scan->architecture, scan->code, path.address, &next))
			return false;
		for (size_t i = 0; i < next.effect_count; i++)
			apply(&path, &next.effects[i]);
		if (next.effect_count && conclude_at_prologue(scan, &path))
			return true;
		if (next.flow == FLOW_RETURN)
			return conclude_at_return(scan, &path);
		if (next.flow == FLOW_CALL) {
			note_call(&path);
			add_path(scan, &path, path.address + next.size);
			return false;
		}
		if (next.flow != FLOW_NEXT &&
		    take_jump(scan, &path, path.address + next.displacement))
			return true;
		if (next.flow == FLOW_JUMP)
			return false;
	}
	return false;
}

static bool search(const struct architecture *architecture, const struct code *code, uint64_t start,
		   bool after_call, uint64_t goal, struct rule *rule)
{
	struct path first = {
		.registers = { { .origin = TRACKED_SP },
			       { .origin = TRACKED_FP },
			       { .origin = TRACKED_LR },
			       unknown },
		.spills = { { .place = unknown }, { .place = unknown }, { .place = unknown } },
		.highest_call = unknown,
	};
	struct scan scan; /* too large to clear */

	scan.architecture = architecture;
	scan.code = code;
	scan.goal = goal;
	scan.rule = rule;
	scan.budget = INSTRUCTION_LIMIT;
	scan.path_count = 0;
	if (after_call)
		note_call(&first);
	add_path(&scan, &first, start);
	for (size_t i = 0; i < scan.path_count; i++)
		if (follow(&scan, scan.paths[i]))
			return true;
	return false;
}

bool scan_to_return(const struct architecture *architecture, const struct code *code,
		    uint64_t address, bool is_return, struct rule *rule)
{
	return search(architecture, code, address, is_return, 0, rule);
}

bool scan_from_start(const struct architecture *architecture, const struct code *code,
		     uint64_t address, bool is_return, struct rule *rule)
{
	size_t candidates = 0;
	struct code_view view;

	if (!code_find(code, address - is_return, &view))
		return false;
	for (size_t back = 0; back <= MIN(view.before, START_DISTANCE_LIMIT); back++) {
		struct code_view start = { view.at - back, view.before - back, view.after + back };

		if (!architecture->may_start_function(start))
			continue;
		if (search(architecture, code, address - is_return - back, false, address, rule))
			return true;
		if (++candidates == START_CANDIDATE_LIMIT)
			break;
	}
	return false;
}

bool scan_runs_straight(const struct architecture *architecture, const struct code *code,
			uint64_t start, uint64_t address)
{
	struct instruction next;
	uint64_t at = start;

	if (address - start > STRAIGHT_LIMIT)
		return false;
	for (; at < address; at += next.size)
		if (!decode_at(architecture, code, at, &next) || next.flow == FLOW_JUMP ||
		    next.flow == FLOW_RETURN)
			return false;
	return at == address;
}

bool scan_finds_frame_pointers(const struct architecture *architecture, struct code_view view)
{
	for (const char *const *prologue = architecture->prologues; *prologue; prologue++)
		for (int64_t back = 0; back <= (int64_t)MIN(view.before, NEIGHBOURHOOD); back++)
			if (code_matches(view, -back, *prologue))
				return true;
	return false;
}
