# SPDX-License-Identifier: MIT
#
# simulated.test runs on the host, against simulated systems. The others cause real faults in
# a guest.

DOCTOR_BUILD := $(BUILD)/tests/cli/doctor
DOCTOR_COMPILE = $(CC) -D_GNU_SOURCE -Iuapi $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS)

$(DOCTOR_BUILD)/fail_syscall: tests/cli/doctor/fail_syscall.c
	@mkdir -p $(@D)
	$(DOCTOR_COMPILE) -o $@ $<

$(DOCTOR_BUILD)/old_abi.so: tests/cli/doctor/old_abi.c uapi/linux/kdtls.h
	@mkdir -p $(@D)
	$(DOCTOR_COMPILE) -shared -fPIC -o $@ $<

HOST_TESTS += tests/cli/doctor/simulated.test
GUEST_TESTS += tests/cli/doctor/guest.test
SLOW_HOST_TESTS += tests/cli/doctor/real-faults.test tests/cli/doctor/taken-names.test
TEST_HELPERS += $(DOCTOR_BUILD)/fail_syscall $(DOCTOR_BUILD)/old_abi.so
