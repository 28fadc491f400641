// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | opt -O2 -S -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx94 | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx94 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> i32
  %2 = llvm.getelementptr %arg0[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 : !llvm.ptr<1> -> i32
  %4 = llvm.getelementptr %arg0[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %5 = llvm.load %4 : !llvm.ptr<1> -> i32
  %6 = llvm.getelementptr %arg0[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %7 = llvm.load %6 : !llvm.ptr<1> -> i32
  %8 = nvvm.read.ptx.sreg.tid.x : i32
  %9 = llvm.mlir.constant(5 : i32) : i32
  %10 = llvm.icmp "ult" %8, %9 : i32
  llvm.cond_br %10, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  llvm.store volatile %8, %arg0 : i32, !llvm.ptr<1>
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  %11 = llvm.call_intrinsic "llvm.nvvm.mma.m8n8k16.row.col.s8"(%1, %3, %5, %7) : (i32, i32, i32, i32) -> !llvm.struct<(i32, i32)>
  llvm.store volatile %11, %arg0 : !llvm.struct<(i32, i32)>, !llvm.ptr<1>
  llvm.cond_br %10, ^bb3, ^bb4
^bb3:  // pred: ^bb2
  llvm.store volatile %8, %arg0 : i32, !llvm.ptr<1>
  llvm.br ^bb4
^bb4:  // 2 preds: ^bb2, ^bb3
  llvm.return
}
