#!/bin/sh
# Runs bin/manager against the current kubeconfig, listening on loopback only.
# The manager does not start without a webhook certificate, so a self-signed one is made once.
set -eu

bin=$(cd "$(dirname "$0")/.." && pwd)/bin
certs=$bin/webhook-certs

if [ ! -f "$certs/tls.crt" ]; then
	if ! command -v openssl >/dev/null; then
		echo "Install openssl, or put a tls.crt and a tls.key into $certs." >&2
		exit 1
	fi
	mkdir -p "$certs"
	output=$(openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=localhost \
		-addext subjectAltName=DNS:localhost,IP:127.0.0.1 \
		-keyout "$certs/tls.key" -out "$certs/tls.crt" 2>&1) || { echo "$output" >&2; exit 1; }
fi

exec "$bin/manager" --webhook-cert-dir="$certs" --webhook-host=127.0.0.1 \
	--health-addr=127.0.0.1:9440 --diagnostics-address=127.0.0.1:8080 --insecure-diagnostics "$@"
