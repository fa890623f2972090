// SPDX-License-Identifier: MIT
#include "common/arguments.h"
#include "common/fail.h"

size_t option_count(const struct arguments *args, enum option_id id)
{
	size_t count = 0;

	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++)
		count += option->id == id;
	return count;
}

void expect_no_operands(const struct arguments *args)
{
	if (args->operand_count)
		usage_error("%s takes no operand", args->command);
}

void expect_host_and_port(const struct arguments *args)
{
	if (args->operand_count != 2)
		usage_error("%s takes a HOST and a PORT", args->command);
}

void expect_address_and_port(const struct arguments *args)
{
	if (args->operand_count != 2)
		usage_error("%s takes an ADDRESS and a PORT", args->command);
}
