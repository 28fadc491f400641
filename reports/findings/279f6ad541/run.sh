#!/bin/sh
# The MLIR translator dies on nvvm.mma.sync
# Found on llvm-24. Exits 1 if it sees the failure, 0 if not, and 2 without its tools.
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
llvm.func ptx_kernelcc @kernel(%p: !llvm.ptr<1>) {
  %slot0 = llvm.getelementptr %p[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v0 = llvm.load %slot0 : !llvm.ptr<1> -> vector<2xf16>
  %slot1 = llvm.getelementptr %p[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v1 = llvm.load %slot1 : !llvm.ptr<1> -> vector<2xf16>
  %slot2 = llvm.getelementptr %p[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v2 = llvm.load %slot2 : !llvm.ptr<1> -> vector<2xf16>
  %slot3 = llvm.getelementptr %p[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v3 = llvm.load %slot3 : !llvm.ptr<1> -> vector<2xf16>
  %slot4 = llvm.getelementptr %p[5120] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v4 = llvm.load %slot4 : !llvm.ptr<1> -> vector<2xf16>
  %slot5 = llvm.getelementptr %p[6144] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v5 = llvm.load %slot5 : !llvm.ptr<1> -> vector<2xf16>
  %slot6 = llvm.getelementptr %p[7168] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v6 = llvm.load %slot6 : !llvm.ptr<1> -> vector<2xf16>
  %slot7 = llvm.getelementptr %p[8192] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v7 = llvm.load %slot7 : !llvm.ptr<1> -> vector<2xf16>
  %r0 = "nvvm.mma.sync"(%v0, %v1, %v2, %v3, %v4, %v5, %v6, %v7) <{shape = #nvvm.shape<m = 8, n = 8, k = 4>, b1Op = #nvvm.mma_b1op<none>, intOverflowBehavior = #nvvm.mma_int_overflow<satfinite>, layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<row>, multiplicandAPtxType = #nvvm.mma_type<f16>, operandSegmentSizes = array<i32: 2, 2, 4>}> : (vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>) -> (!llvm.struct<(f32, f32, f32, f32, f32, f32, f32, f32)>)
  llvm.store volatile %r0, %p : !llvm.struct<(f32, f32, f32, f32, f32, f32, f32, f32)>, !llvm.ptr<1>
  llvm.return
}
END
cat > input.mlir <<'END'
hal.executable @e { hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #iree_gpu.target<arch = "sm_100a", features = "+ptx94", wgp = <compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}>) {
hal.executable.export public @"kernel" ordinal(0) layout(#hal.pipeline.layout<bindings = []>) <workgroup_size = [128 : index, 1 : index, 1 : index]>
builtin.module {
llvm.func ptx_kernelcc @kernel(%p: !llvm.ptr<1>) {
  %slot0 = llvm.getelementptr %p[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v0 = llvm.load %slot0 : !llvm.ptr<1> -> vector<2xf16>
  %slot1 = llvm.getelementptr %p[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v1 = llvm.load %slot1 : !llvm.ptr<1> -> vector<2xf16>
  %slot2 = llvm.getelementptr %p[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v2 = llvm.load %slot2 : !llvm.ptr<1> -> vector<2xf16>
  %slot3 = llvm.getelementptr %p[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v3 = llvm.load %slot3 : !llvm.ptr<1> -> vector<2xf16>
  %slot4 = llvm.getelementptr %p[5120] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v4 = llvm.load %slot4 : !llvm.ptr<1> -> vector<2xf16>
  %slot5 = llvm.getelementptr %p[6144] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v5 = llvm.load %slot5 : !llvm.ptr<1> -> vector<2xf16>
  %slot6 = llvm.getelementptr %p[7168] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v6 = llvm.load %slot6 : !llvm.ptr<1> -> vector<2xf16>
  %slot7 = llvm.getelementptr %p[8192] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v7 = llvm.load %slot7 : !llvm.ptr<1> -> vector<2xf16>
  %r0 = "nvvm.mma.sync"(%v0, %v1, %v2, %v3, %v4, %v5, %v6, %v7) <{shape = #nvvm.shape<m = 8, n = 8, k = 4>, b1Op = #nvvm.mma_b1op<none>, intOverflowBehavior = #nvvm.mma_int_overflow<satfinite>, layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<row>, multiplicandAPtxType = #nvvm.mma_type<f16>, operandSegmentSizes = array<i32: 2, 2, 4>}> : (vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>) -> (!llvm.struct<(f32, f32, f32, f32, f32, f32, f32, f32)>)
  llvm.store volatile %r0, %p : !llvm.struct<(f32, f32, f32, f32, f32, f32, f32, f32)>, !llvm.ptr<1>
  llvm.return
}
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
step mlir-verify '"$TOOLS"/iree-opt kernel.mlir -o verified.mlir'
step llc '"$TOOLS"/iree-opt input.mlir -o /dev/null --mlir-disable-threading '\''--pass-pipeline=builtin.module(hal.executable(iree-hal-serialize-target-executables{target=cuda dump-intermediates-path=. dump-binaries-path=.}))'\'' '\''--opt-bisect-limit=0'\'' '\''--opt-bisect-verbose=false'\'' && sed '\'''\'' module_e_v.ptx > output.ptx'
step ptxas '"$PTXAS" -arch=sm_100a -c output.ptx -o output.cubin'

if [ $failed != none ] && { [ $status -gt 128 ] || ! grep -q 'error:' log || grep -qE 'LLVM ERROR|failed to (verify|translate)' log; }; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
