#!/bin/sh
# opt -O2 miscompiles llvm.nvvm.ldmatrix: an .aligned instruction is copied into divergent branches
# Found on llvm-21. Exits 1 if it sees the failure, 0 if not, and 2 without its tools.
set -u
[ -e "${TOOLS:-}" ] || { echo 'set TOOLS to the folder of the toolchain programs' >&2; exit 2; }
TOOLS=$(realpath -s "$TOOLS")
[ -e "${PTXAS:-}" ] || { echo 'set PTXAS to the path of ptxas' >&2; exit 2; }
PTXAS=$(realpath -s "$PTXAS")
work=$(mktemp -d) && cd "$work" || exit 2
trap 'rm -rf "$work"' EXIT
export LLVM_DISABLE_SYMBOLIZATION=1
ulimit -c 0

cat > kernel.mlir <<'END'
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = llvm.getelementptr %arg0[1024] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %1 = llvm.load %0 : !llvm.ptr<1> -> !llvm.ptr<3>
  %2 = nvvm.read.ptx.sreg.tid.x : i32
  %3 = llvm.mlir.constant(5 : i32) : i32
  %4 = llvm.icmp "ult" %2, %3 : i32
  llvm.cond_br %4, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  llvm.store volatile %2, %arg0 : i32, !llvm.ptr<1>
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  %5 = nvvm.ldmatrix %1 {layout = #nvvm.mma_layout<row>, num = 1 : i32} : (!llvm.ptr<3>) -> i32
  llvm.store volatile %5, %arg0 : i32, !llvm.ptr<1>
  llvm.cond_br %4, ^bb3, ^bb4
^bb3:  // pred: ^bb2
  llvm.store volatile %2, %arg0 : i32, !llvm.ptr<1>
  llvm.br ^bb4
^bb4:  // 2 preds: ^bb2, ^bb3
  llvm.return
}
END

# A tool can print an error and still exit with 0.
failed=none status=0
step() {
  [ $failed = none ] || return 0
  echo "+ $2"
  eval "$2" 2> log
  status=$?
  cat log >&2
  case $status in 126 | 127) echo 'a tool is missing' >&2; exit 2 ;; esac
  if [ $status != 0 ] || grep -q 'error:' log; then failed=$1; fi
}
step mlir-verify '"$TOOLS"/mlir-opt kernel.mlir -o - > verified.mlir'
step translate '"$TOOLS"/mlir-translate --mlir-to-llvmir verified.mlir -o - > translated.ll'
step opt '"$TOOLS"/opt -O2 -S -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx88 translated.ll -o - > optimised.ll'
step llc '"$TOOLS"/llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx88 optimised.ll -o - > output.ptx'
step ptxas '"$PTXAS" -arch=sm_100a -c output.ptx -o output.cubin'

# Wrong code has no message. This is the code that was wrong; read any other against the reference.
cat > wrong.ptx <<'END'
.version 8.8
.target sm_100a
.address_size 64

.visible .entry kernel(
	.param .u64 .ptr .global .align 1 kernel_param_0
)
{
	.reg .pred 	%p<2>;
	.reg .b32 	%r<6>;
	.reg .b64 	%rd<3>;
	ld.param.b64 	%rd2, [kernel_param_0];
	ld.global.b64 	%rd1, [%rd2+1024];
	mov.u32 	%r5, %tid.x;
	setp.gt.u32 	%p1, %r5, 4;
	@%p1 bra 	$L__BB0_2;
	st.volatile.global.b32 	[%rd2], %r5;
	ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r4}, [%rd1];
	st.volatile.global.b32 	[%rd2], %r4;
	bra.uni 	$L__BB0_3;
$L__BB0_2:
	ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r5}, [%rd1];
$L__BB0_3:
	st.volatile.global.b32 	[%rd2], %r5;
	ret;
}
END
code() { sed -En 's|//.*||; /\.(func|entry)/,$p' "$1" | tr -d ' \t\n'; }
[ ! -f output.ptx ] || cat output.ptx

if [ $failed = none ] && [ "$(code output.ptx)" = "$(code wrong.ptx)" ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
