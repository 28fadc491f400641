//! What the fuzz targets call, on seeded inputs.

use crate::common::*;
use nvconform_campaign::{
    Known, Lab, Trial,
    fuzz::{self, Fuzzer},
    stable_hash,
};
use nvconform_toolchain::{Limits, Runner};
use std::collections::BTreeSet;

fn fuzzer(desk: &Desk, toolchain: &str) -> Fuzzer {
    let lab =
        Lab::open(&[toolchain.into()], None, home(), Runner::new(Limits::default(), Some(home().results()))).unwrap();
    Fuzzer::new(lab, "test", Known::built_in(), &desk.path("out")).unwrap()
}

fn inputs(seed: u64) -> impl Iterator<Item = Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(move || (0..rng.usize(1..=fuzz::INPUT_BYTES)).map(|_| rng.u8(..)).collect())
}

#[test]
fn nearly_every_input_is_a_case_and_a_byte_changes_little() {
    let (mut rng, mut decoded, mut running, mut near) = (fastrand::Rng::with_seed(0), 0, 0, 0);
    for mut input in inputs(1).filter(|input| input.len() > 21).take(1000) {
        let Some(before) = fuzz::compile_case(&input) else { continue };
        input[rng.usize(1..21)] = rng.u8(..);
        let after = fuzz::compile_case(&input).map_or(Vec::new(), |trial| trial.kernel.dimensions());
        let changed = before.kernel.dimensions().iter().filter(|dimension| !after.contains(dimension)).count();
        (decoded, running, near) =
            (decoded + 1, running + u32::from(before.kernel.runs()), near + u32::from(changed <= 3));
    }
    assert!(decoded >= 990 && running >= 550 && near >= 930, "{decoded} decoded, {running} run, {near} stay near");
}

/// The digests are those of the first release, on the same inputs.
#[test]
fn inputs_without_the_marker_are_the_cases_that_they_always_were() {
    let mut rng = fastrand::Rng::with_seed(5);
    let inputs: Vec<Vec<u8>> = (0..2000).map(|_| (0..rng.usize(1..=300)).map(|_| rng.u8(..)).collect()).collect();
    let digest = |case: fn(&[u8]) -> Option<Trial>| {
        let cases = inputs.iter().filter_map(|input| case(input));
        stable_hash(&cases.map(|trial| format!("{} {:?}\n", trial.kernel, trial.data)).collect::<String>())
    };
    assert_eq!(digest(fuzz::compile_case), 0xce94_5083_0d80_f885);
    assert_eq!(digest(|input| Some(fuzz::execute_case(input))), 0x090b_e86a_9d4c_49f6);
}

#[test]
fn the_marked_seeds_reach_every_added_dimension() {
    let seed = |path: &str| std::fs::read(corpus().join("fuzz").join(path)).unwrap();
    let id = fuzz::compile_case(&seed("compile/additions")).unwrap().kernel.to_string();
    assert!(id.ends_with(",ptx=default,map=param,function=device"), "{id}");
    assert!(fuzz::execute_case(&seed("execute/additions")).kernel.has_addition());
}

#[test]
fn compile_and_execute_raise_nothing_new() {
    let desk = Desk::new();
    let (mut fuzzer, mut features) = (fuzzer(&desk, "llvm-24"), BTreeSet::new());
    inputs(2)
        .take(40)
        .for_each(|input| assert_eq!(fuzzer.compile(&input, |feature| _ = features.insert(feature)).unwrap(), []));
    inputs(3).take(4000).for_each(|input| assert_eq!(fuzzer.execute(&input).unwrap(), []));
    let results = fuzzer.save().unwrap();
    assert!(
        features.len() > 50 && results.totals.executions > 3000 && results.totals.inconclusive == 0,
        "{:?}",
        results.notes
    );
}

#[test]
fn a_new_finding_is_minimised_once_and_its_artifact_explains_it() {
    let desk = Desk::new();
    desk.wrap("tools", "llc", &on_output(r"s/cp.reduce(.*)\.add\./cp.reduce\1.or./"));
    let (mut fuzzer, artifact) = (
        fuzzer(&desk, desk.path("tools").to_str().unwrap()),
        std::fs::read(corpus().join("fuzz/compile/reduce")).unwrap(),
    );
    let found = fuzzer.compile(&artifact, |_| {}).unwrap();
    assert!(found.len() == 1 && desk.path("out").join(&found[0].case).is_file());
    assert_eq!(fuzzer.compile(&artifact, |_| {}).unwrap(), []);
    desk.write("crash-0123", artifact);
    desk.run("explain crash-0123 --toolchain tools").exits(1).says("has other qualifiers");
    desk.run("minimize crash-0123 --toolchain tools").exits(1).says(&found[0].id);
}

#[test]
fn no_reader_panics_on_damaged_seeds() {
    let mut rng = fastrand::Rng::with_seed(4);
    let seeds: Vec<_> = std::fs::read_dir(corpus().join("fuzz/parse"))
        .unwrap()
        .map(|entry| std::fs::read(entry.unwrap().path()).unwrap())
        .collect();
    assert!(seeds.len() >= 5);
    for seed in &seeds {
        for _ in 0..300 {
            let (mut input, at, from) = (seed.clone(), rng.usize(..seed.len()), rng.usize(..seed.len()));
            let patch = &seed[from..seed.len().min(from + rng.usize(..6))];
            input.splice(at..seed.len().min(at + rng.usize(..6)), patch.iter().copied());
            fuzz::parse(&input);
        }
    }
}
