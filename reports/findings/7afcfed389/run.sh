#!/bin/sh
# The MLIR verifier accepts nvvm.tcgen05.ld.red with a shape that ld.red lacks (shape=16x64b)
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
llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = nvvm.read.ptx.sreg.tid.x : i32
  %2 = llvm.load %arg0 <alignment = 4> : !llvm.ptr<1> -> i32
  %3 = llvm.getelementptr %0[%2] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %4 = llvm.load %3 <alignment = 4> : !llvm.ptr<3> -> i32
  %5 = llvm.mlir.constant(-32 : i32) : i32
  %6 = llvm.and %1, %5 : i32
  %7 = llvm.getelementptr %arg0[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %8 = llvm.load %7 <alignment = 4> : !llvm.ptr<1> -> i32
  %9 = llvm.mlir.constant(16 : i32) : i32
  %10 = llvm.shl %6, %9 : i32
  %11 = llvm.add %4, %10 : i32
  %12 = llvm.add %11, %8 : i32
  %13 = llvm.inttoptr %12 : i32 to !llvm.ptr<6>
  %data, %redVal = nvvm.tcgen05.ld.red min %13 shape = shape_16x64b : vector<2xi32>, i32
  llvm.store volatile %data, %arg0 <alignment = 8> : vector<2xi32>, !llvm.ptr<1>
  llvm.store volatile %redVal, %arg0 <alignment = 4> : i32, !llvm.ptr<1>
  llvm.return
}
END
cat > input.mlir <<'END'
hal.executable @e { hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #iree_gpu.target<arch = "sm_103a", features = "+ptx88", wgp = <compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}>) {
hal.executable.export public @"kernel" ordinal(0) layout(#hal.pipeline.layout<bindings = []>) <workgroup_size = [128 : index, 1 : index, 1 : index]>
builtin.module {
llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = nvvm.read.ptx.sreg.tid.x : i32
  %2 = llvm.load %arg0 <alignment = 4> : !llvm.ptr<1> -> i32
  %3 = llvm.getelementptr %0[%2] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %4 = llvm.load %3 <alignment = 4> : !llvm.ptr<3> -> i32
  %5 = llvm.mlir.constant(-32 : i32) : i32
  %6 = llvm.and %1, %5 : i32
  %7 = llvm.getelementptr %arg0[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %8 = llvm.load %7 <alignment = 4> : !llvm.ptr<1> -> i32
  %9 = llvm.mlir.constant(16 : i32) : i32
  %10 = llvm.shl %6, %9 : i32
  %11 = llvm.add %4, %10 : i32
  %12 = llvm.add %11, %8 : i32
  %13 = llvm.inttoptr %12 : i32 to !llvm.ptr<6>
  %data, %redVal = nvvm.tcgen05.ld.red min %13 shape = shape_16x64b : vector<2xi32>, i32
  llvm.store volatile %data, %arg0 <alignment = 8> : vector<2xi32>, !llvm.ptr<1>
  llvm.store volatile %redVal, %arg0 <alignment = 4> : i32, !llvm.ptr<1>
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
step llc '"$TOOLS"/iree-opt input.mlir -o /dev/null --mlir-disable-threading '\''--pass-pipeline=builtin.module(hal.executable(iree-hal-serialize-target-executables{target=cuda dump-intermediates-path=. dump-binaries-path=.}))'\'' '\''--opt-bisect-limit=0'\'' '\''--opt-bisect-verbose=false'\'' && sed '\''s/.maxntid 128, 1, 1//g;s/ 16 .b8 __dynamic_shared_memory__/ 1024 .b8 arena/g;s/__dynamic_shared_memory__/arena/g;'\'' module_e_v.ptx > output.ptx'
step ptxas '"$PTXAS" -arch=sm_103a -c output.ptx -o output.cubin'

if [ $failed != mlir-verify ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
