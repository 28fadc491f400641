set positional-arguments

[private]
default:
    @just --list

# The tests, on the real tools, which they install
test:
    cargo test

# The report in headless Chromium, and kernels compiled by Triton
test-browser:
    cargo test --test cli -- --ignored

# Everything that CI checks
ci:
    .ci/run

# Adds Debian's LLVM 22 as the toolchain llvm-22; it needs root
llvm-22:
    apt-get install --yes llvm-22 llvm-22-dev mlir-22-tools libmlir-22-dev

# Each speed beside its baseline, in about 15 minutes; words such as `compile` or `llvm-21` choose rows and toolchains
bench *words:
    cargo bench --bench speed -- "$@"

# A campaign of compile, execute or parse; further words go to libFuzzer
fuzz target *options:
    scripts/fuzz.sh "$@"

# The score on the planted faults, and the time to a finding
mutants:
    cargo test --test planted -- --nocapture

# cargo-mutants over the ISA's semantics
mutants-isa *options:
    cargo mutants --version || cargo install --locked cargo-mutants
    cargo mutants --package nvconform-isa --file 'harness/isa/src/{walk,transfer,reduce,swizzle,tmem}.rs' "$@"

# Replay, run, sweep and fuzzing on every installed toolchain, then the report and its diff; it resumes
nightly:
    scripts/nightly.sh

# A folder to copy to a Hopper host, where gpu-kit/run.sh does everything
gpu-kit *queries:
    scripts/gpu-kit.sh "$@"

# Rewrites reports/ from a run and a sweep of LLVM 21, 22 and 24
reports:
    scripts/reports.sh
