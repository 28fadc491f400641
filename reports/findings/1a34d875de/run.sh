#!/bin/sh
# llc refuses a valid form of nvvm.tcgen05.alloc (target=sm_100f)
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
declare void @llvm.nvvm.tcgen05.alloc.shared.cg1(ptr addrspace(3), i32)
define ptx_kernel void @kernel(ptr addrspace(1) %records) {
b0:
  %v5 = load i32, ptr addrspace(1) %records, align 4
  %v6 = getelementptr i8, ptr addrspace(3) @arena, i32 %v5
  %v52 = getelementptr i8, ptr addrspace(1) %records, i32 8
  %v7 = load i32, ptr addrspace(1) %v52, align 4
  call void @llvm.nvvm.tcgen05.alloc.shared.cg1(ptr addrspace(3) %v6, i32 %v7)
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

if [ $failed != none ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
