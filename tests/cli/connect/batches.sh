# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For the tests of batching. They pause a program, so that it finds all of its input waiting.
source tests/cli/connect/common.sh

# counter NAME: prints that counter of this network namespace.
counter() {
	local name value

	while read -r name value _; do
		[[ $name != "$1" ]] || echo "$value"
	done < <(kdtls stats)
}

has_counted() {
	(($(counter "$1") >= $2))
}

is_stopped() {
	local state

	read -r _ _ state _ <"/proc/${pids[$1]}/stat" && [[ $state == T ]]
}

# pause NAME: stops it, so that its input piles up until 'resume NAME'.
pause() {
	kill -STOP "${pids[$1]}" && await is_stopped "$1"
}

resume() {
	kill -CONT "${pids[$1]}"
}

# queue_at_server COUNT: the client sends the COUNT lines of $file, and the server is left paused.
queue_at_server() {
	local records

	records=$(counter tx_records) && pause server && feed client &&
		await has_counted tx_records $((records + $1))
}

# sent_packets EARLIER FEWEST MOST: tx_batches has grown by so much.
sent_packets() {
	local packets=$(($(counter tx_batches) - $1))

	echo "$packets packets"
	((packets >= $2 && packets <= $3))
}

# with_tracing COMMAND...: gives it a tracefs instance of its own, as $trace.
with_tracing() {
	local status=0

	trace=$scratch/tracefs/instances/batches
	mkdir -p "$scratch/tracefs" && mount -t tracefs tracefs "$scratch/tracefs" || return
	mkdir "$trace" && "$@" || status=1
	rmdir "$trace"
	umount "$scratch/tracefs"
	return $status
}

# resumes_within CALLS NAME CONDITION...: the paused program gets there in so many system calls.
resumes_within() {
	local switch=$trace/events/raw_syscalls/sys_enter/enable calls

	: >"$trace/trace" && echo "${pids[$2]}" >"$trace/set_event_pid" && echo 1 >"$switch" &&
		resume "$2" && await "${@:3}" && echo 0 >"$switch" || return
	calls=$(grep -c sys_enter "$trace/trace")
	echo "$2 made $calls system calls"
	((calls > 0 && calls <= $1))
}

check_traced() {
	if grep -qw tracefs /proc/filesystems; then
		check "$1" with_tracing "${@:2}"
	else
		skip "$1" "this kernel has no tracefs"
	fi
}

# Follows 500 lines there and back. Each step finds all of its input waiting.
few_calls() {
	local records

	lines 500 "$@"
	serve "${key[@]}" --echo && connect --rate 0 && records=$(counter tx_records) &&
		pause server && pause client && feed client &&
		resumes_within 100 client has_counted tx_records $((records + 500)) && pause client &&
		resumes_within 100 server has_counted tx_records $((records + 1000)) &&
		resumes_within 100 client has_all_of client && has_all_of server
}
