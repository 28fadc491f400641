// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx87 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> !llvm.ptr<6>
  %2 = llvm.getelementptr %arg0[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 : !llvm.ptr<1> -> !llvm.ptr<6>
  %4 = llvm.getelementptr %arg0[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %5 = llvm.load %4 : !llvm.ptr<1> -> i64
  %6 = llvm.getelementptr %arg0[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %7 = llvm.load %6 : !llvm.ptr<1> -> i32
  %8 = llvm.getelementptr %arg0[5120] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %9 = llvm.load %8 : !llvm.ptr<1> -> i1
  %10 = llvm.getelementptr %arg0[6144] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %11 = llvm.load %10 : !llvm.ptr<1> -> !llvm.ptr<6>
  %12 = llvm.getelementptr %arg0[7168] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %13 = llvm.load %12 : !llvm.ptr<1> -> !llvm.ptr<6>
  %14 = llvm.getelementptr %arg0[8192] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %15 = llvm.load %14 : !llvm.ptr<1> -> !llvm.ptr<6>
  nvvm.tcgen05.mma.sp.block_scale %1, %3, %5, %7, %9, %11, %13, %15, kind = mxf4nvf4, cta_group = <cta_1> block_scale = block16 : (!llvm.ptr<6>, !llvm.ptr<6>, i64, i32, i1, !llvm.ptr<6>, !llvm.ptr<6>, !llvm.ptr<6>)
  llvm.return
}
