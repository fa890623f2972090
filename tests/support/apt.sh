# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Debian's other suites and architectures, from the host's mirrors and without
# touching its apt state. Pass "${apt_options[@]}" to apt-get and apt-cache.

apt_options=(-o APT::Sandbox::User=root)

known_mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p | grep .
}

# Container images come without apt's lists.
debian_mirror() {
	known_mirror "$1" && return
	((EUID == 0)) && apt-get -qq update >&2 && known_mirror "$1" && return
	echo "apt knows no $1 mirror; this needs Debian 12 and 'apt-get update'" >&2
	false
}

# debian_sources SUITE...: prints a sources.list.
debian_sources() {
	local suite mirror

	for suite; do
		case $suite in
		*-security) mirror=$(debian_mirror Debian-Security) ;;
		*) mirror=$(debian_mirror Debian) ;;
		esac || return
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
	done
}

# use_suites STATE_FOLDER ARCHITECTURE SUITE...: lists are kept for an hour.
use_suites() {
	local state=$1 lock

	apt_options+=(-o "Dir::Etc::SourceList=$state/sources.list"
		-o "Dir::Etc::SourceParts=$state/empty" -o "Dir::Etc::PreferencesParts=$state/empty"
		-o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
		-o Dir::Cache::pkgcache=pkgcache.bin -o "APT::Architecture=$2" -o "APT::Architectures=$2"
		-o APT::Default-Release= -o Acquire::Languages=none)
	mkdir -p "$state"/{lists,archives}/partial "$state/empty"
	exec {lock}>"$state/update.lock"
	flock "$lock"
	if [[ ! $(find "$state" -maxdepth 1 -name updated -mmin -60) ]]; then
		touch "$state/status"
		debian_sources "${@:3}" >"$state/sources.list" || return
		apt-get -qq "${apt_options[@]}" update --error-on=any >&2 || return
		touch "$state/updated"
	fi
	exec {lock}>&-
}
