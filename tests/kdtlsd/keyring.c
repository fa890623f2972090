// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/kdtls.h>
#include <linux/keyctl.h>

#include "keyring.h"

int key_from_text(const char *name, const char *text)
{
	return syscall(SYS_add_key, DTLS_KEY_TYPE, name, text, strlen(text),
		       KEY_SPEC_PROCESS_KEYRING);
}

int key_from_files(const char *name, const char *file, const char *more)
{
	char text[DTLS_MAX_KEY_PAYLOAD + 1] = {};
	size_t len = 0;

	for (int i = 0; i < (more ? 2 : 1); i++) {
		FILE *stream = fopen(i ? more : file, "re");

		if (!stream)
			return -1;
		len += fread(text + len, 1, DTLS_MAX_KEY_PAYLOAD - len, stream);
		fclose(stream);
	}
	return key_from_text(name, text);
}
