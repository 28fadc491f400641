#!/usr/bin/env bash
# Fills gpu-kit/ with all that a Hopper host needs.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

mkdir -p gpu-kit
cp "$NVCONFORM" gpu-kit/nvconform
cp scripts/gpu-run.sh gpu-kit/run.sh
"$NVCONFORM" bundle -o gpu-kit/hopper.bundle

REAL_PTXAS="$("$NVCONFORM" toolchain install ptxas | sed -n 's/^ptxas is in //p')/ptxas" \
    "$NVCONFORM" bundle tma.reduce:op=min,rank=2,mode=tile,hint=no,route=mlir,around=plain \
    --ptxas scripts/faulty-ptxas.sh --no-cache -o gpu-kit/planted.bundle
