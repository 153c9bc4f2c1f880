#!/bin/sh
# Usage: tools.sh build|test. Prints the directory of a Python for that job, installing it into bin/ if need be.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
bin=$(cd "$here/../.." && pwd)/bin
builder=$bin/python
tester=$bin/python-magnum

install_builder() {
	packages='setuptools==84.0.0 uv==0.12.21'
	[ "$(cat "$builder/packages" 2>/dev/null)" != "$packages" ] || return 0
	echo "Installing Python tools." >&2
	rm -rf "$builder" "$tester"
	if command -v micromamba >/dev/null; then
		micromamba create --yes --quiet --prefix "$builder" --override-channels --channel conda-forge \
			python=3.11 python-build==1.6.1 $packages >&2
	elif command -v python3 >/dev/null; then
		python3 -m venv "$builder"
		"$builder/bin/pip" install --quiet build==1.6.1 $packages >&2
	else
		echo "The Magnum add-on needs micromamba, or Python 3.10 or later (3.11 for its tests)." >&2
		exit 1
	fi
	echo "$packages" >"$builder/packages"
}

# The add-on is installed too, since Magnum finds it by its entry point.
install_tester() {
	wanted=$(cat "$here/requirements-test.txt" "$here/pyproject.toml" | cksum)
	[ "$(cat "$tester/packages" 2>/dev/null)" != "$wanted" ] || return 0
	echo "Installing Magnum and its drivers." >&2
	"$builder/bin/uv" venv --quiet --clear --python "$builder/bin/python" "$tester"
	"$builder/bin/uv" pip install --quiet --python "$tester" --requirements "$here/requirements-test.txt" --editable "$here"
	echo "$wanted" >"$tester/packages"
}

install_builder
if [ "$1" = build ]; then
	echo "$builder/bin"
else
	install_tester
	echo "$tester/bin"
fi
