// RUN: mlir-opt < %s | mlir-opt --convert-nvvm-to-llvm | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_75 -mattr=+ptx83 -o %t.ptx
// RUN: ptxas -arch=sm_75 -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.load %arg0 {alignment = 8 : i64} : !llvm.ptr<1> -> !llvm.ptr
  nvvm.prefetch.tensormap %0 : !llvm.ptr
  llvm.return
}
