#!/bin/sh
# gpu-kit/run.sh [OUT [OPTION...]]: runs the kit on this host's GPU, and records its answers under OUT/hopper.
kit=$(dirname "$0")
out=${1:-gpu-results}
[ $# -eq 0 ] || shift

"$kit/nvconform" execute "$kit/planted.bundle" --data-sets 16 --out "$out/planted"
case $? in 0 | 1) ;; *) exit 2 ;; esac
# Only a finding on the reduction counts: the encoder is checked in the same run, and may have its own.
if ! grep -q '"op":"[^"]*reduce' "$out/planted/results.json"; then
    echo "The planted fault went unnoticed, so this run shows nothing." >&2
    exit 2
fi
echo "The planted fault was caught."
exec "$kit/nvconform" execute "$kit/hopper.bundle" --record --out "$out/hopper" "$@"
