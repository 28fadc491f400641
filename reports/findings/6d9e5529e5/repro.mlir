// RUN: mlir-opt < %s | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx94 -o %t.ptx
// RUN: ptxas -arch=sm_100a -c %t.ptx -o %t.cubin

llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> vector<2xf16>
  %2 = llvm.getelementptr %arg0[2048] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %3 = llvm.load %2 : !llvm.ptr<1> -> vector<2xf16>
  %4 = llvm.getelementptr %arg0[3072] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %5 = llvm.load %4 : !llvm.ptr<1> -> vector<2xf16>
  %6 = llvm.getelementptr %arg0[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %7 = llvm.load %6 : !llvm.ptr<1> -> vector<2xf16>
  %8 = llvm.getelementptr %arg0[5120] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %9 = llvm.load %8 : !llvm.ptr<1> -> vector<2xf16>
  %10 = llvm.getelementptr %arg0[6144] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %11 = llvm.load %10 : !llvm.ptr<1> -> vector<2xf16>
  %12 = llvm.getelementptr %arg0[7168] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %13 = llvm.load %12 : !llvm.ptr<1> -> vector<2xf16>
  %14 = llvm.getelementptr %arg0[8192] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %15 = llvm.load %14 : !llvm.ptr<1> -> vector<2xf16>
  %16 = llvm.getelementptr %arg0[9216] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %17 = llvm.load %16 : !llvm.ptr<1> -> vector<2xf16>
  %18 = llvm.getelementptr %arg0[10240] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %19 = llvm.load %18 : !llvm.ptr<1> -> vector<2xf16>
  %20 = llvm.getelementptr %arg0[11264] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %21 = llvm.load %20 : !llvm.ptr<1> -> vector<2xf16>
  %22 = llvm.getelementptr %arg0[12288] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %23 = llvm.load %22 : !llvm.ptr<1> -> vector<2xf16>
  %24 = llvm.getelementptr %arg0[13312] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %25 = llvm.load %24 : !llvm.ptr<1> -> vector<2xf16>
  %26 = llvm.getelementptr %arg0[14336] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %27 = llvm.load %26 : !llvm.ptr<1> -> vector<2xf16>
  %28 = llvm.getelementptr %arg0[15360] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %29 = llvm.load %28 : !llvm.ptr<1> -> vector<2xf16>
  %30 = llvm.getelementptr %arg0[16384] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %31 = llvm.load %30 : !llvm.ptr<1> -> vector<2xf16>
  %32 = llvm.getelementptr %arg0[17408] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %33 = llvm.load %32 : !llvm.ptr<1> -> vector<2xf16>
  %34 = llvm.getelementptr %arg0[18432] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %35 = llvm.load %34 : !llvm.ptr<1> -> vector<2xf16>
  %36 = llvm.getelementptr %arg0[19456] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %37 = llvm.load %36 : !llvm.ptr<1> -> vector<2xf16>
  %38 = llvm.getelementptr %arg0[20480] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %39 = llvm.load %38 : !llvm.ptr<1> -> vector<2xf16>
  %40 = llvm.call_intrinsic "llvm.nvvm.wmma.m32n8k16.mma.col.col.f32.f16.satfinite"(%1, %3, %5, %7, %9, %11, %13, %15, %17, %19, %21, %23, %25, %27, %29, %31, %33, %35, %37, %39) : (vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>) -> !llvm.struct<(f32, f32, f32, f32, f32, f32, f32, f32)>
  llvm.store volatile %40, %arg0 : !llvm.struct<(f32, f32, f32, f32, f32, f32, f32, f32)>, !llvm.ptr<1>
  llvm.return
}
