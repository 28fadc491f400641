//! Says who is the odd one out when the GPU and the emulator differ, and shrinks the data on the GPU.

use super::{
    bundle::Job,
    execute::{Expected, Rig, agree, expect},
};
use crate::{
    Case, Kind, Signature, Verdict,
    meaning::first_difference,
    minimise::descend,
    picture,
    results::{Evidence, Finding, HardwareEvidence},
};
use anyhow::Result;
use nvconform_device::{Code, Executor, Gpu};
use nvconform_emulator::{Machine, Program};
use nvconform_isa::{Assumptions, Launch, Outcome, Stage};
use nvconform_ops::{Data, Entropy, Kernel};

/// Runs of each cubin. A case that traps gets one of each, since every trap costs a context.
const RUNS: usize = 5;

pub(crate) struct Mismatch {
    pub finding: Finding,
    /// What the minimal case rests on. Any mismatch that rests on all of it is taken to be the same.
    assumed: Assumptions,
}

impl Mismatch {
    fn covers(&self, job: &Job, assumed: Assumptions) -> bool {
        let rests = self.assumed.iter().all(|needed| assumed.iter().any(|own| own == needed));
        let general = self.finding.signature.stage == Stage::Emulator && self.assumed != Assumptions::default();
        rests && (general || self.finding.signature.op == job.kernel.op())
    }

    fn verdict(&self) -> Verdict {
        let Signature { kind, stage, rule, .. } = &self.finding.signature;
        Verdict::fail(*kind, *stage, rule, Stage::Hardware, &self.finding.evidence.message)
    }
}

impl Rig<'_> {
    /// Whether a mismatch that was looked into already accounts for one on this case.
    pub(super) fn explains(&self, job: &Job, assumed: Assumptions) -> bool {
        self.mismatches.lock().expect("no holder panics").iter().any(|mismatch| mismatch.covers(job, assumed))
    }
}

/// How the GPU's answer differs, as a rule and in particular.
pub fn describe(launch: &Launch, expected: &Outcome, actual: &Outcome) -> (String, String) {
    let rule = match (expected, actual) {
        _ if agree(launch, expected, actual) => "an answer that does not repeat".into(),
        (Outcome::Finished(expected), Outcome::Finished(actual)) => {
            return ("other bytes".into(), first_difference(launch, expected, actual).unwrap_or_default());
        }
        (Outcome::Finished(_), Outcome::Trapped(trap)) => format!("the GPU traps with {trap}"),
        (Outcome::Trapped(trap), Outcome::Finished(_)) => format!("the GPU does not trap with {trap}"),
        (Outcome::Trapped(expected), Outcome::Trapped(actual)) => {
            format!("the GPU traps with {actual} and not {expected}")
        }
    };
    (rule.clone(), rule)
}

/// What a GPU ran.
pub struct Subject<'a> {
    pub origin: &'a str,
    pub kernel: Kernel,
    pub data: Option<Data>,
    pub ptx: &'a str,
}

/// The finding for a case on which a GPU answered `actual`.
pub fn finding(
    stage: Stage,
    subject: Subject,
    hardware: HardwareEvidence,
    assumed: Assumptions,
    actual: &Outcome,
) -> Finding {
    let Subject { origin, kernel, data, ptx } = subject;
    let (launch, mut initial) = (&hardware.launch, Vec::new());
    launch.write_initial(&mut initial);
    let (mut rule, difference) = describe(launch, &hardware.expected, actual);
    let names: Vec<_> = assumed.iter().map(|assumption| assumption.to_string()).collect();
    if stage == Stage::Emulator && !names.is_empty() {
        rule += &format!(", under the assumption {}", names.join(" and "));
    }
    let picture = match (&hardware.expected, actual) {
        (Outcome::Finished(expected), Outcome::Finished(actual)) => picture::draw(launch, &initial, expected, actual),
        _ => None,
    };
    let evidence = Evidence {
        kernel: Some(kernel.to_string()),
        form: Some((kernel.family().name().into(), kernel.form_id(), kernel.target().to_string())),
        seen: Some(Stage::Hardware),
        message: format!(
            "{difference}\non {}, it recurs in {} of {} runs",
            hardware.gpu.name, hardware.recurrences, hardware.runs
        ),
        ptx: Some(ptx.into()),
        assumptions: assumed.iter().collect(),
        picture,
        hardware: Some(hardware),
        ..Evidence::default()
    };
    let signature =
        Signature { kind: Kind::HardwareMismatch, stage, op: kernel.op().into(), rule, dimensions: String::new() };
    Finding { count: 1, ..Finding::new(signature, origin, Case::Generated { kernel, data }, evidence) }
}

