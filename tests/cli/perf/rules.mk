# SPDX-License-Identifier: MIT

PERF_UNITS := $(BUILD)/tests/cli/perf/units

$(PERF_UNITS): tests/cli/perf/units.c $(addprefix libkdtls/cli/perf/,latency.c latency.h wire.c wire.h)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -Ilibkdtls/cli $(CPPFLAGS) $(WARNINGS) -Wno-unused-parameter \
		$(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $(filter %.c,$^) -lcmocka

$(BUILD)/tests/cli/perf/follow_mode: tests/cli/perf/follow_mode.c uapi/linux/kdtls.h
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -Iuapi $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $<

TEST_HELPERS += $(BUILD)/tests/cli/perf/follow_mode
HOST_TESTS += $(PERF_UNITS) tests/cli/perf/usage.test
GUEST_TESTS += tests/cli/perf/text.test
SLOW_GUEST_TESTS += tests/cli/perf/handshakes.test tests/cli/perf/measure.test tests/cli/perf/server.test
