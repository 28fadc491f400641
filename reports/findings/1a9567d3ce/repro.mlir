// RUN: mlir-opt < %s | mlir-opt --convert-nvvm-to-llvm | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_75 -mattr=+ptx83 -o %t.ptx
// RUN: ptxas -arch=sm_75 -c %t.ptx -o %t.cubin

llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = llvm.getelementptr %arg0[24] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %2 = llvm.load %1 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %3 = llvm.getelementptr %arg0[32] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %4 = llvm.load %3 <alignment = 4> : !llvm.ptr<1> -> i32
  %5 = llvm.getelementptr %arg0[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %6 = llvm.load %5 <alignment = 4> : !llvm.ptr<1> -> i32
  %7 = llvm.getelementptr %0[%6] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %8 = llvm.getelementptr %arg0[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %9 = llvm.load %8 <alignment = 4> : !llvm.ptr<1> -> i32
  %10 = llvm.mlir.constant(0 : i32) : i32
  %11 = llvm.icmp "ne" %9, %10 : i32
  nvvm.cp.async.bulk.tensor.global.shared.cta %2, %7, box[%4] predicate = %11 : !llvm.ptr, <3>
  llvm.return
}
