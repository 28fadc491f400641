// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | opt -O2 -S -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx88 | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx88 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> !llvm.ptr<3>
  %2 = nvvm.read.ptx.sreg.tid.x : i32
  %3 = llvm.mlir.constant(5 : i32) : i32
  %4 = llvm.icmp "ult" %2, %3 : i32
  llvm.cond_br %4, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  llvm.store volatile %2, %arg0 : i32, !llvm.ptr<1>
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  %5 = nvvm.ldmatrix %1 {layout = #nvvm.mma_layout<row>, num = 1 : i32} : (!llvm.ptr<3>) -> i32
  llvm.store volatile %5, %arg0 : i32, !llvm.ptr<1>
  llvm.cond_br %4, ^bb3, ^bb4
^bb3:  // pred: ^bb2
  llvm.store volatile %2, %arg0 : i32, !llvm.ptr<1>
  llvm.br ^bb4
^bb4:  // 2 preds: ^bb2, ^bb3
  llvm.return
}
