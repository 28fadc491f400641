//! One kernel on the GPU and in the emulator, on many data sets.

use super::{
    Bundle, Rig,
    accounts::{Traits, traits},
    blame::{Inquiry, Wrong},
    bundle::Job,
    expect::{Expected, agree, expect, is_untouched},
    recording::Candidate,
    rig::Learnt,
};
use crate::{Campaign, Verdict, meaning::parse_compiled};
use anyhow::Result;
use nvconform_device::{Answer, Answers, Code, Executor, Gpu};
use nvconform_isa::{Assumptions, Launch, Outcome};
use nvconform_ops::{Entropy, Generator};
use nvconform_ptx::{Emulator, Program};
use nvconform_toolchain::check_stop;
use std::time::Instant;

/// What the GPU has shown of one kernel so far.
#[derive(Default)]
pub struct Shown {
    /// The first mismatch, or else the first thing that kept the GPU from answering.
    verdict: Option<Verdict>,
    /// The runs that matched, and those of them that a kernel which never ran would not have.
    matches: u64,
    visible_matches: u64,
    /// The data sets that were not run, because they would only repeat a fault, or the GPU had had too many.
    pub held_back: u64,
    /// Whether it hung, or failed in a way that no case accounts for. It is then left alone.
    troubled: bool,
}

/// What a GPU says of a kernel in the end.
pub enum Conclusion {
    Verdict(Verdict),
    /// Nothing is wrong, and nothing was shown, for this reason.
    NothingShown(&'static str),
}

impl Shown {
    fn hear(&mut self, verdict: Verdict) {
        if self.verdict.as_ref().is_none_or(|first| first.failure().is_none() && verdict.failure().is_some()) {
            self.verdict = Some(verdict);
        }
    }

    pub fn has_trouble(&self) -> bool {
        self.troubled
    }

    pub fn is_clean(&self) -> bool {
        self.verdict.is_none() && self.visible_matches > 0
    }

    pub fn conclude(self, gpu: &Gpu) -> Conclusion {
        Conclusion::Verdict(match self.verdict {
            Some(verdict) => verdict,
            None if self.visible_matches > 0 => Verdict::Pass(gpu.stage()),
            None if self.held_back > 0 => Verdict::Inconclusive("it was held back because of earlier faults".into()),
            None if self.matches > 0 => {
                return Conclusion::NothingShown("it does not trap, but it changes no memory to compare");
            }
            None => return Conclusion::NothingShown("no data set is safe and small enough"),
        })
    }
}

/// One data set.
pub struct Prepared<'e> {
    pub entropy: Entropy<'e>,
    pub launch: Launch,
    pub expected: Expected,
    /// The assumptions that a match confirms.
    decided: Assumptions,
    traits: Traits,
}

/// Whether a driver that runs nothing could not have given the answer.
fn shows_a_run((case, answer): (&Prepared, &Answer)) -> bool {
    matches!(answer, Answer::Ended(outcome) if !is_untouched(&case.launch, outcome))
}

pub struct Comparison<'a> {
    pub rig: &'a Rig,
    pub campaign: &'a Campaign,
    pub job: &'a Job,
    pub codes: [Code<'a>; 3],
    pub program: Program,
    pub generator: Generator,
    /// Whether the data breaks a rule, so that the kernel is expected to trap.
    pub traps: bool,
    /// What stands for the data sets in the ledger, if they are entered there.
    pub sampling: Option<u64>,
    pub deadline: Option<Instant>,
}

impl<'a> Comparison<'a> {
    /// Fails with the verdict on a kernel that cannot be compared.
    pub fn new(rig: &'a Rig, campaign: &'a Campaign, bundle: &'a Bundle, job: &'a Job) -> Result<Self, Verdict> {
        let gpu = &rig.gpu;
        if !job.target.runs_on(gpu.chip) {
            return Err(Verdict::NotRun(format!("{} is sm_{} and cannot run {}", gpu.name, gpu.chip, job.target)));
        }
        let (codes, program, generator) = (bundle.codes(job), parse_compiled(&job.ptx)?, job.generator());
        Ok(Comparison { rig, campaign, job, codes, program, generator, traps: false, sampling: None, deadline: None })
    }

    pub fn trapping(self) -> Self {
        Comparison { generator: self.generator.trapping(), traps: true, ..self }
    }

