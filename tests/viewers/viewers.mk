# The viewers from npm that the exports are tested with.

NPM_VIEWERS := $(BUILD)/viewers/node_modules/.package-lock.json
TEST_NEEDS += $(NPM_VIEWERS)

# Debian's npm conflicts with a node from elsewhere, which brings its own.
$(NPM_VIEWERS): tests/viewers/package.json tests/viewers/package-lock.json
	command -v npm >/dev/null || $(INSTALL_PACKAGES) packaging/packages/npm.txt
	mkdir -p $(BUILD)/viewers && cp $^ $(BUILD)/viewers
	cd $(BUILD)/viewers && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
