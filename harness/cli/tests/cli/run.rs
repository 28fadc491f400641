//! The main job.

use crate::common::*;
use nvconform_campaign::{Kind, Known, results::Results};
use std::collections::BTreeSet;

/// With no stored case to help it, the default run finds exactly the families' findings that are known for the release.
fn default_run(release: &str) -> Results {
    let desk = Desk::new();
    desk.run(&format!("run --toolchain {release} --no-known --out out")).exits(1).says("Nothing ran on a GPU");
    let (results, known) = (desk.results("out"), Known::built_in());
    let expected = known
        .entries()
        .filter(|(_, entry)| !entry.reason.contains("Only a deeper run finds it"))
        .filter(|(_, entry)| entry.kernel.is_some() && entry.toolchains.iter().any(|listed| listed == release));
    let titles = |titles: Vec<String>| titles.into_iter().collect::<BTreeSet<_>>();
    assert_eq!(
        titles(results.findings.iter().map(|finding| finding.title.clone()).collect()),
        titles(expected.map(|(_, entry)| entry.signature().title()).collect())
    );
    let totals = results.totals;
    assert_eq!((totals.inconclusive, totals.not_run, totals.hardware_executions), (0, 0, 0), "{:?}", results.notes);
    assert!(10 * totals.changing_executions >= 9 * totals.executions && totals.executions > 10_000, "{totals:?}");
    assert_eq!(results.findings.iter().map(|finding| finding.count).sum::<u64>(), totals.failed);
    results.findings.iter().for_each(|finding| assert_eq!(desk.read(&format!("out/{}", finding.case)), finding.stored));
    results
}

fn has(results: &Results, kind: Kind, op: &str) -> bool {
    results.findings.iter().any(|finding| finding.signature.kind == kind && finding.signature.op.ends_with(op))
}

#[test]
fn the_default_run_on_llvm_24() {
    let results = default_run("llvm-24");
    assert!(has(&results, Kind::WrongCode, "tensor.global.shared.cta") && has(&results, Kind::Crash, "tensor.reduce"));
    assert!(results.totals.twin_executions > 1000);
    // Each of the 64 old reduce intrinsics, with and without a hint, means what the new one does.
    let desk = Desk::new();
    desk.run(&format!("run tma.reduce:mode=tile,mode=im2col,route=legacy,opt=O0,{PLAIN},{USUAL_MAP} --out out"))
        .exits(0);
    assert_eq!(desk.results("out").totals.passed, 128);
}

#[test]
fn the_default_run_on_llvm_21() {
    let results = default_run("llvm-21");
    assert!(has(&results, Kind::InvalidPtx, "tensor.reduce") && has(&results, Kind::OverStrict, "tcgen05.alloc"));
}

#[test]
fn results_have_the_fields_that_other_programs_read() {
    let desk = Desk::new();
    desk.run("run tma.store:rank=1,hint=no,predicate=false,route=mlir --target sm_90 --no-cache")
        .exits(0)
        .says("Known findings (1)");
    let json: serde_json::Value = serde_json::from_str(&desk.read("nvconform-out/results.json")).unwrap();
    assert_eq!((&json["format"], &json["suspects"]), (&1.into(), &serde_json::json!([])));
    ["kernels", "executions", "hardware_executions", "refused", "unsupported", "inconclusive", "not_run"]
        .iter()
        .for_each(|field| assert!(json["totals"][field].is_u64(), "{field}"));
    let finding = &json["findings"][0];
    assert_eq!([&finding["kind"], &finding["stage"], &finding["toolchain"]], ["wrong-code", "translate", "llvm-24"]);
    assert_eq!(
        (&finding["op"], &finding["known"]),
        (&"nvvm.cp.async.bulk.tensor.global.shared.cta".into(), &true.into())
    );
    assert!(
        finding["id"].is_string()
            && finding["title"].is_string()
            && desk.path("nvconform-out").join(finding["case"].as_str().unwrap()).is_file()
    );
}

#[test]
fn a_run_that_judges_nothing_is_no_pass() {
    let desk = Desk::new();
    desk.run("run tcgen05.ld-red:x=2 --toolchain llvm-21 --out out").exits(3);
    assert!(desk.results("out").totals.unsupported > 0);
}

#[test]
fn an_unknown_instruction_is_inconclusive() {
    let desk = Desk::new();
    desk.wrap("tools", "llc", &on_output("s/bar.sync/wgmma.fence.sync.aligned; &/"));
    desk.run(&format!("run tma.store:rank=1,route=intrinsic,{PLAIN} --toolchain tools")).exits(3).says("wgmma.fence");
}

#[test]
fn wrong_usage_names_the_choices() {
    let desk = Desk::new();
    desk.run("run tma.stor").exits(2).says("unknown family `tma.stor`").says("tma.store-override");
    desk.run("run tma.store:rnak=2").exits(2).says("no dimension `rnak`");
    desk.run("run tma.reduce:op=mul").exits(2).says("expected one of add, min");
    desk.run("run --target sm_91").exits(2).says("unknown target `sm_91`");
    desk.run("run --target hopper").exits(2).says("sm_90");
    desk.run("run tma.store:mode=im2col,rank=1").exits(2).says("no kernel has");
    desk.run("run --shard 0/2").exits(2).says("I from 1");
    desk.run("run tma.store --gpu require").exits(2).says("a GPU is required");
    assert!(!desk.path("nvconform-out/results.json").exists());
    desk.run("--help").exits(0).says("Examples:");
    desk.run("completions bash").exits(0).says("--toolchain");
    desk.run("families").exits(0).says("tcgen05.ld-red");
}

#[test]
fn shards_merge_into_the_single_run() {
    let desk = Desk::new();
    let run = |extra: &str| {
        desk.run(&format!("run tma.prefetch:what=map tma.reduce:op=or,rank=3 --target sm_90 --target sm_89 --toolchain llvm-21 --no-cache {extra}")).exits(0)
    };
    run("--out whole");
    (1..=3).for_each(|i| _ = run(&format!("--shard {i}/3 --out part{i}")));
    desk.run("merge part1 part2 part3 --out merged").exits(0);
    let (whole, merged) = (desk.results("whole"), desk.results("merged"));
    let counts = |results: &Results| {
        results.findings.iter().map(|finding| (finding.id.clone(), finding.count)).collect::<Vec<_>>()
    };
    let totals = |results: &Results| nvconform_campaign::results::Totals { distinct_ptx: 0, ..results.totals };
    assert!(whole.findings.len() > 1 && merged.scope.complete);
    assert_eq!((totals(&merged), counts(&merged), &merged.forms), (totals(&whole), counts(&whole), &whole.forms));
    assert!(desk.path("merged").join(&merged.findings[0].case).is_file());

    desk.run("merge part1 part3 --out bad").exits(2).says("shard 2/3 of `run` is missing");
    desk.run("merge part1 part2 part2 part3 --out bad").exits(2).says("twice");
    run("--shard 2/3 --seed 5 --out other");
    desk.run("merge part1 other part3 --out bad").exits(2).says("seeds");
    desk.run("merge part1 other --partial --out partial").exits(0);
    assert!(!desk.results("partial").scope.complete && !desk.path("bad").exists());
}

#[test]
fn time_goes_past_the_plan() {
    let desk = Desk::new();
    desk.run(&format!("run tma.bulk:way=across,op=none,route=mlir,opt=O0,{PLAIN} --time 4s --out out")).exits(0);
    assert!(desk.results("out").totals.passed > 1, "the plan has one kernel");
}
