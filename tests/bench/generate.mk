# Synthetic traces of any size, for the benchmarks.

$(BUILD)/bench/generate: $(BUILD)/tests/bench/generate.o $(BUILD)/user/object/demangle.o \
		$(filter $(BUILD)/user/trace/% $(BUILD)/user/base/%,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(BUILD)/tests/bench/generate.d
