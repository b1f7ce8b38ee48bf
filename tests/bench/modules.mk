# make bench-modules times the module search in Debian's 6.12 tree, whose modules are xz files.

.PHONY: bench-modules

$(BUILD)/bench/module_search: $(BUILD)/tests/bench/module_search.o \
		$(filter $(addprefix $(BUILD)/user/,locate/% trace/% object/% base/%),$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

bench-modules: $(BUILD)/bench/module_search
	$< $$(cd tests && /usr/bin/python3 -c \
		'from vm.kernels import Kernel; k = Kernel("6.12"); print(k.root, k.release)')
