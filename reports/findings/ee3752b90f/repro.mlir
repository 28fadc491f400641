// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx83 -o %t.ptx
// RUN: ptxas -arch=sm_90 -c %t.ptx -o %t.cubin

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
