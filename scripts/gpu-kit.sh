#!/usr/bin/env bash
# gpu-kit.sh [QUERY...]: fills gpu-kit/ with all that a Hopper host needs.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

kit=${KIT:-gpu-kit}
mkdir -p "$kit"
cp "$NVCONFORM" "$kit/nvconform"
cp scripts/gpu-run.sh "$kit/run.sh"

# This kernel rests on no assumption, so no wrong guess of ours can fail the check that it serves.
check=tma.bulk:way=to-global,op=min,type=u32,hint=no,mask=no,route=mlir,opt=O0,short=no
check+=,operands=loaded,pointers=loaded,around=plain,flaw=none,target=auto,ptx=auto

# bundles NAME PACKAGE: the suite and the check, with the cubins of one ptxas.
bundles() {
    local ptxas
    ptxas="$("$NVCONFORM" toolchain install "$2" | sed -n "s/^$2 is in //p")/ptxas"
    judge bundle "${queries[@]}" --ptxas "$ptxas" -o "$kit/hopper-$1.bundle"
    "$NVCONFORM" bundle "$check" --ptxas "$ptxas" -o "$kit/unplanted-$1.bundle"
    REAL_PTXAS=$ptxas "$NVCONFORM" bundle "$check" --ptxas scripts/faulty-ptxas.sh -o "$kit/planted-$1.bundle"
}
queries=("$@")
bundles 13.5 ptxas
# A driver for CUDA 13.0 may refuse the cubins of a later ptxas.
bundles 13.0 ptxas-13.0.88
