/*
 * make_kernel_trace ARCHITECTURE BUILD-ID < FUNCTIONS > TRACE
 * A kernel's profile as the recorder writes it, for a machine that is not at hand. Each line is
 * "TYPE NAME START SIZE OFFSET SAMPLES": kallsyms' t or T, and hex numbers that count from _text.
 */
#include <elf.h>

#include "../unit/fixture.h"
#include "base/id.h"

static uint64_t next_number(char **rest)
{
	return strtoull(*rest ?: "", rest, 16);
}

static void add_function(struct fixture *fixture, uint32_t region, char *line)
{
	const char *type = strsep(&line, " ");
	struct symbol_record symbol = { .name = strsep(&line, " "),
					.binding = *type == 't' ? BINDING_LOCAL : BINDING_GLOBAL };
	struct sample sample = { .weight = FIXTURE_PERIOD,
				 .thread = fixture_thread(fixture, "dd") };
	uint32_t frame;

	symbol.start = next_number(&line);
	symbol.size = next_number(&line);
	writer_symbol(fixture->writer, region, &symbol);
	frame = writer_frame(fixture->writer, region, next_number(&line), FRAME_KERNEL, NULL);
	sample.stack = writer_stack(fixture->writer, &frame, 1);
	for (uint64_t count = next_number(&line); count; count--) {
		sample.time = fixture->now += FIXTURE_PERIOD;
		writer_sample(fixture->writer, &sample);
	}
}

int main(int argc, char **argv)
{
	CLEANUP(fixture_deinit) struct fixture fixture;
	struct header_record header = fixture_header();
	struct region_record text = { .kind = REGION_SECTION, .name = ".text", .size = 32 * MIB };
	struct object_record kernel = {
		.serial = 1, .kind = OBJECT_KERNEL, .name = "vmlinux", .names = NAMES_KERNEL
	};
	AUTO_FREE char *line = NULL;
	size_t capacity;
	uint32_t region;

	for (const char *hex = argv[argc - 1]; hex[0] && hex[1]; hex += 2)
		kernel.build_id.bytes[kernel.build_id.size++] =
			strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
	kernel.identity = digest_of(kernel.build_id.bytes, kernel.build_id.size);
	header.architecture = argv[1];
	header.kernel_build_id = kernel.build_id;
	header.kernel_anchor = UINT64_C(0xffffb3a5c7e00000);
	fixture_init_with(&fixture, &header);
	region = writer_region(fixture.writer, writer_object(fixture.writer, &kernel), &text);
	while (getline(&line, &capacity, stdin) > 0)
		add_function(&fixture, region, line);
	fixture_finish(&fixture);
	return fwrite(fixture.bytes.data, fixture.bytes.size, 1, stdout) != 1;
}
