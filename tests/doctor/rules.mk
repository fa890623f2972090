# SPDX-License-Identifier: MIT
#
# staged.test judges made-up systems on the host. The others meet real faults in a guest.

DOCTOR_BUILD := $(BUILD)/tests/doctor
DOCTOR_COMPILE = $(CC) -D_GNU_SOURCE -Iuapi $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS)

$(DOCTOR_BUILD)/refuse: tests/doctor/refuse.c
	@mkdir -p $(@D)
	$(DOCTOR_COMPILE) -o $@ $<

$(DOCTOR_BUILD)/old_abi.so: tests/doctor/old_abi.c uapi/linux/kdtls.h
	@mkdir -p $(@D)
	$(DOCTOR_COMPILE) -shared -fPIC -o $@ $<

HOST_TESTS += tests/doctor/staged.test
GUEST_TESTS += tests/doctor/guest.test
SLOW_HOST_TESTS += tests/doctor/own-boot.test tests/doctor/taken-names.test
TEST_HELPERS += $(DOCTOR_BUILD)/refuse $(DOCTOR_BUILD)/old_abi.so
