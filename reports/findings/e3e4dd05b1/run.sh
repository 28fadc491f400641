#!/bin/sh
# llc dies on nvvm.cp.async.bulk.tensor.shared.cluster.global (group=1, target=sm_100f)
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

cat > kernel.ll <<'END'
target triple = "nvptx64-nvidia-cuda"
@arena = external addrspace(3) global [0 x i8], align 1024
declare void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.1d(ptr addrspace(7), ptr addrspace(3), ptr, i32, i16, i64, i1, i1, i32)
define ptx_kernel void @kernel(ptr addrspace(1) %records) {
b0:
  %v5 = load i32, ptr addrspace(1) %records, align 4
  %v6 = getelementptr i8, ptr addrspace(3) @arena, i32 %v5
  %v37 = getelementptr i8, ptr addrspace(1) %records, i32 40
  %v22 = load ptr, ptr addrspace(1) %v37, align 8
  %v38 = getelementptr i8, ptr addrspace(1) %records, i32 48
  %v23 = load i32, ptr addrspace(1) %v38, align 4
  %v39 = getelementptr i8, ptr addrspace(1) %records, i32 56
  %v24 = load i32, ptr addrspace(1) %v39, align 4
  %v25 = getelementptr i8, ptr addrspace(3) @arena, i32 %v24
  %v26 = addrspacecast ptr addrspace(3) %v25 to ptr addrspace(7)
  call void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.1d(ptr addrspace(7) %v26, ptr addrspace(3) %v6, ptr %v22, i32 %v23, i16 0, i64 0, i1 false, i1 false, i32 1)
  ret void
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
step llvm-verify '"$TOOLS"/opt -passes=verify -S kernel.ll -o - > verified.ll'
step llc '"$TOOLS"/llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100f -mattr=+ptx88 verified.ll -o - > output.ptx'
step ptxas '"$PTXAS" -arch=sm_100f -c output.ptx -o output.cubin'

if [ $failed != none ] && { [ $status -gt 128 ] || ! grep -q 'error:' log || grep -qE 'LLVM ERROR|failed to (verify|translate)' log; }; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
