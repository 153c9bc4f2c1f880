#!/bin/sh
# Usage: wheel.sh VERSION DIRECTORY. Builds from a copy, so that the checkout stays clean and file modes do not matter.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
tools=$("$here/tools.sh" build)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

cp -R "$here/candor_magnum" "$here/../../LICENSE" "$work"
sed "s/^version = .*/version = \"${1#v}\"/" "$here/pyproject.toml" >"$work/pyproject.toml"
chmod -R u=rwX,go=rX "$work"
"$tools/python" -m build --wheel --no-isolation --outdir "$work/dist" "$work" >"$work/log" 2>&1 || {
	cat "$work/log" >&2
	exit 1
}
mkdir -p "$2"
rm -f "$2"/candor_magnum-*.whl
cp "$work"/dist/*.whl "$2"
echo "Wrote $(echo "$2"/candor_magnum-*.whl)."
