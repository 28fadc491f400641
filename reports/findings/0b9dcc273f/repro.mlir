// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_121f -mattr=+ptx88 -o %t.ptx
// RUN: ptxas -arch=sm_121f -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  nvvm.setmaxregister  decrease 32
  llvm.return
}
