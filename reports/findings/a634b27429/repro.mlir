// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx94 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> i1
  %2 = llvm.getelementptr %arg0[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 : !llvm.ptr<1> -> i1
  %4 = llvm.getelementptr %arg0[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %5 = llvm.load %4 : !llvm.ptr<1> -> i1
  %6 = llvm.getelementptr %arg0[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %7 = llvm.load %6 : !llvm.ptr<1> -> i32
  %8 = llvm.getelementptr %arg0[5120] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %9 = llvm.load %8 : !llvm.ptr<1> -> i32
  %10 = llvm.getelementptr %arg0[6144] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %11 = llvm.load %10 : !llvm.ptr<1> -> i32
  %12 = llvm.getelementptr %arg0[7168] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %13 = llvm.load %12 : !llvm.ptr<1> -> i16
  %14 = llvm.getelementptr %arg0[8192] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %15 = llvm.load %14 : !llvm.ptr<1> -> i16
  %16 = llvm.getelementptr %arg0[9216] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %17 = llvm.load %16 : !llvm.ptr<1> -> i32
  %18 = llvm.getelementptr %arg0[10240] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %19 = llvm.load %18 : !llvm.ptr<1> -> i16
  %20 = llvm.getelementptr %arg0[11264] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %21 = llvm.load %20 : !llvm.ptr<1> -> i16
  %22 = nvvm.mma.sp.block_scale A[%1] B[%3] C[%5] sparseMetadata[%7] selector[%9] scaleA[%11, %13, %15] scaleB[%17, %19, %21] shape = <m = 16, n = 8, k = 64>, ordered_metadata, scale_vec_size = x1, block_scale_format = ue8m0, kind = mxf8f6f4 : (i1, i1, i1) -> !llvm.struct<(i32, i1)>
  llvm.store volatile %22, %arg0 : !llvm.struct<(i32, i1)>, !llvm.ptr<1>
  llvm.return
}
