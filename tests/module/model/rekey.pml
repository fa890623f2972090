/* SPDX-License-Identifier: MIT */
/*
 * KeyUpdates and ACKs between two established DTLS 1.3 sockets. An inline has the name of the
 * function that it mirrors in kdtls/tx/ or kdtls/rx/, less its prefix.
 * README.md says what is checked, and what is left out.
 */

/* With -DWITHOUT=NAME the ends lack that rule, and the checker has to notice. */
#define WAIT_FOR_ACK 1
#define WAIT_FOR_EARLIER_MESSAGES 2
#define MATCH_ACK_EPOCH 3
#define ACK_REPEATS 4
#define KEEP_OLD_KEY 5
#define ANSWER_REQUESTS 6
#define WAKE_ON_TRAFFIC 7
#define STAY_AWAKE_WHEN_SPENT 8
#define ACK_AFTER_CLOSE 9
#define TRY_NEXT_KEY 10
#define FORGIVE_LATE_UPDATE 11
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define RULE(name) (WITHOUT != name)

/* Scenarios, since everything at once is too many states. -DONLY=NAME picks one. */
#define CROSSING 1
#define WRAPPING 2
#define TICKETS 3
#define RESTING 4
#define CLOSING 5
#define HASTY 6
#ifndef ONLY
#define ONLY 0
#endif
#define SCENARIO(name) (!ONLY || ONLY == name)

#define MESSAGES 6
#define BIT(n) (1 << (n))

/* The kinds of message. A notice is a ticket, or is about connection IDs. */
#define NOTICE 0
#define UPDATE 1
#define UPDATE_REQUESTED 2

/* Events. Any other only has the flight reviewed. */
#define REVIEW 1
#define ACK 2
#define TIMEOUT 4
#define TRAFFIC 8

/* A datagram has an ACK of a set of messages, a message, or the one and then the other. */
#define NO_MESSAGE 7
#define DATAGRAM(epoch, acks, message) ((acks) << 6 | (message) << 3 | (epoch))
#define EPOCH_OF(datagram) ((datagram) & 7)
#define MESSAGE_OF(datagram) ((datagram) >> 3 & 7)
#define ACKS_OF(datagram) ((datagram) >> 6)

/* Epochs count from 1, and each end's messages from 0. A set of messages has a bit for each. */
typedef End {
	/* What it may yet do of its own accord */
	byte wishes;
	byte notices;
	bit may_ask;
	bit may_rest;
	bit may_close;
	bit hasty; /* changes its key with its KeyUpdate, and then forgets its flight */
	bit has_data;

	/* Its messages. All transmissions of one have the record number (epoch, place). */
	byte kind[MESSAGES];
	byte epoch[MESSAGES];
	byte place[MESSAGES];

	byte tx_epoch = 1;
	byte tx_message;
	byte flight;
	byte acks;
	byte events;
	bit acks_unsent;
	bit tried;
	bit timer;
	bit dormant;
	bit spent;
	bit updating;
	bit want_update;
	bit want_peer_update;
	bit peer_asked;
	bit shut_wr;

	byte rx_epoch = 1;
	byte rx_message;
	byte oldest_kept = 1; /* older keys are replaced, and may expire at any time */
	bit update_skipped;

	short wire[2] /* on their way to it, in descending order; 0 is none */
}

End ends[2];
bit lossy = 1;

#define me ends[_pid]
#define peer ends[1 - _pid]

/* Four slots hold the newest key, its successor and two older ones. */
#define HAS_KEY(end, e) ((e) + 2 >= end.rx_epoch && (e) <= end.rx_epoch + RULE(TRY_NEXT_KEY))
#define IS_SURE_TO_OPEN(end, e) (HAS_KEY(end, e) && (e) >= end.oldest_kept)
#define MAY_SEND(end) (!end.spent && !end.shut_wr)

/* Scratch, which holds nothing between steps */
hidden short datagram, spare;
hidden byte i, j, message, ask, afresh, handled, last_try;

inline sort_wire(end)
{
	if
	:: end.wire[0] < end.wire[1] ->
		spare = end.wire[0];
		end.wire[0] = end.wire[1];
		end.wire[1] = spare
	:: else
	fi
}

