// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100f -mattr=+ptx88 -o %t.ptx
// RUN: ptxas -arch=sm_100f -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> i16
  %2 = llvm.call_intrinsic "llvm.nvvm.e2m1x2.to.f16x2.rn"(%1) : (i16) -> vector<2xf16>
  llvm.store volatile %2, %arg0 : vector<2xf16>, !llvm.ptr<1>
  llvm.return
}
