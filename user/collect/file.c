#include "collect/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include "base/id.h"
#include "base/io.h"
#include "collect/state.h"
#include "locate/root.h"
#include "object/archive.h"

#define FILE_LINGER_NS (3 * NS_PER_SECOND)
#define OBJECT_LINGER_NS (10 * NS_PER_SECOND)
#define IDLE_OBJECTS_MEMORY (64 * MIB)

/* A small file that was written minutes ago is about to be written again, perhaps in place. */
#define FRESH_NS (600 * NS_PER_SECOND)
#define COPY_MAX MIB
#define ALL_COPIES_MAX (16 * MIB)
#define VDSO_MAX MIB

struct describe_job {
	struct job job;
	const struct reader *reader;
	struct file *file;
	struct pin *pin; /* NULL for the vDSO */
	struct mapping_record mapped;
	uint32_t tid;
	bool may_copy;

	struct file_sighting sighting;
	struct archive_member member;
	char *real_path;
	struct elf_file elf; /* only its headers can be used afterwards */
	struct buffer copy;
	bool is_open, is_malformed;
};

bool read_process_memory(uint32_t tid, uint64_t address, void *data, size_t size)
{
	AUTO_FREE char *path = xasprintf("%u/mem", tid);
	AUTO_CLOSE int fd = openat(proc_fd(), path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && pread_all(fd, data, size, address);
}

/* Only a 32-bit process has its vDSO this low. */
static bool is_32_bit_vdso(const struct mapping_record *mapped)
{
	return mapped->start <= UINT32_MAX;
}

static void describe_vdso(struct describe_job *job)
{
	size_t size = MIN(job->mapped.size, VDSO_MAX);
	bool is_32_bit = is_32_bit_vdso(&job->mapped);
	uint8_t *bytes = buffer_room(&job->copy, size);

	/* Every 64-bit process has the same one as we do. */
	if (!(is_32_bit ? read_process_memory(job->tid, job->mapped.start, bytes, size)
			: read_process_memory(getpid(), getauxval(AT_SYSINFO_EHDR), bytes, size)))
		return;
	job->copy.size = job->member.size = size;
	job->is_open = !failed(elf_file_open_memory(bytes, size, &job->elf)) &&
		       job->elf.is_64 != is_32_bit && job->elf.type == ET_DYN;
}

static void copy_if_fresh(struct describe_job *job, int fd)
{
	const struct inode_id *inode = &job->sighting.inode;
	size_t size = job->member.size;

	if (job->may_copy && size <= COPY_MAX && realtime_ns() - inode->modified < FRESH_NS &&
	    pread_all(fd, buffer_room(&job->copy, size), size, job->member.base))
		job->copy.size = size;
}

static void describe_pinned(struct describe_job *job)
{
	AUTO_CLOSE int fd = open_pinned(job->reader, job->pin, &job->sighting);

	if (fd >= 0) {
		if (!archive_find_elf(fd, job->mapped.file_offset, &job->member))
			job->member = (struct archive_member){ .size = job->sighting.inode.size };

		AUTO(error_destroy)
		struct error *error =
			elf_file_open(fd, job->member.base, job->member.size, &job->elf);

		job->is_malformed = error && error->number != ENOEXEC;
		if (!error)
			copy_if_fresh(job, fd);
		job->is_open = is_unchanged(job->reader, fd, &job->sighting.inode);
	}
	job->real_path = file_sighting_real_path(&job->sighting, job->reader->host);
	pin_leave_mount(job->pin);
}

static void run_describe(struct job *base)
{
	struct describe_job *job = container_of(base, struct describe_job, job);

	if (job->pin)
		describe_pinned(job);
	else
		describe_vdso(job);
}

static struct location_record location_of(struct describe_job *job)
{
	bool is_sighted = job->sighting.inode.device;

	return (struct location_record){
		.path = TAKE(job->real_path),
		.member = TAKE(job->member.name),
		.seen_as = is_sighted ? TAKE(job->sighting.seen_as) : xstrdup(job->pin->path_hint),
		.evidence = is_sighted ? EVIDENCE_OBSERVED : EVIDENCE_NONE,
		.deleted = job->sighting.unlinked,
	};
}

/* The path is there because btrfs gives files in different subvolumes equal numbers. */
static uint64_t object_key(const struct describe_job *job)
{
	AUTO_BUFFER struct buffer key = { 0 };

	buffer_append(&key, &job->sighting.inode, sizeof(job->sighting.inode));
	buffer_printf(&key, "%d %d %llx %s", job->is_open, job->elf.is_64,
		      (unsigned long long)job->member.base, job->sighting.path_in_filesystem ?: "");
	if (job->pin && !job->sighting.inode.device)
		buffer_printf(&key, "%llx %x %s", (unsigned long long)job->pin->inode,
			      job->pin->generation, job->pin->path_hint);
	return hash_bytes(key.data, key.size);
}

static struct object *create_object(struct collector *collector, const struct describe_job *job,
				    const struct location_record *location)
{
	const char *path = location->member ?: location->seen_as ?: location->path ?: "[file]";
	bool is_elf = job->is_open && job->elf.region_count;
	bool is_other = job->is_open && !is_elf && !job->is_malformed;
	struct object *object =
		!job->pin ? object_create(collector, OBJECT_VDSO, "[vdso]")
			  : object_create(collector, is_other ? OBJECT_ANON : OBJECT_ELF,
					  base_name(path));

	object->place =
		(struct file_place){ job->sighting.inode, job->member.base, job->member.size };
	if (!is_elf) {
		object->is_read = true;
		object->record.names = is_other       ? NAMES_NO_JIT_MAP
				       : job->is_open ? NAMES_UNREADABLE
						      : NAMES_MISSED;
		object_add_region(object,
				  (struct region_record){ REGION_SPACE, .size = UINT64_MAX });
		return object;
	}
	object->record.build_id = job->elf.build_id;
	object->record.elf_machine = job->elf.machine;
	object->record.elf_type = job->elf.type;
	for (size_t i = 0; i < job->elf.region_count; i++)
		object_add_region(object, job->elf.regions[i]);
	return object;
}

static void bind(struct collector *collector, struct process *process, struct mapping *mapping)
{
	mapping_bind(mapping, mapping->file->object);
	process_state_mapping(collector, process, mapping);
}

static void finish_describe(struct collector *collector, struct job *base)
{
	struct describe_job *job = container_of(base, struct describe_job, job);
	struct file *file = job->file;

	if (!job->sighting.inode.device && file->program.inode.device) {
		job->sighting = file_sighting_copy(&file->program);
		job->real_path = file_sighting_real_path(&job->sighting, job->reader->host);
	}
	file_sighting_deinit(&file->program);

	struct table_slot *slot = table_insert(&collector->objects, object_key(job));

	if (job->pin)
		file->location = location_of(job);
	slot->pointer = slot->pointer ?: create_object(collector, job, &file->location);
	file->object = object_hold(slot->pointer);
	if (job->pin)
		object_add_location(collector, file->object, file->location);
	collector->counters[COUNTER_MISSED_PINS] += !job->is_open;
	if (job->is_open && job->copy.size && !file->object->is_read) {
		file->copy = job->copy;
		*file->copied_bytes += file->copy.size;
	} else {
		buffer_deinit(&job->copy);
	}
	vec_for_each(unbound, &file->unbound) {
		bind(collector, unbound->process, unbound->mapping);
		mapping_release(unbound->mapping);
		process_release(unbound->process);
	}
	vec_deinit(&file->unbound);
	file_release(file);
	pin_release(job->pin);
	file_sighting_deinit(&job->sighting);
	elf_file_deinit(&job->elf);
	free(job);
}

static struct file *describe(struct collector *collector, const struct mapping *mapping,
			     uint32_t tid)
{
	struct describe_job *job = NEW(struct describe_job);
	struct file *file = NEW(struct file);

	*file = (struct file){ .references = 1, .copied_bytes = &collector->copied_bytes };
	*job = (struct describe_job){
		.job = { run_describe, finish_describe, .gate = &file->describing },
		.reader = &collector->reader,
		.file = file,
		.pin = pin_hold(mapping->pin),
		.mapped = mapping->record,
		.tid = tid,
		.may_copy = collector->copied_bytes < ALL_COPIES_MAX,
	};
	workers_submit(&collector->workers, &job->job);
	return file;
}

static uint64_t file_key(const struct mapping *mapping)
{
	uint64_t key[] = { mapping->pin ? mapping->pin->id : 0,
			   mapping->pin ? mapping->record.file_offset
					: is_32_bit_vdso(&mapping->record) };

	return hash_bytes(key, sizeof(key));
}

static bool is_missed_vdso(const struct file *file)
{
	return file->object && file->object->record.kind == OBJECT_VDSO &&
	       file->object->record.names == NAMES_MISSED;
}

void file_attach(struct collector *collector, struct process *process, struct mapping *mapping,
		 uint32_t tid)
{
	uint64_t key = file_key(mapping);
	struct file *file;

	/* The file of a miss stays under its key until it is swept, so take the next key. */
	while ((file = table_get_pointer(&collector->files, key)) && is_missed_vdso(file))
		key++;
	if (!file)
		file = table_insert(&collector->files, key)->pointer =
			describe(collector, mapping, tid);
	mapping->file = file;
	file->references++;
	file->last_used = collector->now;
	if (file->object) {
		bind(collector, process, mapping);
		return;
	}
	mapping_hold(mapping);
	vec_push(&file->unbound, (struct unbound){ mapping, process_hold(process) });
}

static void drop_copy(struct file *file)
{
	*file->copied_bytes -= file->copy.size;
	buffer_deinit(&file->copy);
}

void file_release(struct file *file)
{
	/* With no mapping left, no sample can come. A vDSO's copy is all that there is of it. */
	if (file && --file->references == 0 && file->object->record.kind != OBJECT_VDSO)
		drop_copy(file);
}

static bool destroy_file_if_idle(struct table_slot *slot, void *context)
{
	uint64_t now = *(const uint64_t *)context;
	struct file *file = slot->pointer;

	if (file->references)
		file->last_used = now;
	if (now && file->last_used + FILE_LINGER_NS > now)
		return false;
	drop_copy(file);
	object_release(file->object);
	free((char *)file->location.path);
	free((char *)file->location.member);
	free((char *)file->location.seen_as);
	free(file);
	return true;
}

struct object_sweep {
	uint64_t now;
	size_t idle_memory;
};

static bool release_object_if_idle(struct table_slot *slot, void *context)
{
	struct object_sweep *sweep = context;
	struct object *object = slot->pointer;

	if (sweep->now && (object->references > 1 || !object->last_used)) {
		object->last_used = sweep->now;
		return false;
	}
	sweep->idle_memory += contents_memory_size(&object->contents);
	if (sweep->now && object->last_used + OBJECT_LINGER_NS > sweep->now &&
	    sweep->idle_memory <= IDLE_OBJECTS_MEMORY)
		return false;
	object_release(object);
	return true;
}

void files_sweep(struct collector *collector, uint64_t now)
{
	table_remove_if(&collector->files, destroy_file_if_idle, &now);
	table_remove_if(&collector->objects, release_object_if_idle,
			&(struct object_sweep){ .now = now });
}
