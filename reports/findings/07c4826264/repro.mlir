// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_75 -mattr=+ptx81 -o %t.ptx
// RUN: ptxas -arch=sm_75 -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> f32
  %2 = llvm.call_intrinsic "llvm.nvvm.f2f16.rn.satfinite"(%1) : (f32) -> f16
  llvm.store volatile %2, %arg0 : f16, !llvm.ptr<1>
  llvm.return
}
