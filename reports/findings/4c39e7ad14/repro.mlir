// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_107a -mattr=+ptx94 -o %t.ptx
// RUN: ptxas -arch=sm_107a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> !llvm.ptr<1>
  %2 = llvm.mlir.constant(4 : i32) : i32
  llvm.call_intrinsic "llvm.nvvm.tensormap.replace.swizzle.mode"(%1, %2) : (!llvm.ptr<1>, i32) -> ()
  llvm.return
}
