# What the tests of the viewers need: two of them from npm, and a maker of traces.

NPM_VIEWERS := $(BUILD)/viewers/node_modules/.package-lock.json
TEST_NEEDS += $(NPM_VIEWERS) $(BUILD)/viewers/make_trace

test-quick: $(BUILD)/viewers/make_trace

# Debian's npm conflicts with a node from elsewhere, which brings its own.
$(NPM_VIEWERS): tests/viewers/package.json tests/viewers/package-lock.json
	command -v npm >/dev/null || $(INSTALL_PACKAGES) packaging/packages/npm.txt
	mkdir -p $(BUILD)/viewers && cp $^ $(BUILD)/viewers
	cd $(BUILD)/viewers && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

$(BUILD)/viewers/make_trace: $(BUILD)/tests/viewers/make_trace.o $(BUILD)/tests/unit/fixture.o \
		$(filter $(BUILD)/user/base/% $(BUILD)/user/trace/% $(BUILD)/user/object/%,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(BUILD)/tests/viewers/make_trace.d $(BUILD)/tests/unit/fixture.d
