// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx94 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> !llvm.ptr<6>
  %data, %redVal = nvvm.tcgen05.ld.red max %1 shape = shape_16x64b : vector<2xi32>, i32
  llvm.store volatile %data, %arg0 : vector<2xi32>, !llvm.ptr<1>
  llvm.store volatile %redVal, %arg0 : i32, !llvm.ptr<1>
  llvm.return
}
