#!/bin/sh
# The MLIR verifier dies on nvvm.mma.sp.block_scale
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
  %v0 = llvm.load %slot0 : !llvm.ptr<1> -> i32
  %slot1 = llvm.getelementptr %p[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v1 = llvm.load %slot1 : !llvm.ptr<1> -> i32
  %slot2 = llvm.getelementptr %p[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v2 = llvm.load %slot2 : !llvm.ptr<1> -> i32
  %slot3 = llvm.getelementptr %p[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v3 = llvm.load %slot3 : !llvm.ptr<1> -> i16
  %slot4 = llvm.getelementptr %p[5120] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v4 = llvm.load %slot4 : !llvm.ptr<1> -> i16
  %slot5 = llvm.getelementptr %p[6144] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v5 = llvm.load %slot5 : !llvm.ptr<1> -> i32
  %slot6 = llvm.getelementptr %p[7168] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v6 = llvm.load %slot6 : !llvm.ptr<1> -> i16
  %slot7 = llvm.getelementptr %p[8192] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v7 = llvm.load %slot7 : !llvm.ptr<1> -> i16
  %r0 = "nvvm.mma.sp.block_scale"(%v0, %v1, %v2, %v3, %v4, %v5, %v6, %v7) <{shape = #nvvm.shape<m = 16, n = 8, k = 64>, scaleVecSize = #nvvm.scale_vec_size<x1>, blockScaleFormat = #nvvm.block_scale_format<ue8m0>, kind = #nvvm.block_scale_kind<mxf8f6f4>, orderedMetadata = unit, operandSegmentSizes = array<i32: 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1>}> : (i32, i32, i32, i16, i16, i32, i16, i16) -> (!llvm.struct<(i32, i1)>)
  llvm.store volatile %r0, %p : !llvm.struct<(i32, i1)>, !llvm.ptr<1>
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
step mlir-verify '"$TOOLS"/iree-opt kernel.mlir -o verified.mlir'

if [ $failed != none ] && { [ $status -gt 128 ] || ! grep -q 'error:' log || grep -qE 'LLVM ERROR|failed to (verify|translate)' log; }; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
