// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100 -mattr=+ptx88 -o %t.ptx
// RUN: ptxas -arch=sm_100 -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> !llvm.ptr<6>
  %2 = llvm.mlir.constant(false) : i1
  %3 = llvm.call_intrinsic "llvm.nvvm.tcgen05.ld.16x128b.x1"(%1, %2) : (!llvm.ptr<6>, i1) -> vector<2xi32>
  llvm.store volatile %3, %arg0 : vector<2xi32>, !llvm.ptr<1>
  llvm.return
}
