# shellcheck shell=bash
# What the scripts share. They run in the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# NVCONFORM names a binary to use in place of a fresh build.
if [ -z "${NVCONFORM:-}" ]; then
    cargo build --release --locked
    NVCONFORM="${CARGO_TARGET_DIR:-target}/release/nvconform"
fi

# Findings and inconclusive cases are results, so only a command that broke ends the script.
judge() {
    local status=0
    "$NVCONFORM" "$@" || status=$?
    case $status in 0 | 1 | 3) ;; *) return $status ;; esac
}
