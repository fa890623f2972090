// SPDX-License-Identifier: MIT
#include <string.h>

#include "openconnect/cookie.h"
#include "util/text.h"

#define MAX_LINE 8192
#define MAX_LINES 64
#define BLANKS " \t\r\n"
#define NO_COOKIE "there is no cookie; give the output of openconnect --authenticate"

/* The cookie goes into a header, so it must be one printable word. */
static bool copy_cookie(char cookie[MAX_COOKIE + 1], const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		if (text[i] <= ' ' || text[i] > '~' || text[i] == ';')
			return false;
	}
	if (!len || len > MAX_COOKIE)
		return false;
	*(char *)mempcpy(cookie, text, len) = '\0';
	return true;
}

/* Returns what follows @start in @text, or NULL. */
static const char *after(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) ? NULL : text + strlen(start);
}

bool cookie_find(char cookie[MAX_COOKIE + 1], const char *list)
{
	for (; *list; list += strcspn(list, ";")) {
		const char *value;

		list += strspn(list, "; \t");
		value = after(list, COOKIE_NAME "=");
		if (value)
			return copy_cookie(cookie, value, strcspn(value, "; \t"));
	}
	return false;
}

static const char *read_cookie(struct login_result *result, const char *text)
{
	if (cookie_find(result->cookie, text) ||
	    (!after(text, COOKIE_NAME "=") && copy_cookie(result->cookie, text, strlen(text))))
		return NULL;
	return NO_COOKIE;
}

static const char *read_pin(struct login_result *result, const char *text)
{
	const char *hash = after(text, PIN_LABEL);

	if (!hash || strlen(hash) != PIN_LEN)
		return "FINGERPRINT is not a whole " PIN_LABEL " hash";
	strcpy(result->pin, hash);
	return NULL;
}

/* Returns the value without its quotes if @line sets the shell variable @name, or else NULL. */
static char *value_of(char *line, const char *name)
{
	char *value = line + strlen(name), *end;

	if (!after(line, name) || *value++ != '=')
		return NULL;
	end = strchr(value, '\0') - 1;
	if (end <= value || *end != *value || (*end != '\'' && *end != '"'))
		return value;
	*end = '\0';
	return value + 1;
}

static char *trim(char *line)
{
	char *end = strchr(line, '\0');

	line += kdtls_text_bom_len(line, end - line);
	line += strspn(line, BLANKS);
	while (end > line && strchr(BLANKS, end[-1]))
		*--end = '\0';
	return line;
}

/* The command line names the server, so the variables that do so too are not needed. */
static bool names_server(char *line)
{
	return value_of(line, "HOST") || value_of(line, "CONNECT_URL") || value_of(line, "RESOLVE");
}

/* Returns false if @line sets no variable that we know, and else any *@problem with it. */
static bool read_variable(struct login_result *result, char *line, const char **problem)
{
	const char *cookie = value_of(line, "COOKIE"), *pin = value_of(line, "FINGERPRINT");

	if (cookie)
		*problem = *result->cookie ? "COOKIE is given twice" : read_cookie(result, cookie);
	else if (pin)
		*problem = read_pin(result, pin);
	return cookie || pin || names_server(line);
}

static const char *read_lines(struct login_result *result, FILE *input, char buffer[MAX_LINE])
{
	const char *problem = NULL;
	bool has_variables = false;

	for (int count = 0; !problem && fgets(buffer, MAX_LINE, input); count++) {
		char *line;

		if (count == MAX_LINES || (!strchr(buffer, '\n') && !feof(input)))
			return "this is too long for a cookie, or is not text";
		line = trim(buffer);
		if (!*line)
			continue;
		/* Whoever types a bare cookie sends no end of file. */
		if (!read_variable(result, line, &problem))
			return has_variables ? "a line is not from openconnect --authenticate" :
					       read_cookie(result, line);
		has_variables = true;
	}
	return problem ?: *result->cookie ? NULL : NO_COOKIE;
}

const char *login_result_read(struct login_result *result, FILE *input)
{
	char buffer[MAX_LINE];
	const char *problem;

	*result = (struct login_result){};
	problem = read_lines(result, input, buffer);
	explicit_bzero(buffer, sizeof(buffer));
	if (problem)
		explicit_bzero(result, sizeof(*result));
	return problem;
}
