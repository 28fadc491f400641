// RUN: mlir-opt < %s | mlir-opt --convert-nvvm-to-llvm | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx83 -o %t.ptx
// RUN: ptxas -arch=sm_90 -c %t.ptx -o %t.cubin

llvm.mlir.global external @maps(dense<0> : tensor<512xi8>) {addr_space = 4 : i32, alignment = 128 : i64, externally_initialized} : !llvm.array<512 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = nvvm.read.ptx.sreg.tid.x : i32
  %1 = nvvm.read.ptx.sreg.ctaid.x : i32
  %2 = llvm.mlir.constant(10 : i32) : i32
  %3 = llvm.shl %1, %2 : i32
  %4 = llvm.getelementptr %arg0[%3] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
  %5 = llvm.mlir.constant(0 : i32) : i32
  %6 = llvm.icmp "eq" %0, %5 : i32
  llvm.cond_br %6, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  %7 = llvm.mlir.addressof @maps : !llvm.ptr<4>
  %8 = llvm.load %4 <alignment = 4> : !llvm.ptr<1> -> i32
  %9 = llvm.mlir.constant(0 : i32) : i32
  %10 = llvm.icmp "ne" %8, %9 : i32
  nvvm.prefetch tensormap, %7, predicate = %10 : !llvm.ptr<4>, i1
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  llvm.return
}
