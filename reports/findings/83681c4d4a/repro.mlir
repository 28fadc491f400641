// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx83 -o %t.ptx
// RUN: ptxas -arch=sm_90 -c %t.ptx -o %t.cubin

llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = llvm.getelementptr %arg0[32] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %2 = llvm.load %1 <alignment = 8> : !llvm.ptr<1> -> i64
  %3 = llvm.inttoptr %2 : i64 to !llvm.ptr<1>
  %4 = llvm.getelementptr %arg0[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %5 = llvm.load %4 <alignment = 4> : !llvm.ptr<1> -> i32
  %6 = llvm.getelementptr %arg0[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %7 = llvm.load %6 <alignment = 4> : !llvm.ptr<1> -> i32
  %8 = llvm.getelementptr %0[%7] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  nvvm.cp.async.bulk.tensor.reduce %3, %8, box[%5], reduction = add : <1>, <3>
  llvm.return
}
