/* secret MILLISECONDS: burns them with the SECRET of its environment all over its stack. */
#include <stdlib.h>
#include <string.h>

#include "burn.h"

#define SECRET_SIZE 32

FRAME static void keeper(const char *secret, double milliseconds)
{
	char copies[64][SECRET_SIZE];

	for (size_t i = 0; i < sizeof(copies) / SECRET_SIZE; i++)
		memcpy(copies[i], secret, SECRET_SIZE);
	__asm__ volatile("" : : "r"(copies) : "memory");
	burn(milliseconds);
	__asm__ volatile("" : : "r"(copies) : "memory");
}

/* An unwinder that follows this frame finds the secret where a return address should be. */
FRAME static void impostor(const char *secret, double milliseconds)
{
	void *volatile *return_address = (void **)__builtin_frame_address(0) + 1;
	void *real = *return_address, *planted;

	memcpy(&planted, secret, sizeof(planted));
	*return_address = planted;
	burn(milliseconds);
	*return_address = real;
}

int main(int argc, char **argv)
{
	const char *secret = getenv("SECRET");

	if (argc < 2 || !secret || strlen(secret) < SECRET_SIZE)
		return 2;
	keeper(secret, strtod(argv[1], NULL) / 2);
	impostor(secret, strtod(argv[1], NULL) / 2);
	return 0;
}
