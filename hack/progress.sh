#!/bin/sh
# Runs a quiet command, and says every 15 seconds that it is still going.
set -u

(
	seconds=0
	while sleep 1 && kill -0 $$ 2>/dev/null; do
		seconds=$((seconds + 1))
		[ $((seconds % 15)) -ne 0 ] || echo "  still at it after ${seconds}s" >&2
	done
) &
ticker=$!
"$@"
status=$?
kill $ticker
exit $status
