#!/bin/sh
# llc turns llvm.nvvm.mma into PTX that ptxas refuses, for a form that LLVM accepts
# Found on llvm-21. Exits 1 if it sees the failure, 0 if not, and 2 without its tools.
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
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> vector<2xf16>
  %2 = llvm.getelementptr %arg0[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 : !llvm.ptr<1> -> vector<2xf16>
  %4 = llvm.getelementptr %arg0[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %5 = llvm.load %4 : !llvm.ptr<1> -> vector<2xf16>
  %6 = llvm.getelementptr %arg0[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %7 = llvm.load %6 : !llvm.ptr<1> -> vector<2xf16>
  %8 = llvm.getelementptr %arg0[5120] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %9 = llvm.load %8 : !llvm.ptr<1> -> vector<2xf16>
  %10 = llvm.getelementptr %arg0[6144] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %11 = llvm.load %10 : !llvm.ptr<1> -> vector<2xf16>
  %12 = llvm.getelementptr %arg0[7168] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %13 = llvm.load %12 : !llvm.ptr<1> -> vector<2xf16>
  %14 = llvm.getelementptr %arg0[8192] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %15 = llvm.load %14 : !llvm.ptr<1> -> vector<2xf16>
  %16 = llvm.call_intrinsic "llvm.nvvm.mma.m16n8k16.row.col.f32.f16"(%1, %3, %5, %7, %9, %11, %13, %15) : (vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>) -> !llvm.struct<(f32, f32, f32, f32)>
  llvm.store volatile %16, %arg0 : !llvm.struct<(f32, f32, f32, f32)>, !llvm.ptr<1>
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
step llc '"$TOOLS"/llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx88 translated.ll -o - > output.ptx'
step ptxas '"$PTXAS" -arch=sm_100a -c output.ptx -o output.cubin'

if [ $failed = ptxas ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
