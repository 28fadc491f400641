#!/bin/sh
# The MLIR translator miscompiles nvvm.cp.async.bulk.tensor.shared.cluster.global: cp.async.bulk.tensor runs where it must not (predicate=loaded)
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
  %6 = llvm.load %5 <alignment = 4> : !llvm.ptr<1> -> i32
  %7 = llvm.getelementptr %0[%6] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %8 = llvm.mlir.constant(0 : i32) : i32
  %9 = llvm.icmp "eq" %1, %8 : i32
  llvm.cond_br %9, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  %10 = llvm.ptrtoint %7 : !llvm.ptr<3> to i32
  llvm.inline_asm has_side_effects "mbarrier.init.shared::cta.b64 [$0], 1;", "r,~{memory}" %10 : (i32) -> ()
  llvm.call_intrinsic "llvm.nvvm.fence.mbarrier_init.release.cluster"() : () -> ()
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  %11 = llvm.getelementptr %5[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %12 = llvm.load %11 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr<1>
  %13 = llvm.mlir.constant(4 : i32) : i32
  %14 = llvm.shl %1, %13 : i32
  %15 = llvm.getelementptr %5[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %16 = llvm.load %15 <alignment = 4> : !llvm.ptr<1> -> i32
  %17 = llvm.getelementptr %5[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %18 = llvm.load %17 <alignment = 4> : !llvm.ptr<1> -> i32
  llvm.br ^bb3(%14 : i32)
^bb3(%19: i32):  // 2 preds: ^bb2, ^bb5
  %20 = llvm.icmp "ult" %19, %16 : i32
  llvm.cond_br %20, ^bb4, ^bb6
^bb4:  // pred: ^bb3
  %21 = llvm.getelementptr %12[%19] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %22 = llvm.getelementptr %0[%19] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %23 = llvm.load %21 <alignment = 16> : !llvm.ptr<1> -> vector<4xi32>
  llvm.store %23, %22 <alignment = 16> : vector<4xi32>, !llvm.ptr<3>
  llvm.br ^bb5
^bb5:  // pred: ^bb4
  %24 = llvm.add %19, %18 : i32
  llvm.br ^bb3(%24 : i32)
^bb6:  // pred: ^bb3
  llvm.call_intrinsic "llvm.nvvm.fence.proxy.async"() : () -> ()
  %25 = llvm.mlir.constant(0 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.barrier.cta.sync.aligned.all"(%25) : (i32) -> ()
  %26 = llvm.mlir.constant(0 : i32) : i32
  %27 = llvm.mlir.constant(0 : i32) : i32
  %28 = llvm.icmp "eq" %1, %27 : i32
  llvm.cond_br %28, ^bb7, ^bb8
^bb7:  // pred: ^bb6
  %29 = llvm.getelementptr %5[32] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %30 = llvm.load %29 <alignment = 4> : !llvm.ptr<1> -> i32
  %31 = llvm.ptrtoint %7 : !llvm.ptr<3> to i32
  %32 = llvm.inline_asm has_side_effects "mbarrier.arrive.expect_tx.shared::cta.b64 $0, [$1], $2;", "=l,r,r,~{memory}" %31, %30 : (i32, i32) -> i64
  %33 = llvm.getelementptr %5[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %34 = llvm.load %33 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %35 = llvm.getelementptr %5[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %36 = llvm.load %35 <alignment = 4> : !llvm.ptr<1> -> i32
  %37 = llvm.getelementptr %5[56] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %38 = llvm.load %37 <alignment = 4> : !llvm.ptr<1> -> i32
  %39 = llvm.getelementptr %0[%38] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %40 = llvm.addrspacecast %39 : !llvm.ptr<3> to !llvm.ptr<7>
  %41 = llvm.getelementptr %5[64] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %42 = llvm.load %41 <alignment = 4> : !llvm.ptr<1> -> i32
  %43 = llvm.mlir.constant(0 : i32) : i32
  %44 = llvm.icmp "ne" %42, %43 : i32
  %45 = llvm.mlir.constant(128 : i32) : i32
  %46 = llvm.mlir.constant(128 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.fence.proxy.tensormap_generic.acquire.sys"(%34, %46) : (!llvm.ptr, i32) -> ()
  nvvm.cp.async.bulk.tensor.shared.cluster.global %40, %34, %7, box[%36] predicate = %44 : !llvm.ptr<7>, !llvm.ptr
  %47 = llvm.ptrtoint %7 : !llvm.ptr<3> to i32
  llvm.inline_asm has_side_effects "{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [$0], $1, 1000; @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, 1048576; @done bra again; trap; end: }", "r,r,~{memory}" %47, %26 : (i32, i32) -> ()
  llvm.br ^bb8
^bb8:  // 2 preds: ^bb6, ^bb7
  %48 = llvm.ptrtoint %7 : !llvm.ptr<3> to i32
  llvm.inline_asm has_side_effects "{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [$0], $1, 1000; @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, 1048576; @done bra again; trap; end: }", "r,r,~{memory}" %48, %26 : (i32, i32) -> ()
  %49 = llvm.mlir.constant(0 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.barrier.cta.sync.aligned.all"(%49) : (i32) -> ()
  %50 = llvm.getelementptr %5[80] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %51 = llvm.load %50 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr<1>
  %52 = llvm.mlir.constant(4 : i32) : i32
  %53 = llvm.shl %1, %52 : i32
  %54 = llvm.getelementptr %5[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %55 = llvm.load %54 <alignment = 4> : !llvm.ptr<1> -> i32
  %56 = llvm.getelementptr %5[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %57 = llvm.load %56 <alignment = 4> : !llvm.ptr<1> -> i32
  llvm.br ^bb9(%53 : i32)
^bb9(%58: i32):  // 2 preds: ^bb8, ^bb11
  %59 = llvm.icmp "ult" %58, %55 : i32
  llvm.cond_br %59, ^bb10, ^bb12
^bb10:  // pred: ^bb9
  %60 = llvm.getelementptr %0[%58] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %61 = llvm.getelementptr %51[%58] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %62 = llvm.load %60 <alignment = 16> : !llvm.ptr<3> -> vector<4xi32>
  llvm.store %62, %61 <alignment = 16> : vector<4xi32>, !llvm.ptr<1>
  llvm.br ^bb11
^bb11:  // pred: ^bb10
  %63 = llvm.add %58, %57 : i32
  llvm.br ^bb9(%63 : i32)
^bb12:  // pred: ^bb9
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
  %6 = llvm.load %5 <alignment = 4> : !llvm.ptr<1> -> i32
  %7 = llvm.getelementptr %0[%6] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %8 = llvm.mlir.constant(0 : i32) : i32
  %9 = llvm.icmp "eq" %1, %8 : i32
  llvm.cond_br %9, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  %10 = llvm.ptrtoint %7 : !llvm.ptr<3> to i32
  llvm.inline_asm has_side_effects "mbarrier.init.shared::cta.b64 [$0], 1;", "r,~{memory}" %10 : (i32) -> ()
  llvm.call_intrinsic "llvm.nvvm.fence.mbarrier_init.release.cluster"() : () -> ()
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  %11 = llvm.getelementptr %5[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %12 = llvm.load %11 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr<1>
  %13 = llvm.mlir.constant(4 : i32) : i32
  %14 = llvm.shl %1, %13 : i32
  %15 = llvm.getelementptr %5[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %16 = llvm.load %15 <alignment = 4> : !llvm.ptr<1> -> i32
  %17 = llvm.getelementptr %5[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %18 = llvm.load %17 <alignment = 4> : !llvm.ptr<1> -> i32
  llvm.br ^bb3(%14 : i32)
^bb3(%19: i32):  // 2 preds: ^bb2, ^bb5
  %20 = llvm.icmp "ult" %19, %16 : i32
  llvm.cond_br %20, ^bb4, ^bb6
^bb4:  // pred: ^bb3
  %21 = llvm.getelementptr %12[%19] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %22 = llvm.getelementptr %0[%19] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %23 = llvm.load %21 <alignment = 16> : !llvm.ptr<1> -> vector<4xi32>
  llvm.store %23, %22 <alignment = 16> : vector<4xi32>, !llvm.ptr<3>
  llvm.br ^bb5
^bb5:  // pred: ^bb4
  %24 = llvm.add %19, %18 : i32
  llvm.br ^bb3(%24 : i32)
^bb6:  // pred: ^bb3
  llvm.call_intrinsic "llvm.nvvm.fence.proxy.async"() : () -> ()
  %25 = llvm.mlir.constant(0 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.barrier.cta.sync.aligned.all"(%25) : (i32) -> ()
  %26 = llvm.mlir.constant(0 : i32) : i32
  %27 = llvm.mlir.constant(0 : i32) : i32
  %28 = llvm.icmp "eq" %1, %27 : i32
  llvm.cond_br %28, ^bb7, ^bb8
^bb7:  // pred: ^bb6
  %29 = llvm.getelementptr %5[32] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %30 = llvm.load %29 <alignment = 4> : !llvm.ptr<1> -> i32
  %31 = llvm.ptrtoint %7 : !llvm.ptr<3> to i32
  %32 = llvm.inline_asm has_side_effects "mbarrier.arrive.expect_tx.shared::cta.b64 $0, [$1], $2;", "=l,r,r,~{memory}" %31, %30 : (i32, i32) -> i64
  %33 = llvm.getelementptr %5[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %34 = llvm.load %33 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %35 = llvm.getelementptr %5[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %36 = llvm.load %35 <alignment = 4> : !llvm.ptr<1> -> i32
  %37 = llvm.getelementptr %5[56] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %38 = llvm.load %37 <alignment = 4> : !llvm.ptr<1> -> i32
  %39 = llvm.getelementptr %0[%38] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %40 = llvm.addrspacecast %39 : !llvm.ptr<3> to !llvm.ptr<7>
  %41 = llvm.getelementptr %5[64] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %42 = llvm.load %41 <alignment = 4> : !llvm.ptr<1> -> i32
  %43 = llvm.mlir.constant(0 : i32) : i32
  %44 = llvm.icmp "ne" %42, %43 : i32
  %45 = llvm.mlir.constant(128 : i32) : i32
  %46 = llvm.mlir.constant(128 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.fence.proxy.tensormap_generic.acquire.sys"(%34, %46) : (!llvm.ptr, i32) -> ()
  nvvm.cp.async.bulk.tensor.shared.cluster.global %40, %34, %7, box[%36] predicate = %44 : !llvm.ptr<7>, !llvm.ptr
  %47 = llvm.ptrtoint %7 : !llvm.ptr<3> to i32
  llvm.inline_asm has_side_effects "{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [$0], $1, 1000; @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, 1048576; @done bra again; trap; end: }", "r,r,~{memory}" %47, %26 : (i32, i32) -> ()
  llvm.br ^bb8
^bb8:  // 2 preds: ^bb6, ^bb7
  %48 = llvm.ptrtoint %7 : !llvm.ptr<3> to i32
  llvm.inline_asm has_side_effects "{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [$0], $1, 1000; @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, 1048576; @done bra again; trap; end: }", "r,r,~{memory}" %48, %26 : (i32, i32) -> ()
  %49 = llvm.mlir.constant(0 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.barrier.cta.sync.aligned.all"(%49) : (i32) -> ()
  %50 = llvm.getelementptr %5[80] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %51 = llvm.load %50 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr<1>
  %52 = llvm.mlir.constant(4 : i32) : i32
  %53 = llvm.shl %1, %52 : i32
  %54 = llvm.getelementptr %5[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %55 = llvm.load %54 <alignment = 4> : !llvm.ptr<1> -> i32
  %56 = llvm.getelementptr %5[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %57 = llvm.load %56 <alignment = 4> : !llvm.ptr<1> -> i32
  llvm.br ^bb9(%53 : i32)
^bb9(%58: i32):  // 2 preds: ^bb8, ^bb11
  %59 = llvm.icmp "ult" %58, %55 : i32
  llvm.cond_br %59, ^bb10, ^bb12
^bb10:  // pred: ^bb9
  %60 = llvm.getelementptr %0[%58] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %61 = llvm.getelementptr %51[%58] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %62 = llvm.load %60 <alignment = 16> : !llvm.ptr<3> -> vector<4xi32>
  llvm.store %62, %61 <alignment = 16> : vector<4xi32>, !llvm.ptr<1>
  llvm.br ^bb11
^bb11:  // pred: ^bb10
  %63 = llvm.add %58, %57 : i32
  llvm.br ^bb9(%63 : i32)
^bb12:  // pred: ^bb9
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
	.reg .pred 	%p<5>;
	.reg .b32 	%r<25>;
	.reg .b64 	%rd<24>;
	ld.param::entry.b64 	%rd5, [kernel_param_0];
	mov.u32 	%r1, %tid.x;
	mov.u32 	%r6, %ctaid.x;
	shl.b32 	%r7, %r6, 10;
	cvt.s64.s32 	%rd6, %r7;
	add.s64 	%rd1, %rd5, %rd6;
	ld.global.s32 	%rd7, [%rd1];
	mov.b64 	%rd8, arena;
	add.s64 	%rd2, %rd8, %rd7;
	setp.ne.b32 	%p1, %r1, 0;
	@%p1 bra 	$L__BB0_2;
	bra.uni 	$L__BB0_1;
$L__BB0_1:
	cvt.u32.u64 	%r8, %rd2;
	mbarrier.init.shared::cta.b64 [%r8], 1;
	fence.mbarrier_init.release.cluster;
	bra.uni 	$L__BB0_2;
$L__BB0_2:
	ld.global.b64 	%rd3, [%rd1+8];
	shl.b32 	%r23, %r1, 4;
	ld.global.b32 	%r2, [%rd1+16];
	ld.global.b32 	%r3, [%rd1+24];
	bra.uni 	$L__BB0_3;
$L__BB0_3:
	setp.ge.u32 	%p2, %r23, %r2;
	@%p2 bra 	$L__BB0_6;
	bra.uni 	$L__BB0_4;
$L__BB0_4:
	cvt.s64.s32 	%rd20, %r23;
	add.s64 	%rd21, %rd3, %rd20;
	mov.b64 	%rd22, arena;
	add.s64 	%rd23, %rd22, %rd20;
	ld.global.v4.b32 	{%r19, %r20, %r21, %r22}, [%rd21];
	st.shared.v4.b32 	[%rd23], {%r19, %r20, %r21, %r22};
	bra.uni 	$L__BB0_5;
$L__BB0_5:
	add.s32 	%r23, %r23, %r3;
	bra.uni 	$L__BB0_3;
$L__BB0_6:
	fence.proxy.async;
	bar.sync 	0;
	setp.ne.b32 	%p3, %r1, 0;
	@%p3 bra 	$L__BB0_8;
	bra.uni 	$L__BB0_7;
$L__BB0_7:
	ld.global.b32 	%r10, [%rd1+32];
	cvt.u32.u64 	%r9, %rd2;
	mbarrier.arrive.expect_tx.shared::cta.b64 %rd9, [%r9], %r10;
	ld.global.b64 	%rd10, [%rd1+40];
	ld.global.b32 	%r12, [%rd1+48];
	ld.global.s32 	%rd11, [%rd1+56];
	mov.b64 	%rd12, arena;
	add.s64 	%rd13, %rd12, %rd11;
	cvta.shared.u64 	%rd14, %rd13;
	cvta.to.shared::cluster.u64 	%rd15, %rd14;
	fence.proxy.tensormap::generic.acquire.sys [%rd10], 128;
	cp.async.bulk.tensor.1d.shared::cluster.global.tile.mbarrier::complete_tx::bytes [%rd15], [%rd10, {%r12}], [%rd2];
	mov.b32 	%r11, 0;
	{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%r9], %r11, 1000; @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, 1048576; @done bra again; trap; end: }
	bra.uni 	$L__BB0_8;
$L__BB0_8:
	cvt.u32.u64 	%r13, %rd2;
	mov.b32 	%r14, 0;
	{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%r13], %r14, 1000; @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, 1048576; @done bra again; trap; end: }
	bar.sync 	0;
	ld.global.b64 	%rd4, [%rd1+80];
	shl.b32 	%r24, %r1, 4;
	ld.global.b32 	%r4, [%rd1+16];
	ld.global.b32 	%r5, [%rd1+24];
	bra.uni 	$L__BB0_9;
$L__BB0_9:
	setp.ge.u32 	%p4, %r24, %r4;
	@%p4 bra 	$L__BB0_12;
	bra.uni 	$L__BB0_10;
$L__BB0_10:
	cvt.s64.s32 	%rd16, %r24;
	mov.b64 	%rd17, arena;
	add.s64 	%rd18, %rd17, %rd16;
	add.s64 	%rd19, %rd4, %rd16;
	ld.shared.v4.b32 	{%r15, %r16, %r17, %r18}, [%rd18];
	st.global.v4.b32 	[%rd19], {%r15, %r16, %r17, %r18};
	bra.uni 	$L__BB0_11;
$L__BB0_11:
	add.s32 	%r24, %r24, %r5;
	bra.uni 	$L__BB0_9;
$L__BB0_12:
	ret;
}
END
code() { sed -En 's|//.*||; /\.(func|entry)/,$p' "$1" | tr -d ' \t\n'; }
[ ! -f output.ptx ] || cat output.ptx

if [ $failed = none ] && [ "$(code output.ptx)" = "$(code wrong.ptx)" ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
