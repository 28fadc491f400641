//! From failing cases to findings: one for each cause, with a count.
//!
//! Minimising every failure would take longer than the run. So the simplest of each symptom is minimised, and it
//! stands for every other that agrees with it in the dimensions that turned out to matter. The rest get their turn.

use crate::{
    Bench, Campaign, Judged, Signature, Trial, Verdict,
    ledger::{CaseId, Witness},
    minimise::{FIXED_SAMPLING, Minimal, signature},
    results::Finding,
    verdict::{Fail, Symptom},
};
use anyhow::Result;
use nvconform_ops::Kernel;
use std::collections::{BTreeMap, BTreeSet};

/// Failures of one symptom that are minimised side by side, once the first has not explained them all.
const SIDE_BY_SIDE: usize = 8;

/// A case that failed, and has yet to be put under a finding.
pub(crate) struct Failing {
    kernel: Kernel,
    fail: Fail,
    /// That of its data sets.
    seed: u64,
}

impl Failing {
    /// `None` unless a compiler is at fault. The GPU makes its own findings.
    pub fn of(judged: &Judged, seed: u64) -> Option<Failing> {
        let fail = judged.verdict.failure().filter(|fail| fail.seen != nvconform_isa::Stage::Hardware)?;
        Some(Failing { kernel: judged.kernel, fail: fail.clone(), seed })
    }

    fn witness(&self) -> Witness {
        Witness { case: CaseId::of_kernel(&self.kernel, None), sampling: self.fail.data.as_ref().map(|_| self.seed) }
    }

    /// Which dimensions matter is not known before minimising, so this names none.
    fn rough_signature(&self) -> Signature {
        Signature { dimensions: String::new(), ..signature(self.kernel, &self.fail, true) }
    }

    /// A finding of the case as it is.
    fn unminimised(&self, signature: Signature, toolchain: &str, why: &str) -> Finding {
        let fail = Box::new(Fail { message: format!("{}\n({why})", self.fail.message), ..self.fail.clone() });
        let minimal = Minimal { judged: Judged::new(self.kernel, Verdict::Fail(fail)), signature, neighbour: None };
        Finding { count: 1, ..minimal.finding(toolchain) }
    }
}

/// A minimised failure, and the one that it started from.
struct Cause {
    toolchain: String,
    symptom: Symptom,
    start: Kernel,
    minimal: Kernel,
    id: String,
}

impl Cause {
    fn explains(&self, toolchain: &str, Failing { kernel, fail, .. }: &Failing) -> bool {
        let same_op = self.symptom.scaffolding.is_some() || kernel.op() == self.start.op();
        self.toolchain == toolchain
            && self.symptom == fail.symptom
            && same_op
            && self.start.shares_cause(&self.minimal, kernel)
    }
}

/// The causes that one command has found.
#[derive(Default)]
pub(crate) struct Triage(Vec<Cause>);

impl Campaign {
    /// Shows a failure as a suspect until its triage, in case the command is killed before that.
    pub(crate) fn hold(&self, toolchain: &str, failing: &Failing) {
        let signature = failing.rough_signature();
        let finding = || failing.unminimised(signature.clone(), toolchain, "it has not been minimised yet");
        self.tally().hold(signature.id(), finding);
    }
}

impl Triage {
    /// Counts every failure under its finding. If minimising is cut short, the rest are put aside unminimised.
    pub fn run(&mut self, campaign: &Campaign, bench: Bench, mut failures: Vec<Failing>) -> Result<()> {
        let toolchain = &bench.toolchain.name;
        failures.sort_by_cached_key(|failing| (failing.kernel.complexity(), failing.kernel));
        let (mut outcome, mut width) = (Ok(()), 1);
        while outcome.is_ok() {
            failures.retain(|failing| {
                let cause = self.0.iter().find(|cause| cause.explains(toolchain, failing));
                cause.map(|cause| campaign.tally().count(&cause.id, toolchain)).is_none()
            });
            if failures.is_empty() {
                break;
            }
            let chosen = choose(&failures, width);
            campaign.progress.phase(&format!("minimising {} of {} failing cases", chosen.len(), failures.len()));
            outcome = self.find_causes(campaign, bench, &chosen).map(|passing| {
                let unrepeated = failures.extract_if(.., |failing| passing.contains(&failing.kernel));
                unrepeated.for_each(|failing| doubt(campaign, toolchain, &failing, "did not fail again"));
            });
            width = SIDE_BY_SIDE;
        }
        for failing in &failures {
            match campaign.known.likely(&failing.kernel, &failing.fail) {
                Some(known) => campaign.add(failing.unminimised(known, toolchain, "it could not be minimised in time")),
                None => doubt(campaign, toolchain, failing, "could not be minimised in time"),
            }
        }
        campaign.tally().release_held();
        outcome
    }

    /// Returns the kernels that did not fail in the same way again.
    fn find_causes(&mut self, campaign: &Campaign, bench: Bench, chosen: &[&Failing]) -> Result<BTreeSet<Kernel>> {
        let trials: Vec<_> =
            chosen.iter().map(|own| Trial { kernel: own.kernel, data: own.fail.data.clone() }).collect();
        let (mut starts, mut repeating, mut unrepeated) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (&failing, judged) in chosen.iter().zip(bench.judge(&trials, FIXED_SAMPLING)?) {
            if judged.verdict.failure().is_some_and(|again| again.symptom == failing.fail.symptom) {
                starts.push(failing);
                repeating.push(judged);
            } else {
                unrepeated.insert(failing.kernel);
            }
        }
        let (minimal, toolchain, mut seen) = (bench.minimise(repeating)?, &bench.toolchain.name, BTreeSet::new());
        let is_new = |(own, _): &(&Minimal, _)| {
            !campaign.tally().has(&own.signature.id(), toolchain) && seen.insert(own.signature.id())
        };
        let (new, origins): (Vec<_>, Vec<&&Failing>) = minimal.iter().zip(&starts).filter(is_new).unzip();
        for (mut finding, origin) in bench.describe_all(&new)?.into_iter().zip(origins) {
            finding.evidence.witness = Some(origin.witness());
            campaign.add(finding);
        }
        for (Failing { kernel, fail, .. }, Minimal { judged, signature, .. }) in starts.into_iter().zip(minimal) {
            let (toolchain, symptom) = (toolchain.clone(), fail.symptom.clone());
            self.0.push(Cause { toolchain, symptom, start: *kernel, minimal: judged.kernel, id: signature.id() });
        }
        Ok(unrepeated)
    }
}

/// Up to `width` failures of each symptom and op.
fn choose(failures: &[Failing], width: usize) -> Vec<&Failing> {
    let mut chosen = BTreeMap::<_, Vec<&Failing>>::new();
    for failing @ Failing { kernel, fail, .. } in failures {
        let peers = chosen.entry((&fail.symptom, kernel.op())).or_default();
        // Failures with the same form most likely share their cause.
        if peers.len() < width && peers.iter().all(|peer| peer.kernel.essentials().last() != kernel.essentials().last())
        {
            peers.push(failing);
        }
    }
    chosen.into_values().flatten().collect()
}

/// Without a minimal case a failure has no id, so nobody can say whether it is new. It is neither a finding nor a pass.
fn doubt(campaign: &Campaign, toolchain: &str, failing: &Failing, why: &str) {
    campaign
        .add_as(failing.unminimised(failing.rough_signature(), toolchain, &format!("it {why}")).provisional(), true);
    campaign.leave_unjudged(format!("Some failures on {toolchain} {why}, and are listed as suspects."));
}
