// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx94 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> vector<2xf16>
  %2 = llvm.getelementptr %arg0[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 : !llvm.ptr<1> -> vector<2xf16>
  %4 = llvm.getelementptr %arg0[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %5 = llvm.load %4 : !llvm.ptr<1> -> vector<2xf16>
  %6 = llvm.getelementptr %arg0[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %7 = llvm.load %6 : !llvm.ptr<1> -> vector<2xf16>
  %8 = llvm.getelementptr %arg0[5120] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %9 = llvm.load %8 : !llvm.ptr<1> -> vector<2xf16>
  %10 = llvm.getelementptr %arg0[6144] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %11 = llvm.load %10 : !llvm.ptr<1> -> vector<2xf16>
  %12 = llvm.getelementptr %arg0[7168] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %13 = llvm.load %12 : !llvm.ptr<1> -> vector<2xf16>
  %14 = llvm.getelementptr %arg0[8192] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %15 = llvm.load %14 : !llvm.ptr<1> -> vector<2xf16>
  %16 = llvm.getelementptr %arg0[9216] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %17 = llvm.load %16 : !llvm.ptr<1> -> i32
  %18 = llvm.getelementptr %arg0[10240] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %19 = llvm.load %18 : !llvm.ptr<1> -> i32
  %20 = nvvm.mma.sp.sync A[%1, %3] B[%5, %7] C[%9, %11, %13, %15] sparseMetadata[%17] selector[%19] shape = <m = 8, n = 8, k = 4>, ordered_metadata, kind = f8f6f4 : (vector<2xf16>, vector<2xf16>, vector<2xf16>) -> !llvm.struct<(f32, f32, f32, f32, f32, f32, f32, f32)>
  llvm.store volatile %20, %arg0 : !llvm.struct<(f32, f32, f32, f32, f32, f32, f32, f32)>, !llvm.ptr<1>
  llvm.return
}
