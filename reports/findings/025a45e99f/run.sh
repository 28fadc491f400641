#!/bin/sh
# The LLVM verifier dies on llvm.nvvm.cp.async.bulk.tensor.reduce with a red_op outside 0 to 7
# Found on llvm-24. Exits 1 if it sees the failure, 0 if not, and 2 without its tools.
set -u
[ -e "${TOOLS:-}" ] || { echo 'set TOOLS to the folder of the toolchain programs' >&2; exit 2; }
TOOLS=$(realpath -s "$TOOLS")
[ -e "${PTXAS:-}" ] || { echo 'set PTXAS to the path of ptxas' >&2; exit 2; }
PTXAS=$(realpath -s "$PTXAS")
[ -e "${LLVM_AS:-}" ] || { echo 'set LLVM_AS to the path of llvm-as from LLVM 22' >&2; exit 2; }
LLVM_AS=$(realpath -s "$LLVM_AS")
work=$(mktemp -d) && cd "$work" || exit 2
trap 'rm -rf "$work"' EXIT
export LLVM_DISABLE_SYMBOLIZATION=1
ulimit -c 0

cat > kernel.ll <<'END'
target triple = "nvptx64-nvidia-cuda"
@arena = external addrspace(3) global [0 x i8], align 1024
declare void @llvm.nvvm.cp.async.bulk.tensor.reduce.tile.1d(ptr addrspace(3), ptr, i32, i64, i32, i1)
define ptx_kernel void @kernel(ptr addrspace(1) %records) {
b0:
  %v21 = getelementptr i8, ptr addrspace(1) %records, i32 24
  %v15 = load ptr, ptr addrspace(1) %v21, align 8
  %v22 = getelementptr i8, ptr addrspace(1) %records, i32 32
  %v16 = load i32, ptr addrspace(1) %v22, align 4
  %v23 = getelementptr i8, ptr addrspace(1) %records, i32 40
  %v17 = load i32, ptr addrspace(1) %v23, align 4
  %v18 = getelementptr i8, ptr addrspace(3) @arena, i32 %v17
  call void @llvm.nvvm.cp.async.bulk.tensor.reduce.tile.1d(ptr addrspace(3) %v18, ptr %v15, i32 %v16, i64 0, i32 -1, i1 false)
  ret void
}
END
cat > input.mlir <<'END'
hal.executable @e { hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #iree_gpu.target<arch = "sm_90", features = "+ptx83", wgp = <compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}>) {
builtin.module {
}}}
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
step llvm-verify 'cp kernel.ll input.ll && "$LLVM_AS" -disable-verify input.ll -o input.bc'
step llc '"$TOOLS"/iree-opt input.mlir -o /dev/null --mlir-disable-threading '\''--pass-pipeline=builtin.module(hal.executable(iree-hal-serialize-target-executables{target=cuda dump-intermediates-path=. dump-binaries-path=.}))'\'' '\''--opt-bisect-limit=0'\'' '\''--opt-bisect-verbose=false'\'' '\''--iree-link-bitcode=input.bc'\'' && sed '\'''\'' module_e_v.ptx > output.ptx'
step ptxas '"$PTXAS" -arch=sm_90 -c output.ptx -o output.cubin'

if [ $failed != none ] && { [ $status -gt 128 ] || ! grep -q 'error:' log || grep -qE 'LLVM ERROR|failed to (verify|translate)' log; }; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
