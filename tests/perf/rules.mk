# SPDX-License-Identifier: MIT

PERF_UNITS := $(BUILD)/tests/perf/units

$(PERF_UNITS): tests/perf/units.c $(addprefix libkdtls/tools/perf/,latency.c latency.h wire.c wire.h)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -Ilibkdtls/tools/perf $(CPPFLAGS) $(WARNINGS) -Wno-unused-parameter \
		$(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $(filter %.c,$^) -lcmocka

$(BUILD)/tests/perf/follows: tests/perf/follows.c uapi/linux/kdtls.h
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -Iuapi $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $<

TEST_HELPERS += $(BUILD)/tests/perf/follows
HOST_TESTS += $(PERF_UNITS) tests/perf/usage.test
GUEST_TESTS += tests/perf/text.test
SLOW_GUEST_TESTS += tests/perf/measure.test tests/perf/server.test
