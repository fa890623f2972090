// SPDX-License-Identifier: MIT
/*
 * Every peer, role, version and suite on a good network, and the table of the
 * results in docs/interop.md. With --table it ends by printing that table.
 */
#include <stdlib.h>

#include "support/cases.h"

#define DOCUMENT "docs/interop.md"
#define MAX_ROWS 48
#define FOREIGN_STACKS KDTLS

static const struct scenario features[] = {
	{ "with default settings", "1.3", .groups = "" },
	{ "client certificate", "1.3", .client_cert = true },
	{ "pre-shared key", "1.3", .psk = true },
	{ "resumption", "1.3", .resumed = true },
	{ "ALPN", "1.3", .alpn = true },
	{ POST_QUANTUM_GROUP ", hello in two datagrams", "1.3", .groups = POST_QUANTUM_GROUP },
	{ "with default settings", "1.2", .groups = "" },
	{ "client certificate", "1.2", .client_cert = true },
	{ "resumption", "1.2", .resumed = true },
	{ "ALPN", "1.2", .alpn = true },
};

static struct row {
	struct scenario scenario;
	const char *cells[2][FOREIGN_STACKS];
} rows[MAX_ROWS];
static int row_count;

static bool run_connection(struct fixture *fixture, const struct scenario *scenario)
{
	return step_prepare(fixture, scenario) && step_connect(fixture, scenario) &&
	       step_finish(fixture, scenario);
}

static bool fill_cell(struct test_case *test)
{
	struct fixture *fixture = fixture_new(test->ours, test->peer);
	const char **cell = test->detail;

	*cell = run_connection(fixture, test->scenario) ? "yes" : "FAILS";
	if (!fixture->unsupported)
		return fixture_end(fixture, test->diagnosis);
	*cell = "peer lacks it";
	return case_skip(test, fixture, "the peer lacks it");
}

static void add_row(struct scenario scenario)
{
	struct row *row = &rows[row_count++];

	row->scenario = scenario;
	for (enum side ours = CLIENT; ours <= SERVER; ours++) {
		for (enum stack peer = 0; peer < FOREIGN_STACKS; peer++)
			cases_add((struct test_case){ fill_cell, ours, peer, &row->scenario,
						      .detail = &row->cells[ours][peer] },
				  "works");
	}
}

static void add_rows(const char *version)
{
	for (const struct suite *suite = suites; suite->name; suite++) {
		if (suite_is_1_3(suite) == !strcmp(version, "1.3"))
			add_row((struct scenario){ suite->name, version, suite,
						   .psk = strstr(suite->name, "_PSK_") });
	}
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		if (!strcmp(features[i].version, version))
			add_row(features[i]);
	}
}

/* A cell names the roles of kdtls only where their results differ. */
static void print_cell(FILE *out, const struct row *row, enum stack peer)
{
	const char *client = row->cells[CLIENT][peer] ?: "not run";
	const char *server = row->cells[SERVER][peer] ?: "not run";

	if (!strcmp(client, server))
		fprintf(out, " %s |", client);
	else
		fprintf(out, " kdtls as client: %s; as server: %s |", client, server);
}

static char *make_table(void)
{
	char *text;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	fputs("<!-- begin: make interop-table -->\n\n| DTLS | Suite or feature |", out);
	for (enum stack peer = 0; peer < FOREIGN_STACKS; peer++)
		fprintf(out, " %s |", stack_name(peer));
	fputs("\n|---|---|", out);
	for (enum stack peer = 0; peer < FOREIGN_STACKS; peer++)
		fputs("---|", out);
	for (const struct row *row = rows; row < rows + row_count; row++) {
		fprintf(out, "\n| %s | %s |", row->scenario.version, row->scenario.name);
		for (enum stack peer = 0; peer < FOREIGN_STACKS; peer++)
			print_cell(out, row, peer);
	}
	fputs("\n\n<!-- end: make interop-table -->\n", out);
	fclose(out);
	return text;
}

static bool document_has(const char *text)
{
	FILE *file = fopen(DOCUMENT, "re");
	char *document = NULL;
	size_t size;
	bool found = file && getdelim(&document, &size, '\0', file) > 0 && strstr(document, text);

	free(document);
	if (file)
		fclose(file);
	return found;
}

int main(int argc, char **argv)
{
	char *table;

	add_rows("1.3");
	add_rows("1.2");
	cases_run(6);
	table = make_table();
	if (argc > 1 && !strcmp(argv[1], "--table"))
		fputs(table, stdout);
	else if (!getenv("PEERS_ONLY"))
		cases_result(document_has(table),
			     DOCUMENT " has these results; 'make interop-table' puts them there",
			     "");
	free(table);
	return cases_end();
}
