// SPDX-License-Identifier: MIT
#include <search.h>

#include "config/psk.h"

static int compare(const void *a, const void *b)
{
	return strcmp(((const struct kdtls_psk *)a)->identity,
		      ((const struct kdtls_psk *)b)->identity);
}

static void free_psk(void *node)
{
	struct kdtls_psk *psk = node;

	explicit_bzero(psk->bytes, psk->len);
	free(psk);
}

void kdtls_psks_free(struct kdtls_config *config)
{
	tdestroy(config->psks, free_psk);
}

const struct kdtls_psk *kdtls_psks_find(const struct kdtls_config *config, const char *identity)
{
	struct kdtls_psk wanted = { .identity = identity };
	struct kdtls_psk **node = tfind(&wanted, &config->psks, compare);

	return node ? *node : NULL;
}

static const char *check_unique(const struct kdtls_config *config, const char *identity)
{
	return kdtls_psks_find(config, identity) ? "the identity already has a key; keep only one" :
						   NULL;
}

/* Inserts a key in the tree, and at the head of the list *@added. */
static int insert(struct kdtls_config *config, const char *identity, const void *key, size_t len,
		  struct kdtls_psk **added, struct kdtls_error *err)
{
	struct kdtls_psk *psk = malloc(sizeof(*psk) + len + strlen(identity) + 1);

	if (!psk)
		return kdtls_error_nomem(err);
	psk->len = len;
	memcpy(psk->bytes, key, len);
	psk->identity = memcpy(psk->bytes + len, identity, strlen(identity) + 1);
	if (!tsearch(psk, &config->psks, compare)) {
		free_psk(psk);
		return kdtls_error_nomem(err);
	}
	psk->next = *added;
	*added = psk;
	config->first_psk = config->first_psk ?: psk;
	return 0;
}

static void roll_back(struct kdtls_config *config, struct kdtls_psk *added)
{
	while (added) {
		struct kdtls_psk *psk = added;

		added = psk->next;
		if (config->first_psk == psk)
			config->first_psk = NULL;
		tdelete(psk, &config->psks, compare);
		free_psk(psk);
	}
}

int kdtls_config_add_psk(struct kdtls_config *config, const char *identity, const void *key,
			 size_t key_len, struct kdtls_error *err)
{
	char canonical[KDTLS_IDENTITY_SIZE];
	struct kdtls_psk *added = NULL;
	struct kdtls_raw_identity raw;
	const char *problem;

	if (kdtls_config_check_mutable(config, err))
		return -1;
	problem = kdtls_identity_decode(identity ?: "", &raw);
	if (!problem) {
		kdtls_identity_encode(raw.bytes, raw.len, canonical);
		problem = kdtls_psk_check_len(key ? key_len : 0) ?: check_unique(config, canonical);
	}
	if (problem)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "cannot use the pre-shared key: %s", problem);
	return insert(config, canonical, key, key_len, &added, err);
}

/* A '#' inside a word or inside quotes belongs to the identity. */
static char *strip_comment_and_blanks(char *line, enum kdtls_psk_syntax format)
{
	char *end;

	line += strspn(line, KDTLS_BLANKS);
	end = line + (format == KDTLS_PSK_FORMAT_2 ? kdtls_quoted_len(line) : 0);
	while (*end && !(*end == '#' && (end == line || strchr(KDTLS_BLANKS, end[-1]))))
		end++;
	while (end > line && strchr(KDTLS_BLANKS, end[-1]))
		end--;
	*end = '\0';
	return line;
}

/* The parser's state. A version line sets @format for the lines after it. */
struct reader {
	const struct kdtls_file *file;
	struct kdtls_line line;
	enum kdtls_psk_syntax format;
	struct kdtls_psk **added;
};

