#!/usr/bin/env bash
# One night's work, in nightly/START/. A night that did not finish is resumed. It exits as `diff` does.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
shopt -s nullglob

root=${NIGHTLY_DIR:-nightly}
nights=("$root"/*/)
earlier=("$root"/*/finished)
night="$root/$(date -u +%Y%m%d%H%M%S)"
if [ ${#nights[@]} -gt 0 ] && [ ! -e "${nights[-1]}finished" ]; then
    night=${nights[-1]%/}
fi
mkdir -p "$night/parts"

# step NAME COMMAND...: the command writes its results to $part.
step() {
    part="$night/parts/$1"
    [ ! -e "$part.done" ] || return 0
    # What an interrupted attempt found stays, as a part of its own.
    [ ! -e "$part/results.json" ] || mv "$part" "$(mktemp -u "$part-interrupted-XXXX")"
    echo "== $1"
    "${@:2}"
    touch "$part.done"
}
test_with() { judge "$@" --toolchain "$toolchain" --out "$part"; }
fuzz() {
    NVCONFORM_TOOLCHAIN=$toolchain NVCONFORM_OUT=$part scripts/fuzz.sh "$1" -max_total_time="${NIGHTLY_FUZZ_SECONDS:-600}"
}

# Only its own case can show that a finding of last night is fixed, so those are replayed too.
history=("${earlier[@]%/finished}")
read -r -a queries <<<"${NIGHTLY_QUERIES:-}"
read -r -a swept <<<"${NIGHTLY_SWEEP:-}"
toolchains=${NIGHTLY_TOOLCHAINS:-$("$NVCONFORM" toolchain list --names)}
for toolchain in ${toolchains:-llvm-24}; do
    name=${toolchain//\//_}
    step "$name-replay" test_with replay corpus ${history:+"${history[-1]}/results.json"}
    step "$name-run" test_with run "${queries[@]}" --seed "$(basename "$night")" --time "${NIGHTLY_RUN_TIME:-10m}"
    step "$name-sweep" test_with sweep "${swept[@]}"
    step "$name-compile" fuzz compile
    step "$name-execute" fuzz execute
done

interrupted=("$night"/parts/*-interrupted-*)
merged=0
"$NVCONFORM" merge "$night"/parts/*/results.json ${interrupted:+--partial} --out "$night" || merged=$?
case $merged in 0 | 1 | 3) ;; *) exit $merged ;; esac
"$NVCONFORM" report "$night" ${history:+--history} "${history[@]}"
touch "$night/finished"
# On the first night, whatever is not known is new.
[ ${#history[@]} -gt 0 ] || exit $merged
"$NVCONFORM" diff "${history[-1]}" "$night"
