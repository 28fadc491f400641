#!/bin/sh
# convert-nvvm-to-llvm miscompiles nvvm.cp.async.bulk.tensor.shared.cluster.global: cp.async.bulk.tensor has other qualifiers (group=2, predicate=loaded)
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
  %3 = llvm.mlir.constant(1 : i32) : i32
  %4 = llvm.and %2, %3 : i32
  %5 = llvm.mlir.constant(1 : i32) : i32
  %6 = llvm.lshr %2, %5 : i32
  %7 = llvm.mlir.constant(10 : i32) : i32
  %8 = llvm.shl %6, %7 : i32
  %9 = llvm.getelementptr %arg0[%8] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %10 = llvm.load %9 <alignment = 4> : !llvm.ptr<1> -> i32
  %11 = llvm.getelementptr %0[%10] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %12 = llvm.mlir.constant(0 : i32) : i32
  %13 = llvm.icmp "eq" %1, %12 : i32
  llvm.cond_br %13, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  %14 = llvm.ptrtoint %11 : !llvm.ptr<3> to i32
  llvm.inline_asm has_side_effects "mbarrier.init.shared::cta.b64 [$0], 1;", "r,~{memory}" %14 : (i32) -> ()
  nvvm.fence.mbarrier.init
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  %15 = llvm.getelementptr %9[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %16 = llvm.load %15 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr<1>
  %17 = llvm.getelementptr %9[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %18 = llvm.load %17 <alignment = 4> : !llvm.ptr<1> -> i32
  %19 = llvm.mul %4, %18 : i32
  %20 = llvm.getelementptr %16[%19] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %21 = llvm.mlir.constant(4 : i32) : i32
  %22 = llvm.shl %1, %21 : i32
  %23 = llvm.getelementptr %9[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %24 = llvm.load %23 <alignment = 4> : !llvm.ptr<1> -> i32
  %25 = llvm.getelementptr %9[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %26 = llvm.load %25 <alignment = 4> : !llvm.ptr<1> -> i32
  llvm.br ^bb3(%22 : i32)
^bb3(%27: i32):  // 2 preds: ^bb2, ^bb5
  %28 = llvm.icmp "ult" %27, %24 : i32
  llvm.cond_br %28, ^bb4, ^bb6
^bb4:  // pred: ^bb3
  %29 = llvm.getelementptr %20[%27] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %30 = llvm.getelementptr %0[%27] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %31 = llvm.load %29 <alignment = 16> : !llvm.ptr<1> -> vector<4xi32>
  llvm.store %31, %30 <alignment = 16> : vector<4xi32>, !llvm.ptr<3>
  llvm.br ^bb5
^bb5:  // pred: ^bb4
  %32 = llvm.add %27, %26 : i32
  llvm.br ^bb3(%32 : i32)
^bb6:  // pred: ^bb3
  nvvm.fence.proxy <async>
  nvvm.cluster.arrive aligned
  nvvm.cluster.wait aligned
  %33 = llvm.mlir.constant(0 : i32) : i32
  %34 = llvm.mlir.constant(0 : i32) : i32
  %35 = llvm.icmp "eq" %1, %34 : i32
  llvm.cond_br %35, ^bb7, ^bb10
^bb7:  // pred: ^bb6
  %36 = llvm.getelementptr %9[32] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %37 = llvm.load %36 <alignment = 4> : !llvm.ptr<1> -> i32
  %38 = llvm.getelementptr %9[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %39 = llvm.load %38 <alignment = 4> : !llvm.ptr<1> -> i32
  %40 = llvm.mul %39, %4 : i32
  %41 = llvm.add %37, %40 : i32
  %42 = llvm.ptrtoint %11 : !llvm.ptr<3> to i32
  %43 = llvm.inline_asm has_side_effects "mbarrier.arrive.expect_tx.shared::cta.b64 $0, [$1], $2;", "=l,r,r,~{memory}" %42, %41 : (i32, i32) -> i64
  %44 = llvm.mlir.constant(0 : i32) : i32
  %45 = llvm.icmp "eq" %4, %44 : i32
  llvm.cond_br %45, ^bb8, ^bb9
^bb8:  // pred: ^bb7
  %46 = llvm.getelementptr %9[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %47 = llvm.load %46 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %48 = llvm.getelementptr %9[56] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %49 = llvm.load %48 <alignment = 4> : !llvm.ptr<1> -> i32
  %50 = llvm.getelementptr %9[64] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %51 = llvm.load %50 <alignment = 4> : !llvm.ptr<1> -> i32
  %52 = llvm.getelementptr %0[%51] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %53 = llvm.addrspacecast %52 : !llvm.ptr<3> to !llvm.ptr<7>
  %54 = llvm.getelementptr %9[72] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %55 = llvm.load %54 <alignment = 4> : !llvm.ptr<1> -> i32
  %56 = llvm.mlir.constant(0 : i32) : i32
  %57 = llvm.icmp "ne" %55, %56 : i32
  %58 = llvm.mlir.constant(128 : i32) : i32
  nvvm.fence.proxy.acquire sys %47, %58
  nvvm.cp.async.bulk.tensor.shared.cluster.global %53, %47, %11, box[%49] predicate = %57 group = cta_2 : !llvm.ptr<7>, !llvm.ptr
  %59 = llvm.ptrtoint %11 : !llvm.ptr<3> to i32
  llvm.inline_asm has_side_effects "{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [$0], $1, 1000; @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, 1048576; @done bra again; trap; end: }", "r,r,~{memory}" %59, %33 : (i32, i32) -> ()
  llvm.br ^bb9
^bb9:  // 2 preds: ^bb7, ^bb8
  llvm.br ^bb10
^bb10:  // 2 preds: ^bb6, ^bb9
  %60 = llvm.ptrtoint %11 : !llvm.ptr<3> to i32
  llvm.inline_asm has_side_effects "{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [$0], $1, 1000; @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, 1048576; @done bra again; trap; end: }", "r,r,~{memory}" %60, %33 : (i32, i32) -> ()
  nvvm.cluster.arrive aligned
  nvvm.cluster.wait aligned
  %61 = llvm.getelementptr %9[80] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %62 = llvm.load %61 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr<1>
  %63 = llvm.getelementptr %9[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %64 = llvm.load %63 <alignment = 4> : !llvm.ptr<1> -> i32
  %65 = llvm.mul %4, %64 : i32
  %66 = llvm.getelementptr %62[%65] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %67 = llvm.mlir.constant(4 : i32) : i32
  %68 = llvm.shl %1, %67 : i32
  %69 = llvm.getelementptr %9[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %70 = llvm.load %69 <alignment = 4> : !llvm.ptr<1> -> i32
  %71 = llvm.getelementptr %9[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %72 = llvm.load %71 <alignment = 4> : !llvm.ptr<1> -> i32
  llvm.br ^bb11(%68 : i32)
^bb11(%73: i32):  // 2 preds: ^bb10, ^bb13
  %74 = llvm.icmp "ult" %73, %70 : i32
  llvm.cond_br %74, ^bb12, ^bb14
^bb12:  // pred: ^bb11
  %75 = llvm.getelementptr %0[%73] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %76 = llvm.getelementptr %66[%73] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %77 = llvm.load %75 <alignment = 16> : !llvm.ptr<3> -> vector<4xi32>
  llvm.store %77, %76 <alignment = 16> : vector<4xi32>, !llvm.ptr<1>
  llvm.br ^bb13
^bb13:  // pred: ^bb12
  %78 = llvm.add %73, %72 : i32
  llvm.br ^bb11(%78 : i32)
^bb14:  // pred: ^bb11
  llvm.return
}
END
cat > input.mlir <<'END'
hal.executable @e { hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #iree_gpu.target<arch = "sm_100a", features = "+ptx86", wgp = <compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}>) {
hal.executable.export public @"kernel" ordinal(0) layout(#hal.pipeline.layout<bindings = []>) <workgroup_size = [128 : index, 1 : index, 1 : index]>
builtin.module {
llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = nvvm.read.ptx.sreg.tid.x : i32
  %2 = nvvm.read.ptx.sreg.ctaid.x : i32
  %3 = llvm.mlir.constant(1 : i32) : i32
  %4 = llvm.and %2, %3 : i32
  %5 = llvm.mlir.constant(1 : i32) : i32
  %6 = llvm.lshr %2, %5 : i32
  %7 = llvm.mlir.constant(10 : i32) : i32
  %8 = llvm.shl %6, %7 : i32
  %9 = llvm.getelementptr %arg0[%8] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %10 = llvm.load %9 <alignment = 4> : !llvm.ptr<1> -> i32
  %11 = llvm.getelementptr %0[%10] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %12 = llvm.mlir.constant(0 : i32) : i32
  %13 = llvm.icmp "eq" %1, %12 : i32
  llvm.cond_br %13, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  %14 = llvm.ptrtoint %11 : !llvm.ptr<3> to i32
  llvm.inline_asm has_side_effects "mbarrier.init.shared::cta.b64 [$0], 1;", "r,~{memory}" %14 : (i32) -> ()
  nvvm.fence.mbarrier.init
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  %15 = llvm.getelementptr %9[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %16 = llvm.load %15 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr<1>
  %17 = llvm.getelementptr %9[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %18 = llvm.load %17 <alignment = 4> : !llvm.ptr<1> -> i32
  %19 = llvm.mul %4, %18 : i32
  %20 = llvm.getelementptr %16[%19] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %21 = llvm.mlir.constant(4 : i32) : i32
  %22 = llvm.shl %1, %21 : i32
  %23 = llvm.getelementptr %9[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %24 = llvm.load %23 <alignment = 4> : !llvm.ptr<1> -> i32
  %25 = llvm.getelementptr %9[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %26 = llvm.load %25 <alignment = 4> : !llvm.ptr<1> -> i32
  llvm.br ^bb3(%22 : i32)
^bb3(%27: i32):  // 2 preds: ^bb2, ^bb5
  %28 = llvm.icmp "ult" %27, %24 : i32
  llvm.cond_br %28, ^bb4, ^bb6
^bb4:  // pred: ^bb3
  %29 = llvm.getelementptr %20[%27] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %30 = llvm.getelementptr %0[%27] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %31 = llvm.load %29 <alignment = 16> : !llvm.ptr<1> -> vector<4xi32>
  llvm.store %31, %30 <alignment = 16> : vector<4xi32>, !llvm.ptr<3>
  llvm.br ^bb5
^bb5:  // pred: ^bb4
  %32 = llvm.add %27, %26 : i32
  llvm.br ^bb3(%32 : i32)
^bb6:  // pred: ^bb3
  nvvm.fence.proxy <async>
  nvvm.cluster.arrive aligned
  nvvm.cluster.wait aligned
  %33 = llvm.mlir.constant(0 : i32) : i32
  %34 = llvm.mlir.constant(0 : i32) : i32
  %35 = llvm.icmp "eq" %1, %34 : i32
  llvm.cond_br %35, ^bb7, ^bb10
^bb7:  // pred: ^bb6
  %36 = llvm.getelementptr %9[32] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %37 = llvm.load %36 <alignment = 4> : !llvm.ptr<1> -> i32
  %38 = llvm.getelementptr %9[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %39 = llvm.load %38 <alignment = 4> : !llvm.ptr<1> -> i32
  %40 = llvm.mul %39, %4 : i32
  %41 = llvm.add %37, %40 : i32
  %42 = llvm.ptrtoint %11 : !llvm.ptr<3> to i32
  %43 = llvm.inline_asm has_side_effects "mbarrier.arrive.expect_tx.shared::cta.b64 $0, [$1], $2;", "=l,r,r,~{memory}" %42, %41 : (i32, i32) -> i64
  %44 = llvm.mlir.constant(0 : i32) : i32
  %45 = llvm.icmp "eq" %4, %44 : i32
  llvm.cond_br %45, ^bb8, ^bb9
^bb8:  // pred: ^bb7
  %46 = llvm.getelementptr %9[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %47 = llvm.load %46 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %48 = llvm.getelementptr %9[56] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %49 = llvm.load %48 <alignment = 4> : !llvm.ptr<1> -> i32
  %50 = llvm.getelementptr %9[64] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %51 = llvm.load %50 <alignment = 4> : !llvm.ptr<1> -> i32
  %52 = llvm.getelementptr %0[%51] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %53 = llvm.addrspacecast %52 : !llvm.ptr<3> to !llvm.ptr<7>
  %54 = llvm.getelementptr %9[72] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %55 = llvm.load %54 <alignment = 4> : !llvm.ptr<1> -> i32
  %56 = llvm.mlir.constant(0 : i32) : i32
  %57 = llvm.icmp "ne" %55, %56 : i32
  %58 = llvm.mlir.constant(128 : i32) : i32
  nvvm.fence.proxy.acquire sys %47, %58
  nvvm.cp.async.bulk.tensor.shared.cluster.global %53, %47, %11, box[%49] predicate = %57 group = cta_2 : !llvm.ptr<7>, !llvm.ptr
  %59 = llvm.ptrtoint %11 : !llvm.ptr<3> to i32
  llvm.inline_asm has_side_effects "{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [$0], $1, 1000; @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, 1048576; @done bra again; trap; end: }", "r,r,~{memory}" %59, %33 : (i32, i32) -> ()
  llvm.br ^bb9
^bb9:  // 2 preds: ^bb7, ^bb8
  llvm.br ^bb10
^bb10:  // 2 preds: ^bb6, ^bb9
  %60 = llvm.ptrtoint %11 : !llvm.ptr<3> to i32
  llvm.inline_asm has_side_effects "{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [$0], $1, 1000; @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, 1048576; @done bra again; trap; end: }", "r,r,~{memory}" %60, %33 : (i32, i32) -> ()
  nvvm.cluster.arrive aligned
  nvvm.cluster.wait aligned
  %61 = llvm.getelementptr %9[80] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %62 = llvm.load %61 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr<1>
  %63 = llvm.getelementptr %9[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %64 = llvm.load %63 <alignment = 4> : !llvm.ptr<1> -> i32
  %65 = llvm.mul %4, %64 : i32
  %66 = llvm.getelementptr %62[%65] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %67 = llvm.mlir.constant(4 : i32) : i32
  %68 = llvm.shl %1, %67 : i32
  %69 = llvm.getelementptr %9[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %70 = llvm.load %69 <alignment = 4> : !llvm.ptr<1> -> i32
  %71 = llvm.getelementptr %9[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %72 = llvm.load %71 <alignment = 4> : !llvm.ptr<1> -> i32
  llvm.br ^bb11(%68 : i32)
^bb11(%73: i32):  // 2 preds: ^bb10, ^bb13
  %74 = llvm.icmp "ult" %73, %70 : i32
  llvm.cond_br %74, ^bb12, ^bb14
^bb12:  // pred: ^bb11
  %75 = llvm.getelementptr %0[%73] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %76 = llvm.getelementptr %66[%73] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %77 = llvm.load %75 <alignment = 16> : !llvm.ptr<3> -> vector<4xi32>
  llvm.store %77, %76 <alignment = 16> : vector<4xi32>, !llvm.ptr<1>
  llvm.br ^bb13
^bb13:  // pred: ^bb12
  %78 = llvm.add %73, %72 : i32
  llvm.br ^bb11(%78 : i32)
^bb14:  // pred: ^bb11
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
step ptxas '"$PTXAS" -arch=sm_100a -c output.ptx -o output.cubin'

# Wrong code has no message. This is the code that was wrong; read any other against the reference.
cat > wrong.ptx <<'END'
.version 8.6
.target sm_100a
.address_size 64
.extern .shared .align 1024 .b8 arena[];

.visible .entry kernel(
	.param .u64 .ptr .global .align 1 kernel_param_0
)
{
	.reg .pred 	%p<7>;
	.reg .b32 	%r<26>;
	.reg .b64 	%rd<32>;
	ld.param::entry.b64 	%rd5, [kernel_param_0];
	mov.u32 	%r1, %tid.x;
	mov.u32 	%r7, %ctaid.x;
	and.b32 	%r2, %r7, 1;
	shl.b32 	%r8, %r7, 9;
	and.b32 	%r9, %r8, -1024;
	cvt.s64.s32 	%rd6, %r9;
	add.s64 	%rd1, %rd5, %rd6;
	ld.global.s32 	%rd7, [%rd1];
	mov.b64 	%rd8, arena;
	add.s64 	%rd2, %rd8, %rd7;
	setp.ne.b32 	%p1, %r1, 0;
	@%p1 bra 	$L__BB0_2;
	bra.uni 	$L__BB0_1;
$L__BB0_1:
	cvt.u32.u64 	%r10, %rd2;
	mbarrier.init.shared::cta.b64 [%r10], 1;
	fence.mbarrier_init.release.cluster;
	bra.uni 	$L__BB0_2;
$L__BB0_2:
	ld.global.b64 	%rd9, [%rd1+8];
	ld.global.b32 	%r3, [%rd1+16];
	mul.lo.s32 	%r11, %r2, %r3;
	cvt.s64.s32 	%rd10, %r11;
	add.s64 	%rd3, %rd9, %rd10;
	shl.b32 	%r24, %r1, 4;
	ld.global.b32 	%r4, [%rd1+24];
	bra.uni 	$L__BB0_3;
$L__BB0_3:
	setp.ge.u32 	%p2, %r24, %r3;
	@%p2 bra 	$L__BB0_6;
	bra.uni 	$L__BB0_4;
$L__BB0_4:
	cvt.s64.s32 	%rd26, %r24;
	add.s64 	%rd27, %rd3, %rd26;
	mov.b64 	%rd28, arena;
	add.s64 	%rd29, %rd28, %rd26;
	ld.global.v2.b64 	{%rd30, %rd31}, [%rd27];
	st.shared.v2.b64 	[%rd29], {%rd30, %rd31};
	bra.uni 	$L__BB0_5;
$L__BB0_5:
	add.s32 	%r24, %r24, %r4;
	bra.uni 	$L__BB0_3;
$L__BB0_6:
	fence.proxy.async;
	barrier.cluster.arrive.aligned;
	barrier.cluster.wait.aligned;
	setp.ne.b32 	%p3, %r1, 0;
	@%p3 bra 	$L__BB0_10;
	bra.uni 	$L__BB0_7;
$L__BB0_7:
	ld.global.b32 	%r14, [%rd1+32];
	ld.global.b32 	%r15, [%rd1+40];
	mul.lo.s32 	%r16, %r15, %r2;
	add.s32 	%r13, %r14, %r16;
	cvt.u32.u64 	%r12, %rd2;
	mbarrier.arrive.expect_tx.shared::cta.b64 %rd11, [%r12], %r13;
	setp.ne.b32 	%p4, %r2, 0;
	@%p4 bra 	$L__BB0_9;
	bra.uni 	$L__BB0_8;
$L__BB0_8:
	ld.global.b64 	%rd13, [%rd1+48];
	ld.global.b32 	%r17, [%rd1+56];
	ld.global.s32 	%rd14, [%rd1+64];
	mov.b64 	%rd15, arena;
	add.s64 	%rd16, %rd15, %rd14;
	cvta.shared.u64 	%rd17, %rd16;
	cvta.to.shared::cluster.u64 	%rd12, %rd17;
	ld.global.b32 	%r20, [%rd1+72];
	setp.ne.b32 	%p5, %r20, 0;
	fence.proxy.tensormap::generic.acquire.sys [%rd13], 128;
	cvt.u32.u64 	%r18, %rd2;
	@%p5 cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%rd12], [%rd13, {%r17} ], [%r18];
	mov.b32 	%r19, 0;
	{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%r18], %r19, 1000; @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, 1048576; @done bra again; trap; end: }
	bra.uni 	$L__BB0_9;
$L__BB0_9:
	bra.uni 	$L__BB0_10;
$L__BB0_10:
	cvt.u32.u64 	%r21, %rd2;
	mov.b32 	%r22, 0;
	{ .reg .pred done; .reg .b32 tries; mov.b32 tries, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%r21], %r22, 1000; @done bra end; add.u32 tries, tries, 1; setp.lt.u32 done, tries, 1048576; @done bra again; trap; end: }
	barrier.cluster.arrive.aligned;
	barrier.cluster.wait.aligned;
	ld.global.b64 	%rd18, [%rd1+80];
	ld.global.b32 	%r5, [%rd1+16];
	mul.lo.s32 	%r23, %r2, %r5;
	cvt.s64.s32 	%rd19, %r23;
	add.s64 	%rd4, %rd18, %rd19;
	shl.b32 	%r25, %r1, 4;
	ld.global.b32 	%r6, [%rd1+24];
	bra.uni 	$L__BB0_11;
$L__BB0_11:
	setp.ge.u32 	%p6, %r25, %r5;
	@%p6 bra 	$L__BB0_14;
	bra.uni 	$L__BB0_12;
$L__BB0_12:
	cvt.s64.s32 	%rd20, %r25;
	mov.b64 	%rd21, arena;
	add.s64 	%rd22, %rd21, %rd20;
	add.s64 	%rd23, %rd4, %rd20;
	ld.shared.v2.b64 	{%rd24, %rd25}, [%rd22];
	st.global.v2.b64 	[%rd23], {%rd24, %rd25};
	bra.uni 	$L__BB0_13;
$L__BB0_13:
	add.s32 	%r25, %r25, %r6;
	bra.uni 	$L__BB0_11;
$L__BB0_14:
	ret;
}
END
code() { sed -En 's|//.*||; /\.(func|entry)/,$p' "$1" | tr -d ' \t\n'; }
[ ! -f output.ptx ] || cat output.ptx

if [ $failed = none ] && [ "$(code output.ptx)" = "$(code wrong.ptx)" ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
