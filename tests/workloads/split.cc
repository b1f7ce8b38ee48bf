// split MILLISECONDS: 70% in a callback of libc's qsort, and 30% in one of libstdc++'s streams.
#include <cstdlib>
#include <ostream>

#include "burn.h"

static double turn;

extern "C" FRAME int seventy(const void *, const void *)
{
	burn(turn * 0.7);
	return 0;
}

struct Sink : std::streambuf {
	FRAME int overflow(int character) override
	{
		burn(turn * 0.3);
		return character;
	}
};

FRAME int main(int, char **argv)
{
	Sink sink;
	std::ostream stream(&sink);
	int pair[2] = {};

	turn = std::strtod(argv[1], nullptr) / 10;
	for (int i = 0; i < 10; i++) {
		std::qsort(pair, 2, sizeof(pair[0]), seventy);
		stream << i;
	}
	return 0;
}
