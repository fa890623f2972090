// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "help.h"
#include "vpn/lease_file.h"
#include "vpn/settings.h"

#define LAST_COLUMN 79
/* Where an option's description starts. The longest option and its value end before this. */
#define DESCRIPTION_COLUMN 29
#define MAX_DESCRIPTION 512

/* A word that ends in a colon, such as "(default:", stays on one line with the next. */
static int unbroken_len(const char *text)
{
	int len = strcspn(text, " ");

	if (len && text[len - 1] == ':' && text[len])
		len += 1 + strcspn(text + len + 1, " ");
	return len;
}

/* The cursor is at the column @indent, and so is the start of each further line. */
static void print_wrapped(const char *text, int indent)
{
	int column = indent;

	while (*text) {
		int len = unbroken_len(text);

		if (column > indent && column + 1 + len > LAST_COLUMN) {
			printf("\n%*s", indent, "");
			column = indent;
		}
		column += printf("%s%.*s", column > indent ? " " : "", len, text);
		text += len + strspn(text + len, " ");
	}
	putchar('\n');
}

void help_heading(const char *topic)
{
	printf("\n%s:\n", topic);
}

void help_paragraph(const char *text)
{
	putchar('\n');
	print_wrapped(text, 0);
}

void help_option(const struct arguments *args, enum option_id id, const char *fmt, ...)
{
	const struct option_spec *spec = &args->specs[id];
	char text[MAX_DESCRIPTION];
	va_list values;
	int column;

	if (!(spec->commands & args->command_bit))
		return;
	va_start(values, fmt);
	vsnprintf(text, sizeof(text), fmt, values);
	va_end(values);
	column = printf("  %s %s", spec->name, spec->value ?: "");
	printf("%*s", DESCRIPTION_COLUMN - column, "");
	print_wrapped(text, DESCRIPTION_COLUMN);
}

void help_end(const struct arguments *args, const char *manual)
{
	help_option(args, OPT_HELP, "print this help");
	printf("\nSee %s for details.\n", manual);
}

void help_command(const char *name, const char *summary)
{
	printf("  %-8s%s\n", name, summary);
}

void help_more(const char *program)
{
	printf("\nRun '%s COMMAND --help' for a command's options and defaults.\n", program);
	printf("Run '%s --version' for the version.\n", program);
	printf("Run 'man %s' for the manual.\n", program);
}

void help_crl(const struct arguments *args)
{
	help_option(args, OPT_CRL,
		    "refuse the certificates that these CRLs revoke; needs --ca (repeatable)");
}

void help_vpn_device(const struct arguments *args)
{
	help_heading("Network device");
	help_option(args, OPT_DEV, "use this name for the device (default: %s)", DEFAULT_DEVICE);
	help_option(args, OPT_ADDRESS, "give the device this address (repeatable)");
	help_option(args, OPT_ROUTE, "route PREFIX through the device (repeatable)");
	help_option(args, OPT_UP, "run COMMAND once the device is set up (repeatable)");
	help_option(args, OPT_DOWN, "run COMMAND before exiting (repeatable)");
}

void help_vpn_offers(const struct arguments *args, const char *role)
{
	help_option(
		args, OPT_POOL,
		"%sassign clients their addresses from PREFIX (one pool for each address family)",
		role);
	help_option(
		args, OPT_LEASES,
		"%sstore the assigned addresses in FILE (default: DEVICE.leases in $STATE_DIRECTORY or %s)",
		role, DEFAULT_STATE_FOLDER);
	help_option(args, OPT_OFFER_ROUTE, "%soffer clients a route to PREFIX (repeatable)", role);
	help_option(args, OPT_DNS, "%soffer clients a name server or a search domain (repeatable)",
		    role);
}

void help_settings_file(const struct arguments *args, const char *manual)
{
	help_heading("General");
	help_option(args, OPT_CONFIG, "read the settings from FILE; see %s", manual);
	help_option(args, OPT_CHECK, "check the settings and the files that they name, and exit");
}
