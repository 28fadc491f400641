//! Says who is the odd one out when the GPU and the emulator differ, and shrinks the data on the GPU.

use super::{
    accounts::traits,
    compare::Comparison,
    expect::{Expected, agree, expect, is_untouched},
    mismatch::{Difference, Essentials, Mismatch, Subject},
    rig::Learnt,
};
use crate::{
    Kind, Verdict,
    ledger::{CaseId, Witness},
    minimise::descend,
    results::HardwareEvidence,
};
use anyhow::{Result, ensure};
use nvconform_device::{Answer, Executor};
use nvconform_isa::{Assumption, Stage};
use nvconform_ops::{Data, Entropy, Made};
use nvconform_ptx::Emulator;

/// Runs of each cubin. One that faults gets a single run, since every fault costs a context.
const RUNS: usize = 5;

/// Each choice that a fault turns out to need costs one more fault, so the search for them ends here.
const MOST_ESSENTIALS: usize = 3;

/// A kernel with more mismatches than this, each unlike the others, has the rest counted under the last.
const MOST_PER_KERNEL: usize = 6;

/// A case with the GPU's wrong answer.
pub struct Wrong {
    pub made: Made,
    pub expected: Expected,
    pub actual: Answer,
}

/// The inquiry into one wrong answer.
pub struct Inquiry<'a> {
    pub comparison: &'a Comparison<'a>,
    pub learnt: &'a mut Learnt,
    pub emulator: &'a mut Emulator,
    /// The index of the cubin that gave it.
    pub cubin: usize,
    /// The executor's count of faults before the grid that gave it.
    pub faults_before: u32,
}

fn verdict(mismatch: &Mismatch) -> Verdict {
    let rule = mismatch.signature().rule;
    Verdict::fail(Kind::HardwareMismatch, mismatch.stage, rule, Stage::Hardware, &mismatch.evidence.message)
}

