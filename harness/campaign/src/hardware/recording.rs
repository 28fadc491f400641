//! What a GPU answered, kept so that the emulator can be checked against it anywhere.
//!
//! An entry holds the PTX and the launch themselves, and not the choices behind them, so it outlives the generator.

use super::{
    bundle::Job,
    expect::{agree, expect},
    mismatch::{Mismatch, Mismatches, Subject},
    survey::Survey,
};
use crate::{Campaign, Kind, Verdict, container, files, meaning::parse_compiled, results::HardwareEvidence};
use anyhow::{Result, ensure};
use nvconform_device::{Answer, Gpu};
use nvconform_isa::{Assumption, Assumptions, Launch, Outcome, Stage, Target};
use nvconform_ops::Kernel;
use nvconform_ptx::Emulator;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

/// Format 2 has added the two lists of the survey.
const ADDED_LISTS: &[usize] = &[2];

/// The changed bytes are what does not compress. These limits keep a file under 4 MB.
const MOST_CHANGED_BYTES: usize = 1024;
const BUDGET: usize = 2_500_000;
const MOST_ENTRIES: usize = 6000;

/// So many cases that tell an assumption from its rival count as rare, and are kept before others.
const RARE_PER_ASSUMPTION: usize = 16;

/// Of the mismatches that rest on the same assumptions, so that one wrong guess cannot fill the recording.
const MOST_MISMATCHES_ALIKE: usize = 16;

/// How much a case adds to a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Worth {
    /// It rests on no assumption. Such cases run first, and must leave room for the others.
    Plain,
    Assuming,
    /// It is a mismatch, a trap, or one of the first to decide an assumption.
    Rare,
}

