//! `check` executes what it compiles, and blames the stage that changes its meaning.

use crate::common::*;
use nvconform_campaign::{Kind, results::Finding};
use nvconform_isa::Stage;

const ON_21: &str = "--toolchain llvm-21 --target sm_90 --no-known --out out";

const THREE_INSTRUCTIONS: &str = r#"
define i32 @from_below(i32 %x) {
  %y = call i32 @llvm.nvvm.shfl.sync.up.i32(i32 -1, i32 %x, i32 1, i32 0)
  ret i32 %y
}

define float @nearest(i32 %x) {
  %y = sitofp i32 %x to float
  ret float %y
}

define i32 @raise(ptr addrspace(1) %top, i32 %x) {
  %old = atomicrmw max ptr addrspace(1) %top, i32 %x syncscope("device") monotonic
  ret i32 %old
}
"#;

const OFFSET: &str = "define i32 @offset(i32 %x) {\n  %y = add i32 %x, 1234\n  ret i32 %y\n}\n";

const UNDEFINED: &str = "\
define ptx_kernel void @undefined(ptr addrspace(1) %to, float %x, float %y) {
  %quotient = udiv i32 1, 0
  store i32 %quotient, ptr addrspace(1) %to
  ret void
}
";

/// A kernel of 60 lines, with one `frem` among arithmetic that is compiled rightly.
fn long_remainder() -> String {
    let step = |i: usize| format!("  %v{} = {} i32 %v{i}, {}\n", i + 1, ["add", "xor", "mul"][i % 3], 2 * i + 3);
    let [before, after] = [0..26, 26..52].map(|steps| steps.map(step).collect::<String>());
    format!(
        "define ptx_kernel void @wrap(ptr addrspace(1) %to, float %x, float %y) {{
  %v0 = bitcast float %x to i32
{before}  %rest = frem float %x, %y
  store float %rest, ptr addrspace(1) %to
{after}  %next = getelementptr i32, ptr addrspace(1) %to, i64 1
  store i32 %v52, ptr addrspace(1) %next
  ret void
}}
"
    )
}

/// Writes `launch.toml`, for a kernel that takes a buffer and these two floats.
fn write_launch(desk: &Desk, kernel: &str, [x, y]: [f32; 2]) {
    let arguments = format!("arguments = [{{ buffer = \"to\" }}, {{ f32 = {x:?} }}, {{ f32 = {y:?} }}]");
    desk.write(
        "launch.toml",
        format!("format = 1\nkernel = \"{kernel}\"\nblock = [1]\n{arguments}\nbuffers.to = {{ bytes = 8 }}\n"),
    );
}

#[track_caller]
fn only_miscompile(desk: &Desk, stage: Stage) -> Finding {
    let mut findings = desk.results("out").findings;
    let found: Vec<_> = findings.iter().map(|own| (own.signature.kind, own.signature.stage)).collect();
    assert_eq!(found, [(Kind::WrongCode, stage)]);
    findings.remove(0)
}

#[test]
fn a_changed_instruction_is_blamed_on_llc_in_the_function_that_uses_it() {
    let desk = Desk::new();
    desk.write("test.ll", THREE_INSTRUCTIONS);
    desk.run(&format!("check test.ll {ON_21}")).exits(0).says("3 executed in the emulator");
    let faults = [
        ("from_below", r"/shfl/{s/\.up/.down/; t; s/\.down/.up/}"),
        ("nearest", r"s/cvt\.rn/cvt.rz/"),
        ("raise", r"/atom/s/\.max/.min/"),
    ];
    for (function, sed) in faults {
        desk.wrap(function, "llc", &on_output(sed));
        desk.run(&format!("check test.ll --toolchain ./{function} --target sm_90 --out out")).exits(1);
        assert_eq!(only_miscompile(&desk, Stage::Llc).evidence.form.unwrap().1, function);
        assert_eq!(desk.results("out").totals.passed, 2);
    }
}

#[test]
fn a_changed_value_is_blamed_on_opt() {
    let desk = Desk::new();
    desk.write("test.ll", format!("; RUN: opt -O2 -S < %s | llc -mtriple=nvptx64 -mcpu=sm_90\n{OFFSET}"));
    desk.run(&format!("check test.ll {ON_21}")).exits(0).says("pass, executed");
    assert!(desk.read("out/stages/test.ll/llvm-21/1-sm_90/optimised.ll").contains("1234"));
    let body = format!("case \"$*\" in *O2*) ;; *) real \"$@\"; exit;; esac\n{}", on_output("s/, 1234/, 1235/"));
    desk.wrap("faulty", "opt", &body);
    desk.run("check test.ll --toolchain ./faulty --out out").exits(1);
    only_miscompile(&desk, Stage::Opt);
}

