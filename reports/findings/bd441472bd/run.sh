#!/bin/sh
# llc turns nvvm.tcgen05.ld into PTX that ptxas refuses, for a target without tcgen05 (target=sm_75)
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
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.tcgen05.ld.32x32b.x1(ptr addrspace(6), i1)
define ptx_kernel void @kernel(ptr addrspace(1) %records) {
b0:
  %v2 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %v5 = load i32, ptr addrspace(1) %records, align 4
  %v6 = getelementptr i8, ptr addrspace(3) @arena, i32 %v5
  %v10 = load i32, ptr addrspace(3) %v6, align 4
  %v33 = and i32 %v2, -32
  %v46 = getelementptr i8, ptr addrspace(1) %records, i32 40
  %v34 = load i32, ptr addrspace(1) %v46, align 4
  %v36 = shl i32 %v33, 16
  %v37 = add i32 %v10, %v36
  %v38 = add i32 %v37, %v34
  %v39 = inttoptr i32 %v38 to ptr addrspace(6)
  %v44 = call i32 @llvm.nvvm.tcgen05.ld.32x32b.x1(ptr addrspace(6) %v39, i1 false)
  store volatile i32 %v44, ptr addrspace(1) %records, align 4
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
step llc '"$TOOLS"/llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_75 -mattr=+ptx86 verified.ll -o - > output.ptx'
step ptxas '"$PTXAS" -arch=sm_75 -c output.ptx -o output.cubin'

if [ $failed = ptxas ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
