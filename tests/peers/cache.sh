# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# cached NAME MAKER ARGUMENT...: runs "MAKER FOLDER ARGUMENT..." unless the
# user's cache has NAME already, and prints the folder.
cached() {
	local folder=${XDG_CACHE_HOME:-$HOME/.cache}/kdtls/$1 lock

	mkdir -p "${folder%/*}"
	exec {lock}>"$folder.lock"
	flock "$lock"
	if [[ ! -e $folder/.complete ]]; then
		rm -rf "$folder"
		mkdir "$folder"
		"$2" "$folder" "${@:3}" >&2
		touch "$folder/.complete"
	fi
	echo "$folder"
}

digest() {
	cat "$@" | sha256sum | cut -c1-16
}
