// SPDX-License-Identifier: MIT

module kdtls/tests/pion

go 1.24.0

require github.com/pion/dtls/v4 v4.0.2

require (
	github.com/pion/logging v0.2.4 // indirect
	github.com/pion/transport/v5 v5.1.5 // indirect
	golang.org/x/crypto v0.48.0 // indirect
	golang.org/x/sys v0.41.0 // indirect
)
