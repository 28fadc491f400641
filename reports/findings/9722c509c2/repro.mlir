// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100 -mattr=+ptx88 -o %t.ptx
// RUN: ptxas -arch=sm_100 -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> !llvm.ptr<6>
  %2 = llvm.getelementptr %arg0[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 : !llvm.ptr<1> -> vector<2xi32>
  %4 = llvm.mlir.constant(false) : i1
  llvm.call_intrinsic "llvm.nvvm.tcgen05.st.16x128b.x1"(%1, %3, %4) : (!llvm.ptr<6>, vector<2xi32>, i1) -> ()
  llvm.return
}
