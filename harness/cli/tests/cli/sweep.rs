use crate::common::*;
use nvconform_campaign::{Kind, results::Results};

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
    Desk::new().run("sweep nvvm.unheard --toolchain llvm-21").exits(2).says("no op or intrinsic starts with");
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