/* A full wire loses it. */
inline transmit(acked, number)
{
	assert(IS_SURE_TO_OPEN(peer, me.tx_epoch));
	datagram = DATAGRAM(me.tx_epoch, acked, number);
	if
	:: !peer.wire[1] && peer.wire[0] != datagram ->
		peer.wire[1] = datagram;
		sort_wire(peer)
	:: else
	fi
}

inline flight_add_message(its_kind)
{
	/* Running out would mean that the ends provoke each other without end. */
	assert(me.tx_message < MESSAGES);
	message = me.tx_message;
	me.kind[message] = its_kind;
	me.epoch[message] = me.tx_epoch;
	if
	:: message && me.epoch[message - 1] == me.tx_epoch ->
		me.place[message] = me.place[message - 1] + 1
	:: else
	fi;
	me.flight = me.flight | BIT(message);
	me.tx_message++;
	me.tried = 0
}

inline flight_transmit()
{
	for (i : 0 .. MESSAGES - 1) {
		if
		:: (me.flight & BIT(i)) && me.kind[i] == NOTICE ->
			assert(me.epoch[i] == me.tx_epoch);
			transmit(0, i)
		:: (me.flight & BIT(i)) && me.kind[i] != NOTICE ->
			assert(me.epoch[i] == me.tx_epoch);
			me.acks_unsent = 0;
			transmit(me.acks, i)
		:: else
		fi
	}
	me.tried = 1;
	me.dormant = last_try && (!me.spent || !RULE(STAY_AWAKE_WHEN_SPENT));
	me.timer = !me.dormant
}

inline rekey_finish()
{
	/* The strict rule of RFC 9147 8, on which peers that try no next key depend */
	assert(me.hasty || peer.rx_epoch == me.tx_epoch + 1);
	me.tx_epoch++;
	me.updating = 0;
	me.spent = 0
}

inline rekey_start()
{
	ask = me.want_peer_update && !me.peer_asked;
	me.peer_asked = me.peer_asked || ask;
	me.want_update = 0;
	me.want_peer_update = 0;
	flight_add_message(UPDATE + ask);
	me.updating = 1
}

/* A hasty end is taken to hold back its next update until the last has been noticed. */
#define WANTS_UPDATE (!me.shut_wr && !me.updating && (me.want_update || me.spent))
#define MAY_START_UPDATE \
	(me.hasty -> peer.rx_epoch == me.tx_epoch : !me.flight || !RULE(WAIT_FOR_EARLIER_MESSAGES))

inline run_flight()
{
	if
	:: !me.flight ->
		me.timer = 0;
		me.dormant = 0;
		me.tried = 0;
		if
		:: me.updating -> rekey_finish()
		:: else
		fi
	:: else
	fi;
	if
	:: WANTS_UPDATE && MAY_START_UPDATE -> rekey_start()
	:: else
	fi;
	if
	:: (me.events & TRAFFIC) && me.dormant && RULE(WAKE_ON_TRAFFIC) ->
		me.dormant = 0;
		me.tried = 0
	:: else
	fi;
	if
	:: me.flight && !me.shut_wr && (!me.tried || (me.events & TIMEOUT)) -> flight_transmit()
	:: else
	fi;
	if
	:: me.updating && (me.hasty || !RULE(WAIT_FOR_ACK)) ->
		rekey_finish();
		me.flight = 0;
		me.timer = 0;
		me.tried = 0
	:: else
	fi
}

inline handle_events(is_last_try)
{
	last_try = is_last_try;
	if
	:: (me.events & ACK) && (!me.shut_wr || RULE(ACK_AFTER_CLOSE)) ->
		me.acks_unsent = 0;
		transmit(me.acks, NO_MESSAGE)
	:: else
	fi;
	run_flight();
	me.events = 0
}

inline next_epoch(end)
{
	end.rx_epoch++;
	end.peer_asked = 0
}

/* With what admit_unusual() does for each record that opens */
inline key_first_use(end, e)
{
	if
	:: e > end.rx_epoch ->
		next_epoch(end);
		end.rx_message++;
		end.update_skipped = 1
	:: else
	fi;
	end.oldest_kept = (e > end.oldest_kept -> e : end.oldest_kept);
	end.events = end.events | (end.dormant -> TRAFFIC : 0)
}

