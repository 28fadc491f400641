; RUN: opt -passes=verify -S < %s | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx83 -o %t.ptx
; RUN: ptxas -arch=sm_90 -c %t.ptx -o %t.cubin

target triple = "nvptx64-nvidia-cuda"
@arena = external addrspace(3) global [0 x i8], align 1024
declare void @llvm.nvvm.cp.async.bulk.tensor.reduce.tile.1d(ptr addrspace(3), ptr, i32, i64, i32, i1)
define ptx_kernel void @kernel(ptr addrspace(1) %records) {
b0:
  %v21 = getelementptr i8, ptr addrspace(1) %records, i32 24
  %v15 = load ptr, ptr addrspace(1) %v21, align 8
  %v22 = getelementptr i8, ptr addrspace(1) %records, i32 32
  %v16 = load i32, ptr addrspace(1) %v22, align 4
  %v23 = getelementptr i8, ptr addrspace(1) %records, i32 40
  %v17 = load i32, ptr addrspace(1) %v23, align 4
  %v18 = getelementptr i8, ptr addrspace(3) @arena, i32 %v17
  call void @llvm.nvvm.cp.async.bulk.tensor.reduce.tile.1d(ptr addrspace(3) %v18, ptr %v15, i32 %v16, i64 0, i32 -1, i1 false)
  ret void
}
