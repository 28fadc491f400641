// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx94 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> vector<2xbf16>
  %2 = nvvm.convert.bf16x2.to.f8x2 %1 rnd = <rp> sat = <sat> : vector<2xbf16> -> i16(f8E8M0FNU)
  llvm.store volatile %2, %arg0 : i16, !llvm.ptr<1>
  llvm.return
}
