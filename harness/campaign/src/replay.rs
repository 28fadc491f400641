//! Judges stored cases again.

use crate::{
    Bench, Campaign, Case, CaseFile, Judged, Kind, Lab, RunOptions, Sampling, Signature, Trial, Verdict,
    campaign::Entry,
    corpus::StoredCase,
    ledger::{Fate, Witness},
    minimise::{FIXED_SAMPLING, Minimal, describes},
    results::{Evidence, Finding},
    tally::Place,
    text::TextCase,
    triage::{Failing, Triage},
};
use anyhow::Result;
use nvconform_isa::Stage;
use rayon::prelude::*;
use std::collections::BTreeMap;

const NEEDS_DRIVER: &str = "only `execute` compares a tensor map with the driver";

/// Cases are judged so many at a time, so that a large corpus has results to save on the way.
const AT_ONCE: usize = 1024;

/// Whether a failure is the one that a case was stored for. Blame was settled when it was minimised.
pub fn is_as_stored(verdict: &Verdict, stored: &Signature) -> bool {
    verdict.failure().is_some_and(|fail| {
        let blamed_later =
            fail.symptom.stage == Stage::Llc && matches!(stored.kind, Kind::WrongCode | Kind::InvalidPtx);
        (fail.symptom.kind, &fail.symptom.rule) == (stored.kind, &stored.rule)
            && (fail.symptom.stage == stored.stage || blamed_later)
    })
}

impl Campaign {
    pub fn replay_cases(&self, lab: &Lab, cases: &[StoredCase]) -> Result<()> {
        self.use_lab(lab);
        let mut triage = Triage::default();
        for stored in cases {
            if stored.needs_gpu() || matches!(stored.file.case, Case::Map(_)) {
                let reason = "only `execute` and `run` can show a mismatch with the hardware";
                self.tally().not_on_gpu("(driver)", "replay", reason, String::new);
                stored.named.iter().for_each(|path| self.leave_unjudged(format!("{} needs a GPU.", path.display())));
            }
        }
        for bench in lab.benches() {
            self.progress.phase(&bench.toolchain.name);
            let (mut trials, mut texts) = (Vec::new(), Vec::new());
            for stored in cases.iter().filter(|stored| !stored.not_on.contains(&bench.toolchain.name)) {
                match &stored.file.case {
                    Case::Generated { kernel, data } => {
                        trials.push((Trial { kernel: *kernel, data: data.clone() }, stored))
                    }
                    Case::Text(text) => texts.push((text.clone(), stored)),
                    Case::Map(_) => {}
                }
            }
            self.progress.expect(trials.len() + texts.len());
            trials.chunks(AT_ONCE).try_for_each(|some| self.replay_trials(bench, some, &mut triage))?;
            texts.chunks(AT_ONCE).try_for_each(|some| self.replay_texts(bench, some))?;
        }
        self.require_judged(lab, &RunOptions::default());
        Ok(())
    }

    /// Sees whether the verdict shows a known finding fixed, and whether it answers what the user asked.
    fn replayed(&self, bench: Bench, stored: &StoredCase, verdict: &Verdict) {
        let CaseFile { case, finding } = &stored.file;
        finding.iter().for_each(|finding| self.retested(&finding.id(), bench.toolchain, case, verdict));
        let answered = match verdict.fate(case.is_refusable()) {
            Some(fate @ Fate::Rejected) => finding.as_ref().is_some_and(|own| own.is_cleared_by(fate, verdict.stage())),
            fate => fate != Some(Fate::Unjudged),
        };
        if let Some(path) = stored.named.as_ref().filter(|_| !answered) {
            self.leave_unjudged(format!("{} on {} is {verdict}", path.display(), bench.toolchain.name));
        }
        self.progress.advance(1);
    }

