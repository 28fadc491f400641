//! A finding is fixed only if its own case ran as far as its stage, and passed.

use crate::common::*;
use std::fs;

const BOTH_ROUTES: &str = "run tma.reduce:op=min,mode=tile,rank=1,hint=no,route=mlir,route=intrinsic,opt=O0";

fn run(desk: &Desk, options: &str) -> Ran {
    desk.run(&format!("{BOTH_ROUTES},{PLAIN} --toolchain tools {options}"))
}

#[test]
fn a_lost_tool_fixes_nothing() {
    let desk = Desk::new();
    desk.wrap("tools", "mlir-translate", &on_output(r"s/reduce\.min/reduce.max/"));
    run(&desk, "--out old").exits(1);
    let id = desk.results("old").findings[0].id.clone();
    desk.run(&format!("accept {id} --out old --reason planted")).exits(0);
    // With one of MLIR's tools gone the run is short of something. With both gone it is a toolchain without MLIR.
    for (tool, status) in [("mlir-translate", 3), ("mlir-opt", 0)] {
        fs::remove_file(desk.path("tools").join(tool)).unwrap();
        run(&desk, "--out new").exits(status);
        assert_eq!(desk.results("new").fixed, []);
        desk.run("diff old new").says("0 fixed, 0 unchanged, 1 not looked for");
        desk.run("report new --history old").exits(0);
        assert!(desk.read("new/report/summary.md").contains("0 fixed"));
    }
    desk.wrap("tools", "llc", "real \"$@\"");
    run(&desk, "--out new").exits(0).says(&format!("Fixed on tools: {id}"));
}

#[test]
fn other_data_or_another_toolchain_fixes_nothing() {
    let desk = Desk::new();
    desk.wrap("tools", "llc", &on_output(MIN_TO_MAX));
    run(&desk, "--toolchain llvm-21 --out old").exits(1);
    desk.run(&format!("{BOTH_ROUTES},{PLAIN} --toolchain llvm-21 --out dropped")).exits(0);
    desk.wrap("tools", "llc", "real \"$@\"");
    run(&desk, "--seed 1 --out reseeded").exits(0);
    run(&desk, "--out same").exits(0);
    desk.run("replay old/results.json --toolchain tools --out replayed").exits(0);
    for (new, fixed) in [("dropped", 0), ("reseeded", 0), ("same", 1), ("replayed", 1)] {
        desk.run(&format!("diff old {new}")).exits(0).says(&format!("{fixed} fixed"));
    }
}

#[test]
fn an_edited_case_fixes_nothing() {
    let desk = Desk::new();
    let edits = [("a8e741ca28", "predicate=loaded", "predicate=none"), ("588a202991", "lg2.approx.d", "sqrt.rn.d")];
    for (id, from, to) in edits {
        let case = fs::read_to_string(corpus().join(format!("regressions/{id}.toml"))).unwrap();
        desk.write("case.toml", &case);
        desk.run("replay case.toml --out old").exits(0).says("Known findings (1)");
        desk.write("case.toml", case.replace(from, to).replace("skipped = 1\n", ""));
        desk.run("replay case.toml --out new").exits(0);
        assert_eq!((desk.results("new").totals.passed, desk.results("new").fixed), (1, vec![]));
        desk.run("diff old new").says("0 fixed");
    }
}

const FUNCTIONS: &str = "\
define void @commit() {
  call void @llvm.nvvm.cp.async.bulk.commit.group()
  ret void
}
define void @plain() {
  ret void
}
";

#[test]
fn a_function_is_fixed_by_its_tool_and_not_by_an_edit_or_an_earlier_refusal() {
    let desk = Desk::new();
    let check = |llc: &str, out: &str| {
        desk.wrap("tools", "llc", llc);
        desk.run(&format!("check test.ll --toolchain tools --out {out}"))
    };
    let broken = on_output("s/commit_group/commit_groups/");
    desk.write("test.ll", FUNCTIONS);
    check(&broken, "old").exits(1);
    check("real \"$@\"", "mended").exits(0);
    desk.run("diff old mended").exits(0).says("1 fixed");
    desk.wrap("tools", "opt", "! grep -qs commit input.ll || { echo 'error: no' >&2; exit 1; }\nreal \"$@\"");
    check("! grep -qs commit input.ll || { echo 'error: no' >&2; exit 1; }\nreal \"$@\"", "refused")
        .exits(3)
        .says("llvm-verify");
    desk.run("diff old refused").says("0 fixed");
    desk.write("test.ll", FUNCTIONS.replace("cp.async.bulk.commit.group", "membar.gl").replace("@commit", "@other"));
    check(&broken, "edited").exits(0);
    desk.run("diff old edited").says("0 fixed");
}

#[test]
fn a_case_that_passed_and_is_now_refused_is_a_regression() {
    let desk = Desk::new();
    desk.write("test.ll", FUNCTIONS);
    desk.run("check test.ll --toolchain llvm-21 --out old").exits(0);
    desk.wrap(
        "tools",
        "llc",
        "! grep -qs commit input.ll || { echo 'LLVM ERROR: Cannot select: it' >&2; exit 1; }\nreal \"$@\"",
    );
    desk.run("check ./test.ll --toolchain tools --out new").exits(3);
    desk.run("diff old new").exits(1).says("now refused (1)").says("test.ll: commit");
    desk.run("diff new new").exits(0);
    // The first release's results have no ledger.
    let mut without_ledger = desk.results("old");
    without_ledger.ledger.clear();
    without_ledger.write(&desk.path("first")).unwrap();
    desk.run("check test.ll --toolchain tools --out same").exits(3);
    desk.run("diff first same").exits(1).says("commit [1 on tools]");
    desk.run("diff new old").exits(0);
    desk.run("report new --history old").exits(0);
    assert!(desk.read("new/report/index.html").contains("passed before, and tools now refuses it"));

    // A translator that declines an op refuses it too, though the case counts as unsupported.
    desk.wrap("tools", "llc", "real \"$@\"");
    run(&desk, "--out old").exits(0);
    let decline =
        "! grep -qs tensor.reduce input.mlir || { echo 'input.mlir:1:1: error: no' >&2; exit 1; }\nreal \"$@\"";
    desk.wrap("tools", "mlir-translate", decline);
    run(&desk, "--out new");
    desk.run("diff old new").says("Passed before").says("tma.reduce [1 on tools]");
}
