#include "probe/pins.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/table.h"
#include "base/vec.h"
#include "locate/root.h"

/* Files on our root stay a while, since a build runs the same few programs again and again. */
#define LINGER_NS (2 * NS_PER_SECOND)
#define DELETED " (deleted)"

struct entry {
	struct pin *pin;
	uint64_t last_used;
};

struct pins {
	pthread_mutex_t lock;
	struct table entries;
	atomic_size_t count, budget;
	int own_root;
	struct file_stamp own_root_stamp;
};

struct pins *pins_create(void)
{
	struct pins *pins = NEW(struct pins);
	pthread_mutexattr_t attributes;

	/* The real-time threads must not wait behind a sweeper that has lost its CPU. */
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&pins->lock, &attributes);
	pins->own_root = open("/", O_PATH | O_CLOEXEC);
	file_stamp_take(pins->own_root, &pins->own_root_stamp);
	return pins;
}

void pins_destroy(struct pins *pins)
{
	if (!pins)
		return;
	table_for_each(slot, &pins->entries) {
		struct entry *entry = slot->pointer;

		pin_release(entry->pin);
		free(entry);
	}
	table_deinit(&pins->entries);
	close_fd(&pins->own_root);
	free(pins);
}

void pins_set_budget(struct pins *pins, size_t budget)
{
	pins->budget = budget;
}

static struct pin *find(struct pins *pins, uint64_t key)
{
	pthread_mutex_lock(&pins->lock);

	struct entry *entry = table_get_pointer(&pins->entries, key);
	struct pin *pin = entry ? pin_hold(entry->pin) : NULL;

	if (entry)
		entry->last_used = monotonic_ns();
	pthread_mutex_unlock(&pins->lock);
	return pin;
}

static struct pin *remember(struct pins *pins, uint64_t key, struct pin *pin)
{
	pthread_mutex_lock(&pins->lock);

	struct table_slot *slot = table_insert(&pins->entries, key);
	struct entry *entry = slot->pointer = slot->pointer ?: NEW(struct entry);
	AUTO(pin_release) struct pin *replaced = entry->pin;

	*entry = (struct entry){ pin_hold(pin), monotonic_ns() };
	pins->count = pins->entries.count;
	pthread_mutex_unlock(&pins->lock);
	return pin;
}

static uint64_t chain_hash(uint64_t hash, const void *data, size_t size)
{
	uint64_t pair[] = { hash, hash_bytes(data, size) };

	return hash_bytes(pair, sizeof(pair));
}

/* /proc/TID works when the main thread has exited and /proc/PID no longer does. */
static int open_of_thread(uint32_t tid, const char *name, int flags)
{
	char path[96];

	snprintf(path, sizeof(path), "%u/%s", tid, name);
	return openat(proc_fd(), path, flags | O_CLOEXEC);
}

/* A loader maps a library whole and then maps over parts of it, which renames the entry. */
static int open_split_mapping(uint32_t tid, uint64_t start)
{
	char path[32];

	snprintf(path, sizeof(path), "%u/map_files", tid);

	AUTO(closedir) DIR *folder = open_folder_at(proc_fd(), path);

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		char *dash;
		uint64_t from = strtoull(entry->d_name, &dash, 16);

		if (*dash == '-' && start < strtoull(dash + 1, NULL, 16))
			return from <= start
				       ? openat(dirfd(folder), entry->d_name, O_PATH | O_CLOEXEC)
				       : -1;
	}
	return -1;
}

static int open_mapping(uint32_t tid, uint64_t start, uint64_t end)
{
	char name[64];

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, start, end);

	int fd = open_of_thread(tid, name, O_PATH);

	return fd < 0 && errno == ENOENT ? open_split_mapping(tid, start) : fd;
}

static int open_if_cached(const struct pins *pins, const struct pin *root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_CACHED };

	if (!path)
		return -1;
	return syscall(SYS_openat2, root ? root->fd : pins->own_root, path, &how, sizeof(how));
}

struct pin *pins_take_root(struct pins *pins, uint32_t tid)
{
	AUTO_CLOSE int fd = open_of_thread(tid, "root", O_PATH);
	struct file_stamp stamp;

	if (fd < 0 || !file_stamp_take(fd, &stamp) ||
	    (stamp.mount == pins->own_root_stamp.mount &&
	     stamp.inode == pins->own_root_stamp.inode))
		return NULL;

	uint64_t key = hash_bytes((uint64_t[]){ stamp.mount, stamp.inode }, 2 * sizeof(uint64_t));
	struct pin *root = find(pins, key);

	if (root || pins->count >= pins->budget)
		return root;
	root = pin_create(take_fd(&fd));
	root->stamp = stamp;
	root->namespace_fd = open_of_thread(tid, "ns/mnt", O_RDONLY);
	return remember(pins, key, root);
}

/* A pin with no descriptor yet. */
static struct pin *pin_of_mapped(const struct mapped_file *file)
{
	struct pin *pin = pin_create(-1);

	pin->path_hint = xstrdup(file->path);
	if (ends_with(file->path, DELETED))
		pin->path_hint[strlen(file->path) - strlen(DELETED)] = 0;
	pin->inode = file->inode;
	pin->device = file->device;
	pin->generation = file->generation;
	pin->mapped_at = file->time + (realtime_ns() - monotonic_ns());
	return pin;
}

