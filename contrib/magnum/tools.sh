#!/bin/sh
# Prints the directory of a Python that can build, test and lint the add-on, installing it into bin/ if need be.
set -eu

packages='ruff==0.16.9 mypy==2.3.0 pytest==9.1.1 pytest-xdist setuptools==84.0.0 requests types-requests openstacksdk==4.10.0'
prefix=$(cd "$(dirname "$0")/../.." && pwd)/bin/python

if [ "$(cat "$prefix/packages" 2>/dev/null)" != "$packages" ]; then
	echo "Installing Python tools." >&2
	rm -rf "$prefix"
	if command -v micromamba >/dev/null; then
		micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
			python=3.11 python-build==1.6.1 $packages >&2
	elif command -v python3 >/dev/null; then
		python3 -m venv "$prefix"
		"$prefix/bin/pip" install --quiet build==1.6.1 $packages >&2
	else
		echo "The Magnum add-on needs micromamba, or Python 3.10 or later." >&2
		exit 1
	fi
	echo "$packages" >"$prefix/packages"
fi
echo "$prefix/bin"
