// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx94 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%p: !llvm.ptr<1>) {
  %slot0 = llvm.getelementptr %p[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v0 = llvm.load %slot0 : !llvm.ptr<1> -> vector<2xf16>
  %slot1 = llvm.getelementptr %p[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v1 = llvm.load %slot1 : !llvm.ptr<1> -> vector<2xf16>
  %slot2 = llvm.getelementptr %p[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v2 = llvm.load %slot2 : !llvm.ptr<1> -> vector<2xf16>
  %slot3 = llvm.getelementptr %p[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v3 = llvm.load %slot3 : !llvm.ptr<1> -> vector<2xf16>
  %slot4 = llvm.getelementptr %p[5120] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v4 = llvm.load %slot4 : !llvm.ptr<1> -> vector<2xf16>
  %slot5 = llvm.getelementptr %p[6144] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v5 = llvm.load %slot5 : !llvm.ptr<1> -> vector<2xf16>
  %slot6 = llvm.getelementptr %p[7168] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v6 = llvm.load %slot6 : !llvm.ptr<1> -> vector<2xf16>
  %slot7 = llvm.getelementptr %p[8192] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v7 = llvm.load %slot7 : !llvm.ptr<1> -> vector<2xf16>
  %r0 = "nvvm.mma.sync"(%v0, %v1, %v2, %v3, %v4, %v5, %v6, %v7) <{shape = #nvvm.shape<m = 8, n = 8, k = 4>, b1Op = #nvvm.mma_b1op<none>, intOverflowBehavior = #nvvm.mma_int_overflow<satfinite>, layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<row>, multiplicandAPtxType = #nvvm.mma_type<f16>, operandSegmentSizes = array<i32: 2, 2, 4>}> : (vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>) -> (!llvm.struct<(f32, f32, f32, f32, f32, f32, f32, f32)>)
  llvm.store volatile %r0, %p : !llvm.struct<(f32, f32, f32, f32, f32, f32, f32, f32)>, !llvm.ptr<1>
  llvm.return
}