/* On btrfs and on some overlays, the two numbers do not name one file. */
static bool is_named_by_numbers(const struct file_stamp *stamp, const struct mapped_file *file)
{
	return stamp->device == file->device && stamp->inode == file->inode;
}

static struct pin *find_unchanged(struct pins *pins, uint64_t key)
{
	AUTO(pin_release) struct pin *pin = find(pins, key);
	struct file_stamp stamp;

	if (pin && file_stamp_take(pin->fd, &stamp) && file_stamp_equal(&stamp, &pin->stamp))
		return TAKE(pin);
	return NULL;
}

/* Through the process while it lives, and else by the path, if that still leads to the file. */
static bool open_mapped(struct pins *pins, const struct mapped_file *file, struct pin *pin)
{
	pin->fd = open_mapping(file->tid, file->start, file->end);
	if (pin->fd >= 0 && file_stamp_take(pin->fd, &pin->stamp) &&
	    (uint32_t)pin->stamp.inode == (uint32_t)file->inode)
		return true;

	AUTO_CLOSE int doubtful = take_fd(&pin->fd);
	struct file_stamp doubtful_stamp = pin->stamp;

	pin->root = pins_take_root(pins, file->tid);
	pin->fd = open_if_cached(pins, pin->root, pin->path_hint);
	if (pin->fd >= 0 && file_stamp_take(pin->fd, &pin->stamp) &&
	    is_named_by_numbers(&pin->stamp, file))
		return true;
	/* Either the address has been reused, or overlayfs shows another number: BPF will tell. */
	close_fd(&pin->fd);
	pin->fd = take_fd(&doubtful);
	pin->stamp = doubtful_stamp;
	return pin->fd >= 0;
}

struct pin *pins_take_mapped(struct pins *pins, const struct mapped_file *file)
{
	uint64_t numbers[] = { file->device, file->inode, file->generation };
	uint64_t key =
		chain_hash(hash_bytes(numbers, sizeof(numbers)), file->path, strlen(file->path));
	struct pin *known = find_unchanged(pins, key);

	if (known)
		return known;

	AUTO(pin_release) struct pin *pin = pin_of_mapped(file);

	if (pins->count >= pins->budget || !open_mapped(pins, file, pin) ||
	    modified_since_mapped(pin->stamp.modified, pin->mapped_at)) {
		close_fd(&pin->fd);
		return TAKE(pin);
	}
	if (!is_named_by_numbers(&pin->stamp, file)) {
		key = chain_hash(key, &pin->stamp, sizeof(pin->stamp));
		known = find(pins, key);
		if (known)
			return known;
	}
	if (!pin->root)
		pin->root = pins_take_root(pins, file->tid);
	return remember(pins, key, TAKE(pin));
}

static struct pin *pin_of_sighted(struct pins *pins, const struct file_event *event, int fd)
{
	struct pin *pin = pin_create(fd);

	pin->sighting = file_sighting_from(event);
	pin->root = pins_take_root(pins, event->tid);
	if (pin->fd < 0 && pins->count < pins->budget)
		pin->fd = open_if_cached(pins, pin->root, pin->sighting.seen_as);
	if (pin->fd >= 0)
		file_stamp_take(pin->fd, &pin->stamp);
	return pin;
}

struct pin *pins_take_scanned(struct pins *pins, const struct file_event *mapping)
{
	uint64_t key = chain_hash(hash_bytes(&mapping->inode, sizeof(mapping->inode)), mapping + 1,
				  mapping->seen_size + mapping->real_size);
	struct pin *known = find(pins, key);

	if (known)
		return known;

	int fd = pins->count < pins->budget
			 ? open_mapping(mapping->tid, mapping->start, mapping->end)
			 : -1;
	struct pin *pin = pin_of_sighted(pins, mapping, fd);

	return pin->fd < 0 ? pin : remember(pins, key, pin);
}

struct pin *pins_take_module(struct pins *pins, const struct file_event *opened)
{
	char name[32];

	snprintf(name, sizeof(name), "fd/%d", opened->fd);
	return pin_of_sighted(pins, opened, open_of_thread(opened->tid, name, O_PATH));
}

struct sweep {
	uint64_t now;
	bool is_crowded;
	VEC(struct pin *) unused;
};

static bool take_if_unused(struct table_slot *slot, void *context)
{
	struct entry *entry = slot->pointer;
	struct sweep *sweep = context;
	bool lingers = !sweep->is_crowded && entry->pin->stamp.mount == own_root_mount();

	if (entry->pin->references > 1)
		entry->last_used = sweep->now;
	if (entry->pin->references > 1 || (lingers && entry->last_used + LINGER_NS > sweep->now))
		return false;
	vec_push(&sweep->unused, entry->pin);
	free(entry);
	return true;
}

void pins_sweep(struct pins *pins)
{
	struct sweep sweep = { .now = monotonic_ns(),
			       .is_crowded = pins->count > pins->budget / 2 };

	pthread_mutex_lock(&pins->lock);
	table_remove_if(&pins->entries, take_if_unused, &sweep);
	pins->count = pins->entries.count;
	pthread_mutex_unlock(&pins->lock);
	/* The last close of a deleted file, or of a filesystem, can be slow. */
	vec_for_each(pin, &sweep.unused)
		pin_release(*pin);
	vec_deinit(&sweep.unused);
}
