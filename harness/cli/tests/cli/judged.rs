//! Exit status 0 means that what was asked was judged.

use crate::common::*;

const GOOD: &str = "define void @good() {\n  ret void\n}\n";
const NEEDS_HOPPER: &str = "define void @f() {\n  call void @llvm.nvvm.cp.async.bulk.commit.group()\n  ret void\n}\n";

#[test]
fn a_file_that_does_not_get_through_is_no_pass_beside_a_good_one() {
    let desk = Desk::new();
    desk.write("good.ll", GOOD);
    let files = [
        ("misspelt.ll", "define void @f() {\n  rett void\n}\n"),
        ("invalid.ll", "define void @f() {\n  %x = add i32 %x, 1\n  ret void\n}\n"),
        ("invalid.mlir", "llvm.func @f() -> i32 {\n  llvm.return\n}\n"),
        ("wrong.ptx", ".version 8.0\n.target sm_90\n.address_size 64\n.entry a() { nonsense; }\n"),
        ("future.ll", &format!("; RUN: llc -mcpu=sm_999\n{GOOD}")),
    ];
    for (name, text) in files {
        desk.write(name, text);
        for toolchain in ["llvm-24", "llvm-21"] {
            desk.run(&format!("check good.ll {name} --toolchain {toolchain}")).exits(3).says(&format!("In {name} on"));
        }
    }
}

#[test]
fn a_refusal_is_right_where_the_test_says_so() {
    let desk = Desk::new();
    let lines = [
        ("llc -mcpu=sm_80", "", 3),
        ("not llc -mcpu=sm_80", "", 0),
        ("not --crash llc < %s -mcpu=sm_80 2>&1 | FileCheck %s\n; RUN: llc -mcpu=sm_90", "", 0),
        ("not llc -mcpu=sm_80\n; RUN: llc -mcpu=sm_86", "", 3),
        ("llc -mcpu=sm_80 | not grep commit", "", 3),
        ("not llc -mcpu=sm_80", "--target sm_86", 0),
        ("not llc -mcpu=sm_80\n; RUN: llc < %s", "--target sm_86", 3),
        ("not llc -mcpu=sm_80 -bad-flag\n; RUN: llc -mcpu=sm_80", "", 3),
        ("not llc -mcpu=sm_80\n; RUN: llc -mcpu=sm_90", "--target sm_86", 3),
    ];
    for (line, options, status) in lines {
        desk.write("test.ll", format!("; RUN: {line}\n{NEEDS_HOPPER}"));
        desk.run(&format!("check test.ll --toolchain llvm-21 {options}")).exits(status).says("refused by llc");
    }
}

#[test]
fn each_thing_that_is_named_must_be_judged() {
    let desk = Desk::new();
    desk.run(&format!("run {ONE} tcgen05.ld-red:x=2 --toolchain llvm-21"))
        .exits(3)
        .says("No case of `tcgen05.ld-red:x=2`");
    desk.run(&format!("run {ONE} tma.store:mode=im2col,rank=1")).exits(2).says("no kernel has");
    let anywhere = ONE.replace(",target=auto", "");
    desk.run(&format!("run {anywhere} --target sm_90 --target sm_107a --toolchain llvm-21"))
        .exits(3)
        .says("on sm_107a");
    for shard in [1, 2] {
        desk.run(&format!("run {ONE} tcgen05.ld-red:x=2 --toolchain llvm-21 --shard {shard}/2 --out part{shard}"));
    }
    let merged = desk.run("merge part1 part2 --out all").exits(3).says("No case of `tcgen05.ld-red:x=2`");
    assert!(!merged.stdout.contains("No case of `tma.reduce"), "{}", merged.stdout);
    desk.run("sweep llvm.nvvm.mul24 nvvm.mma.sync --toolchain llvm-21").exits(3).says("`nvvm.mma.sync`");

    desk.write("cases/A.TOML", format!("format = 1\nkernel = '{ONE}'\n"));
    desk.write("cases/lacking.toml", "format = 1\nkernel = 'tcgen05.ld-red'\n");
    desk.run("replay cases --toolchain llvm-21").exits(0).says("1 cases judged");
    desk.run("replay cases/A.TOML cases/lacking.toml --toolchain llvm-21")
        .exits(3)
        .says("cases/lacking.toml on llvm-21");
    desk.write("empty/notes.txt", "no case");
    desk.run("replay cases empty").exits(2).says("empty has no");
}

#[test]
fn a_diff_with_a_run_that_judged_nothing_is_no_pass() {
    let desk = Desk::new();
    desk.run(&format!("run {ONE} --toolchain llvm-21 --out some")).exits(0);
    desk.run("run tcgen05.ld-red:x=2 --toolchain llvm-21 --out none").exits(3);
    desk.run("diff some none").exits(3).says("newer results judged no case");
    desk.run("diff none some").exits(3).says("older results judged no case");
}

#[test]
fn time_ends_a_tool_that_is_still_running() {
    let desk = Desk::new();
    desk.wrap(
        "tools",
        "llc",
        &format!(
            "! grep -qs reduce input.ll || {{ echo $$ > {}; sleep 600; }}\nreal \"$@\"",
            desk.path("pids").display()
        ),
    );
    desk.run(&format!("run {ONE} --toolchain tools --time 5s --timeout 500s --out out"))
        .exits(3)
        .says("the time was up");
    assert!(desk.results("out").findings.is_empty());
    assert_gone(&desk.read("pids"));
}

