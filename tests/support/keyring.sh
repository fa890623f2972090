# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
#
# For tests that use the kernel's keyring. Each script has its own network namespace, and so
# its own agent. Its session keyring links root's user keyring, as after a login, and the
# other users inherit it.
[[ -v KDTLS_TEST_OWN_NETWORK ]] ||
	KDTLS_TEST_OWN_NETWORK=1 exec unshare -n keyctl session - "$0" 2> >(grep -v '^Joined' >&2)
source tests/support/programs.sh

ip link set lo up
keyctl link @u @s
worker=54321
other=54322

# Copy the programs, because other users may be unable to read the checkout.
chmod 755 "$scratch"
mkdir "$scratch/"{bin,lib}
cp build/bin/kdtls build/examples/plain-{client,server} "$scratch/bin"
cp build/lib/libkdtls.so.0 "$scratch/lib"
PATH=$scratch/bin:$PATH
as_worker=(setpriv --reuid "$worker" --regid "$worker" --clear-groups)
as_other=(setpriv --reuid "$other" --regid "$other" --clear-groups)

forget_keys() {
	keyctl clear @u
	"${as_worker[@]}" keyctl clear @u
	"${as_other[@]}" keyctl clear @u
}
trap 'stop_all; forget_keys; rm -rf "$scratch"' EXIT

start_agent() {
	start agent kdtlsd "${trust[@]}" && prints agent ready
}

# serve_plain KEY [OPTION...]: starts plain-server on a new $port, through the command in $as
# if that is set.
as=()
serve_plain() {
	start server "${as[@]}" plain-server "${@:2}" $((++port)) "$1" && prints server listening
}

# call [OPTION...]: OpenSSL's client sends a line.
call() {
	start client openssl s_client -dtls -connect "127.0.0.1:$port" -CAfile $pki/ca.pem \
		-verify_return_error "$@" && say client "ping $port"
}

echoes() {
	call "$@" && prints client "ping $port"
}