impl Inquiry<'_> {
    /// `None` if the GPU could not answer.
    fn run(&mut self, cubin: usize, made: &Made) -> Result<Option<Answer>> {
        let answers = self.learnt.executor.run(self.comparison.codes[cubin], std::slice::from_ref(&made.launch))?;
        Ok(answers.each.into_iter().next())
    }

    /// The case of this data, if the GPU gets it wrong in the same way.
    fn repeats_on(&mut self, made: Made, difference: &Difference) -> Result<Option<Wrong>> {
        let expected = expect(self.emulator, &self.comparison.program, &made.launch, self.comparison.traps);
        let Some(expected) = expected.filter(|_| Executor::can_hold(&made.launch)) else { return Ok(None) };
        let differs = |actual: &Answer| {
            !matches!(actual, Answer::Ended(outcome) if agree(&made.launch, outcome, &expected.outcome))
                && Difference::between(&expected.outcome, actual) == *difference
        };
        let actual = self.run(self.cubin, &made)?.filter(differs);
        Ok(actual.map(|actual| Wrong { made, expected, actual }))
    }

    fn record(&self, data: &Data) -> Made {
        self.comparison.generator.record(Entropy::Stored(data))
    }

    /// The assumption whose rival reading gives the wrong answer.
    fn refuted(&mut self, Wrong { made, expected, actual }: &Wrong) -> Option<Assumption> {
        let Answer::Ended(outcome) = actual else { return None };
        expected.refuted(self.emulator, &self.comparison.program, &made.launch, outcome)
    }

    /// Returns the kernel's verdict.
    pub fn investigate(mut self, wrong: Wrong) -> Result<Verdict> {
        let difference = Difference::between(&wrong.expected.outcome, &wrong.actual);
        if wrong.actual.is_fault() && !self.comparison.traps {
            return self.investigate_fault(wrong, difference);
        }
        if let Difference::Error(message) = difference {
            return Ok(Verdict::Inconclusive(message));
        }
        let refuted = self.refuted(&wrong);
        if let Some(index) = self.earlier(&wrong.made, &difference, refuted) {
            let earlier = &mut self.learnt.mismatches.all[index];
            earlier.kernels.insert(self.comparison.job.kernel);
            return Ok(verdict(earlier));
        }
        let faults_so_far = self.learnt.executor.faults();
        let Some(blame) = self.blame(&wrong, true)? else { return Ok(self.cut_short()) };
        let (faults, assumed, mut smallest) = (self.learnt.executor.faults(), wrong.expected.assumed, None);
        if blame.stage != Stage::Hardware && !self.comparison.traps {
            let (generator, mut outcome) = (&self.comparison.generator, Ok(()));
            let still_wrong = |made: &Made| {
                // Wrong bytes are worth no context, so shrinking ends at its first fault.
                let is_held = self.learnt.causes.hold_back(&self.comparison.job.kernel, || made.knobs.clone());
                if outcome.is_err() || is_held || self.learnt.executor.faults() > faults {
                    return None;
                }
                let smaller = self.repeats_on(self.record(&made.data()), &difference);
                let smaller = smaller.map_err(|error| outcome = Err(error)).ok()?;
                // A smaller case that rests on a further assumption may be wrong for that reason alone.
                let assumes_no_more = |own: &Wrong| own.expected.assumed.shared_with(assumed) == own.expected.assumed;
                smaller.filter(assumes_no_more).filter(|smaller| refuted.is_none() || self.refuted(smaller) == refuted)
            };
            smallest = descend(generator, &wrong.made.data(), still_wrong).1;
            outcome?;
        }
        self.charge_traits(&wrong, self.learnt.executor.faults() - faults_so_far);
        Ok(self.keep(smallest.unwrap_or(wrong), blame))
    }

    fn charge_traits(&mut self, Wrong { made, expected, .. }: &Wrong, faults: u32) {
        if faults > 0 && !self.comparison.traps {
            self.learnt.accounts.charge(traits(&self.comparison.job.kernel, &made.launch, expected.assumed), faults);
        }
    }

    fn cut_short(&self) -> Verdict {
        let reason = self.learnt.executor.why_spent().unwrap_or("the GPU gave no answer");
        Verdict::Inconclusive(format!("a mismatch could not be looked into: {reason}"))
    }

    /// A mismatch that accounts for this one, which then needs no runs of its own.
    fn earlier(&self, made: &Made, difference: &Difference, refuted: Option<Assumption>) -> Option<usize> {
        let (job, all) = (self.comparison.job, &self.learnt.mismatches.all);
        let (family, form) = (job.kernel.family().name(), job.kernel.form_id());
        let accounts = |earlier: &Mismatch| match earlier.refuted.filter(|_| earlier.stage == Stage::Emulator) {
            Some(assumption) => refuted == Some(assumption),
            None => {
                // What the emulator gets wrong shows in every cubin, and what ptxas gets wrong only in some.
                (earlier.cubin == self.cubin || earlier.stage == Stage::Emulator)
                    && earlier.difference == *difference
                    && earlier.essentials.are_in(&made.knobs)
                    && (earlier.kernel.family().name(), earlier.kernel.form_id()) == (family, form.clone())
            }
        };
        let mut own = (0..all.len()).filter(|&i| all[i].kernel == job.kernel && all[i].origin == job.origin);
        all.iter().position(accounts).or_else(|| own.nth(MOST_PER_KERNEL - 1))
    }

    /// Runs the case with all three cubins. Unless `again`, the wrong answer stands for its own cubin.
    fn blame(&mut self, wrong: &Wrong, again: bool) -> Result<Option<Blame>> {
        let (launch, mut answers) = (&wrong.made.launch, [const { Vec::new() }; 3]);
        answers[self.cubin].push(wrong.actual.clone());
        for (cubin, answers) in answers.iter_mut().enumerate() {
            let wanted = if cubin == self.cubin { 1 + RUNS * usize::from(again) } else { RUNS };
            while answers.len() < wanted && !answers.last().is_some_and(Answer::is_fault) {
                let Some(answer) = self.run(cubin, &wrong.made)? else { return Ok(None) };
                answers.push(answer);
            }
        }
        let untouched = |answer: &Answer| matches!(answer, Answer::Ended(outcome) if is_untouched(launch, outcome));
        ensure!(
            self.learnt.has_run_code || !answers.iter().flatten().all(untouched),
            "the driver runs nothing: it reports success, and no kernel has changed a byte"
        );
        let same = |a: &Answer, b: &Answer| match (a, b) {
            (Answer::Ended(a), Answer::Ended(b)) => agree(launch, a, b),
            _ => a == b,
        };
        let stage = match () {
            _ if answers.iter().any(|runs| runs.iter().any(|run| !same(run, &runs[0]))) => Stage::Hardware,
            _ if answers.iter().any(|runs| !same(&runs[0], &answers[0][0])) => Stage::Ptxas,
            _ => Stage::Emulator,
        };
        let (own, right) = (&answers[self.cubin], Answer::Ended(wrong.expected.outcome.clone()));
        let recurrences = own.iter().filter(|run| !same(run, &right)).count() as u32;
        Ok(Some(Blame { stage, runs: own.len() as u32, recurrences }))
    }

    /// Finds the cause of a fault, so that the cases which share it can be held back.
    fn investigate_fault(&mut self, wrong: Wrong, difference: Difference) -> Result<Verdict> {
        let (kernel, assumed, causes_before) =
            (self.comparison.job.kernel, wrong.expected.assumed, self.learnt.causes.all.len());
        let (cause, mut minimal, blame) = match self.earlier_cause(&wrong, &difference)? {
            Some((cause, minimal)) => {
                let stage = self.learnt.causes.all[cause].stage;
                (Some(cause), minimal.unwrap_or(wrong), Blame { stage, runs: 1, recurrences: 1 })
            }
            None => match self.shrink_fault(&wrong, &difference)? {
                None if self.learnt.executor.why_spent().is_some() => return Ok(self.cut_short()),
                None => (None, wrong, Blame { stage: Stage::Hardware, runs: 2, recurrences: 1 }),
                Some((minimal, essentials)) => {
                    // An error is no finding, so nobody needs to be blamed for it.
                    let blame = match difference {
                        Difference::Error(_) => Some(Blame { stage: Stage::Hardware, runs: 2, recurrences: 2 }),
                        _ => self.blame(&minimal, false)?,
                    };
                    let Some(blame) = blame else { return Ok(self.cut_short()) };
                    let blame = Blame { runs: blame.runs + 1, recurrences: blame.recurrences + 1, ..blame };
                    (Some(self.learnt.causes.add(difference.clone(), blame.stage, essentials)), minimal, blame)
                }
            },
        };
        // The simplest data can rest on assumptions that the first case faulted without.
        minimal.expected.assumed = minimal.expected.assumed.shared_with(assumed);
        let faults = self.learnt.executor.faults() - self.faults_before;
        if cause.is_none_or(|cause| cause >= causes_before) {
            self.charge_traits(&minimal, faults);
        }
        if let Some(cause) = cause {
            self.learnt.causes.charge(cause, &kernel, &Essentials::of(&minimal.made.knobs), faults);
        }
        Ok(match difference {
            Difference::Error(message) => Verdict::Inconclusive(message),
            _ => self.keep(minimal, blame),
        })
    }

    /// A known cause whose essentials are enough to make this kernel fault, with the case that shows it if that is not
    /// `wrong` itself.
    fn earlier_cause(&mut self, wrong: &Wrong, difference: &Difference) -> Result<Option<(usize, Option<Wrong>)>> {
        for index in 0..self.learnt.causes.all.len() {
            let (cause, mut data) = (&self.learnt.causes.all[index], wrong.made.data());
            if !cause.may_apply(&self.comparison.job.kernel, difference) {
                continue;
            }
            data.retain(|name, _| cause.essentials.0.contains_key(name));
            let made = self.record(&data);
            let own = Essentials::of(&made.knobs);
            if !cause.essentials.0.keys().all(|name| own.0.contains_key(name)) {
                continue;
            }
            if made.launch == wrong.made.launch {
                return Ok(Some((index, None)));
            }
            if let Some(minimal) = self.repeats_on(made, difference)? {
                return Ok(Some((index, Some(minimal))));
            }
        }
        Ok(None)
    }

    /// Shrinks from below, since a clean run is cheap and a fault is not. Choices are added to the simplest data one
    /// by one, and the one that brings the fault is essential. That repeats with the choices before it, until the
    /// essential ones fault alone. `None` if the fault does not repeat.
    fn shrink_fault(&mut self, wrong: &Wrong, difference: &Difference) -> Result<Option<(Wrong, Essentials)>> {
        let mut open: Vec<_> = wrong.made.knobs.iter().filter(|knob| !knob.simpler.is_empty()).collect();
        let (mut needed, mut smallest) = (Vec::new(), None);
        'again: while needed.len() < MOST_ESSENTIALS {
            for count in 0..=open.len() {
                let chosen = needed.iter().chain(&open[..count]);
                let data =
                    chosen.map(|knob: &&nvconform_ops::Knob| (knob.name.clone(), knob.setting.clone())).collect();
                let Some(smaller) = self.repeats_on(self.record(&data), difference)? else { continue };
                smallest = Some(smaller);
                open.truncate(count);
                let Some(last) = open.pop() else { break 'again };
                needed.push(last);
                continue 'again;
            }
            break;
        }
        let essentials = Essentials::of(&needed.into_iter().cloned().collect::<Vec<_>>());
        Ok(smallest.map(|smallest| (smallest, essentials)))
    }

    fn keep(&mut self, wrong: Wrong, Blame { stage, runs, recurrences }: Blame) -> Verdict {
        let (refuted, Wrong { made, expected, actual }) = (self.refuted(&wrong), wrong);
        let (Comparison { job, sampling, .. }, gpu) = (self.comparison, self.learnt.executor.gpu().clone());
        let witness =
            sampling.map(|sampling| Witness { case: CaseId::of_kernel(&job.kernel, None), sampling: Some(sampling) });
        let subject =
            Subject { origin: &job.origin, kernel: job.kernel, data: Some(made.data()), ptx: &job.ptx, witness };
        let essentials = Essentials::of(&made.knobs);
        let hardware = HardwareEvidence { gpu, runs, recurrences, launch: made.launch, expected: expected.outcome };
        let mismatch = Mismatch::new(subject, hardware, expected.assumed, &actual);
        let mismatch = Mismatch { stage, cubin: self.cubin, essentials, refuted, ..mismatch };
        let verdict = verdict(&mismatch);
        self.learnt.mismatches.all.push(mismatch);
        verdict
    }
}

struct Blame {
    stage: Stage,
    /// Of so many runs of the cubin at fault, so many were wrong.
    runs: u32,
    recurrences: u32,
}
