# The manual page and the completions come from the commands' tables of flags. They are kept in the
# tree, since a cross build cannot run its own waybill, and a test holds them to those tables.

MANUAL_ROOT ?= .

.PHONY: manual
manual: $(BUILD)/waybill
	mkdir -p $(MANUAL_ROOT)/docs $(MANUAL_ROOT)/packaging/completions
	$< help --roff | sed -e '/^@COMMANDS@$$/{r /dev/stdin' -e 'd}' docs/waybill.1.in \
		>$(MANUAL_ROOT)/docs/waybill.1
	$< completion bash >$(MANUAL_ROOT)/packaging/completions/waybill.bash
	$< completion zsh >$(MANUAL_ROOT)/packaging/completions/_waybill