inline flight_process_ack(acked)
{
	for (i : 0 .. MESSAGES - 1) {
		for (j : 0 .. MESSAGES - 1) {
			if
			:: (acked & BIT(i)) && (me.flight & BIT(j)) && me.place[i] == me.place[j] &&
			   (me.epoch[i] == me.tx_epoch || !RULE(MATCH_ACK_EPOCH)) ->
				me.flight = me.flight & ~BIT(j);
				me.events = me.events | REVIEW
			:: else
			fi
		}
	}
}

inline dispatch_key_update(e)
{
	if
	:: e == me.rx_epoch && message >= me.rx_message ->
		/* Only a hasty end has a message skipped. */
		assert(peer.hasty || message == me.rx_message);
		next_epoch(me);
		me.oldest_kept = (RULE(KEEP_OLD_KEY) -> me.oldest_kept : me.rx_epoch);
		me.rx_message = message + 1;
		afresh = 1
	:: e + 1 == me.rx_epoch && me.update_skipped ->
		me.rx_message = (message >= me.rx_message -> message + 1 : me.rx_message);
		afresh = 1
	:: else
	fi;
	me.update_skipped = me.update_skipped && !afresh;
	if
	:: afresh && peer.kind[message] == UPDATE_REQUESTED && RULE(ANSWER_REQUESTS) ->
		me.want_update = 1;
		me.events = me.events | REVIEW
	:: else
	fi;
	/* What is about to be acknowledged has taken effect. */
	assert(me.rx_epoch > e)
}

inline dispatch_fragment(e)
{
	afresh = 0;
	handled = message >= me.rx_message || RULE(ACK_REPEATS);
	/* The code ends the connection otherwise. */
	assert(e >= me.rx_epoch || message < me.rx_message ||
	       (me.update_skipped && RULE(FORGIVE_LATE_UPDATE)));
	if
	:: peer.kind[message] != NOTICE -> dispatch_key_update(e)
	:: peer.kind[message] == NOTICE && message == me.rx_message -> me.rx_message++
	:: peer.kind[message] == NOTICE && message > me.rx_message -> handled = 0
	:: else
	fi;
	if
	:: handled ->
		me.acks = (afresh && !me.acks_unsent -> 0 : me.acks) | BIT(message);
		me.acks_unsent = 1;
		me.events = me.events | ACK
	:: else
	fi
}

inline take_off_wire(slot)
{
	me.wire[slot] = 0;
	sort_wire(me)
}

inline dispatch_record(slot, leaves_copy)
{
	datagram = me.wire[slot];
	message = MESSAGE_OF(datagram);
	if
	:: !leaves_copy -> take_off_wire(slot)
	:: else
	fi;
	if
	:: HAS_KEY(me, EPOCH_OF(datagram)) ->
		key_first_use(me, EPOCH_OF(datagram));
		if
		:: ACKS_OF(datagram) && me.flight -> flight_process_ack(ACKS_OF(datagram))
		:: else
		fi;
		if
		:: message != NO_MESSAGE -> dispatch_fragment(EPOCH_OF(datagram))
		:: else
		fi
	:: else
	fi
}

/* Data that is late does no more than data sent later, so it arrives at once or never. */
inline send_data(arrives)
{
	assert(IS_SURE_TO_OPEN(peer, me.tx_epoch));
	if
	:: arrives -> key_first_use(peer, me.tx_epoch)
	:: else
	fi;
	me.events = me.events | (me.dormant -> TRAFFIC : 0)
}

inline control_want_update(peer_too)
{
	me.wishes--;
	me.want_update = 1;
	me.want_peer_update = me.want_peer_update || peer_too;
	me.events = me.events | REVIEW
}

inline expire_timer(end)
{
	end.events = end.events | (end.timer -> TIMEOUT : 0);
	end.timer = 0
}

