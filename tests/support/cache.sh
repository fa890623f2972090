# SPDX-License-Identifier: MIT
# shellcheck shell=bash

cache=${XDG_CACHE_HOME:-$HOME/.cache}/kdtls

# cached NAME MAKER ARGUMENT...: runs "MAKER FOLDER ARGUMENT..." unless the
# user's cache has NAME already, and prints the folder.
cached() {
	local folder=$cache/$1 lock

	mkdir -p "$cache"
	exec {lock}>"$folder.lock"
	flock "$lock"
	if [[ ! -e $folder/.complete ]]; then
		rm -rf --one-file-system "$folder"
		mkdir "$folder"
		"$2" "$folder" "${@:3}" >&2
		touch "$folder/.complete"
	fi
	exec {lock}>&-
	echo "$folder"
}

digest() {
	cat "$@" | sha256sum | cut -c1-16
}
