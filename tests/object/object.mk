# The tests here compare what user/object reads with what binutils and LLVM read.

unit: | $(BUILD)/object/inspect

$(BUILD)/object/inspect: $(BUILD)/sanitized/tests/object/inspect.o $(BUILD)/sanitized/libwaybill.a
	@mkdir -p $(@D)
	$(CC) -pthread $(SANITIZE) -o $@ $^ $(LIBS)

-include $(wildcard $(BUILD)/sanitized/tests/object/*.d)
