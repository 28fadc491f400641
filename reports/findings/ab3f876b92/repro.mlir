// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_103a -mattr=+ptx88 -o %t.ptx
// RUN: ptxas -arch=sm_103a -c %t.ptx -o %t.cubin

llvm.mlir.global external @arena() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.mlir.addressof @arena : !llvm.ptr<3>
  %1 = nvvm.read.ptx.sreg.tid.x : i32
  %2 = llvm.load %arg0 <alignment = 4> : !llvm.ptr<1> -> i32
  %3 = llvm.getelementptr %0[%2] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
  %4 = llvm.load %3 <alignment = 4> : !llvm.ptr<3> -> i32
  %5 = llvm.mlir.constant(-32 : i32) : i32
  %6 = llvm.and %1, %5 : i32
  %7 = llvm.getelementptr %arg0[40] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %8 = llvm.load %7 <alignment = 4> : !llvm.ptr<1> -> i32
  %9 = llvm.mlir.constant(16 : i32) : i32
  %10 = llvm.shl %6, %9 : i32
  %11 = llvm.add %4, %10 : i32
  %12 = llvm.add %11, %8 : i32
  %13 = llvm.inttoptr %12 : i32 to !llvm.ptr<6>
  %14 = llvm.mlir.constant(2 : i64) : i64
  %data, %redVal = nvvm.tcgen05.ld.red min %13, %14 shape = shape_32x32b : vector<2xi32>, i32
  llvm.store volatile %data, %arg0 <alignment = 8> : vector<2xi32>, !llvm.ptr<1>
  llvm.store volatile %redVal, %arg0 <alignment = 4> : i32, !llvm.ptr<1>
  llvm.return
}
