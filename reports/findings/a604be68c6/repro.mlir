// RUN: mlir-opt --mlir-print-op-generic %s -o %t.before
// RUN: mlir-opt %s | mlir-opt --mlir-print-op-generic | diff %t.before -

llvm.func ptx_kernelcc @kernel(%p: !llvm.ptr<1>) {
  "nvvm.inline_ptx"() <{ptxCode = "membar.gl;", operandSegmentSizes = array<i32: 0, 0>}> : () -> ()
  llvm.return
}
