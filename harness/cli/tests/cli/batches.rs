//! Sharing a process changes what a kernel costs, and nothing else.

use crate::common::*;
use nvconform_campaign::{Judged, Known, Lab, Sampling, Trial, Verdict};
use nvconform_isa::Stage;
use nvconform_ops::Query;
use nvconform_toolchain::{Limits, Runner};

/// Random kernels of the plan, one form on every target, and the known findings, among which are tools that die.
fn trials() -> Vec<Trial> {
    let mut kernels: Vec<_> = Query::everything().iter().flat_map(|query| query.plan(3)).collect();
    fastrand::Rng::with_seed(3).shuffle(&mut kernels);
    kernels.truncate(60);
    let matrix = Query::parse("tma.prefetch:what=map,predicate=none,flaw=none,around=bare,opt=O0").unwrap();
    kernels.extend(matrix[0].plan(3).into_iter().take(40));
    kernels.extend(Known::built_in().entries().filter_map(|(_, entry)| entry.kernel));
    kernels.into_iter().map(Trial::from).collect()
}

/// Everything but a tool's words, which tell more about a crash in a process of its own.
fn outcome(judged: &Judged) -> impl PartialEq + std::fmt::Debug {
    let symptom = judged.verdict.failure().map(|fail| fail.symptom.clone());
    (
        judged.verdict.standing(),
        judged.verdict.stage(),
        judged.verdict.reason().map(String::from),
        symptom,
        judged.ptx.clone(),
    )
}

#[test]
fn a_batch_gives_each_kernel_the_answer_that_it_gets_alone() {
    for name in ["llvm-24", "llvm-21"] {
        let [(together, few), (alone, many)] = [Limits::default().batch, 1].map(|batch| {
            let runner = Runner::new(Limits { batch, ..Limits::default() }, None);
            let lab = Lab::open(&[name.into()], None, home(), runner).unwrap();
            let judged = lab.benches().next().unwrap().judge(&trials(), Sampling { seed: 3, scale: 1 }).unwrap();
            (judged, lab.runner.processes())
        });
        together.iter().zip(&alone).for_each(|(a, b)| assert_eq!(outcome(a), outcome(b), "{} on {name}", a.kernel));
        assert!(2 * few < many, "{few} processes against {many} on {name}");
        assert!(together.iter().any(|judged| matches!(judged.verdict, Verdict::Refused(..))));
    }
}

#[test]
fn device_functions_and_maps_outside_global_memory_share_batches_on_every_route() {
    let query = "tma.reduce:mode=tile,rank=2,hint=yes,route=mlir,route=inline,route=intrinsic,opt=O2,\
                 map=param,map=constant,function=device";
    let kernels = Query::parse(&format!("{query},{PLAIN}")).unwrap()[0].plan(0);
    let trials: Vec<_> = kernels.into_iter().map(Trial::from).collect();
    for name in ["llvm-24", "llvm-21"] {
        let lab = Lab::open(&[name.into()], None, home(), Runner::new(Limits::default(), None)).unwrap();
        let bench = lab.benches().next().unwrap();
        bench.learn(&trials).unwrap();
        let before = lab.runner.processes();
        for judged in bench.judge(&trials, Sampling { seed: 0, scale: 1 }).unwrap() {
            assert!(matches!(judged.verdict, Verdict::Pass(Stage::Emulator)), "{}: {}", judged.kernel, judged.verdict);
            let ptx = judged.ptx.unwrap();
            let (function, kernel) = ptx.split_once(".entry").unwrap();
            assert!(function.contains("cp.reduce") && !kernel.contains("cp.reduce"), "it was inlined:\n{ptx}");
        }
        let processes = (lab.runner.processes() - before) as usize;
        assert!(processes < trials.len(), "{processes} processes for {} kernels on {name}", trials.len());
    }
}

#[test]
fn routes_that_end_in_one_ptx_are_checked_once() {
    for name in ["llvm-24", "llvm-21"] {
        let desk = Desk::new();
        let routes = "route=mlir,route=inline,route=intrinsic";
        desk.run(&format!("run tma.reduce:op=add,mode=tile,rank=1,hint=no,{routes},opt=O0,{PLAIN} --toolchain {name} --no-cache --out out"));
        let totals = desk.results("out").totals;
        assert_eq!((totals.passed, totals.kernels, totals.distinct_ptx), (3, 3, 1), "on {name}");
    }
}

/// The serializer dies before its first chunk, in its fourth, or after its last.
#[test]
fn a_shared_run_that_dies_costs_no_kernel_its_verdict() {
    let words = "run tma.prefetch:what=map,predicate=none,flaw=none,around=bare,opt=O0,route=mlir --no-cache --out out";
    let desk = Desk::new();
    desk.run(words);
    let expected = desk.results("out");
    assert!(expected.totals.passed > 10 && expected.totals.refused > 2, "{:?}", expected.totals);
    for last_steps in ["", "sed -i '/^chunk_3$/q' input.mlir; real \"$@\";", "real \"$@\";"] {
        desk.wrap(
            "tools",
            "iree-opt",
            &format!("case \"$*\" in *crash-reproducer*) {last_steps} kill -SEGV $$;; esac\nreal \"$@\""),
        );
        desk.run(&format!("{words} --toolchain tools"));
        assert_eq!(desk.results("out").totals, expected.totals);
    }
}
