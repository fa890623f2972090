# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# The part of ./scenario for kdtls-openconnect@.service, with the commands of docs/openconnect.md.

readonly OC_UNIT=kdtls-openconnect@office OC_FOLDER=/etc/kdtls/openconnect

oc_follow() {
	follow "$1" "$2" docs/openconnect.md
}

oc_count() {
	on hub journalctl --quiet --unit $OC_UNIT | grep -c "$1"
}

oc_has_logged() {
	(($(oc_count "$1")))
}

oc_uses_dtls() {
	on hub kdtls-openconnect status --json | jq -e '.[0].peers[0] | .identity == "user:ann" and .transport == "DTLS"'
}

oc_works() {
	await oc_uses_dtls && await answers ann 10.9.8.1
}

oc_server_starts() {
	oc_follow "Making certificates" server && oc_follow "Running at boot, with passwords" server
}

oc_client_starts() {
	on ann install -d -m 700 $OC_FOLDER && cp "$ROOTS/hub/root/ca.pem" "$ROOTS/ann/root$OC_FOLDER" &&
		cp -p "$ROOTS/hub/root/ann.password" "$ROOTS/ann/root$OC_FOLDER" &&
		oc_follow "Running at boot, with passwords" client && oc_works
}

oc_has_least_privilege() {
	local main worker

	main=$(property hub MainPID $OC_UNIT) && worker=$(on hub pgrep --parent "$main" --euid nobody) &&
		on hub grep -P '^CapEff:\t0+200014e0$' "/proc/$main/status" &&
		on hub grep -P '^CapPrm:\t0+$' "/proc/$worker/status"
}

oc_refuses_an_outsider() {
	on hub sh -c 'useradd bob && echo bob:right | chpasswd' &&
		! on ann sh -c "echo right | openconnect --authenticate --non-inter --passwd-on-stdin --user bob \
			--cafile $OC_FOLDER/ca.pem 192.0.2.1" && await oc_has_logged 'user:bob .*login failed'
}

oc_reloads() {
	on hub systemctl reload $OC_UNIT && await oc_has_logged 'kept: 1, dropped: 0' && oc_works
}

oc_restarts() {
	local before

	before=$(ip -n hub -json link show oc0 | jq '.[0].ifindex') && on hub systemctl restart $OC_UNIT &&
		oc_works && equal "$(ip -n hub -json link show oc0 | jq '.[0].ifindex')" "$before" &&
		equal "$(oc_count 'user:ann .*logged in')" 1
}

oc_has_logged_in_twice() {
	(($(oc_count 'user:ann .*logged in') == 2))
}

oc_logs_in_again() {
	oc_follow "Logging a user out" server && await oc_has_logged_in_twice && oc_works
}

oc_ends_a_session() {
	oc_follow "Removing a user" server && await oc_has_logged 'user:ann .*session ended: PAM says'
}

oc_stops() {
	on "$1" systemctl stop $OC_UNIT && is "$1" Result success $OC_UNIT && ! ip -n "$1" link show oc0
}

check_openconnect() {
	check "an OpenConnect server starts" oc_server_starts
	check "its client logs in through pam_unix, and uses DTLS" oc_client_starts
	check "the server has six capabilities, and its worker none" oc_has_least_privilege
	check "its leases are apart from a tunnel's" on hub grep user:ann /var/lib/kdtls-openconnect/oc0.leases
	check "a user outside the group is refused" oc_refuses_an_outsider
	check "a reload keeps the client" oc_reloads
	check "a restart keeps the device, and needs no new login" oc_restarts
	check "after a logout, the client logs in again" oc_logs_in_again
	check "a reload ends the session of a user who has left the group" oc_ends_a_session
	check "a stop of the client removes its device" oc_stops ann
	check "and so does a stop of the server" oc_stops hub
}
