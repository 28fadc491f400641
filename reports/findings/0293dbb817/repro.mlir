// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100f -mattr=+ptx88 -o %t.ptx
// RUN: ptxas -arch=sm_100f -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  llvm.call_intrinsic "llvm.nvvm.tcgen05.wait.ld"() : () -> ()
  llvm.return
}
