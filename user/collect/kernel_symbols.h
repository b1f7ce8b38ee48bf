/* The functions of the kernel or of a module, from the list of kernel_symbol entries that BPF
 * gives. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "events.h"
#include "records.h"

struct kernel_symbols;

/* The next entry of a list. False at its end. */
bool kernel_symbol_next(struct cursor *list, struct kernel_symbol *symbol, const char **name);

/* Takes over the list. A symbol with no size ends at the next symbol or section. */
struct kernel_symbols *kernel_symbols_create(struct buffer *list);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

/* `symbol->start` is a run-time address. */
bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
			 struct symbol_record *symbol);
