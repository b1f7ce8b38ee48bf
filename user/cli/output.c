#include "cli/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define STAGING_NAME ".waybill-XXXXXX"

DEFINE_AUTO(DIR *, closedir)

static struct error *cannot_write(const char *path)
{
	return error_errno(errno, "cannot write %s",
			   strcmp(path, "-") ? path : "to standard output");
}

/* Like realpath(), for a path whose last part need not exist. */
static char *absolute_path(const char *path)
{
	AUTO_FREE char *copy = NULL, *folder = NULL;
	char *whole = realpath(path, NULL), *slash;

	if (whole || errno != ENOENT)
		return whole;
	copy = xasprintf("%s/%s", path[0] == '/' ? "/" : ".", path);
	while ((slash = strrchr(copy, '/')) && !slash[1])
		*slash = '\0';
	*slash = '\0';
	folder = realpath(copy, NULL);
	return folder ? xasprintf("%s/%s", folder[1] ? folder : "", slash + 1) : NULL;
}

static char *staging_beside(const char *path)
{
	return xasprintf("%.*s" STAGING_NAME, (int)(base_name(path) - path), path);
}

static mode_t masked(mode_t mode)
{
	mode_t mask = umask(0);

	umask(mask);
	return mode & ~mask;
}

struct error *output_open_file(const char *path, struct output *output)
{
	bool is_stdout = strcmp(path, "-") == 0;
	AUTO_FREE char *staging = NULL;
	struct stat status;
	bool exists = !is_stdout && stat(path, &status) == 0;
	int fd;

	if (is_stdout || (exists && !S_ISREG(status.st_mode))) {
		output->path = xstrdup(path);
		output->stream = is_stdout ? stdout : fopen(path, "we");
		return output->stream ? NULL : cannot_write(path);
	}
	if (ends_with(path, "/"))
		return error_errno(EISDIR, "cannot write %s", path);
	output->path = absolute_path(path);
	if (!output->path || (exists && access(path, W_OK) != 0))
		return cannot_write(path);
	staging = staging_beside(output->path);
	fd = mkostemp(staging, O_CLOEXEC);
	if (fd < 0)
		return cannot_write(path);
	output->staging = TAKE(staging);
	/* Some filesystems have no modes. */
	fchmod(fd, exists ? status.st_mode & 0777 : masked(0666));
	output->stream = fdopen(fd, "w");
	return output->stream ? NULL : cannot_write(path);
}

struct error *output_open_folder(const char *path, struct output *output)
{
	AUTO_FREE char *staging = NULL;
	struct stat status;
	bool exists = stat(path, &status) == 0;

	*output = (struct output){ .is_folder = true, .folder_fd = -1 };
	if (strcmp(path, "-") == 0)
		return error_usage("a folder cannot go to standard output: name one with -o");
	if (exists && !S_ISDIR(status.st_mode))
		return error_errno(ENOTDIR, "cannot write into %s", path);
	output->path = absolute_path(path);
	if (!output->path)
		return cannot_write(path);
	staging =
		exists ? xasprintf("%s/" STAGING_NAME, output->path) : staging_beside(output->path);
	if (!mkdtemp(staging))
		return cannot_write(path);
	output->staging = TAKE(staging);
	output->folder_fd = open(output->staging, FOLDER_FLAGS);
	return output->folder_fd >= 0 ? NULL : cannot_write(path);
}

/* Follows no symlink, so that nothing lands outside the folder. */
static bool move_entries(int from_parent, const char *from, int to_parent, const char *to)
{
	AUTO_CLOSE int to_fd = openat(to_parent, to, FOLDER_FLAGS);
	AUTO(closedir)
	DIR *source = to_fd < 0 ? NULL : fdopendir(openat(from_parent, from, FOLDER_FLAGS));

	if (!source)
		return false;
	for (struct dirent *entry; (entry = readdir(source));) {
		const char *name = entry->d_name;

		if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
		    renameat(dirfd(source), name, to_fd, name) == 0)
			continue;
		if ((errno != ENOTEMPTY && errno != EEXIST) ||
		    !move_entries(dirfd(source), name, to_fd, name))
			return false;
	}
	return true;
}

static bool close_stream(struct output *output)
{
	FILE *stream = TAKE(output->stream);
	bool is_whole = fflush(stream) == 0 && !ferror(stream);
	int cause = errno ?: EIO;

	if (stream != stdout && fclose(stream) != 0)
		return false;
	errno = cause;
	return is_whole;
}

struct error *output_commit(struct output *output)
{
	if (output->stream && !close_stream(output))
		return cannot_write(output->path);
	if (!output->staging)
		return NULL;
	if (output->is_folder && access(output->path, F_OK) == 0)
		return move_entries(AT_FDCWD, output->staging, AT_FDCWD, output->path)
			       ? NULL
			       : cannot_write(output->path);
	if (output->is_folder)
		fchmod(output->folder_fd, masked(0777));
	if (rename(output->staging, output->path) != 0)
		return cannot_write(output->path);
	free(TAKE(output->staging));
	return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	return remove(path);
}

void output_deinit(struct output *output)
{
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	if (output->is_folder)
		close_fd(&output->folder_fd);
	if (output->staging)
		nftw(output->staging, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	free(output->staging);
	free(output->path);
	*output = (struct output){ 0 };
}

struct error *output_check_apart(const char *path, const char *source)
{
	struct stat to, from;

	if (strcmp(path, "-") == 0 || stat(path, &to) != 0 || !S_ISREG(to.st_mode) ||
	    (strcmp(source, "-") ? stat(source, &from) : fstat(STDIN_FILENO, &from)) != 0 ||
	    to.st_dev != from.st_dev || to.st_ino != from.st_ino)
		return NULL;
	return error_hint(error_usage("%s is both read and written", path),
			  "give another name to -o");
}
