/*
 * odd_frames MILLISECONDS: x86-64 stacks that no compiler makes. Functions whose unwind data is
 * wrong, fibres that a program starts by itself, and generated code that is all prologue.
 */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "burn.h"

#define FIBRE_WORDS 8192

#define FUNCTION(name, body)                                                              \
	void name(void);                                                                  \
	__asm__(".text; .p2align 4; .globl " #name "; .type " #name ", @function; " #name \
		": .cfi_startproc; " body "; .cfi_endproc; .size " #name ", . - " #name)

/* Each pushes a word, and says nothing of it, or the wrong thing. */
#define LIAR(name, push, cfi) FUNCTION(name, push "; " cfi "; call leaf; pop %rax; ret")

static double duration;
static jmp_buf back;

void leaf(void);
FRAME void leaf(void)
{
	burn(duration);
}

LIAR(wrong_zero, "push $0", "");
LIAR(wrong_number, "push $12345", "");
LIAR(wrong_data, "push %rsp", "");
LIAR(wrong_size, "push $0", ".cfi_def_cfa_offset 1 << 24");
LIAR(wrong_register, "push $0; xor %r11, %r11", ".cfi_def_cfa %r11, 16");
LIAR(wrong_direction, "push $0", ".cfi_def_cfa_offset 0");
LIAR(wrong_opcode, "push $0", ".cfi_escape 0x3f");

/* Where a fibre's function would return to. The padding is what lies before most functions. */
__asm__(".text; .p2align 4; .skip 16, 0xcc");
FUNCTION(fibre_exit, "ud2");

FRAME static void fibre_with_no_return_address(void)
{
	leaf();
	longjmp(back, 1);
}

FRAME static void fibre_that_returns_to_exit(void)
{
	leaf();
	longjmp(back, 1);
}

FRAME static void run_fibre(void (*function)(void), void (*return_address)(void))
{
	static void (*stack[FIBRE_WORDS])(void) __attribute__((aligned(16)));

	stack[FIBRE_WORDS - 1] = return_address;
	if (!setjmp(back))
		__asm__ volatile("mov %0, %%rsp; jmp *%1"
				 :
				 : "r"(&stack[FIBRE_WORDS - 1]), "r"(function)
				 : "memory");
}

FRAME static void calls_generated(void)
{
	/* pause; push %rbp; mov %rsp, %rbp; pause; pop %rbp; pause; nop; ret */
	static const uint8_t bytes[] = { 0xf3, 0x90, 0x55, 0x48, 0x89, 0xe5, 0xf3,
					 0x90, 0x5d, 0xf3, 0x90, 0x90, 0xc3 };
	void *code = mmap(NULL, sizeof(bytes), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, bytes, sizeof(bytes));
	for (uint64_t end = thread_cpu_ns() + (uint64_t)(duration * 1e6); thread_cpu_ns() < end;)
		for (int i = 0; i < 1000; i++)
			((void (*)(void))code)();
}

FRAME int main(int argc, char **argv)
{
	duration = argc > 1 ? strtod(argv[1], NULL) : 0;
	wrong_zero();
	wrong_number();
	wrong_data();
	wrong_size();
	wrong_register();
	wrong_direction();
	wrong_opcode();
	run_fibre(fibre_with_no_return_address, NULL);
	run_fibre(fibre_that_returns_to_exit, fibre_exit);
	calls_generated();
	return 0;
}
