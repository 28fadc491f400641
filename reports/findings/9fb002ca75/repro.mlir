// RUN: mlir-opt < %s

gpu.module @module [#nvvm.target<chip = "sm_100f", features = "+ptx88">] {
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  nvvm.tcgen05.relinquish_alloc_permit
  llvm.return
}
}
