// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx86 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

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
  %14 = llvm.getelementptr %arg0[56] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %15 = llvm.load %14 <alignment = 8> : !llvm.ptr<1> -> i64
  %16 = nvvm.tcgen05.ld %13, %15 shape = shape_16x32bx2 : vector<1xi32>
  %17 = llvm.bitcast %16 : vector<1xi32> to i32
  llvm.store volatile %17, %arg0 <alignment = 4> : i32, !llvm.ptr<1>
  llvm.return
}
