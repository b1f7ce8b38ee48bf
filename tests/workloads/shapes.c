/* Each shape of symbol that a table must get right. It needs no C library, and is never run. */
#define KEPT __attribute__((noinline, used))

extern int imported(int), taken(int);
int (*volatile sink)(int);

static inline __attribute__((always_inline)) int innermost(int x)
{
	return imported(x) + 1; /* innermost's line */
}

static inline __attribute__((always_inline)) int middle(int x)
{
	return innermost(x * 3) ^ 5; /* middle's line */
}

KEPT int exported(int x)
{
	return middle(x) * 7; /* exported's line */
}

KEPT static int hidden_neighbour(int x)
{
	/* Calling a function and taking its address puts its stub in .plt.got. */
	sink = taken;
	return taken(x) + 2;
}

KEPT int __private_name(int x)
{
	return hidden_neighbour(x) - 1;
}

int public_name(int) __attribute__((weak, alias("__private_name")));

static int (*resolve_chosen(void))(int)
{
	return hidden_neighbour;
}

__attribute__((visibility("hidden"), ifunc("resolve_chosen"))) int chosen(int);

KEPT int calls_chosen(int x)
{
	return chosen(x) + 3;
}

__asm__(".pushsection .text\n"
	".p2align 4\n"
	".globl sized, sizeless, described\n"
	".type sized, %function\n"
	".type sizeless, %function\n"
	".type described, %function\n"
	"sized: .fill 8\n"
	"inner_label: .fill 8\n"
	".size sized, 16\n"
	".fill 16\n"
	"described: .cfi_startproc\n"
	".fill 16\n"
	".cfi_endproc\n"
	".fill 16\n"
	"sizeless: .fill 16\n"
	"local_routine: .fill 16\n"
	".cfi_startproc\n"
	".fill 16\n"
	".cfi_endproc\n"
	".popsection");
