// RUN: mlir-opt < %s | mlir-opt --convert-nvvm-to-llvm | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx86 -o %t.ptx
// RUN: ptxas -arch=sm_90 -c %t.ptx -o %t.cubin

llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = llvm.load %arg0 <alignment = 4> : !llvm.ptr<1> -> i32
  %2 = llvm.getelementptr %0[%1] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %3 = llvm.getelementptr %arg0[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %4 = llvm.load %3 <alignment = 8> : !llvm.ptr<1> -> !llvm.ptr
  %5 = llvm.getelementptr %arg0[48] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %6 = llvm.load %5 <alignment = 4> : !llvm.ptr<1> -> i32
  %7 = llvm.getelementptr %arg0[56] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %8 = llvm.load %7 <alignment = 4> : !llvm.ptr<1> -> i32
  %9 = llvm.getelementptr %0[%8] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %10 = llvm.addrspacecast %9 : !llvm.ptr<3> to !llvm.ptr<7>
  %11 = llvm.getelementptr %arg0[64] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %12 = llvm.load %11 <alignment = 4> : !llvm.ptr<1> -> i32
  %13 = llvm.mlir.constant(0 : i32) : i32
  %14 = llvm.icmp "ne" %12, %13 : i32
  nvvm.cp.async.bulk.tensor.shared.cluster.global %10, %4, %2, box[%6] predicate = %14 group = cta_1 : !llvm.ptr<7>, !llvm.ptr
  llvm.return
}
