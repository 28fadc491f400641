// RUN: mlir-opt < %s

llvm.func ptx_kernelcc @kernel(%p: !llvm.ptr<1>) {
  %slot0 = llvm.getelementptr %p[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v0 = llvm.load %slot0 : !llvm.ptr<1> -> i32
  %slot1 = llvm.getelementptr %p[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v1 = llvm.load %slot1 : !llvm.ptr<1> -> i32
  %slot2 = llvm.getelementptr %p[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v2 = llvm.load %slot2 : !llvm.ptr<1> -> i32
  %r0 = "nvvm.mma.sync"(%v0, %v1, %v2) <{shape = #nvvm.shape<m = 16, n = 8, k = 16>, layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<row>, operandSegmentSizes = array<i32: 1, 1, 1>}> : (i32, i32, i32) -> (!llvm.struct<(i32, i1)>)
  llvm.store volatile %r0, %p : !llvm.struct<(i32, i1)>, !llvm.ptr<1>
  llvm.return
}
