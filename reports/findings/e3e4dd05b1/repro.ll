; RUN: opt -passes=verify -S < %s | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100f -mattr=+ptx88 -o %t.ptx
; RUN: ptxas -arch=sm_100f -c %t.ptx -o %t.cubin

target triple = "nvptx64-nvidia-cuda"
@arena = external addrspace(3) global [0 x i8], align 1024
declare void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.1d(ptr addrspace(7), ptr addrspace(3), ptr, i32, i16, i64, i1, i1, i32)
define ptx_kernel void @kernel(ptr addrspace(1) %records) {
b0:
  %v5 = load i32, ptr addrspace(1) %records, align 4
  %v6 = getelementptr i8, ptr addrspace(3) @arena, i32 %v5
  %v37 = getelementptr i8, ptr addrspace(1) %records, i32 40
  %v22 = load ptr, ptr addrspace(1) %v37, align 8
  %v38 = getelementptr i8, ptr addrspace(1) %records, i32 48
  %v23 = load i32, ptr addrspace(1) %v38, align 4
  %v39 = getelementptr i8, ptr addrspace(1) %records, i32 56
  %v24 = load i32, ptr addrspace(1) %v39, align 4
  %v25 = getelementptr i8, ptr addrspace(3) @arena, i32 %v24
  %v26 = addrspacecast ptr addrspace(3) %v25 to ptr addrspace(7)
  call void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.1d(ptr addrspace(7) %v26, ptr addrspace(3) %v6, ptr %v22, i32 %v23, i16 0, i64 0, i1 false, i1 false, i32 1)
  ret void
}