active [2] proctype socket()
{
end:
	do
	/* The kernel. Receiving only posts events, which may wait for any length of time. */
	:: d_step { me.events; handle_events(0) }
	:: d_step { (me.events & TIMEOUT) && me.may_rest; handle_events(1) }
	:: d_step { !lossy && me.wire[0]; dispatch_record(0, 0) }
	:: d_step { !lossy && me.wire[1]; dispatch_record(1, 0) }
	:: d_step { me.has_data; me.has_data = 0; send_data(1) }

	/* A bad network, and a timer that may be early */
	:: d_step { lossy && me.wire[0]; dispatch_record(0, 1) }
	:: d_step { lossy && me.wire[1]; dispatch_record(1, 1) }
	:: d_step { lossy && me.wire[0]; take_off_wire(0) }
	:: d_step { lossy && me.wire[1]; take_off_wire(1) }
	:: d_step { lossy && me.timer; expire_timer(me) }

	/* The application */
	:: d_step { lossy && MAY_SEND(me) && me.dormant; send_data(0) }
	:: d_step { lossy && MAY_SEND(me); send_data(1) }
	:: d_step { lossy && me.wishes && !me.shut_wr; control_want_update(0) }
	:: d_step { lossy && me.wishes && !me.shut_wr && me.may_ask; control_want_update(1) }
	:: d_step {
		lossy && me.wishes && me.may_rest && MAY_SEND(me);
		me.wishes--;
		me.spent = 1;
		send_data(0);
		me.events = me.events | (me.flight -> 0 : REVIEW)
	}
	:: d_step {
		lossy && me.notices && MAY_SEND(me) &&
		!me.flight && !me.updating && !me.want_update;
		me.notices--;
		flight_add_message(NOTICE);
		me.events = me.events | REVIEW
	}
	:: d_step { lossy && me.may_close && !me.shut_wr; me.shut_wr = 1 }
	od
}

/* The end's direction is at rest, its wishes are met, and the other end is in step with it. */
#define IS_SETTLED(end, other) \
	(end.shut_wr || \
	 (!end.flight && !end.updating && !end.want_update && !end.spent && \
	  end.tx_epoch == other.rx_epoch && \
	  (end.hasty || \
	   (end.tx_message == other.rx_message && (!end.peer_asked || other.shut_wr)))))

#define client ends[0]
#define server ends[1]
#define ALL_SETTLED (IS_SETTLED(client, server) && IS_SETTLED(server, client))
#define IS_QUIET(end) (!end.wire[0] && !end.events)

inline queue_tickets(count)
{
	for (i : 0 .. count - 1) {
		server.epoch[i] = 1;
		server.place[i] = i
	}
	server.tx_message = count;
	server.flight = BIT(count) - 1;
	server.events = REVIEW
}

inline time_passes(end)
{
	/* No deadlock: a sender that waits for a key does not need the peer to speak first. */
	assert(!end.spent || end.shut_wr || end.timer);
	expire_timer(end);
	end.has_data = MAY_SEND(end);
	end.events = end.events | (end.hasty -> REVIEW : 0)
}

active proctype world()
{
	if
	:: d_step {
		SCENARIO(CROSSING);
		client.wishes = 1; client.may_ask = 1;
		server.wishes = 1; server.may_ask = 1
	}
	:: d_step {
		SCENARIO(WRAPPING);
		client.wishes = 4; client.notices = 1
	}
	:: d_step {
		SCENARIO(TICKETS);
		queue_tickets(2);
		client.wishes = 1; client.may_ask = 1
	}
	:: d_step {
		SCENARIO(RESTING);
		client.wishes = 2; client.may_rest = 1;
		server.wishes = 1
	}
	:: d_step {
		SCENARIO(CLOSING);
		client.wishes = 1; client.may_close = 1;
		server.wishes = 1; server.may_ask = 1; server.may_rest = 1
	}
	:: d_step {
		SCENARIO(HASTY);
		queue_tickets(1);
		client.wishes = 1; client.may_ask = 1;
		server.wishes = 1; server.hasty = 1
	}
	fi;

	/* The bad network can also behave well, so it is enough to mend it when all is quiet. */
	d_step { IS_QUIET(client) && IS_QUIET(server); lossy = 0 }

	/* To stay here for ever is an update that never ends. */
accept:
	do
	:: timeout && ALL_SETTLED -> break
	:: atomic {
		timeout && !ALL_SETTLED;
		time_passes(client);
		time_passes(server)
	}
	od
}