static int parse_version(struct reader *reader, const char *version, struct kdtls_error *err)
{
	if (strcmp(version, "1") && strcmp(version, "2"))
		return kdtls_file_fail(reader->file, err,
				       "names a later format than 2 on line %zu; upgrade libkdtls",
				       reader->line.number);
	reader->format = *version == '1' ? KDTLS_PSK_FORMAT_1 : KDTLS_PSK_FORMAT_2;
	return 0;
}

static int parse_line(struct kdtls_config *config, struct reader *reader, char *line,
		      struct kdtls_error *err)
{
	struct kdtls_psk_entry entry;
	const char *problem;
	int failed;

	line = strip_comment_and_blanks(line, reader->format);
	if (!*line)
		return 0;
	if (!strchr(line, ':') && !strncmp(line, "version ", strlen("version ")))
		return parse_version(reader, line + strlen("version "), err);
	problem = kdtls_psk_parse(line, reader->format, &entry) ?:
			  check_unique(config, entry.identity);
	if (problem)
		failed = kdtls_file_fail(reader->file, err, "is wrong on line %zu: %s",
					 reader->line.number, problem);
	else
		failed = insert(config, entry.identity, entry.key, entry.key_len, reader->added,
				err);
	explicit_bzero(&entry, sizeof(entry));
	return failed;
}

static int parse_file(struct kdtls_config *config, struct kdtls_file *file,
		      struct kdtls_psk **added, struct kdtls_error *err)
{
	struct reader reader = { .file = file, .format = KDTLS_PSK_FORMAT_1, .added = added };

	if (strlen(file->text.data) != file->text.len)
		return kdtls_file_fail(file, err,
				       "is not text on line %zu; write IDENTITY:HEX lines in UTF-8",
				       kdtls_file_line(file, strlen(file->text.data)));
	while (kdtls_line_next(&reader.line, file->text.data, file->text.len)) {
		char *line = file->text.data + reader.line.start;

		line[reader.line.len] = '\0';
		if (parse_line(config, &reader, line, err))
			return -1;
	}
	return *added ? 0 : kdtls_file_fail(file, err, "holds no key; write IDENTITY:HEX lines");
}

static int add_all(struct kdtls_config *config, struct kdtls_file *file, struct kdtls_error *err)
{
	struct kdtls_psk *added = NULL;

	if (!parse_file(config, file, &added, err))
		return 0;
	roll_back(config, added);
	return -1;
}

int kdtls_config_add_psk_file(struct kdtls_config *config, const char *path,
			      struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_file file __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_mutable(config, err) || kdtls_file_read(&file, path, "PSK", err))
		return -1;
	return add_all(config, &file, err);
}

int kdtls_config_add_psk_data(struct kdtls_config *config, const char *name, const void *data,
			      size_t len, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_file file __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_mutable(config, err) ||
	    kdtls_file_copy(&file, name, "PSK", data, len, err))
		return -1;
	return add_all(config, &file, err);
}

int kdtls_config_set_psk_lookup(struct kdtls_config *config, kdtls_psk_fn *lookup, void *arg,
				struct kdtls_error *err)
{
	if (kdtls_config_check_mutable(config, err))
		return -1;
	config->psk_lookup = lookup;
	config->psk_lookup_arg = arg;
	return 0;
}

struct iter {
	const struct kdtls_psk *first;
	kdtls_psk_visit_fn *visit;
	void *arg;
};

static void visit_node(const void *node, VISIT order, void *arg)
{
	const struct kdtls_psk *psk = *(const struct kdtls_psk *const *)node;
	const struct iter *iter = arg;

	if ((order == postorder || order == leaf) && psk != iter->first)
		iter->visit(iter->arg, psk->identity, psk->bytes, psk->len);
}

void kdtls_psks_walk(const struct kdtls_config *config, kdtls_psk_visit_fn *visit, void *arg)
{
	struct iter iter = { config->first_psk, visit, arg };

	if (iter.first)
		visit(arg, iter.first->identity, iter.first->bytes, iter.first->len);
	twalk_r(config->psks, visit_node, &iter);
}