#[test]
fn a_changed_inline_route_is_blamed_on_the_lowering() {
    let desk = Desk::new();
    // The predicate makes the lowering write inline PTX, where the direct translation calls an intrinsic.
    let function = "\
llvm.func @start(%barrier: !llvm.ptr<3>, %count: i32) {
  %always = llvm.icmp \"eq\" %count, %count : i32
  nvvm.mbarrier.init.shared %barrier, %count, predicate = %always : !llvm.ptr<3>, i32, i1
  llvm.return
}
";
    desk.write("test.mlir", function);
    desk.run("check test.mlir --toolchain llvm-21 --target sm_90a --out out").exits(0).says("1 executed");
    assert!(desk.read("out/stages/test.mlir/llvm-21/1-sm_90a/translated.ll").contains("define void @start"));
    let edit = on_output(r"/mbarrier.init/s/, [$]1;/, 1;/");
    let body = format!("case \"$*\" in *convert*) ;; *) real \"$@\"; exit;; esac\n{edit}");
    desk.wrap("faulty", "mlir-opt", &body);
    desk.run("check test.mlir --toolchain ./faulty --target sm_90a --out out").exits(1);
    only_miscompile(&desk, Stage::Lower);

    // This release's direct translation never reads the predicate.
    desk.write("test.mlir", function.replace("%count: i32", "%count: i32, %p: i1").replace("= %always :", "= %p :"));
    desk.run("check test.mlir --toolchain llvm-21 --target sm_90a --no-known --out out").exits(1);
    only_miscompile(&desk, Stage::Translate);
}

#[test]
fn a_real_miscompile_shrinks_and_replays_with_or_without_a_launch() {
    let desk = Desk::new();
    assert_eq!(long_remainder().lines().count(), 60);
    desk.write("test.ll", long_remainder());
    write_launch(&desk, "wrap", [1e10, 7.0]);
    let ids = ["", "--launch launch.toml"].map(|launch| {
        desk.run(&format!("check test.ll {launch} {ON_21}")).exits(1);
        let Finding { id, case, evidence, .. } = only_miscompile(&desk, Stage::Llc);
        let minimal = evidence.reference.unwrap();
        assert!(
            minimal.contains("frem") && minimal.lines().filter(|own| own.starts_with("  ")).count() <= 4,
            "{minimal}"
        );
        desk.run(&format!("replay out/{case} --toolchain llvm-21 --no-known --out again")).exits(1);
        assert_eq!(desk.results("again").findings[0].id, id);
        desk.run(&format!("replay out/{case} --toolchain llvm-24 --no-known --out again")).exits(0);
        desk.run(&format!("minimize test.ll {launch} --seed 7 {ON_21}")).exits(1).says(&id);
        desk.run(&format!("explain test.ll {launch} --seed 7 {ON_21}")).exits(1).says(&id);
        id
    });
    assert_eq!(ids[0], ids[1]);

    // Where the quotient is exact the back end is right, which shows that each command uses the launch.
    write_launch(&desk, "wrap", [7.0, 2.0]);
    for command in ["check", "minimize", "explain"] {
        desk.run(&format!("{command} test.ll --launch launch.toml {ON_21}")).exits(0);
    }
}

#[test]
fn what_cannot_be_executed_counts_only_under_a_launch() {
    let desk = Desk::new();
    let others: String = (0..8).map(|i| OFFSET.replace("offset", &format!("offset{i}"))).collect();
    desk.write("test.ll", format!("{UNDEFINED}{others}"));
    let ran = desk.run(&format!("check test.ll {ON_21}")).exits(0).says("pass, up to ptxas; not executed: ");
    let ran = ran.says("8 executed in the emulator, and 1 only compiled.\nThe commonest reasons for not executing:");
    let forms = desk.results("out").forms;
    let extent = |name: &str| &forms.iter().find(|own| own.form == name).unwrap().extents[0];
    assert_eq!(
        [extent("offset0"), extent("undefined")].map(|own| own.depth.to_string()),
        ["executed", "only-compiled"]
    );
    ran.says(&format!("     1  {}", extent("undefined").reason.as_ref().unwrap()));
    desk.run("report out").exits(0);
    let page = desk.read("out/report/index.html");
    assert!(page.contains("1 cases were only compiled") && page.contains("test.ll: undefined (llvm-21, sm_90)"));

    write_launch(&desk, "undefined", [1.0, 1.0]);
    for command in ["check", "explain"] {
        let ran = desk.run(&format!("{command} test.ll --launch launch.toml {ON_21}")).exits(3);
        ran.says("it cannot be executed").says("not executed: the launch is not for it");
    }
}

