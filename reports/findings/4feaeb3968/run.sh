#!/bin/sh
# opt -O2 miscompiles nvvm.prefetch: prefetch.tensormap is lost (what=map, opt=O2, map=constant-space, function=device)
# Found on llvm-24. Exits 1 if it sees the failure, 0 if not, and 2 without its tools.
set -u
[ -e "${TOOLS:-}" ] || { echo 'set TOOLS to the folder of the toolchain programs' >&2; exit 2; }
TOOLS=$(realpath -s "$TOOLS")
[ -e "${PTXAS:-}" ] || { echo 'set PTXAS to the path of ptxas' >&2; exit 2; }
PTXAS=$(realpath -s "$PTXAS")
[ -e "${LLVM_AS:-}" ] || { echo 'set LLVM_AS to the path of llvm-as from LLVM 22' >&2; exit 2; }
LLVM_AS=$(realpath -s "$LLVM_AS")
work=$(mktemp -d) && cd "$work" || exit 2
trap 'rm -rf "$work"' EXIT
export LLVM_DISABLE_SYMBOLIZATION=1
ulimit -c 0

cat > kernel.mlir <<'END'
llvm.mlir.global external @maps(dense<0> : tensor<512xi8>) {addr_space = 4 : i32, alignment = 128 : i64, externally_initialized} : !llvm.array<512 x i8>
llvm.func @kernel_op0(%arg0: !llvm.ptr<4>) {
  nvvm.prefetch tensormap, %arg0 : !llvm.ptr<4>
  llvm.return
}
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = nvvm.read.ptx.sreg.tid.x : i32
  %1 = llvm.mlir.constant(0 : i32) : i32
  %2 = llvm.icmp "eq" %0, %1 : i32
  llvm.cond_br %2, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  %3 = llvm.mlir.addressof @maps : !llvm.ptr<4>
  llvm.call @kernel_op0(%3) {no_inline} : (!llvm.ptr<4>) -> ()
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  llvm.return
}
END
cat > translate.mlir <<'END'
hal.executable @e { hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #iree_gpu.target<arch = "sm_90", features = "+ptx83", wgp = <compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}>) {
hal.executable.export public @"kernel_op0" ordinal(0) layout(#hal.pipeline.layout<bindings = []>) <workgroup_size = [128 : index, 1 : index, 1 : index]>
hal.executable.export public @"kernel" ordinal(1) layout(#hal.pipeline.layout<bindings = []>) <workgroup_size = [128 : index, 1 : index, 1 : index]>
builtin.module {
llvm.mlir.global external @maps(dense<0> : tensor<512xi8>) {addr_space = 4 : i32, alignment = 128 : i64, externally_initialized} : !llvm.array<512 x i8>
llvm.func @kernel_op0(%arg0: !llvm.ptr<4>) {
  nvvm.prefetch tensormap, %arg0 : !llvm.ptr<4>
  llvm.return
}
llvm.func ptx_kernelcc @kernel(%arg0: !llvm.ptr<1>) {
  %0 = nvvm.read.ptx.sreg.tid.x : i32
  %1 = llvm.mlir.constant(0 : i32) : i32
  %2 = llvm.icmp "eq" %0, %1 : i32
  llvm.cond_br %2, ^bb1, ^bb2
^bb1:  // pred: ^bb0
  %3 = llvm.mlir.addressof @maps : !llvm.ptr<4>
  llvm.call @kernel_op0(%3) {no_inline} : (!llvm.ptr<4>) -> ()
  llvm.br ^bb2
^bb2:  // 2 preds: ^bb0, ^bb1
  llvm.return
}
}}}
END
cat > input.mlir <<'END'
hal.executable @e { hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #iree_gpu.target<arch = "sm_90", features = "+ptx83", wgp = <compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}>) {
builtin.module {
}}}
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
step mlir-verify '"$TOOLS"/iree-opt kernel.mlir -o verified.mlir'
step translate '"$TOOLS"/iree-opt translate.mlir -o /dev/null --mlir-disable-threading '\''--pass-pipeline=builtin.module(hal.executable(iree-hal-serialize-target-executables{target=cuda dump-intermediates-path=. dump-binaries-path=.}))'\'' '\''--opt-bisect-limit=0'\'' '\''--opt-bisect-verbose=false'\'' 2> /dev/null; sed -E '\''s/^define ptx_kernel (void @\w+_op[0-9]+\()/define \1/'\'' module_e_v.linked.ll > input.ll && "$LLVM_AS" -disable-verify input.ll -o input.bc'
step llc '"$TOOLS"/iree-opt input.mlir -o /dev/null --mlir-disable-threading '\''--pass-pipeline=builtin.module(hal.executable(iree-hal-serialize-target-executables{target=cuda dump-intermediates-path=. dump-binaries-path=.}))'\'' '\''--iree-link-bitcode=input.bc'\'' && sed '\'''\'' module_e_v.ptx > output.ptx'
step ptxas '"$PTXAS" -arch=sm_90 -c output.ptx -o output.cubin'

# Wrong code has no message. This is the code that was wrong; read any other against the reference.
cat > wrong.ptx <<'END'
.version 8.3
.target sm_90
.address_size 64

.visible .func kernel_op0(
	.param .b64 kernel_op0_param_0
)
{
	.reg .b64 	%rd<2>;
	ld.param::func.b64 	%rd1, [kernel_op0_param_0];
	prefetch.const.tensormap 	[%rd1];
	ret;
}
.visible .entry kernel(
	.param .u64 .ptr .global .align 1 kernel_param_0
)
.maxntid 128, 1, 1
{
	ret;
}
END
code() { sed -En 's|//.*||; /\.(func|entry)/,$p' "$1" | tr -d ' \t\n'; }
[ ! -f output.ptx ] || cat output.ptx

if [ $failed = none ] && [ "$(code output.ptx)" = "$(code wrong.ptx)" ]; then echo 'The failure is there.'; exit 1; fi
echo 'The failure is not there.'
