// RUN: mlir-opt < %s

gpu.module @module [#nvvm.target<chip = "sm_107a", features = "+ptx94">] {
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> vector<4xf32>
  %2 = llvm.getelementptr %arg0[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 : !llvm.ptr<1> -> i32
  %4 = nvvm.convert.f32x4.to.f4x4 %1, %3 : vector<4xf32> -> i16(f4E2M1FN)
  llvm.store volatile %4, %arg0 : i16, !llvm.ptr<1>
  llvm.return
}
}
