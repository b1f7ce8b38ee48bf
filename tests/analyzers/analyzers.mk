# What the tests of the BOLT export need.

TEST_NEEDS += $(BUILD)/analyzers/make_kernel_trace

$(BUILD)/analyzers/make_kernel_trace: $(BUILD)/tests/analyzers/make_kernel_trace.o \
		$(BUILD)/tests/unit/fixture.o \
		$(filter $(BUILD)/user/base/% $(BUILD)/user/trace/% $(BUILD)/user/object/%,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(BUILD)/tests/analyzers/make_kernel_trace.d
