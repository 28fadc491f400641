// RUN: mlir-opt < %s | mlir-opt --convert-nvvm-to-llvm | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx86 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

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
