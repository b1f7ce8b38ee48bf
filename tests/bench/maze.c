/*
 * maze MILLISECONDS: spends them 40 frames deep, on a few call paths that its PID chooses. A copy
 * becomes a binary of its own when the digits of its brand are changed.
 */
#include <stdlib.h>
#include <unistd.h>

#include "../workloads/burn.h"

#define DEPTH 35 /* with the leaf, main and libc's start, 40 */
#define PATHS 4
#define ROOMS 16

typedef void room_function(int depth, uint32_t path);

static room_function *const rooms[ROOMS];
static double path_ms;
__attribute__((used)) static const char brand[] = "brand_0000";

BURNER(centre)

#define ROOM(number)                                                                 \
	FRAME static void room_##number(int depth, uint32_t path)                    \
	{                                                                            \
		volatile char locals[16 * ((number) + 1)];                           \
                                                                                     \
		locals[0] = 0;                                                       \
		if (depth + locals[0] == DEPTH)                                      \
			centre(path_ms);                                             \
		else                                                                 \
			rooms[path >> 28](depth + 1, path * 1664525U + 1013904223U); \
	}
#define EACH(f) \
	f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15)
#define LISTED(number) room_##number,

EACH(ROOM)

static room_function *const rooms[ROOMS] = { EACH(LISTED) };

FRAME int main(int argc, char **argv)
{
	path_ms = (argc > 1 ? strtod(argv[1], NULL) : 1) / PATHS;
	for (uint32_t path = 0; path < PATHS; path++)
		room_0(1, (getpid() * PATHS + path) * 2654435761U);
	return 0;
}
