#include "locate/pin.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "locate/root.h"

struct pin *pin_create(int fd)
{
	static atomic_uint_fast64_t last_id;
	struct pin *pin = NEW(struct pin);

	*pin = (struct pin){ .references = 1, .id = ++last_id, .fd = fd, .namespace_fd = -1 };
	return pin;
}

struct pin *pin_hold(struct pin *pin)
{
	if (pin)
		pin->references++;
	return pin;
}

void pin_release(struct pin *pin)
{
	while (pin && --pin->references == 0) {
		struct pin *root = pin->root;

		close_fd(&pin->fd);
		close_fd(&pin->namespace_fd);
		file_sighting_deinit(&pin->sighting);
		free(pin->path_hint);
		free(pin);
		pin = root;
	}
}

int pin_open_in_root(const struct pin *root, const char *path)
{
	AUTO_CLOSE int own_root = root ? -1 : open("/", O_PATH | O_CLOEXEC);

	return path ? root_open(root ? root->fd : own_root, path) : -1;
}

static uint64_t timestamp_ns(struct statx_timestamp time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static bool take_stamp_at(int fd, const char *path, struct file_stamp *stamp)
{
	struct statx status;

	if (statx(fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		  STATX_INO | STATX_SIZE | STATX_MTIME | STATX_CTIME | STATX_MNT_ID, &status))
		return false;
	*stamp = (struct file_stamp){
		.device = status.stx_dev_major << 20 | status.stx_dev_minor,
		.inode = status.stx_ino,
		.mount = status.stx_mnt_id,
		.size = status.stx_size,
		.modified = timestamp_ns(status.stx_mtime),
		.changed = timestamp_ns(status.stx_ctime),
	};
	return true;
}

bool file_stamp_take(int fd, struct file_stamp *stamp)
{
	return take_stamp_at(fd, "", stamp);
}

bool file_stamp_equal(const struct file_stamp *a, const struct file_stamp *b)
{
	/* The mount is left out: pin_leave_mount() changes it. */
	return a->device == b->device && a->inode == b->inode && a->size == b->size &&
	       a->modified == b->modified && a->changed == b->changed;
}

bool modified_since_mapped(uint64_t modified, uint64_t mapped_at)
{
	/* A time in the future was set by hand, or by another machine's clock. */
	return mapped_at && modified > mapped_at && modified <= realtime_ns();
}

uint64_t own_root_mount(void)
{
	static atomic_uint_fast64_t mount;
	struct file_stamp stamp;

	if (!mount && take_stamp_at(AT_FDCWD, "/", &stamp))
		mount = stamp.mount;
	return mount;
}

void pin_leave_mount(const struct pin *pin)
{
	if (pin->fd < 0 || pin->stamp.mount == own_root_mount())
		return;

	/* This fails for another namespace's mount, which goes lazily with its container anyway. */
	AUTO_CLOSE int copy =
		open_tree(pin->fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);

	if (copy >= 0)
		dup3(copy, pin->fd, O_CLOEXEC);
}