#[test]
fn a_launch_that_fits_nothing_is_wrong_usage() {
    let desk = Desk::new();
    let check = |file: &str| desk.run(&format!("check {file} --launch launch.toml {ON_21}"));
    desk.write("test.ll", format!("{OFFSET}define ptx_kernel void @bare() {{\n  ret void\n}}\n"));
    for name in ["absent", "offset"] {
        write_launch(&desk, name, [1.0, 1.0]);
        check("test.ll").exits(2).says(&format!("the launch is for `{name}`, and no file has a kernel of that name"));
    }
    write_launch(&desk, "bare", [1.0, 1.0]);
    check("test.ll").exits(2).says("in test.ll: the launch does not fit `bare`");
    assert!(!desk.path("out/results.json").exists());
    desk.write("test.ptx", ".version 8.0\n.target sm_90\n.address_size 64\n.entry bare() { ret; }\n");
    check("test.ptx").exits(2).says("nvconform emulate test.ptx");
    desk.write("typo.ll", "define ptx_kernel void @bare() {\n  rett void\n}\n");
    check("typo.ll").exits(3).says("no kernel got as far as the launch");
    desk.run(&format!("explain {ONE} --launch launch.toml")).exits(2).says("only to a source file");
}

#[test]
fn the_upper_half_of_a_seed_counts() {
    let desk = Desk::new();
    desk.write("test.ll", OFFSET);
    desk.wrap("faulty", "llc", &on_output("s/, 1234;/, 1235;/"));
    let said = |seed: u64| {
        desk.run(&format!("explain test.ll --toolchain ./faulty --target sm_90 --seed {seed}")).exits(1).stdout
    };
    assert_eq!(said(0), said(0));
    assert!((1..4).any(|upper| said(upper << 32) != said(0)));
}

#[test]
fn two_toolchains_are_compared_function_by_function() {
    let desk = Desk::new();
    desk.write("test.ll", format!("{THREE_INSTRUCTIONS}{OFFSET}"));
    let check = |sed: &str| {
        desk.wrap("other", "llc", &on_output(sed));
        desk.run(&format!("check test.ll {ON_21} --toolchain ./other"))
    };
    let renumber = r"s/%r<[0-9]+>/%r<100>/; s/%r([1-9])\b/%r9\1/g; s|ret;|ret; // done|";
    check(renumber).exits(0).says("No function's verdict or PTX differs");
    let ran = check(r"s/cvt\.rn/cvt.rz/; s/(%r[0-9]+), 1234;/1234, \1;/")
        .exits(1)
        .says("Differences between the toolchains (2):\n  test.ll: nearest: the verdict and the PTX differ")
        .says("test.ll: offset: the PTX differs");
    let texts = ran.stdout.lines().map(str::trim).filter(|line| line.ends_with(".ptx")).map(|path| desk.read(path));
    assert_eq!(texts.map(|ptx| ptx.contains("cvt.rz")).collect::<Vec<_>>(), [false, true, false, true]);
}

#[test]
fn the_stages_of_each_compile_are_kept_and_no_file_of_the_user_is_lost() {
    let desk = Desk::new();
    desk.write("test.ll", THREE_INSTRUCTIONS);
    desk.write("inner/test.ll", OFFSET);
    let folder = "out/stages/test.ll/llvm-21/1-sm_90";
    desk.run(&format!("check test.ll inner {ON_21}")).exits(0).says(&format!("Stages: {folder}\n"));
    let kept = || nvconform_campaign::files::below(&desk.path("out/stages"), &|_| true).unwrap().len();
    assert_eq!(kept(), 2 * 4 + 1, "four texts for each compile, and the manifest");
    for (name, has_kernel) in
        [("source.ll", false), ("compiled.ptx", false), ("executed.ll", true), ("executed.ptx", true)]
    {
        let text = desk.read(&format!("{folder}/{name}"));
        assert!(text.contains("nearest"));
        assert_eq!(text.contains(".entry") || text.contains("ptx_kernel"), has_kernel, "{name}");
    }

    desk.write(&format!("{folder}/source.ll"), "; my edit");
    desk.write(&format!("{folder}/notes.txt"), "mine");
    desk.run(&format!("check inner {ON_21}")).exits(0);
    assert!(!desk.path(folder).join("compiled.ptx").exists());
    assert_eq!(desk.read(&format!("{folder}/notes.txt")), "mine");
    assert_eq!(desk.read("out/stages/kept/1/test.ll/llvm-21/1-sm_90/source.ll"), "; my edit");
    desk.run(&format!("check . {ON_21}")).exits(0).says("4 of 4 judged");
}

