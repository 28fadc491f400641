#!/bin/sh
# llc turns nvvm.cp.async.bulk.tensor.reduce into PTX that ptxas refuses, for a target without bulk copies (target=sm_75)
# Found on llvm-22. Exits 1 if it sees the failure, 0 if not, and 2 without its tools.
set -u
[ -e "${TOOLS:-}" ] || { echo 'set TOOLS to the folder of the toolchain programs' >&2; exit 2; }
TOOLS=$(realpath -s "$TOOLS")
[ -e "${PTXAS:-}" ] || { echo 'set PTXAS to the path of ptxas' >&2; exit 2; }
PTXAS=$(realpath -s "$PTXAS")
work=$(mktemp -d) && cd "$work" || exit 2
trap 'rm -rf "$work"' EXIT
export LLVM_DISABLE_SYMBOLIZATION=1
ulimit -c 0

cat > kernel.mlir <<'END'
llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = llvm.getelementptr %arg0[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %2 = llvm.load %1 {alignment = 8 : i64} : !llvm.ptr<1> -> !llvm.ptr
  %3 = llvm.getelementptr %arg0[32] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %4 = llvm.load %3 {alignment = 4 : i64} : !llvm.ptr<1> -> i32
  %5 = llvm.getelementptr %arg0[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %6 = llvm.load %5 {alignment = 4 : i64} : !llvm.ptr<1> -> i32
  %7 = llvm.getelementptr %0[%6] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  nvvm.cp.async.bulk.tensor.reduce %2, %7, box[%4] {redKind = #nvvm.tma_redux_kind<add>} : !llvm.ptr, <3>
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
step mlir-verify '"$TOOLS"/mlir-opt kernel.mlir -o - > verified.mlir'
step translate '"$TOOLS"/mlir-translate --mlir-to-llvmir verified.mlir -o - > translated.ll'
step llc '"$TOOLS"/llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_75 -mattr=+ptx83 translated.ll -o - > output.ptx'
step ptxas '"$PTXAS" -arch=sm_75 -c output.ptx -o output.cubin'

if [ $failed = ptxas ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
