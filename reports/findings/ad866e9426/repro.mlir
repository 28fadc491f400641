// RUN: mlir-opt < %s

gpu.module @module [#nvvm.target<chip = "sm_100f", features = "+ptx90">] {
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  nvvm.tcgen05.wait <load>
  llvm.return
}
}
