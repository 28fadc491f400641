// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90a -mattr=+ptx83 -o %t.ptx
// RUN: ptxas -arch=sm_90a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%v0: !llvm.ptr<1>) {
  %v5 = "llvm.load"(%v0) <{alignment = 8 : i64}> : (!llvm.ptr<1>) -> (!llvm.ptr)
  %v8 = llvm.addrspacecast %v5 : !llvm.ptr to !llvm.ptr<1>
  %v43 = llvm.getelementptr %v0[8] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %v9 = "llvm.load"(%v43) <{alignment = 8 : i64}> : (!llvm.ptr<1>) -> (i64)
  "nvvm.tensormap.replace"(%v8, %v9) <{field = #nvvm.tensormap_field<global_address>, new_value_attr = #nvvm.tensormap_fill_mode<zero>}> : (!llvm.ptr<1>, i64) -> ()
  llvm.return
}
