// RUN: mlir-opt < %s | mlir-opt --convert-nvvm-to-llvm | mlir-translate --mlir-to-llvmir | opt -O2 -S -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx88 | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx88 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> !llvm.ptr<3>
  %2 = llvm.getelementptr %arg0[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 : !llvm.ptr<1> -> i32
  %4 = nvvm.read.ptx.sreg.tid.x : i32
  %5 = llvm.mlir.constant(5 : i32) : i32
  %6 = llvm.icmp "ult" %4, %5 : i32
  llvm.cond_br %6, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  llvm.store volatile %4, %arg0 : i32, !llvm.ptr<1>
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  nvvm.stmatrix %1, %3 {layout = #nvvm.mma_layout<row>} : !llvm.ptr<3>, i32
  llvm.cond_br %6, ^bb3, ^bb4
^bb3:  // pred: ^bb2
  llvm.store volatile %4, %arg0 : i32, !llvm.ptr<1>
  llvm.br ^bb4
^bb4:  // 2 preds: ^bb2, ^bb3
  llvm.return
}
