// RUN: mlir-opt < %s | mlir-opt --convert-nvvm-to-llvm | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_75 -mattr=+ptx83 -o %t.ptx
// RUN: ptxas -arch=sm_75 -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.load %arg0 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %1 = llvm.getelementptr %arg0[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %2 = llvm.load %1 <alignment = 4> : !llvm.ptr<1> -> i32
  %3 = llvm.mlir.constant(0 : i32) : i32
  %4 = llvm.icmp "ne" %2, %3 : i32
  nvvm.prefetch tensormap, %0, predicate = %4 : !llvm.ptr, i1
  llvm.return
}
