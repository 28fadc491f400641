//! Files as tests and compilers write them: RUN lines, triples, globals, folders and bitcode.

use crate::common::*;
use std::collections::BTreeSet;

const GOOD: &str = "define void @good() {\n  ret void\n}\n";
const DIVIDE: &str = "define float @f(float %a, float %b) {\n  %r = fdiv float %a, %b\n  ret float %r\n}\n";

fn ids(desk: &Desk, out: &str) -> BTreeSet<String> {
    desk.results(out).findings.into_iter().map(|finding| finding.id).collect()
}

#[test]
fn a_run_line_is_followed_or_named() {
    let desk = Desk::new();
    let lines = [
        ("llc < %s -mcpu=sm_80 -O0 -nvptx-prec-divf32=0", 0, "f (sm_80, PTX 7.0, llc -O0 -nvptx-prec-divf32=0): pass"),
        ("opt %s -passes='sroa,instcombine' -S | llc -mcpu sm_80", 0, "opt -passes=sroa,instcombine): pass"),
        ("llc %s -march=nvptx -mcpu=sm_80", 0, "nvptx): pass, up to llc"),
        ("opt %s -passes=instcombine | FileCheck %s", 0, "at 1 is not followed: no llc comes after opt"),
        ("llc %s -stop-after machine-cp", 0, "with -stop-after"),
        ("llc %s -mtriple=x86_64-linux -mcpu=znver2", 0, "no triple of NVPTX"),
        ("llc %s -info-output-file=written -stats", 3, "`-info-output-file=written` is not among"),
        ("llc %s -nvptx-unheard-of", 3, "does not take -nvptx-unheard-of"),
        ("sed s/a/b/ %s | llc", 3, "no sed is run"),
        ("llc %t.ll", 3, "reads %t.ll"),
    ];
    for (line, status, said) in lines {
        desk.write("tests/test.ll", format!("; RUN: {line}\n{DIVIDE}"));
        desk.run("check tests/test.ll --toolchain llvm-21").exits(status).says(said);
        desk.write("tests/good.ll", GOOD);
        desk.run("check tests --toolchain llvm-21").exits(0).says(said);
    }
    desk.write("test.ll", format!("; RUN: llc %s -mcpu=sm_80 -nvptx-prec-divf32=0\n{DIVIDE}"));
    desk.run("explain test.ll --toolchain llvm-21").exits(0).says("div.approx");
    desk.run("check test.ll").exits(3).says("does not take -nvptx-prec-divf32=0");
}

#[test]
fn a_finding_keeps_the_flags_that_it_needs() {
    let desk = Desk::new();
    desk.wrap("tools", "llc", &on_output("s/div.approx/div.roughly/"));
    desk.write("test.ll", format!("; RUN: llc %s -mtriple=nvptx64 -O1 -nvptx-prec-divf32=0\n{DIVIDE}"));
    desk.run("minimize test.ll --toolchain tools --out out").exits(1).says("llc = [\"-nvptx-prec-divf32=0\"]");
    let finding = desk.results("out").findings.remove(0);
    assert!(finding.evidence.recipe.unwrap().run_lines[0].contains("llc -nvptx-prec-divf32=0 "));
    desk.run(&format!("replay out/{} --toolchain tools", finding.case)).exits(1).says(&finding.id);
    desk.write("edited.toml", finding.stored.replace("[\"-nvptx-prec-divf32=0", "[\"-load=plugin.so"));
    desk.run("replay edited.toml --toolchain tools").exits(2).says("not among the flags");
}

#[test]
fn the_triple_and_the_data_layout_count() {
    let desk = Desk::new();
    let load = "define i32 @f(ptr addrspace(3) %p) {\n  %v = load i32, ptr addrspace(3) %p\n  ret i32 %v\n}\n";
    desk.write("short.llir", format!("target datalayout = \"e-p3:32:32-i64:64\"\n{load}"));
    desk.run("check short.llir --toolchain llvm-21").exits(0).says("short pointers): pass");
    desk.run("check short.llir").exits(3).says("compiled without");
    desk.write("opencl.ll", format!("target triple = \"nvptx64-unknown-nvcl\"\n{GOOD}"));
    desk.run("explain opencl.ll --toolchain llvm-21").exits(0).says("texmode_independent");
    desk.run("check opencl.ll").exits(3).says("triple nvptx64-unknown-nvcl");
}

#[test]
fn a_wrong_guess_of_target_is_tried_again() {
    let desk = Desk::new();
    let calling = |name: &str, intrinsic: &str| {
        format!("define void @{name}() {{\n  call void @llvm.nvvm.{intrinsic}(/* none */)\n  ret void\n}}\n")
    };
    desk.write("test.ll", calling("hopper", "wgmma.fence.sync.aligned") + &calling("blackwell", "tcgen05.wait.ld"));
    for toolchain in ["llvm-21", "llvm-24"] {
        desk.run(&format!("check test.ll --toolchain {toolchain}"))
            .exits(0)
            .says("hopper (sm_90a")
            .says("blackwell (sm_10");
    }
    desk.write("newer.ll", calling("f", "of.the.future"));
    desk.run("check newer.ll --toolchain llvm-21").exits(3).says("lacks llvm.nvvm.of.the.future");
}

