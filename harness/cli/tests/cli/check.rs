//! Users' own files.

use crate::common::*;
use nvconform_campaign::Kind;

const IR: &str = "\
; RUN: llc < %s -mtriple=nvptx64 -mcpu=sm_90 -mattr=+ptx80 | FileCheck %s
; RUN: llc < %s -mtriple=nvptx64 \\
; RUN:   -mcpu=sm_89 -mattr=+ptx80

target triple = \"nvptx64-nvidia-cuda\"

define internal i32 @twice(i32 %x) {
  %y = add i32 %x, %x ; not @commit
  ret i32 %y
}

define void @commit() {
  tail call void @llvm.nvvm.cp.async.bulk.commit.group()
  ret void
}

define void @reduce(ptr addrspace(3) %from, ptr %map, i32 %x) {
  %y = call i32 @twice(i32 %x)
  call void @llvm.nvvm.membar.gl()
  call void @llvm.nvvm.cp.async.bulk.tensor.reduce.add.tile.1d(ptr addrspace(3) %from, ptr %map, i32 %y, i64 0, i1 false)
  ret void
}
";

const MLIR: &str = r#"
llvm.func @good() {
  nvvm.cp.async.bulk.commit.group
  llvm.return
}
llvm.func @stray(%address: !llvm.ptr<6>, %data: vector<2xi32>, %offset: i64) {
  "nvvm.tcgen05.st"(%address, %data, %offset) <{shape = #nvvm.tcgen05_ldst_shape<shape_32x32b>}> : (!llvm.ptr<6>, vector<2xi32>, i64) -> ()
  llvm.return
}
// -----
llvm.func @expected(%address: !llvm.ptr<6>) {
  // expected-error @below {{offset}}
  %data = "nvvm.tcgen05.ld"(%address) <{shape = #nvvm.tcgen05_ldst_shape<shape_16x32bx2>}> : (!llvm.ptr<6>) -> vector<2xi32>
  llvm.return
}
// -----
gpu.module @newer [#nvvm.target<chip = "sm_103a">] {
  llvm.func @load(%address: !llvm.ptr<6>) -> vector<2xi32> {
    %data = "nvvm.tcgen05.ld"(%address) <{shape = #nvvm.tcgen05_ldst_shape<shape_32x32b>}> : (!llvm.ptr<6>) -> vector<2xi32>
    llvm.return %data : vector<2xi32>
  }
}
// -----
func.func @dialect_test() -> i32 {
  %thread = nvvm.read.ptx.sreg.tid.x : i32
  return %thread : i32
}
"#;

#[test]
fn ir_is_judged_for_each_function_and_run_line() {
    let desk = Desk::new();
    desk.write("test.ll", IR);
    let ran = desk.run("check test.ll --toolchain llvm-21 --out out").exits(1).says("4 executed in the emulator");
    let ran = ran
        .says("commit (sm_89, PTX 8.0): refused by llc")
        .says("reduce (sm_90, PTX 8.0): pass")
        .says("reduce (sm_89, PTX 8.0): invalid-ptx");
    let finding = desk.results("out").findings.remove(0);
    assert_eq!(finding.signature.op, "llvm.nvvm.cp.async.bulk.tensor.reduce.add.tile.1d");
    assert!(!finding.stored.contains("call void @llvm.nvvm.membar"), "{}", finding.stored);
    desk.run(&format!("replay out/{} --toolchain llvm-21", finding.case)).exits(1).says(&finding.id);

    desk.write("test.ll", format!("\u{FEFF}{}", IR.replace('\n', "\r\n")));
    assert_eq!(desk.run("check test.ll --toolchain llvm-21 --out out").stdout, ran.stdout);
    desk.run("check test.ll --target sm_90a --toolchain llvm-21").exits(0).says("3 of 3 judged");
    desk.run("check test.ll").exits(3).says("6 of 6 judged").says("commit, like 1 more, is refused");
}

#[test]
fn mlir_is_judged_for_each_chunk() {
    let desk = Desk::new();
    desk.write("test.mlir", MLIR);
    let kinds = |toolchain: &str| {
        let ran = desk
            .run(&format!("check test.mlir --toolchain {toolchain} --no-known --out out"))
            .exits(1)
            .says("5 of 5 judged");
        assert!(
            ran.stdout.lines().any(|line| line.contains("expected (") && line.contains("refused by mlir-verify")),
            "{}",
            ran.stdout
        );
        let mut kinds: Vec<_> = desk.results("out").findings.iter().map(|finding| finding.signature.kind).collect();
        kinds.sort();
        kinds
    };
    assert_eq!(kinds("llvm-24"), [Kind::VerifierHole]);
    assert!(kinds("llvm-21").contains(&Kind::OverStrict));
}

#[test]
fn ptx_goes_to_ptxas() {
    let desk = Desk::new();
    desk.write("test.ptx", ".version 8.0\n.target sm_90\n.address_size 64\n.entry a() { ret; }\n.entry b()\n{\ncp.async.bulk.commit_group;\nret;\n}\n");
    desk.run("check test.ptx").exits(0).says("b (sm_90, PTX 8.0): pass");
    desk.run("check test.ptx --target sm_80")
        .exits(3)
        .says("a (sm_80, PTX 8.0): pass")
        .says("b (sm_80, PTX 8.0): refused by ptxas");
}

#[test]
fn ptx_keeps_what_stands_between_its_kernels() {
    let desk = Desk::new();
    let first = ".entry a() { /* } */ { ret; } // }\n}\n.global .u32 counter;";
    let second = ".entry b() { .reg .b32 r; ld.global.u32 r, [counter]; ret; }";
    let broken = ".entry c() { ld.global.u32 r, [counter]; ret; }";
    desk.write("test.ptx", format!(".version 8.0\n.target sm_90\n.address_size 64\n{first}\n{second}\n{broken}\n"));
    let ran = desk.run("check test.ptx").says("a (sm_90, PTX 8.0): pass").says("b (sm_90, PTX 8.0): pass");
    ran.says("c (sm_90, PTX 8.0): refused by ptxas");
}

#[test]
fn one_bad_function_among_many_is_one_finding_and_its_callers_are_none() {
    let desk = Desk::new();
    let function = |name: &str, body: &str| {
        format!(
            "define void @{name}(ptr addrspace(3) %from, ptr %map) {{\n  call void @llvm.nvvm.membar.gl()\n  {body}\n  ret void\n}}\n"
        )
    };
    let reduce = "llvm.nvvm.cp.async.bulk.tensor.reduce.add.tile.1d";
    let mut text: String = (0..70).map(|i| function(&format!("fine{i}"), "")).collect();
    text += &function("bad", &format!("call void @{reduce}(ptr addrspace(3) %from, ptr %map, i32 0, i64 0, i1 false)"));
    text += &function("caller", "call void @bad(ptr addrspace(3) %from, ptr %map)");
    desk.write("test.ll", text);
    desk.run("check test.ll --target sm_89 --toolchain llvm-21 --out out").exits(1).says("fine69 (sm_89");
    let results = desk.results("out");
    assert_eq!((results.totals.passed, results.totals.failed), (70, 2));
    assert_eq!(results.findings.iter().map(|finding| finding.signature.op.as_str()).collect::<Vec<_>>(), [reduce]);
}

#[test]
fn an_unusable_file_gets_its_cause() {
    let desk = Desk::new();
    let check = |name: &str, contents: &[u8]| {
        desk.write(name, contents);
        desk.run(&format!("check {name}"))
    };
    check("empty.ll", b"\n").exits(2).says("is empty");
    check("bitcode.ll", b"BC\xC0\xDE\x35\x14\0\0").exits(2).says("is binary");
    check("wide.mlir", b"\xFF\xFEl\0l\0").exits(2).says("UTF-8");
    check("large.ll", &vec![b';'; 5 << 20]).exits(2).says("limit of 4 MiB");
    check("kernel.cu", b"int x;").exits(2).says(".mlir, .ll, .llir, .bc or .ptx");
    check("prose.ll", b"; only a comment\n").exits(2).says("has no function");
    check("typo.mlir", b"llvm.func @f( {\n").exits(3).says("cannot parse");
    check("typo.ll", b"define void @f() {\n  rett void\n}\n").exits(3).says("cannot read");
    desk.run("check absent.ll").exits(2).says("cannot read absent.ll");
}
