// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx86 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 <alignment = 4> : !llvm.ptr<1> -> i32
  %2 = llvm.getelementptr %arg0[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 <alignment = 8> : !llvm.ptr<1> -> i64
  %4 = llvm.inttoptr %3 : i64 to !llvm.ptr<1>
  nvvm.tcgen05.alloc %4, %1 : !llvm.ptr<1>, i32
  llvm.return
}
