#!/bin/sh
# gpu-kit/run.sh [OUT [OPTION...]]: runs the kit on this host's GPU, and leaves one archive in OUT.
# The options go to `nvconform execute`. It exits with 2 if no result can be trusted, and otherwise as that does.
kit=$(dirname "$0")
out=${1:-gpu-results}
[ $# -eq 0 ] || shift

# All work ends after this many seconds, which leaves time to pack within 8 minutes.
end=$(($(date +%s) + ${KIT_SECONDS:-440}))
left() { echo $((end - $(date +%s))); }

# The work is done inside OUT, so that it is there even if this script is killed before it packs.
mkdir -p "$out" && work=$(mktemp -d "$out/gpu-results-XXXXXX") || exit 2
# shellcheck disable=SC2329 # The trap below calls it.
pack() {
    tar -czf "$work.tar.gz" --exclude=runs --exclude='.nvconform-*' -C "$work" . && rm -r "$work" &&
        echo "Everything is in $work.tar.gz"
}
trap pack EXIT
trap '[ -z "${child:-}" ] || { kill "$child"; wait "$child"; }; exit 130' INT TERM HUP
timeout 20 nvidia-smi >"$work/nvidia-smi.txt" 2>&1

# execute NAME OPTION...: runs NAME.bundle. It is in the background, or the shell would hear no signal until it ends.
execute() {
    name=$1
    shift
    [ "$(left)" -gt 0 ] || return 130
    timeout --foreground --kill-after=15 "$(left)" "$kit/nvconform" execute "$kit/$name.bundle" --out "$work/$name" "$@" \
        >"$work/$name.log" 2>&1 &
    child=$!
    wait "$child"
}
shows() { grep -qsF "$2" "$work/$1/results.json"; }

# The driver's encoder is checked in the same runs and may have findings of its own, so their status says too little.
passes_check() {
    execute "unplanted-$1" --data-sets 16 --timeout 5s
    if ! shows "unplanted-$1" '"toolchain":"(reference)","fate":"passed"'; then
        cat "$work/unplanted-$1.log"
        echo "With ptxas $1 a correct kernel does not pass, so its cubins show nothing." >&2
        return 1
    fi
    execute "planted-$1" --data-sets 16 --timeout 5s
    if ! shows "planted-$1" '"kind":"hardware-mismatch","stage":"ptxas"'; then
        cat "$work/planted-$1.log"
        echo "With ptxas $1 the planted fault goes unnoticed, so its cubins show nothing." >&2
        return 1
    fi
    echo "With ptxas $1 a correct kernel passes, and the planted fault is caught."
}

releases='' count=0
for release in 13.5 13.0; do
    if passes_check $release; then
        releases="$releases $release" count=$((count + 1))
    fi
done
[ $count -gt 0 ] || exit 2

worst=0
for release in $releases; do
    # A tenth of its share is kept for the encoder and for saving.
    execute "hopper-$release" --record --time "$(($(left) * 9 / 10 / count + 1))s" "$@"
    status=$? count=$((count - 1))
    cat "$work/hopper-$release.log"
    case $worst,$status in
    2,* | 1,[03] | *,0) ;;
    *,[13]) worst=$status ;;
    *) worst=2 ;;
    esac
done
exit $worst
