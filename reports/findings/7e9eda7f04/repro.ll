; RUN: opt -passes=verify -S < %s | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90a -mattr=+ptx83 -o %t.ptx
; RUN: ptxas -arch=sm_90a -c %t.ptx -o %t.cubin

target triple = "nvptx64-nvidia-cuda"
declare void @llvm.nvvm.tensormap.replace.box.dim.p1(ptr addrspace(1), i32, i32)
define ptx_kernel void @kernel(ptr addrspace(1) %records) {
b0:
  %v5 = load ptr, ptr addrspace(1) %records, align 8
  %v8 = addrspacecast ptr %v5 to ptr addrspace(1)
  %v43 = getelementptr i8, ptr addrspace(1) %records, i32 8
  %v9 = load i32, ptr addrspace(1) %v43, align 4
  call void @llvm.nvvm.tensormap.replace.box.dim.p1(ptr addrspace(1) %v8, i32 5, i32 %v9)
  ret void
}
