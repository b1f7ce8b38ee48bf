/*
 * Loads kernel modules in ways that kmod and busybox do not.
 *
 *   load_module buffer             from standard input, with init_module
 *   load_module memory             from standard input, with finit_module on a memfd
 *   load_module compressed FILE    with finit_module, leaving the unpacking to the kernel
 *   load_module briefly NAME...    each NAME.ko in turn, under the thread name NAME: 70 ms in its
 *                                  init function, 70 ms of work, and it is unloaded
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/module.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static char image[8 << 20];

static void load_memory_file(void)
{
	int fd = memfd_create("module", 0);

	if (write(fd, image, fread(image, 1, sizeof(image), stdin)) < 0 ||
	    syscall(SYS_finit_module, fd, "", 0))
		err(1, "finit_module");
}

static void load_buffer(void)
{
	if (syscall(SYS_init_module, image, fread(image, 1, sizeof(image), stdin), ""))
		err(1, "init_module");
}

static void load_file(const char *path, const char *parameters, int flags)
{
	int fd = open(path, O_RDONLY);

	if (syscall(SYS_finit_module, fd, parameters, flags))
		err(1, "%s", path);
	close(fd);
}

static void load_briefly(const char *name)
{
	char path[PATH_MAX];
	int parameter;

	prctl(PR_SET_NAME, name);
	snprintf(path, sizeof(path), "%s.ko", name);
	load_file(path, "init_ms=70", 0);
	snprintf(path, sizeof(path), "/sys/module/%s/parameters/burn", name);
	parameter = open(path, O_WRONLY);
	if (write(parameter, "70", 2) < 0 || close(parameter) ||
	    syscall(SYS_delete_module, name, 0))
		err(1, "%s", name);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "buffer"))
		load_buffer();
	else if (argc == 2 && !strcmp(argv[1], "memory"))
		load_memory_file();
	else if (argc == 3 && !strcmp(argv[1], "compressed"))
		load_file(argv[2], "", MODULE_INIT_COMPRESSED_FILE);
	else if (argc > 2 && !strcmp(argv[1], "briefly"))
		for (int i = 2; i < argc; i++)
			load_briefly(argv[i]);
	else
		errx(2, "usage: load_module buffer | memory | compressed FILE | briefly NAME...");
	return 0;
}
