// SPDX-License-Identifier: GPL-2.0-only
/* The life cycle of a request: submission, timeout, verdict and destruction. */
#include <linux/kdtls_netlink.h>
#include <linux/wait_bit.h>

#include "agent/agent.h"
#include "agent/handle.h"
#include "agent/quota.h"
#include "agent/request.h"
#include "base/state.h"
#include "compat/internals.h"
#include "conn/keys.h"

/* Error numbers from here on, such as ERESTARTSYS, must not reach user space. */
#define FIRST_PRIVATE_ERRNO 512

void kdtls_agent_init(struct kdtls_agent *agent, struct net *net)
{
	mutex_init(&agent->lock);
	agent->net = net;
	INIT_LIST_HEAD(&agent->waiting);
	INIT_LIST_HEAD(&agent->taken);
	xa_init(&agent->uid_counts);
}

static void kdtls_agent_request_expire(struct timer_list *timer)
{
	struct kdtls_agent_request *request = container_of(timer, struct kdtls_agent_request,
							   timer);

	kdtls_agent_dbg(&request->dsk->inet.sk, "handshake timed out\n");
	WRITE_ONCE(request->expired, true);
	kdtls_sk_fail(request->dsk, ETIMEDOUT);
	request->dsk->inet.sk.sk_state_change(&request->dsk->inet.sk);
}

void kdtls_agent_request_start_timer(struct kdtls_agent_request *request,
				     const struct kdtls_agent_settings *settings)
{
	mod_timer(&request->timer,
		  jiffies + msecs_to_jiffies(kdtls_agent_settings_timeout_ms(settings)));
}

int kdtls_agent_request_create(struct kdtls_sock *dsk)
{
	struct kdtls_agent_request *request = kzalloc(sizeof(*request), GFP_KERNEL_ACCOUNT);

	if (!request)
		return -ENOMEM;
	request->dsk = dsk;
	timer_setup(&request->timer, kdtls_agent_request_expire, 0);
	INIT_LIST_HEAD(&request->node);
	dsk->request = request;
	return 0;
}

/* Queues the request. After success, only the agent runs this socket's handshakes. */
int kdtls_agent_request_submit(struct kdtls_agent_request *request, bool is_listener)
{
	struct kdtls_agent *agent = kdtls_agent_of(request);
	struct kdtls_keyring_snapshot snapshot;
	int err;

	sock_owned_by_me(&request->dsk->inet.sk);

	err = kdtls_agent_settings_snapshot_keys(&request->settings, is_listener, &snapshot);
	if (err) {
		kdtls_agent_dbg(&request->dsk->inet.sk,
				"request refused: a key is no longer valid (%pe)\n", ERR_PTR(err));
		return err;
	}

	mutex_lock(&agent->lock);
	err = agent->portid ?
		      kdtls_agent_quota_charge(agent, &request->dsk->inet.sk, &request->quota_uid) :
		      -ESRCH;
	if (!err) {
		request->is_listener = is_listener;
		/* Pairs with kdtls_is_delegated(). */
		smp_mb__before_atomic();
		set_bit(KDTLS_DELEGATED, &request->dsk->flags);
		if (!is_listener) {
			kdtls_agent_client_close_gate(request);
			kdtls_agent_request_start_timer(request, &request->settings);
		}
		list_add_tail(&request->node, &agent->waiting);
		kdtls_agent_notify(agent);
	} else if (err == -ESRCH) {
		kdtls_agent_dbg(&request->dsk->inet.sk,
				"request refused: no agent is running in this network namespace\n");
	}
	mutex_unlock(&agent->lock);
	return err;
}

/*
 * Cancels the handle and the timer, and unlinks the request. A non-zero @error fails a socket
 * that is not yet established, and becomes the error of a listener's accept.
 */
void kdtls_agent_request_end(struct kdtls_agent_request *request, int error)
{
	struct kdtls_agent *agent = kdtls_agent_of(request);
	struct sock *sk = &request->dsk->inet.sk;

	lockdep_assert_held(&agent->lock);

	kdtls_agent_handle_cancel(request);
	kdtls_agent_client_open_gate(request);
	timer_delete_sync(&request->timer);
	if (request->listener) {
		kdtls_agent_server_unlink(request);
	} else if (!list_empty(&request->node)) {
		list_del_init(&request->node);
		kdtls_agent_quota_uncharge(agent, request->quota_uid);
	}

	if (error && request->is_listener) {
		kdtls_agent_dbg(sk, "listener refused (%pe)\n", ERR_PTR(-error));
		WRITE_ONCE(request->accept_error, error);
		WRITE_ONCE(request->dsk->member.disabled, true);
		sk_error_report(sk);
	} else if (error && !kdtls_is_established(request->dsk)) {
		kdtls_agent_dbg(sk, "handshake failed (%pe)\n", ERR_PTR(-error));
		kdtls_sk_fail(request->dsk, error);
	}
}

/* The handle is gone without a verdict. A connection fails; a listener waits to be taken again. */
void kdtls_agent_request_abandon(struct kdtls_agent_request *request)
{
	struct kdtls_agent *agent = kdtls_agent_of(request);

	lockdep_assert_held(&agent->lock);

	if (!request->is_listener) {
		kdtls_agent_request_end(request, EOWNERDEAD);
		return;
	}
	kdtls_agent_handle_cancel(request);
	list_move_tail(&request->node, &agent->waiting);
	kdtls_agent_notify(agent);
}

