// SPDX-License-Identifier: GPL-2.0-only
/* A request's life: its submission, its deadline and its end. */
#include <linux/wait_bit.h>

#include "handle.h"
#include "quota.h"

/* Those from here on are the kernel's own, such as ERESTARTSYS. */
#define FIRST_PRIVATE_ERRNO 512

void kdtls_agent_init(struct kdtls_agent *agent, struct net *net)
{
	mutex_init(&agent->lock);
	agent->net = net;
	INIT_LIST_HEAD(&agent->waiting);
	INIT_LIST_HEAD(&agent->taken);
	xa_init(&agent->counts);
}

static void expire(struct timer_list *timer)
{
	struct kdtls_request *request = container_of(timer, struct kdtls_request, deadline);

	WRITE_ONCE(request->expired, true);
	kdtls_fail(request->dsk, ETIMEDOUT);
	request->dsk->inet.sk.sk_state_change(&request->dsk->inet.sk);
}

void kdtls_request_start_clock(struct kdtls_request *request, const struct kdtls_settings *settings)
{
	mod_timer(&request->deadline,
		  jiffies + msecs_to_jiffies(kdtls_settings_timeout_ms(settings)));
}

int kdtls_request_create(struct kdtls_sock *dsk)
{
	struct kdtls_request *request = kzalloc(sizeof(*request), GFP_KERNEL_ACCOUNT);

	if (!request)
		return -ENOMEM;
	request->dsk = dsk;
	timer_setup(&request->deadline, expire, 0);
	INIT_LIST_HEAD(&request->node);
	dsk->request = request;
	return 0;
}

/* From success on, the socket's handshakes are the agent's. */
int kdtls_request_submit(struct kdtls_request *request, bool listens)
{
	struct kdtls_agent *agent = kdtls_agent_of(request);
	struct kdtls_key_stamp stamp;
	int err;

	sock_owned_by_me(&request->dsk->inet.sk);

	err = kdtls_settings_stamp(&request->settings, listens, &stamp);
	if (err)
		return err;

	mutex_lock(&agent->lock);
	err = agent->portid ? kdtls_quota_charge(agent, &request->dsk->inet.sk, &request->payer) :
			      -ESRCH;
	if (!err) {
		request->listens = listens;
		/* Pairs with kdtls_is_delegated(). */
		smp_mb__before_atomic();
		set_bit(KDTLS_DELEGATED, &request->dsk->flags);
		if (!listens)
			kdtls_request_start_clock(request, &request->settings);
		list_add_tail(&request->node, &agent->waiting);
		kdtls_agent_notify(agent);
	}
	mutex_unlock(&agent->lock);
	return err;
}

/* Takes the request out of everything. With an @error, its socket hears of that. */
void kdtls_request_end(struct kdtls_request *request, int error)
{
	struct kdtls_agent *agent = kdtls_agent_of(request);
	struct sock *sk = &request->dsk->inet.sk;

	lockdep_assert_held(&agent->lock);

	kdtls_handle_cancel(request);
	timer_delete_sync(&request->deadline);
	if (request->listener) {
		kdtls_server_forget(request);
	} else if (!list_empty(&request->node)) {
		list_del_init(&request->node);
		kdtls_quota_uncharge(agent, request->payer);
	}

	if (error && request->listens) {
		WRITE_ONCE(request->refusal, error);
		WRITE_ONCE(request->dsk->member.deaf, true);
		sk_error_report(sk);
	} else if (error && !kdtls_is_established(request->dsk)) {
		kdtls_fail(request->dsk, error);
	}
}

/* The agent has let go with no verdict. */
void kdtls_request_abandon(struct kdtls_request *request)
{
	struct kdtls_agent *agent = kdtls_agent_of(request);

	lockdep_assert_held(&agent->lock);

	if (!request->listens) {
		kdtls_request_end(request, EOWNERDEAD);
		return;
	}
	kdtls_handle_cancel(request);
	list_move_tail(&request->node, &agent->waiting);
	kdtls_agent_notify(agent);
}

/* Returns the oldest request that is still worth taking, freshly stamped, or NULL. */
struct kdtls_request *kdtls_request_next(struct kdtls_agent *agent)
{
	struct kdtls_request *request;
	int err;

