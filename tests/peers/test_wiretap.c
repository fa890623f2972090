// SPDX-License-Identifier: MIT
/* The wire tap must notice what it is there for. It is shown records that the peer never sees. */
#include "support/cases.h"

/* Keeps the latest data record of kdtls. */
static enum fate keep_data(struct trial *trial, const struct datagram *datagram)
{
	if (datagram->from == trial->ours && datagram_record(datagram, KDTLS_APPLICATION_DATA))
		*(struct datagram *)trial->judge_state = *datagram;
	return FATE_PASS;
}

static void expect_fault(struct trial *trial, struct datagram *datagram, const char *expected)
{
	const char *fault = wiretap_read(&trial->tap, datagram) ?: "nothing";

	trial_check(trial, !strcmp(fault, expected), "the tap found %s, not %s", fault, expected);
}

static bool finds_faults(struct test_case *test)
{
	struct trial *trial = trial_new(test->ours, test->peer);
	struct datagram kept = {};

	step_prepare(trial, test->shape);
	trial->judge = keep_data;
	trial->judge_state = &kept;
	if (step_connect(trial, test->shape)) {
		expect_fault(trial, &kept, "a repeated nonce");
		kept.bytes[kept.len - 1] ^= 1;
		expect_fault(trial, &kept, "a record that does not open");
		kept.len--;
		expect_fault(trial, &kept, "a malformed datagram");
		kdtls_classic_write(kept.bytes, KDTLS_APPLICATION_DATA, 0, 0, 1);
		kept.len = KDTLS_CLASSIC_HEADER_LEN + 1;
		expect_fault(trial, &kept, "data in the clear");
	}
	return trial_end(trial, test->diagnosis);
}

int main(void)
{
	/* Each mode in each version, since their nonces and masks differ. */
	static const u16 ids[] = { 0x1301, 0x1303, 0x1304, 0xc02b, 0xcca9, 0xc0ae };
	static struct shape shapes[ARRAY_SIZE(ids)];

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		const struct suite *suite = suite_find(ids[i]);

		shapes[i] = (struct shape){ suite->name, suite_is_1_3(suite) ? "1.3" : "1.2",
					    .suite = suite };
		cases_add((struct test_case){ finds_faults, CLIENT, KDTLS, .shape = &shapes[i] },
			  "the wire tap finds a repeated nonce and a bad record");
	}
	cases_run(ARRAY_SIZE(ids));
	return cases_end();
}
