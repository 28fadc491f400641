use crate::common::*;
use nvconform_campaign::{Diff, Kind, results::Results};

fn unreached(results: &Results) -> Vec<&str> {
    let entries = results.coverage.iter().flat_map(|coverage| &coverage.entries);
    entries.filter(|entry| entry.unreached.is_some()).map(|entry| entry.name.as_str()).collect()
}

#[test]
fn both_kinds_of_toolchain_give_a_catalogue() {
    for release in ["llvm-21", "llvm-24"] {
        let desk = Desk::new();
        let queries = "nvvm.shfl nvvm.tcgen05.shift llvm.nvvm.mul24 llvm.nvvm.setmaxnreg llvm.nvvm.mapa";
        desk.run(&format!("sweep {queries} --toolchain {release} --out out")).says("2 of 2 ops");
        let results = desk.results("out");
        assert_eq!((unreached(&results), results.new_findings().count()), (vec![], 0));
        assert!(results.coverage.iter().any(|coverage| coverage.what == "intrinsics" && coverage.entries.len() >= 6));
        assert!(results.totals.refused > 0 && results.totals.passed > 20, "{:?}", results.totals);
    }
    let desk = Desk::new();
    desk.run("sweep llvm.nvvm.mul24 nvvm.unheard --toolchain llvm-21").exits(2).says("no op or intrinsic starts with");
    assert!(!desk.path("nvconform-out/results.json").exists());
}

#[test]
fn a_copied_aligned_instruction_is_one_finding_that_replays() {
    let desk = Desk::new();
    desk.run("sweep llvm.nvvm.ldmatrix.sync.aligned.m8n8 --toolchain llvm-21 --no-known --out out").exits(1);
    let results = desk.results("out");
    let copied: Vec<_> = results.findings.iter().filter(|finding| finding.signature.kind == Kind::WrongCode).collect();
    assert!(copied.len() == 1 && copied[0].count == 6 && copied[0].title.contains(".aligned"), "{copied:?}");
    desk.run(&format!("replay out/{} --toolchain llvm-21 --no-known", copied[0].case)).exits(1).says(&copied[0].id);
    desk.run(&format!("replay out/{} --toolchain llvm-24 --no-known", copied[0].case)).exits(0);
}

/// The tools of llvm-21 with a changed llc, and the files that define its ops.
fn with_llc(desk: &Desk, sed: &str) {
    desk.wrap("tools/bin", "llc", &on_output(sed));
    for path in ["bin/llvm-tblgen", "include"] {
        std::os::unix::fs::symlink(tools("llvm-21").join("..").join(path), desk.path("tools").join(path)).unwrap();
    }
}

#[test]
fn bad_ptx_is_a_finding_and_a_lost_attribute_a_suspect() {
    let desk = Desk::new();
    with_llc(&desk, r"s/mul24\.lo/mul24.low/; s/shfl\.sync\.up/shfl.sync.down/");
    desk.run("sweep llvm.nvvm.mul24 nvvm.shfl --toolchain tools --out out").exits(1);
    let Results { mut findings, suspects, .. } = desk.results("out");
    findings.retain(|finding| !finding.known);
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!((finding.signature.kind, finding.signature.op.as_str()), (Kind::InvalidPtx, "llvm.nvvm.mul24"));
    assert!(
        suspects.iter().any(|suspect| suspect.title.contains("its kind gives the same PTX for down and up")),
        "{suspects:?}"
    );
}

#[test]
fn a_later_sweep_shows_a_finding_fixed() {
    let desk = Desk::new();
    with_llc(&desk, r"s/mul24\.lo/mul24.low/");
    desk.run("sweep llvm.nvvm.mul24 --toolchain tools --out old").exits(1);
    desk.wrap("tools/bin", "llc", "real \"$@\"");
    desk.run("sweep llvm.nvvm.mul24 --toolchain tools --out new").exits(0);
    assert_eq!(Diff::between(&desk.results("old"), &desk.results("new")).fixed.len(), 1);
}

#[test]
fn an_interrupted_sweep_keeps_its_failures_as_suspects() {
    let desk = Desk::new();
    with_llc(&desk, "");
    // Only the step after the search for a target asks for one as old as this.
    let stop = "case \"$*\" in *sm_75*) ! grep -q fma input.ll || { kill -INT $PPID; sleep 600; } ;; esac";
    desk.wrap("tools/bin", "llc", &format!("{stop}\n{}", on_output(r"s/mul24\.lo/mul24.low/")));
    desk.run("sweep llvm.nvvm.mul24 llvm.nvvm.fma.rn.d --toolchain tools --out out").exits(130);
    let suspects = desk.results("out").suspects;
    assert!(
        suspects.iter().any(|own| own.signature.op.contains("mul24") && own.evidence.message.contains("ended before")),
        "{suspects:?}"
    );
}

#[test]
fn a_known_finding_of_the_sweep_is_known_to_explain() {
    let (desk, id) = (Desk::new(), "588a202991");
    desk.run(&format!("explain {id}")).exits(2).says("is known, but its case");
    let case = corpus().join(format!("regressions/{id}.toml"));
    desk.run(&format!("explain {}", case.display())).exits(0).says(&format!("the known finding {id}"));
    desk.run(&format!("explain {} --no-known", case.display())).exits(1);
}

#[test]
fn an_example_shows_the_search_a_form() {
    let desk = Desk::new();
    let example = "llvm.func @f(%a: f64) {
      %d = nvvm.mma.sync A[%a] B[%a] C[%a, %a]
        {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 8, n = 8, k = 4>}
        : (f64, f64, f64) -> !llvm.struct<(f64, f64)>
      llvm.return
    }";
    desk.write("example.mlir", example);
    desk.run("sweep nvvm.mma.sync --toolchain llvm-21 --out out").says("0 of 1 ops");
    desk.run("sweep nvvm.mma.sync --toolchain llvm-21 --out out --examples example.mlir").says("1 of 1 ops");
}
