#!/bin/sh
# The MLIR translator miscompiles nvvm.prefetch: prefetch.tensormap runs where it must not (what=map, predicate=loaded)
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
  %0 = nvvm.read.ptx.sreg.tid.x : i32
  %1 = nvvm.read.ptx.sreg.ctaid.x : i32
  %2 = llvm.mlir.constant(10 : i32) : i32
  %3 = llvm.shl %1, %2 : i32
  %4 = llvm.getelementptr %arg0[%3] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %5 = llvm.mlir.constant(0 : i32) : i32
  %6 = llvm.icmp "eq" %0, %5 : i32
  llvm.cond_br %6, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  %7 = llvm.load %4 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %8 = llvm.getelementptr %4[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %9 = llvm.load %8 <alignment = 4> : !llvm.ptr<1> -> i32
  %10 = llvm.mlir.constant(0 : i32) : i32
  %11 = llvm.icmp "ne" %9, %10 : i32
  nvvm.prefetch tensormap, %7, predicate = %11 : !llvm.ptr, i1
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  llvm.return
}
END
cat > input.mlir <<'END'
hal.executable @e { hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #iree_gpu.target<arch = "sm_90", features = "+ptx83", wgp = <compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}>) {
hal.executable.export public @"kernel" ordinal(0) layout(#hal.pipeline.layout<bindings = []>) <workgroup_size = [128 : index, 1 : index, 1 : index]>
builtin.module {
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = nvvm.read.ptx.sreg.tid.x : i32
  %1 = nvvm.read.ptx.sreg.ctaid.x : i32
  %2 = llvm.mlir.constant(10 : i32) : i32
  %3 = llvm.shl %1, %2 : i32
  %4 = llvm.getelementptr %arg0[%3] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %5 = llvm.mlir.constant(0 : i32) : i32
  %6 = llvm.icmp "eq" %0, %5 : i32
  llvm.cond_br %6, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  %7 = llvm.load %4 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %8 = llvm.getelementptr %4[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %9 = llvm.load %8 <alignment = 4> : !llvm.ptr<1> -> i32
  %10 = llvm.mlir.constant(0 : i32) : i32
  %11 = llvm.icmp "ne" %9, %10 : i32
  nvvm.prefetch tensormap, %7, predicate = %11 : !llvm.ptr, i1
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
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
step ptxas '"$PTXAS" -arch=sm_90 -c output.ptx -o output.cubin'

# Wrong code has no message. This is the code that was wrong; read any other against the reference.
cat > wrong.ptx <<'END'
.version 8.3
.target sm_90
.address_size 64

.visible .entry kernel(
	.param .u64 .ptr .global .align 1 kernel_param_0
)
.maxntid 128, 1, 1
{
	.reg .pred 	%p<2>;
	.reg .b32 	%r<4>;
	.reg .b64 	%rd<5>;
	ld.param::entry.b64 	%rd2, [kernel_param_0];
	mov.u32 	%r1, %tid.x;
	mov.u32 	%r2, %ctaid.x;
	shl.b32 	%r3, %r2, 10;
	cvt.s64.s32 	%rd3, %r3;
	add.s64 	%rd1, %rd2, %rd3;
	setp.ne.b32 	%p1, %r1, 0;
	@%p1 bra 	$L__BB0_2;
	bra.uni 	$L__BB0_1;
$L__BB0_1:
	ld.global.b64 	%rd4, [%rd1];
	prefetch.tensormap 	[%rd4];
	bra.uni 	$L__BB0_2;
$L__BB0_2:
	ret;
}
END
code() { sed -En 's|//.*||; /\.(func|entry)/,$p' "$1" | tr -d ' \t\n'; }
[ ! -f output.ptx ] || cat output.ptx

if [ $failed = none ] && [ "$(code output.ptx)" = "$(code wrong.ptx)" ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
