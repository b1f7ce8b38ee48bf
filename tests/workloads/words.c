/* words ROUNDS FILE...: finds the commonest word of the files, again and again. make demo runs it.
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "burn.h"

#define TEXT_MAX (16 << 20)

static char text[TEXT_MAX];
static char *words[TEXT_MAX / 2];

FRAME static size_t read_files(char **paths)
{
	size_t size = 0;

	for (; *paths; paths++) {
		FILE *file = fopen(*paths, "r");

		if (!file) {
			perror(*paths);
			exit(1);
		}
		size += fread(text + size, 1, TEXT_MAX - 1 - size, file);
		fclose(file);
	}
	text[size] = 0;
	return size;
}

FRAME static size_t split_words(size_t size)
{
	size_t count = 0;

	for (size_t at = 0; at < size; at++) {
		if (!isalpha((unsigned char)text[at]))
			text[at] = 0;
		else if (at == 0 || !text[at - 1])
			words[count++] = text + at;
	}
	return count;
}

FRAME static int compare_words(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

FRAME static void sort_words(size_t count)
{
	qsort(words, count, sizeof(*words), compare_words);
}

FRAME static const char *find_commonest(size_t count)
{
	const char *commonest = "";

	for (size_t start = 0, end = 0, longest = 0; start < count; start = end) {
		while (end < count && strcmp(words[start], words[end]) == 0)
			end++;
		if (end - start > longest) {
			longest = end - start;
			commonest = words[start];
		}
	}
	return commonest;
}

int main(int argc, char **argv)
{
	const char *commonest = "";

	if (argc < 3)
		return 2;
	for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
		size_t count = split_words(read_files(argv + 2));

		sort_words(count);
		commonest = find_commonest(count);
	}
	printf("the commonest word is '%s'\n", commonest);
	return 0;
}
