/*
 * A hold on a file that a process has mapped, taken before the process can be gone. It is an O_PATH
 * descriptor, since taking one asks nothing of a filesystem that may have stalled. A pin is shared
 * between threads and does not change once it is made.
 */
#pragma once

#include <stdatomic.h>

#include "locate/sighting.h"

/* What statx() says of a file; if that changes, the file may have. */
struct file_stamp {
	uint64_t device, inode, mount, size, modified, changed;
};

struct pin {
	atomic_uint references;
	uint64_t id;      /* never used twice */
	int fd;           /* -1 when the file could not be had in time */
	int namespace_fd; /* of a root: keeps what is mounted under it in place */
	struct pin *root; /* the process's root; NULL when it is ours, or unknown */
	struct file_stamp stamp;

	/* What the kernel said of the mapping; a descriptor counts only if it agrees. */
	char *path_hint; /* as the process saw it */
	uint64_t inode;
	uint32_t device, generation;   /* 0 when not given */
	uint64_t mapped_at;            /* on CLOCK_REALTIME; 0 when not known */
	struct file_sighting sighting; /* from BPF, for a mapping that a scan found */
};

/* Takes over `fd`. */
struct pin *pin_create(int fd);

/* Both take NULL. */
struct pin *pin_hold(struct pin *pin);
void pin_release(struct pin *pin);
DEFINE_AUTO(struct pin *, pin_release)

/* As root_open(), in a process's root; NULL is our own. A NULL path gives -1. */
int pin_open_in_root(const struct pin *root, const char *path);

/* Never waits for the filesystem. The device is major << 20 | minor. */
bool file_stamp_take(int fd, struct file_stamp *stamp);
bool file_stamp_equal(const struct file_stamp *a, const struct file_stamp *b);

/* Whether a file that was modified at one time can no longer be what was mapped at another. */
bool modified_since_mapped(uint64_t modified, uint64_t mapped_at);

/* The mount of our own root, which nobody will unmount. */
uint64_t own_root_mount(void);

/* Holds the file through a mount of our own instead, so that the user's can be unmounted. */
void pin_leave_mount(const struct pin *pin);
