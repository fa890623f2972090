// SPDX-License-Identifier: MIT
/*
 * A binary search that believes a single loss, and then tests its result: the size above it
 * must be lost several times. If that arrives after all, the search goes on upwards.
 */
#include <sys/param.h>

#include "pmtu.h"

/* Senders remember a lower MTU for minutes, so chance must not bring one about. */
#define MAX_LOSSES 5

void pmtu_restart(struct pmtu *pmtu)
{
	*pmtu = (struct pmtu){ .confirmed = PMTU_BASE, .limit = pmtu->limit ?: PMTU_NO_LIMIT };
}

void pmtu_recheck(struct pmtu *pmtu)
{
	pmtu->in_doubt = true;
	pmtu->losses = 0;
}

unsigned int pmtu_next(struct pmtu *pmtu, unsigned int ceiling)
{
	pmtu->confirmed = MAX(MIN(pmtu->confirmed, ceiling), PMTU_BASE);
	pmtu->in_doubt &= pmtu->confirmed > PMTU_BASE;
	if (pmtu->in_doubt)
		return pmtu->confirmed;
	if (pmtu->confirmed >= ceiling) {
		pmtu->limit = PMTU_NO_LIMIT;
		pmtu->lost = 0;
		return 0;
	}
	if (!pmtu->lost || pmtu->lost > ceiling)
		return ceiling;
	/* One loss is enough to leave the limit where it is. */
	if (pmtu->losses < (pmtu->limit == pmtu->confirmed ? 1 : MAX_LOSSES))
		return (pmtu->confirmed + pmtu->lost + 1) / 2;
	pmtu->limit = pmtu->confirmed;
	return 0;
}

void pmtu_arrived(struct pmtu *pmtu, unsigned int size)
{
	if (size < pmtu->confirmed || (size == pmtu->confirmed && !pmtu->in_doubt))
		return;
	pmtu->confirmed = size;
	pmtu->limit = MAX(pmtu->limit, size);
	pmtu->in_doubt = false;
	pmtu->losses = 0;
	if (size >= pmtu->lost)
		pmtu->lost = 0;
}

void pmtu_lost(struct pmtu *pmtu, unsigned int size)
{
	if (size > pmtu->confirmed) {
		pmtu->lost = size;
		pmtu->losses += size == pmtu->confirmed + 1;
	} else if (pmtu->in_doubt && ++pmtu->losses == MAX_LOSSES) {
		pmtu_restart(pmtu);
		pmtu->lost = size;
	}
}
