#!/bin/sh
# Usage: vulncheck.sh BINARY. Takes the advisories from the module proxy, so it needs no other host.
set -eu

data=$(cd / && go mod download -json golang.org/x/vulndb@latest | sed -n 's/^[[:space:]]*"Dir": "\(.*\)",$/\1/p')
exec go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 -db "file://${data:?the module golang.org/x/vulndb cannot be downloaded}/data/osv" -mode binary "$1"
