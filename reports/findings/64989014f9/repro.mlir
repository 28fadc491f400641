// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx83 -o %t.ptx
// RUN: ptxas -arch=sm_90 -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>, %arg1: !llvm.ptr {llvm.align = 64 : i64, llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant}) attributes {nvvm.kernel} {
  %0 = nvvm.read.ptx.sreg.tid.x : i32
  %1 = llvm.mlir.constant(0 : i32) : i32
  %2 = llvm.icmp "eq" %0, %1 : i32
  llvm.cond_br %2, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  nvvm.prefetch tensormap, %arg1 : !llvm.ptr
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  llvm.return
}
