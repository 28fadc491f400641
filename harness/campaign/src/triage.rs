//! From failing cases to findings: one for each cause, with a count.
//!
//! Minimising every failure would take longer than the run. So the simplest of each symptom is minimised, and it
//! stands for every other that agrees with it in the dimensions that turned out to matter. The rest get their turn.

use crate::{
    Bench, Campaign, Judged, Trial,
    minimise::{FIXED_SAMPLING, Minimal, signature},
    verdict::{Fail, Symptom},
};
use anyhow::Result;
use nvconform_ops::Kernel;
use std::collections::{BTreeMap, BTreeSet};

/// Failures of one symptom that are minimised side by side, once the first has not explained them all.
const SIDE_BY_SIDE: usize = 8;

/// A minimised failure, and the one that it started from.
pub struct Cause {
    toolchain: String,
    symptom: Symptom,
    start: Kernel,
    minimal: Kernel,
    id: String,
}

impl Cause {
    fn explains(&self, toolchain: &str, kernel: &Kernel, fail: &Fail) -> bool {
        let same_op = self.symptom.scaffolding.is_some() || kernel.op() == self.start.op();
        self.toolchain == toolchain
            && self.symptom == fail.symptom
            && same_op
            && self.start.shares_cause(&self.minimal, kernel)
    }
}

impl Campaign {
    /// Counts every failure under its finding. After an interruption, those that are left stand unminimised.
    pub(crate) fn triage(&mut self, bench: Bench, mut failures: Vec<(Kernel, Fail)>) -> Result<()> {
        failures.sort_by_cached_key(|(kernel, _)| (kernel.complexity(), *kernel));
        let (mut outcome, mut width) = (Ok(()), 1);
        while !failures.is_empty() {
            failures.retain(|(kernel, fail)| {
                let cause = self.causes.iter().find(|cause| cause.explains(&bench.toolchain.name, kernel, fail));
                cause.map(|cause| self.tally.count(&cause.id, &cause.toolchain)).is_none()
            });
            let mut chosen = BTreeMap::<_, Vec<_>>::new();
            for (kernel, fail) in &failures {
                let peers = chosen.entry((&fail.symptom, kernel.op())).or_default();
                // Failures with the same form most likely share their cause.
                if peers.len() < width
                    && peers
                        .iter()
                        .all(|(peer, _): &(Kernel, &Fail)| peer.essentials().last() != kernel.essentials().last())
                {
                    peers.push((*kernel, fail));
                }
            }
            let chosen: Vec<_> = chosen.into_values().flatten().collect();
            self.progress.phase(&format!("minimising {} of {} failing cases", chosen.len(), failures.len()));
            outcome = outcome.and_then(|()| self.find_causes(bench, &chosen));
            if outcome.is_err() {
                chosen.into_iter().for_each(|(kernel, fail)| {
                    self.keep_as_found(bench, kernel, fail, "the run ended before it was minimised")
                });
            }
            width = SIDE_BY_SIDE;
        }
        outcome
    }

    fn find_causes(&mut self, bench: Bench, chosen: &[(Kernel, &Fail)]) -> Result<()> {
        let trials: Vec<_> = chosen.iter().map(|&(kernel, fail)| Trial { kernel, data: fail.data.clone() }).collect();
        let again = bench.judge(&trials, FIXED_SAMPLING)?;
        let (mut starts, mut repeating) = (Vec::new(), Vec::<Judged>::new());
        for (&(kernel, fail), judged) in chosen.iter().zip(again) {
            if judged.verdict.failure().is_some_and(|again| again.symptom == fail.symptom) {
                starts.push((kernel, fail.symptom.clone()));
                repeating.push(judged);
            } else {
                self.keep_as_found(bench, kernel, fail, "it did not fail again, so it is not minimised");
            }
        }
        let (minimal, toolchain) = (bench.minimise(repeating)?, &bench.toolchain.name);
        let mut seen = BTreeSet::new();
        let is_new =
            |own: &&Minimal| !self.tally.has(&own.signature.id(), toolchain) && seen.insert(own.signature.id());
        let new: Vec<_> = minimal.iter().filter(is_new).collect();
        bench.describe_all(&new)?.into_iter().for_each(|finding| self.add(finding));
        for ((start, symptom), Minimal { judged, signature, .. }) in starts.into_iter().zip(minimal) {
            let (toolchain, id) = (toolchain.clone(), signature.id());
            self.causes.push(Cause { toolchain, symptom, start, minimal: judged.kernel, id });
        }
        Ok(())
    }

    /// Makes a finding of a failure as it is, which then stands for its whole symptom in its family.
    fn keep_as_found(&mut self, bench: Bench, kernel: Kernel, fail: &Fail, why: &str) {
        let signature = self.known.likely(&kernel, fail).unwrap_or_else(|| signature(kernel, fail, true));
        let (toolchain, id) = (bench.toolchain.name.clone(), signature.id());
        if !self.tally.has(&id, &toolchain) {
            let fail = Box::new(Fail { message: format!("{}\n({why})", fail.message), ..fail.clone() });
            let judged = Judged::new(kernel, crate::Verdict::Fail(fail));
            self.add(Minimal { judged, signature, neighbour: None }.finding(&toolchain));
        }
        let minimal = kernel.family().name().parse().unwrap_or(kernel);
        self.causes.push(Cause { toolchain, symptom: fail.symptom.clone(), start: kernel, minimal, id });
    }
}