    fn replay_trials(&self, bench: Bench, cases: &[(Trial, &StoredCase)], triage: &mut Triage) -> Result<()> {
        let (toolchain, sampling) = (&bench.toolchain.name, Sampling { scale: 1, ..FIXED_SAMPLING });
        let trials: Vec<_> = cases.iter().map(|(trial, _)| trial.clone()).collect();
        // One case describes a finding, however many show it.
        let (mut others, mut minimal) = (Vec::new(), BTreeMap::new());
        for (judged, (Trial { kernel, data }, stored)) in bench.judge(&trials, sampling)?.into_iter().zip(cases) {
            self.record(toolchain, &judged);
            self.enter(toolchain, Entry::of_kernel(kernel, data.as_ref(), sampling.seed), &judged.verdict);
            self.replayed(bench, stored, &judged.verdict);
            match &stored.file.finding {
                Some(signature) if is_as_stored(&judged.verdict, signature) && describes(signature, &judged) => {
                    let own = Minimal { judged, signature: signature.clone(), neighbour: None };
                    minimal.entry(signature).or_insert((own, 0)).1 += 1;
                }
                _ => others.extend(Failing::of(&judged, sampling.seed).inspect(|own| self.hold(toolchain, own))),
            }
        }
        let findings = bench.describe_all(&minimal.values().map(|(own, _)| own).collect::<Vec<_>>())?;
        for (finding, &(_, count)) in findings.into_iter().zip(minimal.values()) {
            self.add(Finding { count, ..finding });
        }
        triage.run(self, bench, others)
    }

    fn replay_texts(&self, bench: Bench, cases: &[(TextCase, &StoredCase)]) -> Result<()> {
        let (toolchain, mut failing) = (&bench.toolchain.name, Vec::new());
        let texts: Vec<_> = cases.iter().map(|(text, _)| text.clone()).collect();
        for ((case, stored), judged) in cases.iter().zip(bench.judge_texts(&texts)?) {
            let place = Place { toolchain, family: "replay", form: &case.op, target: case.target };
            self.record_text(place, &judged.verdict, judged.fresh);
            self.enter(toolchain, case.entry(), &judged.verdict);
            self.replayed(bench, stored, &judged.verdict);
            let signature = stored.file.finding.as_ref().filter(|stored| is_as_stored(&judged.verdict, stored));
            failing.extend(judged.verdict.failure().is_some().then_some((case, signature, judged)));
        }
        bench.toolchain.learn_custom_forms(failing.iter().map(|(.., judged)| &judged.unit.source))?;
        failing.into_par_iter().try_for_each(|(case, signature, judged)| {
            let mut finding = match signature {
                Some(signature) => bench.describe_text(signature.clone(), case, &judged)?,
                None => bench.minimise_text(case.clone(), judged, &self.known)?,
            };
            finding.evidence.witness = Some(Witness { case: case.entry().case, sampling: None });
            self.add(finding);
            Ok(())
        })
    }

    /// Minimises one case whether or not it claims to be minimal. `name` is what the user called it.
    pub fn minimise_case(&self, lab: &Lab, name: &str, case: &Case) -> Result<()> {
        self.replay_cases(
            lab,
            &[StoredCase { file: CaseFile::new(case.clone(), None), named: Some(name.into()), not_on: Vec::new() }],
        )
    }
}

impl Bench<'_> {
    /// One case's verdict, and what each stage made of it.
    pub fn explain(&self, case: &Case) -> Result<(Verdict, Evidence)> {
        let (verdict, unit, ir, ptx, reference) = match case {
            Case::Generated { kernel, data } => {
                let trial = Trial { kernel: *kernel, data: data.clone() };
                let Judged { verdict, unit, ir, ptx, reference, .. } = self.judge(&[trial], FIXED_SAMPLING)?.remove(0);
                (verdict, unit, ir, ptx, Some(reference.to_string()).filter(|text| !text.is_empty()))
            }
            Case::Map(_) => (Verdict::NotRun(NEEDS_DRIVER.into()), None, None, None, None),
            Case::Text(text) => {
                let judged = self.judge_texts(std::slice::from_ref(text))?.remove(0);
                (judged.verdict, Some(judged.unit), judged.ir, judged.ptx, None)
            }
        };
        let mut evidence = Evidence { ir, ptx, reference, ..verdict.failure().map(Evidence::of).unwrap_or_default() };
        if let Verdict::Refused(_, message) = &verdict {
            evidence.message = message.clone();
        }
        evidence.layer = unit.as_ref().map(|unit| unit.source.layer);
        evidence.recipe = unit.map(|unit| crate::results::Recipe { source: unit.source.text(), ..Default::default() });
        Ok((verdict, evidence))
    }
}
