// RUN: mlir-opt < %s | mlir-opt --convert-nvvm-to-llvm | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx83 -o %t.ptx
// RUN: ptxas -arch=sm_90 -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.load %arg0 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %1 = llvm.mlir.constant(false) : i1
  nvvm.prefetch tensormap, %0, predicate = %1 : !llvm.ptr, i1
  llvm.return
}
