# make bench-unwind times the unwinder, and its tables for some large files.

.PHONY: bench-unwind

$(BUILD)/bench/unwind: $(BUILD)/tests/bench/unwind.o \
		$(filter $(addprefix $(BUILD)/user/,unwind/% object/% base/%),$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

bench-unwind: $(BUILD)/bench/unwind
	$< $$(gcc -print-file-name=libc.so.6) $$(gcc -print-prog-name=cc1plus) \
		$$(gcc -print-file-name=libLLVM-14.so.1) /usr/lib/*-linux-musl/libc.so

-include $(BUILD)/tests/bench/unwind.d
