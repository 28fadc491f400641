//! The shrinker offers only valid IR, and reaches a small module.

use crate::{generate::Case, tools::opt};
use nvconform_ir::Module;

/// The text of an instruction of a case that the shrinker must keep, up to its first operand.
fn marked(case: &Case) -> String {
    let source = &case.outputs[case.outputs.len() / 2].source;
    source.split_whitespace().take(3).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_candidate_is_valid_ir() {
    let (mut all, mut count) = (String::new(), 0);
    let with_branches = (0..).map(Case::generate).filter(|case| case.text.contains(" phi "));
    for (index, case) in with_branches.take(40).enumerate() {
        let (mark, mut rng) = (marked(&case), fastrand::Rng::with_seed(index as u64));
        Module::read(&case.text).shrunk(&case.name, index % 2 == 0, &mut |candidate| {
            // Each candidate gets global names of its own, so that one module holds them all.
            let text = candidate.to_string();
            count += 1;
            all += &text.replace(&format!("@{}", case.name), &format!("@c{count}"));
            // Refusing some good candidates leads the shrinker to edits that it would not need otherwise.
            text.contains(&mark) && rng.u8(..3) > 0
        });
    }
    assert!(count > 500, "only {count} candidates");
    opt("verify", &all);
}

#[test]
fn a_long_function_shrinks_to_its_marked_instruction() {
    let long = (0..).map(Case::generate).filter(|case| case.text.lines().count() >= 60);
    for case in long.take(30) {
        let mark = marked(&case);
        let shrunk = Module::read(&case.text).shrunk(&case.name, true, &mut |own| own.to_string().contains(&mark));
        let left = shrunk.function(&case.name).unwrap().instructions().count();
        // A phi needs the branches that lead to it.
        assert!(
            shrunk.to_string().contains(&mark) && left <= if mark.ends_with("phi") { 8 } else { 4 },
            "{mark}:\n{shrunk}"
        );
    }
}