	lockdep_assert_held(&agent->lock);

	while ((request = list_first_entry_or_null(&agent->waiting, struct kdtls_request, node))) {
		err = kdtls_failure(request->dsk) ?:
			      kdtls_settings_stamp(&request->settings, request->listens,
						   &request->stamp);
		if (!err)
			break;
		kdtls_request_end(request, -err);
	}
	return request;
}

/* What connect() or accept() gives must not say that there is more to wait for. */
static bool is_verdict(int verdict)
{
	return verdict >= 0 && verdict < FIRST_PRIVATE_ERRNO && verdict != EAGAIN &&
	       verdict != EINTR && verdict != EINPROGRESS && verdict != EALREADY &&
	       verdict != EISCONN;
}

/* A key that was revoked during a handshake may have had a part in it. */
static int check_keys(const struct kdtls_request *request)
{
	const struct kdtls_request *owner = request->listener ?: request;
	struct kdtls_key_stamp now;
	int err = kdtls_settings_stamp(&owner->settings, owner->listens, &now);

	return err ?: request->stamp.valid & ~now.valid ? -EKEYREVOKED : 0;
}

/* Returns -ECANCELED if the request has ended already, and otherwise why it has to. */
static int stop_clock(struct kdtls_handle *handle, struct kdtls_request *request)
{
	int err = -ECANCELED;

	mutex_lock(&handle->agent->lock);
	if (handle->request) {
		timer_delete_sync(&request->deadline);
		err = request->expired ? -ECANCELED : check_keys(request);
	}
	mutex_unlock(&handle->agent->lock);
	return err;
}

/* DTLS_AGENT_DONE, in a call of @handle. */
int kdtls_request_judge(struct kdtls_handle *handle, struct kdtls_request *request, int verdict)
{
	struct sock *sk = &request->dsk->inet.sk;
	int err = 0;

	if (!is_verdict(verdict) || (!verdict && handle->listens))
		return -EINVAL;

	if (!verdict) {
		/* The deadline runs on for as long as the owner keeps us from the lock. */
		err = kdtls_lock_sock_killable(sk);
		if (err)
			return err;
		err = stop_clock(handle, request) ?: kdtls_establish(request->dsk);
		release_sock(sk);
	}

	mutex_lock(&handle->agent->lock);
	/* A client's owner may have used and closed it already. */
	if (!handle->request)
		err = kdtls_is_established(request->dsk) && !handle->connection ? 0 : -ECANCELED;
	else if (!verdict && !err && request->listener)
		kdtls_server_deliver(request);
	else
		kdtls_request_end(request, verdict ?: -err);
	mutex_unlock(&handle->agent->lock);

	if (!verdict && !err)
		kdtls_wake(request->dsk, EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND);
	return err;
}

/*
 * The owner has shut the socket down or closed it. A listener's @unaccepted connections are
 * for kdtls_server_close_all(), once the caller holds no socket's lock.
 */
void kdtls_request_withdraw(struct kdtls_sock *dsk, struct list_head *unaccepted)
{
	struct kdtls_request *request = dsk->request;

	if (!request)
		return;
	mutex_lock(&dsk->net->agent.lock);
	kdtls_request_end(request, 0);
	if (request->server)
		kdtls_server_empty(request, unaccepted);
	mutex_unlock(&dsk->net->agent.lock);
}

/* The first step of a socket's release, so that nothing of the agent's runs in the others. */
void kdtls_request_destroy(struct kdtls_sock *dsk)
{
	struct kdtls_request *request = dsk->request;
	LIST_HEAD(unaccepted);
	unsigned int i;

	if (!request)
		return;
	kdtls_request_withdraw(dsk, &unaccepted);
	kdtls_server_close_all(&unaccepted);
	wait_var_event(&request->calls, !READ_ONCE(request->calls));
	/* The last caller is out once it has dropped the lock. */
	mutex_lock(&dsk->net->agent.lock);
	dsk->request = NULL;
	mutex_unlock(&dsk->net->agent.lock);

	for (i = 0; i < KDTLS_FACTS; i++)
		kfree(request->facts[i]);
	kdtls_settings_free(&request->settings);
	kfree(request->server);
	kfree(request);
}
