# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
#
# For test scripts that run programs in the background. A program that is started as NAME
# writes to $scratch/NAME.out and NAME.err, and reads from the FIFO NAME.in.

# Turn off address randomization. QEMU reuses translated code only at the same address, so
# this makes each program start much faster.
if [[ ! -v KDTLS_TEST_FIXED_ADDRESSES ]] && setarch -R true 2>/dev/null; then
	KDTLS_TEST_FIXED_ADDRESSES=1 exec setarch -R "$0"
fi

source tests/support/tap.sh

PATH=$PWD/build/bin:$PATH
pki=build/tests/pki
identity=(--cert "$pki/server.pem" --key "$pki/server.key")
trust=(--ca "$pki/ca.pem")
psk=00112233445566778899aabbccddeeff
# The time limit in seconds for anything that must happen. Only a failing test waits this long.
patience=60
port=4600
declare -A pids inputs

# start NAME COMMAND...: runs it in the background, after stopping any earlier program of that name.
start() {
	local name=$1 input
	shift

	stop "$name"
	rm -f "$scratch/$name".{in,out,err}
	mkfifo "$scratch/$name.in"
	: >"$scratch/$name.out" 2>"$scratch/$name.err"
	(
		# Otherwise this program would keep the other programs' input open.
		for input in "${inputs[@]}"; do exec {input}>&-; done
		exec "$@" <"$scratch/$name.in" >>"$scratch/$name.out" 2>>"$scratch/$name.err"
	) &
	pids[$name]=$!
	exec {input}>"$scratch/$name.in"
	inputs[$name]=$input
}

# say NAME LINE: writes the line to that program's standard input.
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

# await COMMAND...: repeats it until it succeeds or the time limit passes.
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

# has_printed NAME TEXT: whether TEXT is in its standard output or standard error.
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

# prints NAME TEXT: waits until it has printed TEXT.
prints() {
	await has_printed_or_ended "$@"
	has_printed "$@" || { echo "$1 did not print '$2'" && show "$1" && false; }
}

# exits NAME STATUS: waits until it exits, and checks the status.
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

# serve OPTION...: starts a kdtls server under the name "server", on a new $port.
serve() {
	start server "${kdtls:-kdtls}" server :: $((++port)) "$@"
	prints server listening
}

# fails STATUS WORDS COMMAND...: it exits with STATUS, prints one line with WORDS on standard
# error, and prints nothing on standard output.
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
