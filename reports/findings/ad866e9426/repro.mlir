// RUN: mlir-opt < %s

gpu.module @module [#nvvm.target<chip = "sm_100f", features = "+ptx90">] {
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> !llvm.ptr
  %2 = llvm.getelementptr %arg0[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 : !llvm.ptr<1> -> i32
  nvvm.tcgen05.alloc %1, %3 : !llvm.ptr, i32
  llvm.return
}
}
