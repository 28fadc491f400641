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
