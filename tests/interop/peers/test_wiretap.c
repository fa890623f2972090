// SPDX-License-Identifier: MIT
/*
 * The wire tap must detect the faults that it checks for. It is fed records that the peer
 * never sees.
 */
#include "support/cases.h"

/* Keeps the latest data record of kdtls. */
static enum verdict keep_data(struct fixture *fixture, const struct datagram *datagram)
{
	if (datagram->from == fixture->ours && datagram_record(datagram, KDTLS_APPLICATION_DATA))
		*(struct datagram *)fixture->filter_state = *datagram;
	return VERDICT_PASS;
}

static void expect_fault(struct fixture *fixture, struct datagram *datagram, const char *expected)
{
	const char *fault = wiretap_read(&fixture->tap, datagram) ?: "nothing";

	fixture_check(fixture, !strcmp(fault, expected), "the tap found %s, not %s", fault,
		      expected);
}

static bool finds_faults(struct test_case *test)
{
	struct fixture *fixture = fixture_new(test->ours, test->peer);
	struct datagram kept = {};

	step_prepare(fixture, test->scenario);
	fixture->filter = keep_data;
	fixture->filter_state = &kept;
	if (step_connect(fixture, test->scenario)) {
		expect_fault(fixture, &kept, "a repeated nonce");
		kept.bytes[kept.len - 1] ^= 1;
		expect_fault(fixture, &kept, "a record that does not decrypt");
		kept.len--;
		expect_fault(fixture, &kept, "a malformed datagram");
		kdtls_classic_write(kept.bytes, KDTLS_APPLICATION_DATA, 0, 0, 1);
		kept.len = KDTLS_CLASSIC_HEADER_LEN + 1;
		expect_fault(fixture, &kept, "data in the clear");
	}
	return fixture_end(fixture, test->diagnosis);
}

int main(void)
{
	/* Each mode in each version, since their nonces and masks differ. */
	static const u16 ids[] = { 0x1301, 0x1303, 0x1304, 0xc02b, 0xcca9, 0xc0ae };
	static struct scenario scenarios[ARRAY_SIZE(ids)];

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		const struct suite *suite = suite_find(ids[i]);

		scenarios[i] = (struct scenario){ suite->name, suite_is_1_3(suite) ? "1.3" : "1.2",
						  .suite = suite };
		cases_add((struct test_case){ finds_faults, CLIENT, KDTLS,
					      .scenario = &scenarios[i] },
			  "the wire tap finds a repeated nonce and a bad record");
	}
	cases_run(ARRAY_SIZE(ids));
	return cases_end();
}