#[test]
fn a_failure_that_does_not_repeat_is_neither_a_finding_nor_a_pass() {
    let desk = Desk::new();
    let once =
        format!("! grep -qs reduce input.ll || ! mkdir {} 2> said || kill -SEGV $$", desk.path("once").display());
    desk.wrap("tools", "llc", &format!("{once}\nreal \"$@\""));
    desk.run(&format!("run {ONE} --toolchain tools --out out")).exits(3).says("did not fail again");
    assert_eq!((desk.results("out").findings.len(), desk.results("out").suspects.len()), (0, 1));
}

#[test]
fn an_option_that_a_command_would_ignore_is_refused_and_not_in_its_help() {
    let desk = Desk::new();
    let ignored = [
        ("sweep", "--time 1s"),
        ("sweep", "--seed 1"),
        ("replay", "--target sm_90"),
        ("check a.ll", "--gpu auto"),
        ("check a.ll", "--shard 1/2"),
        ("diff a b", "--out c"),
        ("merge a", "--no-known"),
        ("execute a", "--toolchain llvm-21"),
        ("toolchain install ptxas", "--no-cache"),
    ];
    for (command, option) in ignored {
        let name = option.split(' ').next().unwrap();
        desk.run(&format!("{command} {option}")).exits(2).says(&format!("{name} does not apply"));
        desk.run(&format!("{option} {command}")).exits(2).says(&format!("{name} does not apply"));
        let help = desk.run(&format!("{command} --help")).exits(0).stdout;
        assert!(!help.lines().any(|line| line.split_whitespace().next() == Some(name)), "{help}");
    }
    desk.run("run --help").says("--time").says("--gpu");
    desk.run(&format!("--toolchain llvm-21 --out out run {ONE}")).exits(0);
    assert_eq!(desk.results("out").scope.toolchains[0].name, "llvm-21");
    // A variable is set for all commands, so it is no mistake.
    capture(desk.command("diff out out").env("NVCONFORM_TOOLCHAIN", "llvm-21")).exits(0);
}

#[test]
fn a_function_that_the_compiler_would_drop_is_still_compiled() {
    let desk = Desk::new();
    let body = "void @unused() {\n  call void asm sideeffect \"no.such.instruction;\", \"\"()\n  ret void\n}\n";
    desk.write("unused.ll", format!("; RUN: opt -O2 | llc -mcpu=sm_80\ndefine internal {body}{GOOD}"));
    let asm = "llvm.inline_asm has_side_effects \"no.such.instruction;\", \"\" : () -> ()";
    desk.write(
        "unused.mlir",
        format!("// RUN: opt -O2 | llc -mcpu=sm_80\nllvm.func internal @unused() {{\n{asm}\nllvm.return\n}}\n"),
    );
    for words in ["unused.ll", "unused.ll --toolchain llvm-21", "unused.mlir --toolchain llvm-21"] {
        desk.run(&format!("check {words} --no-known")).exits(3).says("refused by ptxas");
    }
}

#[test]
fn functions_that_only_pass_alone_are_no_pass() {
    let desk = Desk::new();
    desk.write(
        "twice.ptx",
        ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() { ret; }\n.entry k() { ret; }\n",
    );
    desk.run("check twice.ptx").exits(3).says("passes alone");
    desk.write("typo.ll", format!("; RUN: llc -mcpu=sm_80\n; RUN: llc -mcpu=sm90a\n{GOOD}"));
    desk.run("check typo.ll").exits(3).says("`sm90a`");
}

#[test]
fn an_expected_error_excuses_only_its_own_refusal() {
    let desk = Desk::new();
    let function =
        |name: &str, result: &str, line: &str| format!("llvm.func @{name}(){result} {{\n  {line}\n  llvm.return\n}}\n");
    let wanted = |message: &str| function("wanted", " -> i32", &format!("// expected-error @below {{{{{message}}}}}"));
    let files = [
        (function("fine", "", "// to do: add an expected-error test"), 0, "fine (sm_90a, PTX"),
        (function("typo", "", "nvvm.bogus // needs an expected-error"), 3, "cannot parse"),
        (wanted("expected 1 operand"), 0, "refused by mlir-verify"),
        (wanted("another message"), 3, "wanted is refused"),
        (wanted("expected 1 operand") + &function("fine", "", ""), 0, "2 of 2 judged"),
        (function("other", "", "llvm.call @absent() : () -> ()") + &wanted("expected 1 operand"), 3, "other"),
    ];
    for (text, status, said) in files {
        desk.write("test.mlir", text);
        desk.run("check test.mlir --target sm_90a").exits(status).says(said);
    }

    // A function that no longer parses is still the one that passed before.
    desk.write("good.ll", GOOD);
    for (line, out) in [("", "old"), ("nvvm.bogus", "new")] {
        desk.write("test.mlir", function("k", "", line));
        desk.run(&format!("check good.ll test.mlir --out {out}"));
    }
    desk.run("diff old new").exits(3).says("test.mlir: k");
    desk.run("sweep nvvm.elect --examples test.mlir --toolchain llvm-21").exits(2).says("cannot parse test.mlir");
}

#[test]
fn a_bundle_says_what_it_lacks() {
    let desk = Desk::new();
    desk.wrap("tools", "llc", "real \"$@\"");
    let bundle = || desk.run(&format!("bundle tma.store:rank=1,predicate=none,{PLAIN} --toolchain tools -o a.bundle"));
    bundle().exits(0);
    std::fs::remove_file(desk.path("tools/mlir-translate")).unwrap();
    bundle().exits(3).says("kernels are left out");
    std::os::unix::fs::symlink("gone", desk.path("tools/mlir-translate")).unwrap();
    bundle().exits(2).says("leads to no program");
}
