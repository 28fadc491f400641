#!/usr/bin/env bash
# Rewrites reports/.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

out=nvconform-out/reports
for command in run sweep; do
    judge "$command" --toolchain llvm-24 --toolchain llvm-22 --toolchain llvm-21 --gpu off --out "$out/$command"
done
judge merge "$out/run" "$out/sweep" --out "$out"
"$NVCONFORM" report "$out" --out reports
rm reports/junit.xml
