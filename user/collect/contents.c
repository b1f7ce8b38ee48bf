#include "collect/contents.h"

#include <fcntl.h>

#include "base/io.h"
#include "collect/kernel_symbols.h"
#include "locate/debug_file.h"
#include "locate/root.h"
#include "object/lines.h"
#include "object/symbols.h"
#include "unwind/unwind.h"

#define DWARF_MAX (256 * MIB) /* past it, lines are left to `waybill symbolize` */
#define EMBEDDED_MAX (2048 * MIB)
#define COPY_STEP MIB

static int open_on_host(const struct reader *reader, const char *path)
{
	return path ? root_open(host_root(reader->host), path) : -1;
}

static int open_through_pin(const struct pin *pin)
{
	return pin->fd < 0 ? -1 : reopen_regular(pin->fd);
}

bool is_unchanged(const struct reader *reader, int fd, const struct inode_id *inode)
{
	AUTO_SIGHTING struct file_sighting now = { 0 };

	return fd >= 0 && reader->source->describe(reader->source, fd, -1, &now) &&
	       inode_id_equal(&now.inode, inode);
}

int reopen_pinned(const struct reader *reader, const struct pin *pin, const struct inode_id *inode,
		  const char *real_path)
{
	AUTO_CLOSE int pinned = open_through_pin(pin);

	if (is_unchanged(reader, pinned, inode))
		return take_fd(&pinned);

	/* After a copy-up the pin leads to the upper file, and the lower one is still in its layer.
	 */
	AUTO_CLOSE int real = open_on_host(reader, real_path);

	if (is_unchanged(reader, real, inode))
		return take_fd(&real);

	AUTO_CLOSE int seen = pin_open_in_root(pin->root, pin->sighting.seen_as ?: pin->path_hint);

	return is_unchanged(reader, seen, inode) ? take_fd(&seen) : -1;
}

/* MMAP2 gives overlayfs's numbers on some kernels, and the layer's on others. */
static bool is_the_mapped_file(const struct pin *pin, int fd, const struct inode_id *inode)
{
	struct file_stamp stamp;

	if (!file_stamp_take(fd, &stamp) || modified_since_mapped(inode->modified, pin->mapped_at))
		return false;
	if (inode->device == pin->device && inode->number == pin->inode)
		return inode->generation == pin->generation;
	if (stamp.device == pin->device && stamp.inode == pin->inode)
		return true;
	/* Only the process's own mapping can be trusted with less. */
	return pin->fd >= 0 &&
	       (!pin->device || inode->number == pin->inode || stamp.inode == pin->inode);
}

int open_pinned(const struct reader *reader, const struct pin *pin, struct file_sighting *sighting)
{
	if (pin->sighting.inode.device) {
		*sighting = file_sighting_copy(&pin->sighting);

		AUTO_FREE char *real_path = file_sighting_real_path(sighting, reader->host);

		return reopen_pinned(reader, pin, &sighting->inode, real_path);
	}

	AUTO_CLOSE int fd =
		pin->fd >= 0 ? open_through_pin(pin) : pin_open_in_root(pin->root, pin->path_hint);

	if (fd >= 0 &&
	    reader->source->describe(reader->source, fd, pin->root ? pin->root->fd : -1,
				     sighting) &&
	    is_the_mapped_file(pin, fd, &sighting->inode))
		return take_fd(&fd);
	file_sighting_deinit(sighting);
	return -1;
}

static int copy_whole_file(const struct elf_file *elf)
{
	AUTO_CLOSE int copy = elf->size <= EMBEDDED_MAX ? memory_file(NULL, 0) : -1;
	AUTO_FREE void *piece = xmalloc(COPY_STEP);

	for (uint64_t at = 0; copy >= 0 && at < elf->size; at += COPY_STEP) {
		size_t size = MIN(COPY_STEP, elf->size - at);

		if (!elf_file_read(elf, at, piece, size) || !write_all(copy, piece, size))
			return -1;
	}
	return take_fd(&copy);
}

struct error *contents_read_common(const struct reader *reader, struct elf_file *elf,
				   struct contents *contents)
{
	TRY(elf_file_content_id(elf, &contents->content_id));
	error_destroy(lines_load(elf, DWARF_MAX, &contents->lines));
	if (reader->embeds)
		contents->embedded_fd = copy_whole_file(elf);
	return NULL;
}

static bool find_debug_file(const struct reader *reader, struct elf_file *elf,
			    const struct pin *root, const struct location_record *location,
			    struct debug_file *found)
{
	AUTO_CLOSE int own_root = root ? -1 : open("/", O_PATH | O_CLOEXEC);
	struct debug_root roots[] = {
		{ root ? root->fd : own_root, location->seen_as },
		{ host_root(reader->host), location->path },
	};
	struct debug_search search = { .roots = roots, .root_count = ARRAY_SIZE(roots) };
	struct debug_target target = debug_target_of(elf);

	return debug_file_find(&target, &search, found);
}

struct error *contents_read(const struct reader *reader, struct elf_file *elf,
			    const struct pin *root, const struct location_record *location,
			    struct contents *contents)
{
	CLEANUP(debug_file_deinit) struct debug_file debug = { 0 };

	TRY(contents_read_common(reader, elf, contents));
	contents->symbols = symbols_load(elf);

	bool has_debug_file = symbols_source(contents->symbols) != NAMES_SYMTAB &&
			      find_debug_file(reader, elf, root, location, &debug);

	if (has_debug_file)
		symbols_add_debug_file(contents->symbols, elf, &debug.elf);
	return unwind_table_load(elf, has_debug_file ? &debug.elf : NULL, &contents->unwind);
}

size_t contents_memory_size(const struct contents *contents)
{
	return (contents->symbols ? symbols_memory_size(contents->symbols) : 0) +
	       (contents->unwind ? unwind_table_size(contents->unwind) : 0) +
	       (contents->lines ? lines_memory_size(contents->lines) : 0);
}

void contents_deinit(struct contents *contents)
{
	symbols_destroy(contents->symbols);
	unwind_table_destroy(contents->unwind);
	lines_destroy(contents->lines);
	kernel_symbols_destroy(contents->kernel_symbols);
	close_fd(&contents->embedded_fd);
	*contents = NO_CONTENTS;
}
