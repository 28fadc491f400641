//! What a GPU answered, kept so that the emulator can be checked against it anywhere.
//!
//! An entry holds the PTX and the launch themselves, and not the choices behind them, so it outlives the generator.

use super::{
    blame::{self, Subject},
    bundle::Job,
    execute::{agree, expect},
};
use crate::{Campaign, Verdict, container, files, meaning::parse_compiled, results::HardwareEvidence};
use anyhow::{Result, ensure};
use nvconform_device::Gpu;
use nvconform_emulator::Machine;
use nvconform_isa::{Assumptions, Launch, Outcome, Stage, Target};
use nvconform_ops::Kernel;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

const FORMAT: u32 = 1;

/// The changed bytes are what does not compress. These limits keep a file under 4 MB.
const MOST_CHANGED_BYTES: usize = 1024;
const BUDGET: usize = 2_500_000;
const MOST_ENTRIES: usize = 6000;

/// Entries of one kernel, so that the first kernels do not use up the budget.
const MOST_PER_KERNEL: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct Recording {
    gpu: Gpu,
    kernels: Vec<Recorded>,
    #[serde(skip)]
    seen: BTreeSet<String>,
    #[serde(skip)]
    spent: usize,
}

#[derive(Serialize, Deserialize)]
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

    pub(crate) fn new(gpu: &Gpu) -> Result<Recording> {
        ensure!(gpu.hardware, "only a real GPU makes recordings, and {} is none", gpu.name);
        Ok(Recording { gpu: gpu.clone(), kernels: Vec::new(), seen: BTreeSet::new(), spent: 0 })
    }

    pub fn entries(&self) -> usize {
        self.kernels.iter().map(|kernel| kernel.entries.len()).sum()
    }

    /// Keeps a case if none like it is there yet: of this form, type, swizzle and assumptions, and as right or wrong.
    pub(crate) fn offer(&mut self, Candidate { job, launch, outcome, agrees, assumed }: Candidate) {
        let index = self.kernels.iter().rposition(|kernel| kernel.kernel == job.kernel && kernel.origin == job.origin);
        let ordinary = agrees && matches!(outcome, Outcome::Finished(_));
        let room = if ordinary { MOST_PER_KERNEL } else { 2 * MOST_PER_KERNEL };
        if index.is_some_and(|index| self.kernels[index].entries.len() >= room)
            || self.spent > BUDGET
            || self.seen.len() >= MOST_ENTRIES
        {
            return;
        }
        let layout = launch.maps.first().map(|(map, _)| (map.element, map.swizzle, map.interleave));
        let key = format!("{} {} {layout:?} {assumed:?} {ordinary}", job.kernel.family().name(), job.kernel.form_id());
        if self.seen.contains(&key) {
            return;
        }
        let stored = against_initial(launch, outcome);
        let changed =
            if let Outcome::Finished(bytes) = &stored { bytes.iter().filter(|&&byte| byte != 0).count() } else { 1 };
        if changed > MOST_CHANGED_BYTES * if ordinary { 1 } else { 8 } || (changed == 0 && ordinary) {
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
    }

    /// Writes it into a folder, under a name that no other recording has.
    pub fn write(&self, folder: &Path) -> Result<PathBuf> {
        let bytes = container::pack("recording", FORMAT, self)?;
        let gpu: String =
            self.gpu.name.to_lowercase().chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        let path = folder.join(format!("{gpu}-{}.{}", &blake3::hash(&bytes).to_hex()[..8], Recording::EXTENSION));
        files::write(&path, &bytes).map(|()| path)
    }

    pub fn parse(bytes: &[u8]) -> Result<Recording> {
        let recording: Recording = container::unpack("recording", FORMAT, bytes)?;
        ensure!(recording.gpu.hardware, "it was not made on a GPU");
        for (launch, outcome) in recording.kernels.iter().flat_map(|kernel| &kernel.entries) {
            launch.validate().map_err(|rule| anyhow::anyhow!("it is damaged: {rule}"))?;
            let size = launch.islands().last().map_or(0, |island| island.image.end);
            ensure!(
                !matches!(outcome, Outcome::Finished(bytes) if bytes.len() != size),
                "it is damaged: an answer has the wrong size"
            );
        }
        Ok(recording)
    }
}

impl Campaign {
    /// Checks the emulator against what the GPU said. No GPU runs here, so nothing counts as a hardware execution.
    pub fn replay_recording(&mut self, Recording { gpu, kernels, .. }: &Recording) {
        let mut machine = Machine::default();
        for Recorded { kernel, origin, target, ptx, entries } in kernels {
            let program = parse_compiled(ptx);
            for (launch, stored) in entries {
                let actual = against_initial(launch, stored);
                let verdict = match program.as_ref().map(|program| expect(&mut machine, program, launch, true)) {
                    Err(verdict) => verdict.clone(),
                    Ok(None) => Verdict::Inconclusive("the emulator no longer finishes a recorded case".into()),
                    Ok(Some(expected)) if agree(launch, &expected.outcome, &actual) => {
                        expected.assumed.iter().for_each(|assumption| {
                            *self.tally.assumption(assumption).confirmed.entry(gpu.name.clone()).or_default() += 1
                        });
                        Verdict::Pass(Stage::Hardware)
                    }
                    Ok(Some(expected)) => {
                        expected.assumed.iter().for_each(|assumption| {
                            _ = self.tally.assumption(assumption).doubted.insert(gpu.name.clone())
                        });
                        let hardware = HardwareEvidence {
                            gpu: gpu.clone(),
                            runs: 1,
                            recurrences: 1,
                            launch: launch.clone(),
                            expected: expected.outcome,
                        };
                        let finding = blame::finding(
                            Stage::Emulator,
                            Subject { origin, kernel: *kernel, data: None, ptx },
                            hardware,
                            expected.assumed,
                            &actual,
                        );
                        let verdict = Verdict::fail(
                            finding.signature.kind,
                            Stage::Emulator,
                            &finding.signature.rule,
                            Stage::Hardware,
                            "",
                        );
                        self.add(finding);
                        verdict
                    }
                };
                self.tally.totals.executions += u64::from(verdict.standing().is_judged());
                self.tally.record_kernel("(recordings)", kernel, *target, &verdict);
            }
        }
        self.note_gpu(gpu.clone());
    }
}
