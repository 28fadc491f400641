; RUN: opt -passes=verify -S < %s | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_75 -mattr=+ptx86 -o %t.ptx
; RUN: ptxas -arch=sm_75 -c %t.ptx -o %t.cubin

target triple = "nvptx64-nvidia-cuda"
@arena = external addrspace(3) global [0 x i8], align 1024
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare void @llvm.nvvm.tcgen05.st.32x32b.x1(ptr addrspace(6), i32, i1)
define ptx_kernel void @kernel(ptr addrspace(1) %records) {
b0:
  %v2 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %v5 = load i32, ptr addrspace(1) %records, align 4
  %v6 = getelementptr i8, ptr addrspace(3) @arena, i32 %v5
  %v10 = load i32, ptr addrspace(3) %v6, align 4
  %v33 = and i32 %v2, -32
  %v67 = getelementptr i8, ptr addrspace(1) %records, i32 40
  %v34 = load i32, ptr addrspace(1) %v67, align 4
  %v36 = shl i32 %v33, 16
  %v37 = add i32 %v10, %v36
  %v38 = add i32 %v37, %v34
  %v39 = inttoptr i32 %v38 to ptr addrspace(6)
  %v68 = getelementptr i8, ptr addrspace(1) %records, i32 48
  %v40 = load ptr addrspace(1), ptr addrspace(1) %v68, align 8
  %v42 = mul i32 %v2, 32
  %v43 = getelementptr i8, ptr addrspace(1) %v40, i32 %v42
  %v44 = load i32, ptr addrspace(1) %v43, align 4
  call void @llvm.nvvm.tcgen05.st.32x32b.x1(ptr addrspace(6) %v39, i32 %v44, i1 false)
  ret void
}
