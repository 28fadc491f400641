// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_107a -mattr=+ptx94 -o %t.ptx
// RUN: ptxas -arch=sm_107a -c %t.ptx -o %t.cubin

llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = llvm.getelementptr %arg0[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %2 = llvm.load %1 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %3 = llvm.getelementptr %arg0[32] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %4 = llvm.load %3 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr<1>
  %5 = llvm.getelementptr %arg0[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %6 = llvm.load %5 <alignment = 2> : !llvm.ptr<1> -> i16
  %7 = llvm.getelementptr %arg0[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %8 = llvm.load %7 <alignment = 2> : !llvm.ptr<1> -> i16
  %9 = llvm.getelementptr %arg0[56] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %10 = llvm.load %9 <alignment = 4> : !llvm.ptr<1> -> i32
  %11 = llvm.getelementptr %arg0[64] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %12 = llvm.load %11 <alignment = 4> : !llvm.ptr<1> -> i32
  %13 = llvm.getelementptr %arg0[72] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %14 = llvm.load %13 <alignment = 4> : !llvm.ptr<1> -> i32
  %15 = llvm.getelementptr %0[%14] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  nvvm.cp.async.bulk.tensor.reduce.override %2, %15, %4, box[%10, %12] tensor_size[%6, %8], reduction = add : !llvm.ptr, <3>, <1>
  llvm.return
}
