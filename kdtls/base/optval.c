// SPDX-License-Identifier: GPL-2.0-only
/* Copying a socket option's value from the caller. */
#include "base/optval.h"

/* Accepts a longer struct, from a later ABI revision, if its extra bytes are zero. */
int kdtls_optval_copy_struct(void *to, unsigned int size, sockptr_t from, unsigned int len)
{
	u8 extra;

	if (len < size || len > PAGE_SIZE)
		return -EINVAL;
	while (len-- > size) {
		if (copy_from_sockptr_offset(&extra, from, len, 1))
			return -EFAULT;
		if (extra)
			return -EINVAL;
	}
	return copy_from_sockptr(to, from, size) ? -EFAULT : 0;
}

int kdtls_optval_copy_int(int *number, sockptr_t value, unsigned int len)
{
	if (len < sizeof(*number))
		return -EINVAL;
	return copy_from_sockptr(number, value, sizeof(*number)) ? -EFAULT : 0;
}
