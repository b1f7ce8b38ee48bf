/* bpf_pin OBJECT PATH: attaches the object's first program, for as long as PATH is there. */
#include <bpf/libbpf.h>
#include <err.h>

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: bpf_pin OBJECT PATH");

	struct bpf_object *object = bpf_object__open(argv[1]);

	if (!object || bpf_object__load(object))
		err(1, "%s", argv[1]);

	struct bpf_link *link = bpf_program__attach(bpf_object__next_program(object, NULL));

	if (!link || bpf_link__pin(link, argv[2]))
		err(1, "%s", argv[2]);
	return 0;
}