#[test]
fn a_bad_global_or_an_annotated_kernel_is_blamed_once() {
    let desk = Desk::new();
    let user = "define ptr addrspace(1) @user() {\n  ret ptr addrspace(1) @a.b\n}\n";
    desk.write(
        "global.ll",
        format!("@a.b = addrspace(1) global i32 1\n@fine = addrspace(1) global i32\n 2\n{GOOD}{user}"),
    );
    desk.run("check global.ll --target sm_80 --out out").exits(1).says("it needs a.b");
    let totals = desk.results("out").totals;
    assert_eq!((totals.passed, totals.failed, totals.not_run), (1, 1, 1));

    let bad = "define void @bad() {\n  call void @llvm.nvvm.tcgen05.wait.ld()\n  ret void\n}\n";
    desk.write(
        "kernels.ll",
        format!("{GOOD}{bad}!nvvm.annotations = !{{!0}}\n!0 = !{{ptr @bad, !\"kernel\", i32 1}}\n"),
    );
    desk.run("check kernels.ll --target sm_80 --toolchain llvm-21").exits(3).says("good (sm_80, PTX 8.8): pass");
}

#[test]
fn folders_standard_input_and_bitcode_are_read() {
    let desk = Desk::new();
    let (source, bitcode) = (desk.write("all/good.ll", GOOD), desk.path("all/deep/good.bc"));
    desk.write("all/deep/globals.ll", "@g = addrspace(1) global i32 1\n");
    desk.write("all/empty.ll", "\n");
    let returning = "func.func @f(%a : f32) {\n  %0 = nvvm.rcp.approx.ftz.f %a : f32\n  llvm.return %0 : f32\n}\n";
    let mlir = desk.write("all/return.mlir", returning);
    duct::cmd!(tools("llvm-21").join("llvm-as"), &source, "-o", &bitcode).run().unwrap();
    for toolchain in ["llvm-21", "llvm-24"] {
        desk.run(&format!("check all --toolchain {toolchain}")).exits(0).says("4 of 4 judged").says("is empty");
    }
    for file in [source, bitcode, mlir] {
        capture(desk.command("check -").stdin_path(file)).exits(0).says("stdin on llvm-24").says("1 of 1 judged");
    }
    desk.write("cut.bc", b"BC\xC0\xDE\x35\x14\0\0");
    desk.run("check all/good.ll cut.bc").exits(3).says("cannot be read");
}

#[test]
fn an_id_follows_the_defect_and_not_the_name() {
    let desk = Desk::new();
    let dies = "! grep -qs 'udiv\\|srem' input.ll || kill -SEGV $$\n";
    desk.wrap("tools", "llc", &format!("{dies}{}", on_output("s/xor\\.b/xorr.b/; s/mul\\.lo/mul.low/")));
    let mut all = BTreeSet::new();
    for opcode in ["udiv", "srem", "xor", "mul"] {
        let of = |name: &str, before: &str| {
            let body = format!("{before}  %r = {opcode} i32 %a, %b\n  store i32 %r, ptr %p\n  ret void\n");
            desk.write("test.ll", format!("define ptx_kernel void @{name}(ptr %p, i32 %a, i32 %b) {{\n{body}}}\n"));
            desk.run("check test.ll --target sm_80 --toolchain tools --out out").exits(1);
            ids(&desk, "out")
        };
        let own = of("kernel", "");
        assert_eq!(own, of("other", "  call void @llvm.nvvm.membar.gl()\n  %s = sub i32 %a, 1\n"), "{opcode}");
        all.extend(own);
    }
    assert_eq!(all.len(), 4);
}

#[test]
fn a_known_finding_stands_for_its_own_defect_only() {
    let desk = Desk::new();
    let check = |op: &str, options: &str| {
        let arguments = "%a: i32, %p: i1, %barrier: !llvm.ptr<3>";
        desk.write("test.mlir", format!("llvm.func @f({arguments}) {{\n  {op}\n  llvm.return\n}}\n"));
        desk.run(&format!("check test.mlir --target sm_90a {options}"))
    };
    let inline = |text: &str, operands: &str, predicates: u8, types: &str| {
        let properties = format!("ptxCode = \"{text}\", operandSegmentSizes = array<i32: 1, {predicates}>");
        format!("%r = \"nvvm.inline_ptx\"({operands}) <{{{properties}}}> : ({types}) -> i32")
    };
    check(&inline("mov.b32 $0, $1;", "%a, %p", 1, "i32, i1"), "--toolchain llvm-21").exits(0).says("68cec908ba");
    for typo in ["this is not ptx", "mov.b32 $0, $1", "{ mov.b32 $0, $1;"] {
        check(&inline(typo, "%a", 0, "i32"), "--toolchain llvm-21").exits(3).says("refused by ptxas");
    }
    let arrive = "nvvm.mbarrier.arrive.expect_tx %barrier, %a : !llvm.ptr<3>, i32";
    check(arrive, "--toolchain llvm-21").exits(0).says("22c1428a25");
    desk.wrap("tools", "llc", &on_output("s/expect_tx/expect_rx/"));
    check(arrive, "--toolchain tools").exits(1).says("ptx=mbarrier.arrive.expect_rx");
}

#[test]
fn an_expected_error_is_a_whole_comment_whose_message_matches() {
    let desk = Desk::new();
    let comments = [
        ("", "// once this had expected-error {{operand}}", 0),
        ("", "// expected-error {{operand}} would be wrong here", 0),
        (" -> i32", "// expected-error-re @below {{{{ex.*}} {{[0-9]}} operand}}", 0),
        (" -> i32", "// expected-error-re @below {{{{.*}} is missing}}", 3),
        (" -> i32", "// expected-error @below {{function_type}}", 3),
    ];
    for (result, comment, status) in comments {
        desk.write("test.mlir", format!("llvm.func @f(){result} {{\n  {comment}\n  llvm.return\n}}\n"));
        desk.run("check test.mlir").exits(status);
    }
}
