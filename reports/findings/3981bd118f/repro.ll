; RUN: opt -passes=verify -S < %s | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100f -mattr=+ptx88 -o %t.ptx
; RUN: ptxas -arch=sm_100f -c %t.ptx -o %t.cubin

target triple = "nvptx64-nvidia-cuda"
declare void @llvm.nvvm.tcgen05.relinq.alloc.permit.cg1()
define ptx_kernel void @kernel(ptr addrspace(1) %records) {
b0:
  call void @llvm.nvvm.tcgen05.relinq.alloc.permit.cg1()
  ret void
}
