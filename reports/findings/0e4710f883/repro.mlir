// RUN: mlir-opt < %s | mlir-opt --convert-nvvm-to-llvm | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx83 -o %t.ptx
// RUN: ptxas -arch=sm_90 -c %t.ptx -o %t.cubin

llvm.mlir.global external @maps(dense<0> : tensor<512xi8>) {addr_space = 4 : i32, alignment = 128 : i64, externally_initialized} : !llvm.array<512 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = nvvm.read.ptx.sreg.tid.x : i32
  %1 = llvm.mlir.constant(0 : i32) : i32
  %2 = llvm.icmp "eq" %0, %1 : i32
  llvm.cond_br %2, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  %3 = llvm.mlir.addressof @maps : !llvm.ptr<4>
  nvvm.prefetch.tensormap %3 : !llvm.ptr<4>
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  llvm.return
}
