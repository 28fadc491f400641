#!/bin/sh
# The MLIR verifier refuses a valid form of nvvm.tcgen05.st (target=sm_100f)
# Found on llvm-22. Exits 1 if it sees the failure, 0 if not, and 2 without its tools.
set -u
[ -e "${TOOLS:-}" ] || { echo 'set TOOLS to the folder of the toolchain programs' >&2; exit 2; }
TOOLS=$(realpath -s "$TOOLS")
work=$(mktemp -d) && cd "$work" || exit 2
trap 'rm -rf "$work"' EXIT
export LLVM_DISABLE_SYMBOLIZATION=1
ulimit -c 0

cat > kernel.mlir <<'END'
gpu.module @module [#nvvm.target<chip = "sm_100f", features = "+ptx88">] {
llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = nvvm.read.ptx.sreg.tid.x : i32
  %2 = llvm.load %arg0 {alignment = 4 : i64} : !llvm.ptr<1> -> i32
  %3 = llvm.getelementptr %0[%2] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %4 = llvm.load %3 {alignment = 4 : i64} : !llvm.ptr<3> -> i32
  %5 = llvm.mlir.constant(-32 : i32) : i32
  %6 = llvm.and %1, %5 : i32
  %7 = llvm.getelementptr %arg0[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %8 = llvm.load %7 {alignment = 4 : i64} : !llvm.ptr<1> -> i32
  %9 = llvm.mlir.constant(16 : i32) : i32
  %10 = llvm.shl %6, %9 : i32
  %11 = llvm.add %4, %10 : i32
  %12 = llvm.add %11, %8 : i32
  %13 = llvm.inttoptr %12 : i32 to !llvm.ptr<6>
  %14 = llvm.getelementptr %arg0[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %15 = llvm.load %14 {alignment = 8 : i64} : !llvm.ptr<1> -> !llvm.ptr<1>
  %16 = llvm.mlir.constant(32 : i32) : i32
  %17 = llvm.mul %1, %16 : i32
  %18 = llvm.getelementptr %15[%17] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %19 = llvm.load %18 {alignment = 4 : i64} : !llvm.ptr<1> -> i32
  nvvm.tcgen05.st %13, %19 {shape = #nvvm.tcgen05_ldst_shape<shape_32x32b>} : i32
  llvm.return
}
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

if [ $failed != none ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
