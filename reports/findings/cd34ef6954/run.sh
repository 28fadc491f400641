#!/bin/sh
# convert-nvvm-to-llvm miscompiles nvvm.cp.async.bulk.tensor.shared.cluster.global: it compiles for a target without Blackwell copy modes (group=1, predicate=loaded, target=sm_90)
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
  %1 = llvm.load %arg0 <alignment = 4> : !llvm.ptr<1> -> i32
  %2 = llvm.getelementptr %0[%1] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %3 = llvm.getelementptr %arg0[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %4 = llvm.load %3 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %5 = llvm.getelementptr %arg0[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %6 = llvm.load %5 <alignment = 4> : !llvm.ptr<1> -> i32
  %7 = llvm.getelementptr %arg0[56] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %8 = llvm.load %7 <alignment = 4> : !llvm.ptr<1> -> i32
  %9 = llvm.getelementptr %0[%8] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %10 = llvm.addrspacecast %9 : !llvm.ptr<3> to !llvm.ptr<7>
  %11 = llvm.getelementptr %arg0[64] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %12 = llvm.load %11 <alignment = 4> : !llvm.ptr<1> -> i32
  %13 = llvm.mlir.constant(0 : i32) : i32
  %14 = llvm.icmp "ne" %12, %13 : i32
  nvvm.cp.async.bulk.tensor.shared.cluster.global %10, %4, %2, box[%6] predicate = %14 group = cta_1 : !llvm.ptr<7>, !llvm.ptr
  llvm.return
}
END
cat > input.mlir <<'END'
hal.executable @e { hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #iree_gpu.target<arch = "sm_90", features = "+ptx86", wgp = <compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}>) {
hal.executable.export public @"kernel" ordinal(0) layout(#hal.pipeline.layout<bindings = []>) <workgroup_size = [128 : index, 1 : index, 1 : index]>
builtin.module {
llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = llvm.load %arg0 <alignment = 4> : !llvm.ptr<1> -> i32
  %2 = llvm.getelementptr %0[%1] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %3 = llvm.getelementptr %arg0[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %4 = llvm.load %3 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %5 = llvm.getelementptr %arg0[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %6 = llvm.load %5 <alignment = 4> : !llvm.ptr<1> -> i32
  %7 = llvm.getelementptr %arg0[56] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %8 = llvm.load %7 <alignment = 4> : !llvm.ptr<1> -> i32
  %9 = llvm.getelementptr %0[%8] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %10 = llvm.addrspacecast %9 : !llvm.ptr<3> to !llvm.ptr<7>
  %11 = llvm.getelementptr %arg0[64] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %12 = llvm.load %11 <alignment = 4> : !llvm.ptr<1> -> i32
  %13 = llvm.mlir.constant(0 : i32) : i32
  %14 = llvm.icmp "ne" %12, %13 : i32
  nvvm.cp.async.bulk.tensor.shared.cluster.global %10, %4, %2, box[%6] predicate = %14 group = cta_1 : !llvm.ptr<7>, !llvm.ptr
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
step llc '"$TOOLS"/iree-opt input.mlir -o /dev/null --mlir-disable-threading '\''--pass-pipeline=builtin.module(hal.executable(hal.executable.variant(builtin.module(iree-convert-to-nvvm)),iree-hal-serialize-target-executables{target=cuda dump-intermediates-path=. dump-binaries-path=.}))'\'' '\''--opt-bisect-limit=0'\'' '\''--opt-bisect-verbose=false'\'' && sed '\''s/.maxntid 128, 1, 1//g;s/ 16 .b8 __dynamic_shared_memory__/ 1024 .b8 arena/g;s/__dynamic_shared_memory__/arena/g;'\'' module_e_v.ptx > output.ptx'
step ptxas '"$PTXAS" -arch=sm_90 -c output.ptx -o output.cubin'

# Wrong code has no message. This is the code that was wrong; read any other against the reference.
cat > wrong.ptx <<'END'
.version 8.6
.target sm_90
.address_size 64
.extern .shared .align 1024 .b8 arena[];

.visible .entry kernel(
	.param .u64 .ptr .global .align 1 kernel_param_0
)
{
	.reg .pred 	%p<2>;
	.reg .b32 	%r<4>;
	.reg .b64 	%rd<10>;
	ld.param::entry.b64 	%rd3, [kernel_param_0];
	ld.global.b32 	%rd4, [%rd3];
	mov.b64 	%rd5, arena;
	add.s64 	%rd6, %rd5, %rd4;
	ld.global.b64 	%rd2, [%rd3+40];
	ld.global.b32 	%r1, [%rd3+48];
	ld.global.s32 	%rd7, [%rd3+56];
	add.s64 	%rd8, %rd5, %rd7;
	cvta.shared.u64 	%rd9, %rd8;
	cvta.to.shared::cluster.u64 	%rd1, %rd9;
	ld.global.b32 	%r3, [%rd3+64];
	setp.ne.b32 	%p1, %r3, 0;
	cvt.u32.u64 	%r2, %rd6;
	@%p1 cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%rd1], [%rd2, {%r1} ], [%r2];
	ret;
}
END
code() { sed -En 's|//.*||; /\.(func|entry)/,$p' "$1" | tr -d ' \t\n'; }
[ ! -f output.ptx ] || cat output.ptx

if [ $failed = none ] && [ "$(code output.ptx)" = "$(code wrong.ptx)" ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
