#!/bin/sh
# llc miscompiles nvvm.tcgen05.mma.block_scale.decompress_b: its blockScale gives the same PTX for block32 and default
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
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> !llvm.ptr<6>
  %2 = llvm.getelementptr %arg0[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 : !llvm.ptr<1> -> !llvm.ptr<6>
  %4 = llvm.getelementptr %arg0[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %5 = llvm.load %4 : !llvm.ptr<1> -> i64
  %6 = llvm.getelementptr %arg0[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %7 = llvm.load %6 : !llvm.ptr<1> -> i32
  %8 = llvm.getelementptr %arg0[5120] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %9 = llvm.load %8 : !llvm.ptr<1> -> i1
  %10 = llvm.getelementptr %arg0[6144] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %11 = llvm.load %10 : !llvm.ptr<1> -> !llvm.ptr<6>
  %12 = llvm.getelementptr %arg0[7168] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %13 = llvm.load %12 : !llvm.ptr<1> -> !llvm.ptr<6>
  %14 = llvm.getelementptr %arg0[8192] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %15 = llvm.load %14 : !llvm.ptr<1> -> !llvm.ptr<6>
  nvvm.tcgen05.mma.block_scale.decompress_b %1, %3, %5, %7, %9, %11, %13, %15 cta_group = <cta_1> : (!llvm.ptr<6>, !llvm.ptr<6>, i64, i32, i1, !llvm.ptr<6>, !llvm.ptr<6>, !llvm.ptr<6>)
  llvm.return
}
END
cat > input.mlir <<'END'
hal.executable @e { hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #iree_gpu.target<arch = "sm_107a", features = "+ptx94", wgp = <compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}>) {
hal.executable.export public @"kernel" ordinal(0) layout(#hal.pipeline.layout<bindings = []>) <workgroup_size = [128 : index, 1 : index, 1 : index]>
builtin.module {
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> !llvm.ptr<6>
  %2 = llvm.getelementptr %arg0[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 : !llvm.ptr<1> -> !llvm.ptr<6>
  %4 = llvm.getelementptr %arg0[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %5 = llvm.load %4 : !llvm.ptr<1> -> i64
  %6 = llvm.getelementptr %arg0[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %7 = llvm.load %6 : !llvm.ptr<1> -> i32
  %8 = llvm.getelementptr %arg0[5120] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %9 = llvm.load %8 : !llvm.ptr<1> -> i1
  %10 = llvm.getelementptr %arg0[6144] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %11 = llvm.load %10 : !llvm.ptr<1> -> !llvm.ptr<6>
  %12 = llvm.getelementptr %arg0[7168] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %13 = llvm.load %12 : !llvm.ptr<1> -> !llvm.ptr<6>
  %14 = llvm.getelementptr %arg0[8192] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %15 = llvm.load %14 : !llvm.ptr<1> -> !llvm.ptr<6>
  nvvm.tcgen05.mma.block_scale.decompress_b %1, %3, %5, %7, %9, %11, %13, %15 cta_group = <cta_1> : (!llvm.ptr<6>, !llvm.ptr<6>, i64, i32, i1, !llvm.ptr<6>, !llvm.ptr<6>, !llvm.ptr<6>)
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
step ptxas '"$PTXAS" -arch=sm_107a -c output.ptx -o output.cubin'

# Wrong code has no message. This is the code that was wrong; read any other against the reference.
cat > wrong.ptx <<'END'
.version 9.4
.target sm_107a
.address_size 64

.visible .entry kernel(
	.param .u64 .ptr .global .align 1 kernel_param_0
)
.maxntid 128, 1, 1
{
	.reg .pred 	%p<2>;
	.reg .b16 	%rs<3>;
	.reg .b32 	%r<7>;
	.reg .b64 	%rd<6>;
	ld.param::entry.b64 	%rd1, [kernel_param_0];
	ld.global.b32 	%r1, [%rd1+1024];
	ld.global.b32 	%r2, [%rd1+2048];
	ld.global.b32 	%rd2, [%rd1+3072];
	ld.global.b32 	%rd3, [%rd1+3076];
	shl.b64 	%rd4, %rd3, 32;
	or.b64 	%rd5, %rd4, %rd2;
	ld.global.b32 	%r3, [%rd1+4096];
	ld.global.b8 	%rs1, [%rd1+5120];
	and.b16 	%rs2, %rs1, 1;
	setp.ne.b16 	%p1, %rs2, 0;
	ld.global.b32 	%r4, [%rd1+6144];
	ld.global.b32 	%r5, [%rd1+7168];
	ld.global.b32 	%r6, [%rd1+8192];
	tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale.decompress::lut::b.block32.collector::a::discard.collector::b::discard [%r1], [%r2], %rd5, [%r6], %r3, [%r4], [%r5], %p1;
	ret;
}
END
code() { sed -En 's|//.*||; /\.(func|entry)/,$p' "$1" | tr -d ' \t\n'; }
[ ! -f output.ptx ] || cat output.ptx

if [ $failed = none ] && [ "$(code output.ptx)" = "$(code wrong.ptx)" ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
