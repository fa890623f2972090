# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For pages whose commands write to /etc and call systemctl. The script gets an /etc of its own.
[[ -v KDTLS_TEST_HAS_MOUNTS ]] || KDTLS_TEST_HAS_MOUNTS=1 exec unshare --mount "$0"
source tests/cli/tunnel/recipes.sh

own_etc() {
	local layers=$scratch/etc

	mkdir "$layers" "$layers"/{upper,work} &&
		mount -t overlay -o "lowerdir=/etc,upperdir=$layers/upper,workdir=$layers/work" etc /etc
}

sudo() {
	"$@"
}
export -f sudo

# fake_systemctl MACHINE COMMAND: the guest has no systemd, so this runs the unit's ExecStart, or
# sends that program the signal to reload.
fake_systemctl() {
	local unit=${2##* } word=listening file line

	if [[ $2 == *" reload "* ]]; then
		reload unit
		return
	fi
	[[ $unit != kdtlsd ]] || word=ready
	file=$(find libkdtls -name "${unit/@*/@}.service*") && line=$(sed -n 's/^ExecStart=@[A-Z]*@.//p' "$file") &&
		run_in unit "$1" bash -c "exec ${line//%i/${unit#*@}}" && prints unit "$word"
}

# step MACHINE COMMAND: unlike run_on, this lets a machine keep several programs running.
step() {
	local name=program$((++programs))

	case $2 in
	*systemctl*) fake_systemctl "$@" ;;
	*'&')
		run_in "$name" "$1" env -C "$scratch/$1" bash -c "exec ${2%&}"
		[[ $2 != @(kdtls|./plain)* ]] || prints "$name" listening
		;;
	*) run_on "$@" 2>&1 | tail -n +2 && ((!PIPESTATUS[0])) ;;
	esac
}

# yields HEADING [TEXT...]: the section's commands succeed, and print each text. A command without
# a machine's name runs on the server.
yields() {
	local steps line machine text

	mapfile -d '' steps < <(commands "$1")
	at_least 1 "commands under '$1'" "${steps[@]}" && : >"$scratch/output" || return
	for line in "${steps[@]}"; do
		machine=${line%%#*}
		step "${machine:-server}" "${line#*# }" >>"$scratch/output" ||
			{ echo "$line" && cat "$scratch/output" && return 1; }
	done
	for text in "${@:2}"; do
		grep -F -- "$text" "$scratch/output" || { cat "$scratch/output" && return 1; }
	done
}
