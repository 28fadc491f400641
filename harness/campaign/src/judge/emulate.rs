//! The meaning oracle on a group of kernels, and all their data sets.

use super::{Group, Judged, Sampling};
use crate::{
    Verdict,
    meaning::{Checker, Reference, parse_compiled},
};
use anyhow::Result;
use nvconform_isa::Stage;
use nvconform_ops::Entropy;

/// A twin guards the semantics and not a compiler, so a few data sets for each kernel add up to plenty.
const TWIN_DATA_SETS: usize = 4;

/// Runs the meaning oracle on the group's kernels that are legal so far. Equal PTX runs once.
pub(super) fn emulate(checker: &mut Checker, group: &Group, judged: &mut [Judged], sampling: Sampling) {
    let legal: Vec<usize> = (0..judged.len()).filter(|&i| matches!(judged[i].verdict, Verdict::Pass(_))).collect();
    let first_equal = |&i: &usize| legal.iter().copied().find(|&j| judged[j].ptx == judged[i].ptx).unwrap_or(i);
    let originals: Vec<usize> = legal.iter().map(first_equal).collect();
    let mut running = Vec::new();
    for (&i, _) in legal.iter().zip(&originals).filter(|(i, original)| i == original) {
        match parse_compiled(judged[i].ptx.as_deref().unwrap_or_default()) {
            Ok(program) => running.push((i, program)),
            Err(verdict) => judged[i].verdict = verdict,
        }
    }
    if !running.is_empty() {
        let ending = execute(checker, group, judged, &mut running, sampling)
            .map_or_else(|verdict| verdict, |()| Verdict::Pass(Stage::Emulator));
        running.iter().for_each(|&(i, _)| judged[i].verdict = ending.clone());
    }
    legal.into_iter().zip(originals).for_each(|(i, original)| judged[i].verdict = judged[original].verdict.clone());
}

/// A program that fails gets its verdict and leaves `running`. An error is the verdict of all that are left.
fn execute(
    checker: &mut Checker,
    group: &Group,
    judged: &mut [Judged],
    running: &mut Vec<(usize, nvconform_ptx::Program)>,
    sampling: Sampling,
) -> Result<(), Verdict> {
    let (kernel, interface) = (group.key, &group.program.interface);
    let (reference, generator) =
        (Reference::parse(judged[0].reference.to_string())?, kernel.generator(interface.clone()));
    let twin = kernel.twin(interface).map(|(program, generator, target, version)| {
        let twin = Reference::parse(program.reference(target, version));
        twin.map(|twin| (twin.program, generator.limited_to(kernel.target())))
    });
    let twin = twin.transpose()?;
    let sampled: Vec<_> = sampling.entropy(&kernel).take(sampling.scale * kernel.data_sets()).collect();
    let stored = group.trials[0].1.data.iter().map(Entropy::Stored);
    for (set, entropy) in stored.chain(sampled.iter().map(|bytes| Entropy::Bytes(bytes))).enumerate() {
        let launch = generator.launch(entropy);
        checker.expect(&reference.program, &launch)?;
        if let (Some((twin, generator)), Some(&(first, _)), true) = (&twin, running.first(), set < TWIN_DATA_SETS) {
            if !checker.agrees(twin, &generator.launch(entropy)) {
                return Err(Verdict::Inconclusive(
                    "the emulator disagrees with itself: the op's twin leaves other memory".into(),
                ));
            }
            judged[first].work.twins += 1;
        }
        let changing = u64::from(checker.changes_memory());
        running.retain(|(i, program)| {
            let result = checker.compare(&reference, program, &launch);
            let work = &mut judged[*i].work;
            (work.executions, work.changing) = (work.executions + 1, work.changing + changing);
            work.assumed.extend(checker.expected.assumed);
            let Err(mut verdict) = result else { return true };
            if let Verdict::Fail(fail) = &mut verdict {
                fail.data = Some(generator.record(entropy).data());
            }
            judged[*i].verdict = verdict;
            false
        });
        if running.is_empty() {
            break;
        }
    }
    Ok(())
}
