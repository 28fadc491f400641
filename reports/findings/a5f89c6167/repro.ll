; RUN: opt -passes=verify -S < %s | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100f -mattr=+ptx88 -o %t.ptx
; RUN: ptxas -arch=sm_100f -c %t.ptx -o %t.cubin

target triple = "nvptx64-nvidia-cuda"
@arena = external addrspace(3) global [0 x i8], align 1024
declare void @llvm.nvvm.tcgen05.dealloc.cg1(ptr addrspace(6), i32)
define ptx_kernel void @kernel(ptr addrspace(1) %records) {
b0:
  %v5 = load i32, ptr addrspace(1) %records, align 4
  %v6 = getelementptr i8, ptr addrspace(3) @arena, i32 %v5
  %v52 = getelementptr i8, ptr addrspace(1) %records, i32 8
  %v7 = load i32, ptr addrspace(1) %v52, align 4
  %v8 = load i32, ptr addrspace(3) %v6, align 4
  %v51 = inttoptr i32 %v8 to ptr addrspace(6)
  call void @llvm.nvvm.tcgen05.dealloc.cg1(ptr addrspace(6) %v51, i32 %v7)
  ret void
}
