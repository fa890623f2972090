# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Bash completion for kdtls(1) and kdtls-openconnect(8). It needs the bash-completion package.

# Offers each argument that starts with the current word.
_kdtls_offer() {
	local word

	for word; do
		[[ $word != "$cur"* ]] || COMPREPLY+=("$word")
	done
}

# Completes the last item of a list, omitting the items that the list already has.
_kdtls_offer_item() {
	local head=${cur%"${cur##*[:,]}"} item

	for item; do
		[[ :$head == *[:,]"$item"[:,]* ]] || _kdtls_offer "$head$item"
	done
	__ltrim_colon_completions "$cur"
	compopt -o nospace 2>/dev/null
}

_kdtls_value() {
	case $1 in
	--ca | --crl | --cert | --key | --password-file | --psk-file | --keylog | --send-file | \
		--ticket | --ticket-keys | --config | --leases | --sessions)
		_filedir
		;;
	--name)
		_known_hosts_real -- "$cur"
		;;
	--keyring)
		_kdtls_offer user session
		;;
	--user)
		mapfile -t COMPREPLY < <(compgen -u -- "$cur")
		;;
	--dtls)
		_kdtls_offer 1.2 1.3
		;;
	--batch)
		_kdtls_offer none mmsg gso
		;;
	--direction)
		_kdtls_offer send receive both
		;;
	--ciphers)
		_kdtls_offer_item TLS_AES_128_{GCM,CCM}_SHA256 TLS_CHACHA20_POLY1305_SHA256 \
			TLS_AES_256_GCM_SHA384 \
			TLS_{ECDHE_{ECDSA,RSA},PSK}_WITH_AES_{128_GCM_SHA256,256_GCM_SHA384} \
			TLS_{ECDHE_{ECDSA,RSA,PSK},PSK}_WITH_CHACHA20_POLY1305_SHA256 \
			TLS_{ECDHE_ECDSA,PSK}_WITH_AES_{128,256}_CCM{,_8}
		;;
	--groups)
		_kdtls_offer_item X25519MLKEM768 SecP256r1MLKEM768 SecP384r1MLKEM1024 X25519 X448 \
			P-256 P-384 P-521
		;;
	esac
}

# Sets $options. Those that take a value end in "=".
_kdtls_options() {
	local connection=(--{ca,crl,fingerprint,cert,key,password-file,name,psk,psk-file}'='
		--{dtls,ciphers,groups,alpn,cid,timeout,retransmit,handshake-size,keylog}'='
		--{sign,verify}-command= --insecure)

	case $1 in
	client) options=("${connection[@]}" --{wait,send-file,rate,ticket}'=' --pack --help) ;;
	server) options=("${connection[@]}" --echo --{for,idle,ticket-keys}'=' --pack --reuse-port --help) ;;
	perf)
		options=("${connection[@]}" --{rate,idle,duration,count,size,batch,direction}'='
			--ticket-keys= --listen --handshakes --pack --json --help)
		;;
	tunnel)
		options=("${connection[@]}" --{config,dev,address,route,mtu,allow,pool,leases}'='
			--{offer-route,dns,up,down,keepalive,rekey-after}'='
			--check --accept-routes --ethernet --json --help)
		;;
	proxy)
		options=("${connection[@]}" --{config,to,from,source,max-flows,idle,ticket-keys}'='
			--check --proxy-protocol --json --help)
		;;
	kdtls-openconnect)
		options=(--{ca,crl,fingerprint,cert,key,password-file,name,timeout,config,dev,address}'='
			--{route,mtu,allow,pool,leases,offer-route,dns,up,down,keepalive,rekey-after}'='
			--{rekey-time,login-command,pam,sessions,max-sessions,user}'='
			--{cookie,session}-timeout= --insecure --check --accept-routes --cookie-on-stdin
			--json --help)
		;;
	key)
		options=(--{ca,crl,fingerprint,cert,key,password-file,psk,psk-file,keyring,user}'='
			--external-key --json --help)
		;;
	list | stats | suites) options=(--json --help) ;;
	doctor) options=(--help) ;;
	*) options=() ;;
	esac
}

_kdtls_takes_value() {
	[[ " ${options[*]} " == *" $1= "* ]]
}

# Looks at the words from number $1 on.
_kdtls_has_operand() {
	local i

	for ((i = $1; i < cword; i++)); do
		if _kdtls_takes_value "${words[i]}"; then
			((++i))
		elif [[ ${words[i]} != -* ]]; then
			return 0
		fi
	done
	return 1
}

_kdtls_first_operand() {
	[[ $1 != perf || " ${words[*]} " != *" --listen "* ]] || set -- server
	case $1 in
	key)
		_kdtls_offer add list revoke
		;;
	tunnel)
		_kdtls_offer client server status down
		;;
	proxy)
		_kdtls_offer client server status
		;;
	client | perf)
		_known_hosts_real -- "$cur"
		;;
	server)
		_kdtls_offer :: ::1 0.0.0.0 127.0.0.1 localhost
		__ltrim_colon_completions "$cur"
		;;
	esac
}

_kdtls() {
	local cur prev words cword split options

	_init_completion -s -n : || return
	_kdtls_options "${words[1]}"
	if ((cword == 1)); then
		_kdtls_offer client server perf tunnel proxy key list stats suites doctor --help --version
	elif _kdtls_takes_value "$prev"; then
		_kdtls_value "$prev"
	elif [[ $split == true ]]; then
		return
	elif [[ $cur == -* ]] || _kdtls_has_operand 2 || [[ ${words[1]} != @(key|tunnel|proxy|client|server|perf) ]]; then
		_kdtls_offer "${options[@]%=}"
	else
		_kdtls_first_operand "${words[1]}"
	fi
}

_kdtls_openconnect() {
	local cur prev words cword split options

	_init_completion -s -n : || return
	_kdtls_options kdtls-openconnect
	if _kdtls_takes_value "$prev"; then
		_kdtls_value "$prev"
	elif [[ $split == true ]]; then
		return
	elif [[ $cur == -* ]] || _kdtls_has_operand 1; then
		_kdtls_offer "${options[@]%=}"
		((cword > 1)) || _kdtls_offer --version
	else
		_kdtls_offer client server status logout down
	fi
}

complete -F _kdtls kdtls
complete -F _kdtls_openconnect kdtls-openconnect
