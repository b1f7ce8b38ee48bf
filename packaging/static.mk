# make static links $(STATIC_DIR)/waybill, which needs no other file, and writes beside it the
# notices that its libraries' licences ask for. A cross build sets BUILD, CC and STATIC_DIR.

STATIC_DIR ?= $(BUILD)/static
STATIC_LIBRARIES := c gcc $(filter-out m,$(LIBS:-l%=%))

.PHONY: static

static: $(STATIC_DIR)/waybill $(STATIC_DIR)/NOTICES

$(STATIC_DIR)/waybill: $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) -static -s -pthread $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections -o $@ $^ $(LIBS)

$(STATIC_DIR)/NOTICES: packaging/static-notices LICENSE Makefile
	@mkdir -p $(@D)
	CC='$(CC) $(LDFLAGS)' packaging/static-notices $(STATIC_LIBRARIES) >$@

TEST_NEEDS += static
