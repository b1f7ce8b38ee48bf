.PHONY: static-arm64

static-arm64:
	$(MAKE) static ARCH=arm64

ifneq ($(ARCH),arm64)
TEST_NEEDS += static-arm64
endif
