#!/bin/sh
# convert-nvvm-to-llvm miscompiles nvvm.prefetch: prefetch.tensormap gets another tensor map (what=map, map=constant-space)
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
llvm.mlir.global external @maps(dense<0> : tensor<512xi8>) {addr_space = 4 : i32, alignment = 128 : i64, externally_initialized} : !llvm.array<512 x i8>
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = nvvm.read.ptx.sreg.tid.x : i32
  %1 = llvm.mlir.constant(0 : i32) : i32
  %2 = llvm.icmp "eq" %0, %1 : i32
  llvm.cond_br %2, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  %3 = llvm.mlir.addressof @maps : !llvm.ptr<4>
  nvvm.prefetch.tensormap %3 : !llvm.ptr<4>
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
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
step lower '"$TOOLS"/mlir-opt --convert-nvvm-to-llvm verified.mlir -o - > lowered.mlir'
step translate '"$TOOLS"/mlir-translate --mlir-to-llvmir lowered.mlir -o - > translated.ll'
step llc '"$TOOLS"/llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx83 translated.ll -o - > output.ptx'
step ptxas '"$PTXAS" -arch=sm_90 -c output.ptx -o output.cubin'

# Wrong code has no message. This is the code that was wrong; read any other against the reference.
cat > wrong.ptx <<'END'
.version 8.3
.target sm_90
.address_size 64
.visible .const .align 128 .b8 maps[512];

.visible .entry kernel(
	.param .u64 .ptr .global .align 1 kernel_param_0
)
{
	.reg .pred 	%p<2>;
	.reg .b32 	%r<2>;
	.reg .b64 	%rd<2>;
	mov.u32 	%r1, %tid.x;
	setp.ne.b32 	%p1, %r1, 0;
	@%p1 bra 	$L__BB0_2;
	mov.b64 	%rd1, maps;
	prefetch.tensormap [%rd1];
$L__BB0_2:
	ret;
}
END
code() { sed -En 's|//.*||; /\.(func|entry)/,$p' "$1" | tr -d ' \t\n'; }
[ ! -f output.ptx ] || cat output.ptx

if [ $failed = none ] && [ "$(code output.ptx)" = "$(code wrong.ptx)" ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
