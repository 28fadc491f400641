#!/usr/bin/env bash
# fuzz.sh TARGET [LIBFUZZER OPTION...]: a campaign that goes on past findings.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${1:?name a target: compile, execute or parse}
shift
[ -d "corpus/fuzz/$target" ] || { echo "the targets are compile, execute and parse" >&2; exit 2; }
cargo fuzz --version >/dev/null 2>&1 || cargo install --locked cargo-fuzz

# libFuzzer adds to its first folder, so the seeds stay as they are.
grown="nvconform-out/corpus/$target"
mkdir -p "$grown"
export NVCONFORM_KEEP_GOING=1 NVCONFORM_KNOWN="${NVCONFORM_KNOWN:-corpus/known.toml}"
exec cargo fuzz run --sanitizer none -O "$target" "$grown" "corpus/fuzz/$target" -- "$@"
