// SPDX-License-Identifier: MIT
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <expat.h>

#include "openconnect/form.h"

#define MAX_DEPTH 8

/**
 * struct reader - the state of form_parse()
 * @parser: Expat's
 * @reply: the result
 * @depth: how many elements are open
 * @in_auth: the second of those is <auth>
 * @field: the string in @reply that text is added to, or NULL
 * @room: how many bytes it can still take
 * @has_user: <username> has been seen
 */
struct reader {
	XML_Parser parser;
	struct form_reply *reply;
	unsigned int depth;
	bool in_auth;
	char *field;
	size_t room;
	bool has_user;
};

static void refuse(struct reader *reader)
{
	reader->field = NULL;
	XML_StopParser(reader->parser, XML_FALSE);
}

static void begin_field(struct reader *reader, char *field, size_t size, bool *is_seen)
{
	reader->field = field;
	reader->room = size - 1;
	if (*is_seen)
		refuse(reader);
	*is_seen = true;
}

static void begin_element(void *arg, const char *name, const char **attributes)
{
	struct reader *reader = arg;
	struct form_reply *reply = reader->reply;
	unsigned int depth = ++reader->depth;

	if (reader->field || depth > MAX_DEPTH || (depth == 1 && strcmp(name, "config-auth")))
		refuse(reader);
	else if (depth == 2)
		reader->in_auth = !strcmp(name, "auth");
	else if (depth == 3 && reader->in_auth && !strcmp(name, "username"))
		begin_field(reader, reply->user, sizeof(reply->user), &reader->has_user);
	else if (depth == 3 && reader->in_auth && !strcmp(name, "password"))
		begin_field(reader, reply->password, sizeof(reply->password), &reply->has_password);
}

static void end_element(void *arg, const char *name)
{
	struct reader *reader = arg;

	reader->depth--;
	reader->field = NULL;
}

static void add_text(void *arg, const char *text, int len)
{
	struct reader *reader = arg;

	if (reader->field && (size_t)len > reader->room)
		refuse(reader);
	if (!reader->field)
		return;
	reader->field = mempcpy(reader->field, text, len);
	reader->room -= len;
}

/* Without a DTD there are no entities, which could expand without bounds. */
static void begin_doctype(void *reader, const char *name, const char *system_id,
			  const char *public_id, int has_subset)
{
	refuse(reader);
}

/* Expat copies the document, and with it the password. */
static void wipe_and_free(void *memory)
{
	if (memory)
		explicit_bzero(memory, malloc_usable_size(memory));
	free(memory);
}

static void *move_and_wipe(void *old, size_t size)
{
	void *memory = malloc(size);

	if (memory && old) {
		memcpy(memory, old, MIN(size, malloc_usable_size(old)));
		wipe_and_free(old);
	}
	return memory;
}

bool form_parse(struct form_reply *reply, const char *xml, size_t len)
{
	static const XML_Memory_Handling_Suite memory = { malloc, move_and_wipe, wipe_and_free };
	struct reader reader = { .parser = XML_ParserCreate_MM(NULL, &memory, NULL),
				 .reply = reply };
	bool is_valid;

	*reply = (struct form_reply){};
	if (!reader.parser)
		return false;
	XML_SetUserData(reader.parser, &reader);
	XML_SetElementHandler(reader.parser, begin_element, end_element);
	XML_SetCharacterDataHandler(reader.parser, add_text);
	XML_SetStartDoctypeDeclHandler(reader.parser, begin_doctype);
	is_valid = XML_Parse(reader.parser, xml, len, XML_TRUE) == XML_STATUS_OK;
	XML_ParserFree(reader.parser);
	return is_valid;
}

bool is_user_name(const char *name)
{
	for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
		if (*at < ' ' || *at == '\177' || *at == '/')
			return false;
	}
	return *name && *name != '-' && strlen(name) <= MAX_USER_NAME;
}

/* PAM's texts have no stated encoding, and a client refuses a document with bad UTF-8. */
static void put_text(FILE *file, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at == '\n' || strchr("<>&\"", *at))
			fprintf(file, "&#%d;", *at);
		else
			fputc(*at < ' ' || *at > '~' ? '?' : *at, file);
	}
}

static void put_element(FILE *file, const char *name, const char *text)
{
	if (!text || !*text)
		return;
	fprintf(file, "<%s>", name);
	put_text(file, text);
	fprintf(file, "</%s>", name);
}

/* Without a @prompt the login is complete. */
static char *make_document(const char *id, const char *message, const char *error, bool asks_user,
			   const char *prompt)
{
	char *text = NULL;
	size_t len;
	FILE *file = open_memstream(&text, &len);
	bool failed;

	if (!file)
		return NULL;
	fprintf(file,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<config-auth client=\"vpn\" type=\"%s\"><auth id=\"%s\">",
		prompt ? "auth-request" : "complete", id);
	put_element(file, "message", message);
	put_element(file, "error", error);
	if (prompt) {
		fputs("<form method=\"post\" action=\"/auth\">", file);
		if (asks_user)
			fputs("<input type=\"text\" name=\"username\" label=\"Username:\"/>", file);
		fputs("<input type=\"password\" name=\"password\" label=\"", file);
		put_text(file, prompt);
		fputs("\"/></form>", file);
	}
	fputs("</auth></config-auth>\n", file);
	failed = ferror(file);
	if (!fclose(file) && !failed)
		return text;
	free(text);
	return NULL;
}

char *form_ask_password(const char *error)
{
	return make_document("main", "Enter your user name and password.", error, true,
			     "Password:");
}

/* openconnect fills in the code of a software token if a form has this name. */
char *form_ask_answer(const char *message, const char *prompt)
{
	return make_document("challenge", message, NULL, false, prompt);
}

char *form_success(void)
{
	return make_document("success", NULL, NULL, false, NULL);
}
