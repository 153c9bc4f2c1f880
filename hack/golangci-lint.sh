#!/bin/sh
# Prints the path of golangci-lint, installing it into bin/ if need be.
set -eu

version=2.12.2
prefix=$(cd "$(dirname "$0")/.." && pwd)/bin/golangci-lint-$version
linter=$prefix/bin/golangci-lint

if [ ! -x "$linter" ]; then
	echo "Installing golangci-lint $version." >&2
	if command -v micromamba >/dev/null; then
		rm -rf "$prefix"
		micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
			--no-deps "golangci-lint=$version" >&2
	else
		GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version" >&2
	fi
fi
echo "$linter"
