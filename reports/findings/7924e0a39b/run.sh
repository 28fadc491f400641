#!/bin/sh
# MLIR changes nvvm.prefetch: its printed form does not parse back
# Found on llvm-24. Exits 1 if it sees the failure, 0 if not, and 2 without its tools.
set -u
[ -e "${TOOLS:-}" ] || { echo 'set TOOLS to the folder of the toolchain programs' >&2; exit 2; }
TOOLS=$(realpath -s "$TOOLS")
work=$(mktemp -d) && cd "$work" || exit 2
trap 'rm -rf "$work"' EXIT
export LLVM_DISABLE_SYMBOLIZATION=1
ulimit -c 0

cat > kernel.mlir <<'END'
llvm.func ptx_kernelcc @kernel(%p: !llvm.ptr<1>) {
  %slot0 = llvm.getelementptr %p[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v0 = llvm.load %slot0 : !llvm.ptr<1> -> !llvm.ptr<4>
  "nvvm.prefetch"(%v0) <{tensormap = unit, uniform = unit}> : (!llvm.ptr<4>) -> ()
  llvm.return
}
END

# A tool can print an error and still exit with 0.
failed=none status=0
step() {
  [ $failed = none ] || return 0
  echo "+ $2"
  eval "$2" 2> log
  status=$?
  cat log >&2
  case $status in 126 | 127) echo 'a tool is missing' >&2; exit 2 ;; esac
  if [ $status != 0 ] || grep -q 'error:' log; then failed=$1; fi
}
step mlir-verify '"$TOOLS"/iree-opt --mlir-print-op-generic kernel.mlir -o output.before && "$TOOLS"/iree-opt kernel.mlir | "$TOOLS"/iree-opt --mlir-print-op-generic | diff output.before -'

if [ $failed != none ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
