# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
#
# For the scripts that test programs. A program started as NAME has its output
# in $scratch/NAME.out and NAME.err, and its input in the pipe NAME.in.

# QEMU reuses translated code only at the same address, so this makes each start much cheaper.
if [[ ! -v KDTLS_TEST_FIXED_ADDRESSES ]] && setarch -R true 2>/dev/null; then
	KDTLS_TEST_FIXED_ADDRESSES=1 exec setarch -R "$0"
fi

source tests/tap.sh

PATH=$PWD/build/bin:$PATH
pki=build/tests/pki
identity=(--cert "$pki/server.pem" --key "$pki/server.key")
trust=(--ca "$pki/ca.pem")
psk=00112233445566778899aabbccddeeff
# Only a test that fails waits this long.
patience=60
port=4600
declare -A pids inputs

# start NAME COMMAND...
start() {
	local name=$1 input
	shift

	stop "$name"
	rm -f "$scratch/$name".{in,out,err}
	mkfifo "$scratch/$name.in"
	: >"$scratch/$name.out" 2>"$scratch/$name.err"
	(
		# Or this program would keep the others' input open.
		for input in "${inputs[@]}"; do exec {input}>&-; done
		exec "$@" <"$scratch/$name.in" >>"$scratch/$name.out" 2>>"$scratch/$name.err"
	) &
	pids[$name]=$!
	exec {input}>"$scratch/$name.in"
	inputs[$name]=$input
}

# say NAME LINE
say() {
	(trap '' PIPE && echo "$2" >&"${inputs[$1]}")
}

end_input() {
	local input=${inputs[$1]:-}

	[[ -z $input ]] || exec {input}>&-
	unset "inputs[$1]"
}

show() {
	tail -n 20 "$scratch/$1".{out,err} | cut -c1-300
}

# await COMMAND...: until it succeeds.
await() {
	local deadline=$((SECONDS + patience))

	until "$@"; do
		((SECONDS < deadline)) || { echo "never true: $*" && return 1; }
		# Sleeps without starting a program, which is slow in the guest.
		read -rt 0.05 -u "$silence" || true
	done
}
mkfifo "$scratch/silence"
exec {silence}<>"$scratch/silence"

# has_printed NAME TEXT: on either stream.
has_printed() {
	local out err

	IFS= read -rd '' out <"$scratch/$1.out"
	IFS= read -rd '' err <"$scratch/$1.err"
	[[ $out$err == *"$2"* ]]
}

# Looks for a zombie too, since bash 5.2 can stop reaping children after a timed read.
has_ended() {
	local state

	! read -r _ _ state _ 2>/dev/null <"/proc/${pids[$1]}/stat" || [[ $state == Z ]]
}

has_printed_or_ended() {
	has_printed "$@" || has_ended "$1"
}

# prints NAME TEXT: waits for it.
prints() {
	await has_printed_or_ended "$@"
	has_printed "$@" || { echo "$1 did not print '$2'" && show "$1" && false; }
}

# exits NAME STATUS: waits for it.
exits() {
	local status=0

	await has_ended "$1" || { show "$1" && return 1; }
	wait "${pids[$1]}" || status=$?
	unset "pids[$1]"
	equal $status "$2" || { show "$1" && false; }
}

stop() {
	end_input "$1"
	[[ ! -v pids[$1] ]] || { kill -KILL "${pids[$1]}" && wait "${pids[$1]}"; } 2>/dev/null
	unset "pids[$1]"
}

stop_all() {
	local name

	for name in "${!pids[@]}"; do
		stop "$name"
	done
}
trap 'stop_all; rm -rf "$scratch"' EXIT

# serve OPTION...: a kdtls server named "server", on a new $port.
serve() {
	start server "${kdtls:-kdtls}" server :: $((++port)) "$@"
	prints server listening
}

# fails STATUS WORDS COMMAND...: one sentence on standard error, and no output.
fails() {
	local expected=$1 words=$2 status=0 lines
	shift 2

	"$@" >"$scratch/failed.out" 2>"$scratch/failed.err" || status=$?
	mapfile -t lines <"$scratch/failed.err"
	printf '%s\n' "${lines[@]}"
	# Wrong usage adds a line that points to the help.
	equal $status "$expected" && equal ${#lines[@]} $((expected == 2 ? 2 : 1)) &&
		[[ ${lines[0]} == *"$words"* && ! -s $scratch/failed.out ]]
}
