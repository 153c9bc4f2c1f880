#!/bin/sh
# Prints the directory that holds kube-apiserver, etcd and kubectl, fetching them into bin/ if need be.
set -eu

version=1.34
setup_envtest=sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3
programs='kube-apiserver etcd kubectl'
bin=$(cd "$(dirname "$0")/.." && pwd)/bin
target=$bin/kubernetes-$version

if [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
	for program in $programs; do
		if [ ! -x "$KUBEBUILDER_ASSETS/$program" ]; then
			echo "KUBEBUILDER_ASSETS is $KUBEBUILDER_ASSETS, which holds no $program." >&2
			exit 1
		fi
	done
	cd "$KUBEBUILDER_ASSETS" && pwd
	exit
fi

if [ ! -d "$target" ]; then
	mkdir -p "$bin"
	work=$(mktemp -d "$bin/fetch.XXXXXX")
	trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
	trap 'exit 130' INT TERM

	if [ -z "${ENVTEST_INDEX:-}" ] && command -v micromamba >/dev/null; then
		echo "Fetching Kubernetes $version and etcd from conda-forge." >&2
		micromamba create --yes --quiet --prefix "$work/env" --override-channels --channel conda-forge \
			"kubernetes-server=$version" "kubernetes-client=$version" etcd >&2
		from=$work/env/bin
	else
		echo "Fetching Kubernetes $version and etcd with setup-envtest." >&2
		from=$(go run "$setup_envtest" use "$version.x" --bin-dir "$work/env" --print path ${ENVTEST_INDEX:+--index "$ENVTEST_INDEX"}) || {
			echo "Set ENVTEST_INDEX to a mirror of its index, or KUBEBUILDER_ASSETS to a directory that holds $programs." >&2
			exit 1
		}
	fi

	# The directory appears whole or not at all, also when two runs race.
	mkdir "$work/kubernetes-$version"
	for program in $programs; do
		cp -L "$from/$program" "$work/kubernetes-$version/"
	done
	mv "$work/kubernetes-$version" "$bin/" || test -d "$target"
fi
echo "$target"