impl Worth {
    /// A case is kept while its kernel has fewer entries than the first number, and less than the second number is
    /// used of the limits, in percent.
    fn room(self) -> (usize, usize) {
        match self {
            Worth::Plain => (2, 35),
            Worth::Assuming => (5, 85),
            Worth::Rare => (24, 100),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Recording {
    gpu: Gpu,
    kernels: Vec<Recorded>,
    /// With the columns of each form's results.
    pub(super) survey: Survey<ByteBuf>,
    #[serde(skip)]
    seen: BTreeSet<String>,
    #[serde(skip)]
    spent: usize,
    /// By assumption, the entries that tell it from its rival.
    #[serde(skip)]
    deciding: BTreeMap<Assumption, usize>,
    #[serde(skip)]
    mismatches: BTreeMap<Assumptions, usize>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Recorded {
    kernel: Kernel,
    origin: String,
    target: Target,
    ptx: String,
    /// A finished case's memory is stored as its exclusive or with the initial memory, which is mostly zeros.
    entries: Vec<(Launch, Outcome)>,
}

pub(crate) struct Candidate<'a> {
    pub job: &'a Job,
    pub launch: &'a Launch,
    pub outcome: &'a Outcome,
    pub agrees: bool,
    pub assumed: Assumptions,
    /// Those that the case tells apart from their rivals.
    pub decided: Assumptions,
}

/// It is its own inverse.
fn against_initial(launch: &Launch, outcome: &Outcome) -> Outcome {
    let Outcome::Finished(memory) = outcome else { return outcome.clone() };
    let mut bytes = Vec::new();
    launch.write_initial(&mut bytes);
    bytes.iter_mut().zip(memory).for_each(|(initial, last)| *initial ^= last);
    Outcome::Finished(bytes)
}

impl Recording {
    pub const EXTENSION: &str = "recording";

    pub(crate) fn new(gpu: &Gpu) -> Recording {
        Recording {
            gpu: gpu.clone(),
            kernels: Vec::new(),
            survey: Survey::default(),
            seen: BTreeSet::new(),
            spent: 0,
            deciding: BTreeMap::new(),
            mismatches: BTreeMap::new(),
        }
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// A stand-in's answers are kept so that recording can be rehearsed, but `replay` takes none of them.
    pub(crate) fn require_hardware(self) -> Result<Recording> {
        ensure!(self.gpu.hardware, "it was not made on a GPU, but on a stand-in for one");
        Ok(self)
    }

    pub fn entries(&self) -> usize {
        self.kernels.iter().map(|kernel| kernel.entries.len()).sum::<usize>() + self.survey.entries.len()
    }

    /// Keeps a case if none like it is there yet: of this form, type, swizzle and assumptions, and as right or wrong.
    pub(crate) fn offer(&mut self, Candidate { job, launch, outcome, agrees, assumed, decided }: Candidate) {
        let index = self.kernels.iter().rposition(|kernel| kernel.kernel == job.kernel && kernel.origin == job.origin);
        let ordinary = agrees && matches!(outcome, Outcome::Finished(_));
        let is_rare = |assumption| self.deciding.get(&assumption).is_none_or(|&count| count < RARE_PER_ASSUMPTION);
        let worth = match () {
            _ if !ordinary || decided.iter().any(is_rare) => Worth::Rare,
            _ if assumed.is_empty() => Worth::Plain,
            _ => Worth::Assuming,
        };
        let (per_kernel, percent) = worth.room();
        if index.is_some_and(|index| self.kernels[index].entries.len() >= per_kernel)
            || (!agrees && self.mismatches.get(&assumed).is_some_and(|&count| count >= MOST_MISMATCHES_ALIKE))
            || 100 * self.spent > percent * BUDGET
            || 100 * self.seen.len() >= percent * MOST_ENTRIES
        {
            return;
        }
        let layout = launch.maps.first().map(|(map, _)| (map.element, map.swizzle, map.interleave));
        let key = format!(
            "{} {} {layout:?} {assumed:?} {decided:?} {ordinary}",
            job.kernel.family().name(),
            job.kernel.form_id()
        );
        if self.seen.contains(&key) {
            return;
        }
        let stored = against_initial(launch, outcome);
        let changed =
            if let Outcome::Finished(bytes) = &stored { bytes.iter().filter(|&&byte| byte != 0).count() } else { 1 };
        if changed > MOST_CHANGED_BYTES * if worth == Worth::Rare { 8 } else { 1 } || (changed == 0 && ordinary) {
            return;
        }
        let index = index.unwrap_or_else(|| {
            self.kernels.push(Recorded {
                kernel: job.kernel,
                origin: job.origin.clone(),
                target: job.target,
                ptx: job.ptx.clone(),
                entries: Vec::new(),
            });
            self.kernels.len() - 1
        });
        self.kernels[index].entries.push((launch.clone(), stored));
        self.seen.insert(key);
        self.spent += changed;
        *self.mismatches.entry(assumed).or_default() += usize::from(!agrees);
        decided.iter().for_each(|assumption| *self.deciding.entry(assumption).or_default() += 1);
    }

    /// `command` is the id of the command that makes it, so no other recording has the name.
    pub(crate) fn file_name(&self, command: &str) -> String {
        let name = if self.gpu.is_hardware() { self.gpu.name.to_lowercase() } else { "stand-in".into() };
        format!("{}-{command}.{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "-"), Recording::EXTENSION)
    }

    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        files::write(path, &container::pack("recording", ADDED_LISTS, self)?)
    }

    pub fn parse(bytes: &[u8]) -> Result<Recording> {
        let recording: Recording = container::unpack("recording", ADDED_LISTS, bytes)?;
        for (launch, outcome) in recording.kernels.iter().flat_map(|kernel| &kernel.entries) {
            launch.validate().map_err(|rule| anyhow::anyhow!("it is damaged: {rule}"))?;
            let size = launch.islands().last().map_or(0, |island| island.image.end);
            ensure!(
                !matches!(outcome, Outcome::Finished(bytes) if bytes.len() != size),
                "it is damaged: an answer has the wrong size"
            );
        }
        let is_whole = recording.survey.is_whole(|specimen, results| specimen.result_bytes().len() == results.len());
        ensure!(is_whole, "it is damaged: a form of the survey is incomplete");
        Ok(recording)
    }
}

impl Campaign {
    /// Checks the emulator against what the GPU said. No GPU runs here, so nothing counts as a hardware execution.
    pub fn replay_recording(&self, Recording { gpu, kernels, survey, .. }: &Recording) {
        self.replay_survey(gpu, survey);
        let (emulator, mut mismatches) = (&mut Emulator::default(), Mismatches::default());
        for Recorded { kernel, origin, target, ptx, entries } in kernels {
            let program = parse_compiled(ptx);
            for (launch, stored) in entries {
                let actual = against_initial(launch, stored);
                let verdict = match program.as_ref().map(|program| (program, expect(emulator, program, launch, true))) {
                    Err(verdict) => verdict.clone(),
                    Ok((_, None)) => Verdict::Inconclusive("the emulator no longer finishes a recorded case".into()),
                    Ok((program, Some(expected))) if agree(launch, &expected.outcome, &actual) => {
                        let decided = expected.decided(emulator, program, launch);
                        self.tally().hear_of_gpu(gpu, 0, decided.iter().map(|assumption| (assumption, 1)), []);
                        Verdict::Pass(gpu.stage())
                    }
                    Ok((program, Some(expected))) => {
                        let refuted = expected.refuted(emulator, program, launch, &actual);
                        let subject = Subject { origin, kernel: *kernel, data: None, ptx, witness: None };
                        let (gpu, launch) = (gpu.clone(), launch.clone());
                        let hardware =
                            HardwareEvidence { gpu, runs: 1, recurrences: 1, launch, expected: expected.outcome };
                        let mismatch = Mismatch::new(subject, hardware, expected.assumed, &Answer::Ended(actual));
                        let mismatch = Mismatch { refuted, ..mismatch };
                        let rule = mismatch.signature().rule;
                        mismatches.all.push(mismatch);
                        Verdict::fail(Kind::HardwareMismatch, Stage::Emulator, rule, Stage::Hardware, "")
                    }
                };
                let mut tally = self.tally();
                tally.totals.executions += u64::from(verdict.standing().is_judged());
                tally.record_kernel("(recordings)", kernel, *target, &verdict);
            }
        }
        self.tally().hear_of_gpu(gpu, 0, [], mismatches.all.iter().flat_map(|mismatch| mismatch.doubted().iter()));
        mismatches.findings().into_iter().for_each(|finding| self.add(finding));
    }
}
