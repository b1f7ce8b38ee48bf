# The stepper checks the unwinder at every instruction of a program; see tests/unwind/stepper.c.

STEPPER_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unwind/*.c))
UNWINDER_OBJECTS := $(filter $(addprefix $(BUILD)/user/,unwind/% object/% base/%),$(OBJECTS))

$(BUILD)/stepper: $(STEPPER_OBJECTS) $(UNWINDER_OBJECTS)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

test-quick unit: | $(BUILD)/stepper

-include $(STEPPER_OBJECTS:.o=.d)
