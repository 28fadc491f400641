// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx83 -o %t.ptx
// RUN: ptxas -arch=sm_90 -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr<1> -> i64
  %2 = llvm.inttoptr %1 : i64 to !llvm.ptr<1>
  %3 = llvm.getelementptr %arg0[16] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %4 = llvm.load %3 {alignment = 4 : i64} : !llvm.ptr<1> -> i32
  nvvm.cp.async.bulk.tensor.prefetch %2, box[%4] : <1>
  llvm.return
}