fn run_once(executor: &mut Executor, code: Code, launch: &Launch) -> Result<Option<Outcome>> {
    Ok(executor.run(code, std::slice::from_ref(launch))?.remove(0))
}

/// Looks into a case that gave a wrong answer, unless an earlier one accounts for it.
pub fn investigate(rig: &Rig, job: &Job, program: &Program, data: &Data, assumed: Assumptions) -> Result<Verdict> {
    // One at a time, so that two threads do not both look into one cause.
    let mut mismatches = rig.mismatches.lock().expect("no holder panics");
    if let Some(known) = mismatches.iter_mut().find(|mismatch| mismatch.covers(job, assumed)) {
        known.finding.count += 1;
        return Ok(known.verdict());
    }
    let (generator, codes, executor, machine) =
        (job.generator(), rig.bundle.codes(job), &mut *rig.executor(), &mut Machine::default());
    let mut made = generator.record(Entropy::Stored(data));
    let mut expected = expect(machine, program, &made.launch, true).expect("the case was safe to run");
    let mut answers = Vec::new();
    for code in codes {
        let first = run_once(executor, code, &made.launch)?;
        let more = if matches!(first, Some(Outcome::Finished(_))) { RUNS - 1 } else { 0 };
        let rest = (0..more).map(|_| run_once(executor, code, &made.launch)).collect::<Result<Vec<_>>>()?;
        answers.push(first.into_iter().chain(rest.into_iter().flatten()).collect::<Vec<_>>());
    }
    if answers.iter().any(Vec::is_empty) {
        return Ok(Verdict::Inconclusive("the GPU had too many faults to go on".into()));
    }

    let same = |a: &Outcome, b: &Outcome| agree(&made.launch, a, b);
    let wrong: Vec<_> =
        answers.iter().map(|runs| runs.iter().filter(|run| !same(run, &expected.outcome)).count()).collect();
    let culprit = (0..2).max_by_key(|&i| (wrong[i], 1 - i)).unwrap_or(0);
    let stage = match () {
        _ if wrong[culprit] == 0 || answers.iter().any(|runs| runs.iter().any(|run| !same(run, &runs[0]))) => {
            Stage::Hardware
        }
        _ if answers.iter().any(|runs| !same(&runs[0], &answers[0][0])) => Stage::Ptxas,
        _ => Stage::Emulator,
    };
    let mut actual = answers[culprit].iter().find(|run| !same(run, &expected.outcome)).cloned();
    let (runs, recurrences) = (answers[culprit].len() as u32 + 1, wrong[culprit] as u32 + 1);

    if stage != Stage::Hardware
        && matches!((&actual, &expected.outcome), (Some(Outcome::Finished(_)), Outcome::Finished(_)))
    {
        let still_wrong = |made: &nvconform_ops::Made| {
            let expected =
                expect(machine, program, &made.launch, false).filter(|_| Executor::can_hold(&made.launch))?;
            let actual = run_once(executor, codes[culprit], &made.launch).ok()??;
            (matches!(actual, Outcome::Finished(_)) && !agree(&made.launch, &expected.outcome, &actual))
                .then_some((expected, actual))
        };
        if let (smaller, Some((smaller_expected, smaller_actual))) = descend(&generator, data, still_wrong) {
            (made, expected, actual) = (smaller, smaller_expected, Some(smaller_actual));
        }
    }
    let Expected { outcome, assumed } = expected;
    let gpu: Gpu = executor.gpu().clone();
    let subject = Subject { origin: &job.origin, kernel: job.kernel, data: Some(made.data()), ptx: &job.ptx };
    let hardware = HardwareEvidence { gpu, runs, recurrences, launch: made.launch, expected: outcome.clone() };
    let finding = finding(stage, subject, hardware, assumed, actual.as_ref().unwrap_or(&outcome));
    mismatches.push(Mismatch { finding, assumed });
    Ok(mismatches[mismatches.len() - 1].verdict())
}
