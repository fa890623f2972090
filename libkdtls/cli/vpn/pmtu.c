// SPDX-License-Identifier: MIT
/*
 * A binary search that narrows on a single loss, and then verifies its result: the next larger size
 * must be lost MAX_LOSSES times. If that size is acknowledged after all, the search continues
 * upwards.
 */
#include <sys/param.h>

#include "vpn/pmtu.h"

/* Senders cache a lower MTU for minutes, so random loss must not lower it. */
#define MAX_LOSSES 5

void pmtu_restart(struct pmtu *pmtu)
{
	*pmtu = (struct pmtu){ .confirmed = PMTU_BASE, .limit = pmtu->limit ?: PMTU_NO_LIMIT };
}

void pmtu_recheck(struct pmtu *pmtu)
{
	pmtu->revalidating = true;
	pmtu->losses = 0;
}

unsigned int pmtu_next(struct pmtu *pmtu, unsigned int route_max)
{
	pmtu->confirmed = MAX(MIN(pmtu->confirmed, route_max), PMTU_BASE);
	pmtu->revalidating &= pmtu->confirmed > PMTU_BASE;
	if (pmtu->revalidating)
		return pmtu->confirmed;
	if (pmtu->confirmed >= route_max) {
		pmtu->limit = PMTU_NO_LIMIT;
		pmtu->lost = 0;
		return 0;
	}
	if (!pmtu->lost || pmtu->lost > route_max)
		return route_max;
	/* One loss is enough to confirm the existing limit. */
	if (pmtu->losses < (pmtu->limit == pmtu->confirmed ? 1 : MAX_LOSSES))
		return (pmtu->confirmed + pmtu->lost + 1) / 2;
	pmtu->limit = pmtu->confirmed;
	return 0;
}

void pmtu_acked(struct pmtu *pmtu, unsigned int size)
{
	if (size < pmtu->confirmed || (size == pmtu->confirmed && !pmtu->revalidating))
		return;
	pmtu->confirmed = size;
	pmtu->limit = MAX(pmtu->limit, size);
	pmtu->revalidating = false;
	pmtu->losses = 0;
	if (size >= pmtu->lost)
		pmtu->lost = 0;
}

void pmtu_lost(struct pmtu *pmtu, unsigned int size)
{
	if (size > pmtu->confirmed) {
		pmtu->lost = size;
		pmtu->losses += size == pmtu->confirmed + 1;
	} else if (pmtu->revalidating && ++pmtu->losses == MAX_LOSSES) {
		pmtu_restart(pmtu);
		pmtu->lost = size;
	}
}
