# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
#
# Reading the man pages, the headers and the command's help.

export LC_ALL=C
pages=libkdtls/man
socket_header=uapi/linux/kdtls.h
library_header=libkdtls/kdtls.h
# These define their one public function inline, at their end.
offload_headers=(libkdtls/kdtls-{gnutls,openssl}.h)

# render [PAGE...]: as plain text, with each paragraph on one line, and no head or foot.
render() {
	mandoc -man -T ascii -O width=1000 "$@" | sed 's/.\x08//g; /^[^ ].*[A-Z]([13578])$/d'
}

# section HEADING PAGE...
section() {
	render "${@:2}" | awk -v heading="$1" '/^[^ ]/ { inside = $0 == heading; next } inside'
}

# The pages without their synopses and examples, which could otherwise pass for a description.
prose() {
	render "$@" | awk '/^[^ ]/ { skip = /^(SYNOPSIS|EXAMPLES)$/ } !skip'
}

# tags FILE...: the tag of each .TP entry.
tags() {
	sed -n '/^\.TP/ { n; s/\\f.//g; s/\\-/-/g; p }' "$@"
}

# words REGEX: each whole word of the input that matches, once.
words() {
	grep -owE -- "$1" | sort -u
}

# code FILE...: C without its comments.
code() {
	cat "$@" | perl -0pe 's{/\*.*?\*/}{}gs'
}

# The structures that the input defines, one a line, and spaced alike.
structures() {
	perl -0ne 'print s/\s+/ /gr, "\n" for /struct \w+ \{[^}]*\};/g' | sort
}

# The fields of the structures in the input.
fields() {
	structures | grep -oP '\w+(?=(\[\d+\])?;)' | sort -u
}

# within LIST OTHER: whether LIST is not empty, and each of its lines is also in OTHER.
within() {
	local missing

	[[ $1 ]] || { echo "found nothing to look for" && return 1; }
	missing=$(grep -vxFf <(echo "$2") <<<"$1")
	[[ -z $missing ]] || { printf 'missing:\n%s\n' "$missing" && false; }
}

same() {
	within "$1" "$2" && within "$2" "$1"
}

library_suites() {
	words 'TLS_\w+' <libkdtls/src/config/suites.c
}

# help_text [COMMAND]: here and below, $program may name another program than kdtls.
help_text() {
	"build/bin/${program:-kdtls}" "$@" --help
}

help_commands() {
	help_text | grep -oP '^  \K[a-z]+' | sort -u
}

# help_options COMMAND: each with its value's name, if it takes one.
help_options() {
	help_text "$1" | grep -oP '^  \K--[a-z-]+( [^ ]+)?' | sort -u
}
