#!/bin/sh
# The LLVM verifier accepts llvm.nvvm.tcgen05.ld.red with a reduction outside 0 and 1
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
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare { <2 x i32>, i32 } @llvm.nvvm.tcgen05.ld.red.32x32b.x2.i32(ptr addrspace(6), i32)
define ptx_kernel void @kernel(ptr addrspace(1) %records) {
b0:
  %v2 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %v5 = load i32, ptr addrspace(1) %records, align 4
  %v6 = getelementptr i8, ptr addrspace(3) @arena, i32 %v5
  %v10 = load i32, ptr addrspace(3) %v6, align 4
  %v33 = and i32 %v2, -32
  %v49 = getelementptr i8, ptr addrspace(1) %records, i32 40
  %v34 = load i32, ptr addrspace(1) %v49, align 4
  %v36 = shl i32 %v33, 16
  %v37 = add i32 %v10, %v36
  %v38 = add i32 %v37, %v34
  %v39 = inttoptr i32 %v38 to ptr addrspace(6)
  %all44 = call { <2 x i32>, i32 } @llvm.nvvm.tcgen05.ld.red.32x32b.x2.i32(ptr addrspace(6) %v39, i32 2)
  %v44 = extractvalue { <2 x i32>, i32 } %all44, 0
  %v45 = extractvalue { <2 x i32>, i32 } %all44, 1
  store volatile <2 x i32> %v44, ptr addrspace(1) %records, align 8
  store volatile i32 %v45, ptr addrspace(1) %records, align 4
  ret void
}
END
cat > input.mlir <<'END'
hal.executable @e { hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #iree_gpu.target<arch = "sm_103a", features = "+ptx88", wgp = <compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}>) {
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
step ptxas '"$PTXAS" -arch=sm_103a -c output.ptx -o output.cubin'

if [ $failed != llvm-verify ] && ! grep -q 'Broken module' log; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
