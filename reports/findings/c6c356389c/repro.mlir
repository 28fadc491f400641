// RUN: mlir-opt < %s

gpu.module @module [#nvvm.target<chip = "sm_100f", features = "+ptx88">] {
llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = llvm.load %arg0 {alignment = 4 : i64} : !llvm.ptr<1> -> i32
  %2 = llvm.getelementptr %0[%1] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %3 = llvm.getelementptr %arg0[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %4 = llvm.load %3 {alignment = 4 : i64} : !llvm.ptr<1> -> i32
  nvvm.tcgen05.alloc %2, %4 : !llvm.ptr<3>, i32
  llvm.return
}
}