/// Each of these faults leaves the results right on aligned data in one warp, or shows only in another module.
#[test]
fn faults_that_plain_data_would_hide_are_caught() {
    let index = "%b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()\n%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()";
    let store_index = format!(
        "define ptx_kernel void @f(ptr %p) {{\n{index}\n%w = mul i32 %b, 64\n%i = add i32 %w, %t\n\
         %q = getelementptr i32, ptr %p, i32 %i\n%v = xor i32 %b, 1234\nstore i32 %v, ptr %q\nret void\n}}"
    );
    let calls = "declare void @g(i32)\ndefine void @f() {\ncall void @g(i32 1234)\ncall void @g(i32 0)\nret void\n}";
    let shared = "@s = addrspace(3) global [8 x i32] undef\ndefine i32 @f(i32 %x) {\n\
        store volatile i32 %x, ptr addrspace(3) @s\n%y = load volatile i32, ptr addrspace(3) @s\nret i32 %y\n}";
    let pair = "define i32 @f(ptr addrspace(1) %p) {\n%x = load i32, ptr addrspace(1) %p, align 4\n\
        %y = add i32 %x, 1234\nret i32 %y\n}";
    let reload = "define i32 @f(ptr addrspace(1) %p, i1 %i) {\nstore i32 9, ptr addrspace(1) %p\n\
        %q = getelementptr i32, ptr addrspace(1) %p, i1 %i\n%x = load i32, ptr addrspace(1) %q\nret i32 %x\n}";
    let counter = "@n = internal addrspace(1) global i32 0\ndefine void @f() {\n%x = load i32, ptr addrspace(1) @n\n\
        %y = add i32 %x, 1234\nstore i32 %y, ptr addrspace(1) @n\nret void\n}";
    let faults = [
        (&*store_index, r"s/xor.b32\s+(%r[0-9]+), %r[0-9]+,/mov.b32 \1,/"),
        (calls, "s/1234/1235/"),
        (shared, r"s/ s\[32\]/ s[16]/"),
        (pair, r"s/ld.global.[bu]32\s+(%r[0-9]+),/{ .reg .b32 x; ld.global.v2.b32 {\1, x},/; s/(v2.b32 .*;)/\1 }/"),
        (reload, "s/ld.global/ld.global.nc/"),
        (counter, "s/1234/1235/"),
    ];
    for (function, sed) in faults {
        let desk = Desk::new();
        desk.write("test.ll", function);
        desk.run(&format!("check test.ll {ON_21}")).exits(0).says("1 executed");
        desk.wrap("faulty", "llc", &on_output(sed));
        desk.run("check test.ll --toolchain ./faulty --target sm_90 --out out").exits(1).says("wrong-code");
    }
}

#[test]
fn what_the_langref_lets_a_compiler_change_is_no_finding() {
    let desk = Desk::new();
    let functions = "\
; RUN: opt -O2 -S < %s | llc -mcpu=sm_90
define i32 @dead(ptr dead_on_return %p, i32 %x) {
  store i32 %x, ptr %p
  ret i32 %x
}
define float @fused(float %a, float %b, float %c) {
  %p = fmul contract float %a, %b
  %s = fsub contract float %c, %p
  ret float %s
}
define i32 @by_value(ptr byval(i32) %p) {
  %x = load i32, ptr %p
  ret i32 %x
}
define <2 x half> @promises_alignment(ptr addrspace(1) %p) {
  %x = call <2 x half> @llvm.nvvm.ldu.global.f.v2f16.p1(ptr addrspace(1) %p, i32 4)
  ret <2 x half> %x
}
define float @through_an_intrinsic(float %a, float %b) {
  %n = fadd float %a, %b
  %s = call float @llvm.nvvm.saturate.f(float %n)
  ret float %s
}
";
    desk.write("test.ll", functions);
    desk.run("check test.ll --toolchain llvm-21 --toolchain llvm-24 --out out").exits(0).says("10 executed");
}
