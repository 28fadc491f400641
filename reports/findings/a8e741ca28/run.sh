#!/bin/sh
# The MLIR translator miscompiles nvvm.cp.async.bulk.tensor.global.shared.cta: cp.async.bulk.tensor runs where it must not (predicate=loaded)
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
  %2 = nvvm.read.ptx.sreg.ctaid.x : i32
  %3 = llvm.mlir.constant(10 : i32) : i32
  %4 = llvm.shl %2, %3 : i32
  %5 = llvm.getelementptr %arg0[%4] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %6 = llvm.load %5 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr<1>
  %7 = llvm.mlir.constant(4 : i32) : i32
  %8 = llvm.shl %1, %7 : i32
  %9 = llvm.getelementptr %5[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %10 = llvm.load %9 <alignment = 4> : !llvm.ptr<1> -> i32
  %11 = llvm.getelementptr %5[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %12 = llvm.load %11 <alignment = 4> : !llvm.ptr<1> -> i32
  llvm.br ^bb1(%8 : i32)
^bb1(%13: i32):  // 2 preds: ^bb0, ^bb3
  %14 = llvm.icmp "ult" %13, %10 : i32
  llvm.cond_br %14, ^bb2, ^bb4
^bb2:  // pred: ^bb1
  %15 = llvm.getelementptr %6[%13] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %16 = llvm.getelementptr %0[%13] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %17 = llvm.load %15 <alignment = 16> : !llvm.ptr<1> -> vector<4xi32>
  llvm.store %17, %16 <alignment = 16> : vector<4xi32>, !llvm.ptr<3>
  llvm.br ^bb3
^bb3:  // pred: ^bb2
  %18 = llvm.add %13, %12 : i32
  llvm.br ^bb1(%18 : i32)
^bb4:  // pred: ^bb1
  llvm.call_intrinsic "llvm.nvvm.fence.proxy.async"() : () -> ()
  %19 = llvm.mlir.constant(0 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.barrier.cta.sync.aligned.all"(%19) : (i32) -> ()
  %20 = llvm.mlir.constant(0 : i32) : i32
  %21 = llvm.icmp "eq" %1, %20 : i32
  llvm.cond_br %21, ^bb5, ^bb6
^bb5:  // pred: ^bb4
  %22 = llvm.getelementptr %5[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %23 = llvm.load %22 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %24 = llvm.getelementptr %5[32] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %25 = llvm.load %24 <alignment = 4> : !llvm.ptr<1> -> i32
  %26 = llvm.getelementptr %5[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %27 = llvm.load %26 <alignment = 4> : !llvm.ptr<1> -> i32
  %28 = llvm.getelementptr %0[%27] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %29 = llvm.getelementptr %5[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %30 = llvm.load %29 <alignment = 4> : !llvm.ptr<1> -> i32
  %31 = llvm.mlir.constant(0 : i32) : i32
  %32 = llvm.icmp "ne" %30, %31 : i32
  %33 = llvm.mlir.constant(128 : i32) : i32
  %34 = llvm.mlir.constant(128 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.fence.proxy.tensormap_generic.acquire.sys"(%23, %34) : (!llvm.ptr, i32) -> ()
  nvvm.cp.async.bulk.tensor.global.shared.cta %23, %28, box[%25] predicate = %32 : !llvm.ptr, <3>
  llvm.call_intrinsic "llvm.nvvm.cp.async.bulk.commit.group"() : () -> ()
  %35 = llvm.mlir.constant(0 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.cp.async.bulk.wait.group"(%35) : (i32) -> ()
  llvm.br ^bb6
^bb6:  // 2 preds: ^bb4, ^bb5
  llvm.return
}
END
cat > input.mlir <<'END'
hal.executable @e { hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #iree_gpu.target<arch = "sm_90", features = "+ptx83", wgp = <compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}>) {
hal.executable.export public @"kernel" ordinal(0) layout(#hal.pipeline.layout<bindings = []>) <workgroup_size = [128 : index, 1 : index, 1 : index]>
builtin.module {
llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = nvvm.read.ptx.sreg.tid.x : i32
  %2 = nvvm.read.ptx.sreg.ctaid.x : i32
  %3 = llvm.mlir.constant(10 : i32) : i32
  %4 = llvm.shl %2, %3 : i32
  %5 = llvm.getelementptr %arg0[%4] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %6 = llvm.load %5 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr<1>
  %7 = llvm.mlir.constant(4 : i32) : i32
  %8 = llvm.shl %1, %7 : i32
  %9 = llvm.getelementptr %5[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %10 = llvm.load %9 <alignment = 4> : !llvm.ptr<1> -> i32
  %11 = llvm.getelementptr %5[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %12 = llvm.load %11 <alignment = 4> : !llvm.ptr<1> -> i32
  llvm.br ^bb1(%8 : i32)
^bb1(%13: i32):  // 2 preds: ^bb0, ^bb3
  %14 = llvm.icmp "ult" %13, %10 : i32
  llvm.cond_br %14, ^bb2, ^bb4
^bb2:  // pred: ^bb1
  %15 = llvm.getelementptr %6[%13] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %16 = llvm.getelementptr %0[%13] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %17 = llvm.load %15 <alignment = 16> : !llvm.ptr<1> -> vector<4xi32>
  llvm.store %17, %16 <alignment = 16> : vector<4xi32>, !llvm.ptr<3>
  llvm.br ^bb3
^bb3:  // pred: ^bb2
  %18 = llvm.add %13, %12 : i32
  llvm.br ^bb1(%18 : i32)
^bb4:  // pred: ^bb1
  llvm.call_intrinsic "llvm.nvvm.fence.proxy.async"() : () -> ()
  %19 = llvm.mlir.constant(0 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.barrier.cta.sync.aligned.all"(%19) : (i32) -> ()
  %20 = llvm.mlir.constant(0 : i32) : i32
  %21 = llvm.icmp "eq" %1, %20 : i32
  llvm.cond_br %21, ^bb5, ^bb6
^bb5:  // pred: ^bb4
  %22 = llvm.getelementptr %5[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %23 = llvm.load %22 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %24 = llvm.getelementptr %5[32] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %25 = llvm.load %24 <alignment = 4> : !llvm.ptr<1> -> i32
  %26 = llvm.getelementptr %5[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %27 = llvm.load %26 <alignment = 4> : !llvm.ptr<1> -> i32
  %28 = llvm.getelementptr %0[%27] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %29 = llvm.getelementptr %5[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %30 = llvm.load %29 <alignment = 4> : !llvm.ptr<1> -> i32
  %31 = llvm.mlir.constant(0 : i32) : i32
  %32 = llvm.icmp "ne" %30, %31 : i32
  %33 = llvm.mlir.constant(128 : i32) : i32
  %34 = llvm.mlir.constant(128 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.fence.proxy.tensormap_generic.acquire.sys"(%23, %34) : (!llvm.ptr, i32) -> ()
  nvvm.cp.async.bulk.tensor.global.shared.cta %23, %28, box[%25] predicate = %32 : !llvm.ptr, <3>
  llvm.call_intrinsic "llvm.nvvm.cp.async.bulk.commit.group"() : () -> ()
  %35 = llvm.mlir.constant(0 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.cp.async.bulk.wait.group"(%35) : (i32) -> ()
  llvm.br ^bb6
^bb6:  // 2 preds: ^bb4, ^bb5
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
step ptxas '"$PTXAS" -arch=sm_90 -c output.ptx -o output.cubin'

# Wrong code has no message. This is the code that was wrong; read any other against the reference.
cat > wrong.ptx <<'END'
.version 8.3
.target sm_90
.address_size 64
.extern .shared .align 1024 .b8 arena[];

.visible .entry kernel(
	.param .u64 .ptr .global .align 1 kernel_param_0
)
{
	.reg .pred 	%p<3>;
	.reg .b32 	%r<12>;
	.reg .b64 	%rd<13>;
	ld.param::entry.b64 	%rd3, [kernel_param_0];
	mov.u32 	%r1, %tid.x;
	mov.u32 	%r4, %ctaid.x;
	shl.b32 	%r5, %r4, 10;
	cvt.s64.s32 	%rd4, %r5;
	add.s64 	%rd1, %rd3, %rd4;
	ld.global.b64 	%rd2, [%rd1];
	shl.b32 	%r11, %r1, 4;
	ld.global.b32 	%r2, [%rd1+8];
	ld.global.b32 	%r3, [%rd1+16];
	bra.uni 	$L__BB0_1;
$L__BB0_1:
	setp.ge.u32 	%p1, %r11, %r2;
	@%p1 bra 	$L__BB0_4;
	bra.uni 	$L__BB0_2;
$L__BB0_2:
	cvt.s64.s32 	%rd9, %r11;
	add.s64 	%rd10, %rd2, %rd9;
	mov.b64 	%rd11, arena;
	add.s64 	%rd12, %rd11, %rd9;
	ld.global.v4.b32 	{%r7, %r8, %r9, %r10}, [%rd10];
	st.shared.v4.b32 	[%rd12], {%r7, %r8, %r9, %r10};
	bra.uni 	$L__BB0_3;
$L__BB0_3:
	add.s32 	%r11, %r11, %r3;
	bra.uni 	$L__BB0_1;
$L__BB0_4:
	fence.proxy.async;
	bar.sync 	0;
	setp.ne.b32 	%p2, %r1, 0;
	@%p2 bra 	$L__BB0_6;
	bra.uni 	$L__BB0_5;
$L__BB0_5:
	ld.global.b64 	%rd5, [%rd1+24];
	ld.global.b32 	%r6, [%rd1+32];
	ld.global.s32 	%rd6, [%rd1+40];
	mov.b64 	%rd7, arena;
	add.s64 	%rd8, %rd7, %rd6;
	fence.proxy.tensormap::generic.acquire.sys [%rd5], 128;
	cp.async.bulk.tensor.1d.global.shared::cta.tile.bulk_group [%rd5, {%r6}], [%rd8];
	cp.async.bulk.commit_group;
	cp.async.bulk.wait_group 	0;
	bra.uni 	$L__BB0_6;
$L__BB0_6:
	ret;
}
END
code() { sed -En 's|//.*||; /\.(func|entry)/,$p' "$1" | tr -d ' \t\n'; }
[ ! -f output.ptx ] || cat output.ptx

if [ $failed = none ] && [ "$(code output.ptx)" = "$(code wrong.ptx)" ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
