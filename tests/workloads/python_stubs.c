/*
 * Calls `evaluate` as Python 3.12 does under -X perf: through generated stubs that a perf map names
 * and that, on x86-64, keep no frame pointer.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

#define PAGE 4096
#define DEPTH 2

#ifdef __aarch64__
/* stp fp, lr, [sp, -16]!; mov fp, sp; blr x1; ldp fp, lr, [sp], 16; ret */
static const uint32_t stub[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0 };
#else
/* sub $8, %rsp; call *%rsi; add $8, %rsp; ret */
static const uint8_t stub[] = { 0x48, 0x83, 0xec, 8, 0xff, 0xd6, 0x48, 0x83, 0xc4, 8, 0xc3 };
#endif

static char *stubs;

FRAME static void evaluate(int depth)
{
	if (depth == DEPTH)
		burn(200);
	else
		((void (*)(int, void (*)(int)))(stubs + depth * sizeof(stub)))(depth + 1, evaluate);
}

FRAME int main(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	stubs = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
		     -1, 0);
	for (int depth = 0; depth < DEPTH; depth++)
		fprintf(map, "%p %zx py::level_%d:app.py\n",
			memcpy(stubs + depth * sizeof(stub), stub, sizeof(stub)), sizeof(stub),
			depth);
	fclose(map);
	__builtin___clear_cache(stubs, stubs + PAGE);
	evaluate(0);
	return 0;
}
