// RUN: mlir-opt --mlir-print-op-generic %s -o %t.before
// RUN: mlir-opt %s | mlir-opt --mlir-print-op-generic | diff %t.before -

llvm.func ptx_kernelcc @kernel(%p: !llvm.ptr<1>) {
  %slot0 = llvm.getelementptr %p[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v0 = llvm.load %slot0 : !llvm.ptr<1> -> !llvm.ptr<4>
  "nvvm.prefetch"(%v0) <{tensormap = unit, uniform = unit}> : (!llvm.ptr<4>) -> ()
  llvm.return
}