/*
 * Returns the oldest waiting request with a fresh snapshot of its keys, or NULL. On the way, it
 * ends requests whose socket has failed or whose keys are no longer valid.
 */
struct kdtls_agent_request *kdtls_agent_request_next(struct kdtls_agent *agent)
{
	struct kdtls_agent_request *request;
	int err;

	lockdep_assert_held(&agent->lock);

	while ((request = list_first_entry_or_null(&agent->waiting, struct kdtls_agent_request,
						   node))) {
		err = kdtls_sk_failure(request->dsk) ?:
			      kdtls_agent_settings_snapshot_keys(&request->settings,
								 request->is_listener,
								 &request->snapshot);
		/* An older agent would skip the attribute, and so serve every address. */
		if (!err && request->settings.client_addresses &&
		    agent->version < KDTLS_AGENT_VERSION_ADDRESSES)
			err = -EOPNOTSUPP;
		if (!err)
			break;
		kdtls_agent_request_end(request, -err);
	}
	return request;
}

/* connect() or accept() will return the verdict, so it must not mean "try again" or "done". */
static bool kdtls_agent_verdict_is_valid(int verdict)
{
	return verdict >= 0 && verdict < FIRST_PRIVATE_ERRNO && verdict != EAGAIN &&
	       verdict != EINTR && verdict != EINPROGRESS && verdict != EALREADY &&
	       verdict != EISCONN;
}

/* Fails if a key was revoked during the handshake, since it may have authenticated the peer. */
static int kdtls_agent_request_check_keys(const struct kdtls_agent_request *request)
{
	const struct kdtls_agent_request *owner = request->listener ?: request;
	struct kdtls_keyring_snapshot now;
	int err = kdtls_agent_settings_snapshot_keys(&owner->settings, owner->is_listener, &now);

	return err ?: request->snapshot.valid & ~now.valid ? -EKEYREVOKED : 0;
}

/* Returns 0 if the socket can be established, -ECANCELED if the request has ended, or an errno. */
static int kdtls_agent_request_stop_timer(struct kdtls_agent_handle *handle,
					  struct kdtls_agent_request *request)
{
	int err = -ECANCELED;

	mutex_lock(&handle->agent->lock);
	if (handle->request) {
		timer_delete_sync(&request->timer);
		err = request->expired ? -ECANCELED : kdtls_agent_request_check_keys(request);
	}
	mutex_unlock(&handle->agent->lock);
	return err;
}

/* Implements DTLS_AGENT_DONE. The caller is inside a call on @handle. */
int kdtls_agent_request_complete(struct kdtls_agent_handle *handle,
				 struct kdtls_agent_request *request, int verdict)
{
	struct sock *sk = &request->dsk->inet.sk;
	int err = 0;

	if (!kdtls_agent_verdict_is_valid(verdict) || (!verdict && handle->is_listener))
		return -EINVAL;

	if (!verdict) {
		/* The timer keeps running while we wait, since the owner can hold this lock. */
		err = kdtls_lock_sock_killable(sk);
		if (err)
			return err;
		err = kdtls_agent_request_stop_timer(handle, request) ?:
			      kdtls_conn_establish(request->dsk);
		release_sock(sk);
	}

	mutex_lock(&handle->agent->lock);
	/* The owner of an established client may have used and closed it already. */
	if (!handle->request)
		err = kdtls_is_established(request->dsk) && !handle->connection ? 0 : -ECANCELED;
	else if (!verdict && !err && request->listener)
		kdtls_agent_server_enqueue(request);
	else
		kdtls_agent_request_end(request, verdict ?: -err);
	mutex_unlock(&handle->agent->lock);

	if (!verdict && !err)
		kdtls_sk_wake(request->dsk, EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND);
	return err;
}

/*
 * Called when the owner shuts down or closes the socket. Moves a listener's accept queue to
 * @unaccepted, for kdtls_agent_server_close_all() once the caller holds no socket lock.
 */
void kdtls_agent_request_cancel(struct kdtls_sock *dsk, struct list_head *unaccepted)
{
	struct kdtls_agent_request *request = dsk->request;

	if (!request)
		return;
	mutex_lock(&dsk->net->agent.lock);
	kdtls_agent_request_end(request, 0);
	if (request->server)
		kdtls_agent_server_purge(request, unaccepted);
	mutex_unlock(&dsk->net->agent.lock);
}

/* Must be the first step of releasing a socket, so that no call by the agent overlaps the rest. */
void kdtls_agent_request_destroy(struct kdtls_sock *dsk)
{
	struct kdtls_agent_request *request = dsk->request;
	LIST_HEAD(unaccepted);

	if (!request)
		return;
	kdtls_agent_request_cancel(dsk, &unaccepted);
	kdtls_agent_server_close_all(&unaccepted);
	wait_var_event(&request->calls, !READ_ONCE(request->calls));
	/* The last call still uses the request until it has dropped the lock. */
	mutex_lock(&dsk->net->agent.lock);
	dsk->request = NULL;
	mutex_unlock(&dsk->net->agent.lock);

	kdtls_agent_settings_free(&request->settings);
	kfree(request->server);
	kfree(request);
}