    /// `None` if the case is not safe to run, or too large.
    pub fn prepare<'e>(&self, emulator: &mut Emulator, entropy: Entropy<'e>) -> Option<Prepared<'e>> {
        let launch = Some(self.generator.launch(entropy)).filter(Executor::can_hold)?;
        let expected = expect(emulator, &self.program, &launch, self.traps)?;
        let as_asked = self.traps == matches!(expected.outcome, Outcome::Trapped(_));
        let traits = traits(&self.job.kernel, &launch, expected.assumed);
        as_asked.then_some(Prepared { entropy, launch, expected, decided: Assumptions::default(), traits })
    }

    /// Runs the cases with the default cubin and the `-O0` one, and looks into every wrong answer.
    pub fn run(&self, emulator: &mut Emulator, mut cases: Vec<Prepared>, shown: &mut Shown) -> Result<()> {
        // The emulator's work is done before the GPU is taken, so that other threads can use that meanwhile.
        cases.iter_mut().for_each(|case| case.decided = case.expected.decided(emulator, &self.program, &case.launch));
        for cubin in 0..if self.traps { 1 } else { 2 } {
            let mut next = 0;
            while next < cases.len() {
                let mut learnt = self.rig.learnt();
                check_stop(self.deadline)?;
                learnt.executor.deadline = self.deadline;
                let spent = learnt.executor.why_spent();
                spent
                    .iter()
                    .for_each(|reason| self.campaign.leave_unjudged(format!("Some cases did not run: {reason}.")));
                let is_held = |case: &mut Prepared| {
                    let knobs = || self.generator.record(case.entropy).knobs;
                    spent.is_some()
                        || learnt.accounts.bars(&case.traits)
                        || learnt.causes.hold_back(&self.job.kernel, knobs)
                };
                shown.held_back += cases.extract_if(next.., is_held).count() as u64;
                let (launches, faults_before) =
                    (cases[next..].iter().map(|case| case.launch.clone()), learnt.executor.faults());
                let Answers { each, trouble } =
                    learnt.executor.run(self.codes[cubin], &launches.collect::<Vec<_>>())?;
                if trouble.is_some() {
                    let shared = cases[next..].iter().map(|case| case.traits.clone()).reduce(|a, b| &a & &b);
                    learnt.accounts.charge(shared.unwrap_or_default(), 1);
                }
                let (answered, faulted) = (each.len(), each.last().is_some_and(Answer::is_fault));
                // Proof that the driver runs code is taken first, so that no earlier case of the grid is doubted.
                learnt.has_run_code = learnt.has_run_code || cases[next..].iter().zip(&each).any(shows_a_run);
                for (case, answer) in cases[next..].iter().zip(each) {
                    if !self.matches(&mut learnt, case, &answer, shown) {
                        let wrong = Wrong {
                            made: self.generator.record(case.entropy),
                            expected: case.expected.clone(),
                            actual: answer,
                        };
                        let inquiry = Inquiry { comparison: self, learnt: &mut learnt, emulator, cubin, faults_before };
                        shown.hear(inquiry.investigate(wrong)?);
                        learnt.findings_changed = true;
                    }
                }
                self.rig.publish(self.campaign, &mut learnt);
                if let Some(trouble) = trouble {
                    shown.hear(Verdict::Inconclusive(trouble));
                    shown.troubled = true;
                    return Ok(());
                }
                next += answered;
                // The inquiry has run it with the other cubins already.
                if faulted {
                    next -= 1;
                    cases.remove(next);
                }
            }
        }
        Ok(())
    }

    /// Counts and records one answer, and says whether it is the expected one.
    fn matches(&self, learnt: &mut Learnt, case: &Prepared, answer: &Answer, shown: &mut Shown) -> bool {
        let (Prepared { launch, expected, decided, .. }, Answer::Ended(outcome)) = (case, answer) else { return false };
        let agrees = agree(launch, &expected.outcome, outcome);
        learnt.executions += 1;
        if agrees {
            learnt.accounts.note_clean(&case.traits);
            shown.matches += 1;
            shown.visible_matches += u64::from(expected.is_visible);
            decided.iter().for_each(|assumption| *learnt.decided.entry(assumption).or_default() += 1);
        }
        if let (Some(recording), true) = (&mut *self.campaign.recording(), learnt.has_run_code) {
            recording.offer(Candidate {
                job: self.job,
                launch,
                outcome,
                agrees,
                assumed: expected.assumed,
                decided: *decided,
            });
        }
        agrees
    }
}
