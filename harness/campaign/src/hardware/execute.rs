//! Runs a bundle's kernels on the GPU and in the emulator.

use super::{
    Bundle, Recording,
    blame::{self, Mismatch},
    bundle::Job,
    recording::Candidate,
};
use crate::{
    Bench, Campaign, Judged, Sampling, Shard, Standing, Verdict,
    meaning::parse_compiled,
    results::{Finding, GpuSpeed},
    tally::Place,
};
use anyhow::{Result, bail};
use nvconform_device::{Executor, Gpu};
use nvconform_emulator::{Machine, Program, Run, Stop};
use nvconform_isa::{Assumption, Assumptions, Fault, Launch, Outcome, Stage};
use nvconform_ops::{Entropy, Kernel};
use nvconform_toolchain::{Interrupted, is_interrupted};
use rayon::prelude::*;
use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::{Mutex, MutexGuard},
    time::Instant,
};

/// Each trap spoils a context and leaves a line in the driver's log, so only a few are ever run.
const MOST_TRAPS: usize = 24;

/// Launches that the measure of one launch for each case is taken on.
const SINGLE_LAUNCHES: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub struct ExecuteOptions {
    pub data_sets: usize,
    /// Whether to run a few cases that the emulator expects to trap.
    pub traps: bool,
    pub record: bool,
    pub shard: Option<Shard>,
}

/// What the emulator expects of a case that is safe to run.
pub(crate) struct Expected {
    pub outcome: Outcome,
    pub assumed: Assumptions,
}

/// `None` for undefined behaviour, and for a trap unless `traps`.
pub(crate) fn expect(machine: &mut Machine, program: &Program, launch: &Launch, traps: bool) -> Option<Expected> {
    let (mut initial, mut run) = (Vec::new(), Run::default());
    launch.write_initial(&mut initial);
    machine.run(program, launch, &initial, &mut run);
    let outcome = match run.stop {
        None => Outcome::Finished(run.memory),
        Some((Stop::Fault(Fault::Trap(trap, _)), _)) if traps => Outcome::Trapped(trap),
        Some(_) => return None,
    };
    Some(Expected { outcome, assumed: run.assumed })
}

pub(crate) fn agree(launch: &Launch, a: &Outcome, b: &Outcome) -> bool {
    match (a, b) {
        (Outcome::Finished(a), Outcome::Finished(b)) => a.len() == b.len() && launch.differences(a, b).next().is_none(),
        _ => a == b,
    }
}

/// What the GPU did with some jobs.
pub(crate) struct Ran {
    gpu: Gpu,
    executions: u64,
    confirmed: BTreeMap<Assumption, u64>,
    findings: Vec<Finding>,
    /// By toolchain, the kernels that passed the emulator and that this GPU could not run.
    left: Vec<(String, Kernel, String)>,
}

/// The GPU with what has been learnt on it, for the threads that emulate.
pub(crate) struct Rig<'a> {
    pub bundle: &'a Bundle,
    executor: &'a Mutex<Executor>,
    ran: Mutex<Ran>,
    pub(super) mismatches: Mutex<Vec<Mismatch>>,
    recording: Option<Mutex<Recording>>,
}

impl<'a> Rig<'a> {
    fn new(bundle: &'a Bundle, executor: &'a Mutex<Executor>, record: bool) -> Result<Rig<'a>> {
        let gpu = executor.lock().expect("no holder panics").gpu().clone();
        let recording = record.then(|| Recording::new(&gpu)).transpose()?.map(Mutex::new);
        let ran =
            Mutex::new(Ran { gpu, executions: 0, confirmed: BTreeMap::new(), findings: Vec::new(), left: Vec::new() });
        Ok(Rig { bundle, executor, ran, mismatches: Mutex::default(), recording })
    }

    pub fn executor(&self) -> MutexGuard<'_, Executor> {
        self.executor.lock().expect("no holder panics")
    }

    /// Runs one job on these data sets. With `traps`, on data that breaks a rule, and only where that traps.
    fn run(&self, job: &Job, sets: impl Iterator<Item = impl AsRef<[u8]>>, traps: bool) -> Result<Verdict> {
        if is_interrupted() {
            bail!(Interrupted);
        }
        let gpu = self.ran.lock().expect("no holder panics").gpu.clone();
        if !job.target.runs_on(gpu.chip) {
            return Ok(Verdict::NotRun(format!("{} is sm_{} and cannot run {}", gpu.name, gpu.chip, job.target)));
        }
        let program = match parse_compiled(&job.ptx) {
            Ok(program) => program,
            Err(verdict) => return Ok(verdict),
        };
        let (generator, mut machine) =
            (if traps { job.generator().trapping() } else { job.generator() }, Machine::default());
        let cases = sets.filter_map(|bytes| {
            let launch = Some(generator.launch(Entropy::Bytes(bytes.as_ref()))).filter(Executor::can_hold)?;
            let expected = expect(&mut machine, &program, &launch, traps)
                .filter(|expected| !traps || matches!(expected.outcome, Outcome::Trapped(_)))?;
            Some((launch, (bytes, expected)))
        });
        let (launches, cases): (Vec<_>, Vec<_>) = cases.unzip();

        let (mut verdict, mut executions, mut confirmed) = (None, 0, BTreeMap::<_, u64>::new());
        for code in &self.bundle.codes(job)[..if traps { 1 } else { 2 }] {
            let outcomes = self.executor().run(*code, &launches)?;
            for ((launch, (bytes, expected)), outcome) in launches.iter().zip(&cases).zip(outcomes) {
                let Some(outcome) = outcome else { continue };
                let agrees = agree(launch, &expected.outcome, &outcome);
                executions += 1;
                if agrees {
                    expected.assumed.iter().for_each(|assumption| *confirmed.entry(assumption).or_default() += 1);
                } else if verdict.is_none() || !self.explains(job, expected.assumed) {
                    let data = generator.record(Entropy::Bytes(bytes.as_ref())).data();
                    verdict = Some(blame::investigate(self, job, &program, &data, expected.assumed)?);
                }
                if let Some(recording) = &self.recording {
                    recording.lock().expect("no holder panics").offer(Candidate {
                        job,
                        launch,
                        outcome: &outcome,
                        agrees,
                        assumed: expected.assumed,
                    });
                }
            }
        }
        let mut ran = self.ran.lock().expect("no holder panics");
        ran.executions += executions;
        confirmed.into_iter().for_each(|(assumption, count)| *ran.confirmed.entry(assumption).or_default() += count);
        Ok(verdict.unwrap_or_else(|| match (executions, launches.is_empty()) {
            (0, true) => Verdict::NotRun("no data set is safe and small enough for a GPU".into()),
            _ if executions < (launches.len() * if traps { 1 } else { 2 }) as u64 => {
                Verdict::Inconclusive("the GPU had too many faults to go on".into())
            }
            _ if gpu.hardware => Verdict::Pass(Stage::Hardware),
            _ => Verdict::Pass(Stage::Emulator),
        }))
    }

    fn finish(self) -> (Ran, Option<Recording>) {
        let mut ran = self.ran.into_inner().expect("no holder panics");
        ran.findings.extend(
            self.mismatches.into_inner().expect("no holder panics").into_iter().map(|mismatch| mismatch.finding),
        );
        (ran, self.recording.map(|recording| recording.into_inner().expect("no holder panics")))
    }

    /// Checked executions a second with one launch for each case.
    fn single_rate(&self, job: &Job, sampling: Sampling) -> Result<f64> {
        let (Ok(program), generator, mut machine) = (parse_compiled(&job.ptx), job.generator(), Machine::default())
        else {
            return Ok(0.0);
        };
        let (start, mut count) = (Instant::now(), 0);
        for launch in
            sampling.entropy(&job.kernel).take(SINGLE_LAUNCHES).map(|bytes| generator.launch(Entropy::Bytes(&bytes)))
        {
            let Some(expected) = expect(&mut machine, &program, &launch, false).filter(|_| Executor::can_hold(&launch))
            else {
                continue;
            };
            let outcomes = self.executor().run(self.bundle.codes(job)[0], std::slice::from_ref(&launch))?;
            count += outcomes.iter().flatten().filter(|outcome| agree(&launch, &expected.outcome, outcome)).count();
        }
        Ok(count as f64 / start.elapsed().as_secs_f64())
    }
}

/// Runs the kernels of a wave that passed the emulator, and raises their verdicts to what the GPU showed.
pub(crate) fn run_wave(
    bench: Bench,
    executor: &Mutex<Executor>,
    wave: &mut [Judged],
    sampling: Sampling,
) -> Result<Ran> {
    let (mut bundle, gpu) = (Bundle::default(), executor.lock().expect("no holder panics").gpu().clone());
    bundle.add(bench, wave, gpu.chip)?;
    let rig = Rig::new(&bundle, executor, false)?;
    let run = |job: &Job| {
        Ok((
            job.ptx.clone(),
            rig.run(job, sampling.entropy(&job.kernel).take(sampling.scale * job.kernel.data_sets()), false)?,
        ))
    };
    let verdicts: BTreeMap<_, _> = bundle.jobs.par_iter().map(run).collect::<Result<_>>()?;
    let (mut ran, _) = rig.finish();
    for judged in wave.iter_mut().filter(|judged| matches!(judged.verdict, Verdict::Pass(Stage::Emulator))) {
        let reason = match judged.ptx.as_ref().and_then(|ptx| verdicts.get(ptx)) {
            Some(Verdict::NotRun(reason)) => reason.clone(),
            Some(verdict) => {
                judged.verdict = verdict.clone();
                continue;
            }
            None if judged.kernel.target().runs_on(gpu.chip) => "its constant cache policy is not safe on a GPU".into(),
            None => format!("{} is sm_{} and cannot run the target", gpu.name, gpu.chip),
        };
        ran.left.push((bench.toolchain.name.clone(), judged.kernel, reason));
    }
    Ok(ran)
}

/// As [`run_wave`], for one kernel and one data set. `bundles` keeps each kernel's cubins.
pub(crate) fn run_input(
    bench: Bench,
    executor: &Mutex<Executor>,
    bundles: &mut BTreeMap<Kernel, Bundle>,
    judged: &mut Judged,
    bytes: &[u8],
) -> Result<Ran> {
    if let Entry::Vacant(entry) = bundles.entry(judged.kernel) {
        let chip = executor.lock().expect("no holder panics").gpu().chip;
        entry.insert(Bundle::default()).add(bench, std::slice::from_ref(judged), chip)?;
    }
    let rig = Rig::new(&bundles[&judged.kernel], executor, false)?;
    for job in rig.bundle.jobs.iter().filter(|job| job.origin == bench.toolchain.name) {
        let verdict = rig.run(job, std::iter::once(bytes), false)?;
        judged.verdict = if verdict.standing() == Standing::NotRun { Verdict::Pass(Stage::Emulator) } else { verdict };
    }
    Ok(rig.finish().0)
}

impl Campaign {
    pub(crate) fn add_hardware(&mut self, Ran { gpu, executions, confirmed, findings, left }: Ran) {
        for (toolchain, kernel, reason) in left {
            self.tally.totals.not_run += 1;
            self.tally.note(
                &toolchain,
                kernel.family().name(),
                Standing::NotRun,
                &format!("on the GPU: {reason}"),
                1,
                || kernel.to_string(),
            );
        }
        for finding in findings {
            if finding.signature.stage == Stage::Emulator && gpu.hardware {
                finding
                    .evidence
                    .assumptions
                    .iter()
                    .for_each(|&assumption| _ = self.tally.assumption(assumption).doubted.insert(gpu.name.clone()));
            }
            self.add(finding);
        }
        self.tally.totals.executions += executions;
        if gpu.hardware && executions > 0 {
            self.tally.totals.hardware_executions += executions;
            confirmed.into_iter().for_each(|(assumption, count)| {
                *self.tally.assumption(assumption).confirmed.entry(gpu.name.clone()).or_default() += count
            });
            self.note_gpu(gpu);
        }
    }

    pub(crate) fn note_gpu(&mut self, gpu: Gpu) {
        if !self.tally.scope.gpus.contains(&gpu) {
            self.tally.scope.gpus.push(gpu);
        }
    }

    /// The hardware suite: the encoder, every kernel, and on request the traps. Returns the recording, if asked for.
    pub fn execute(
        &mut self,
        bundle: &Bundle,
        executor: Executor,
        options: ExecuteOptions,
    ) -> Result<Option<Recording>> {
        self.use_bundle(bundle);
        self.tally.scope.shard = options.shard;
        let (executor, sampling) = (Mutex::new(executor), Sampling { seed: bundle.seed, scale: 1 });
        let rig = Rig::new(bundle, &executor, options.record)?;
        if Shard::owns(options.shard, String::new) {
            self.check_encoder(&mut rig.executor())?;
        }
        let jobs: Vec<_> =
            bundle.jobs.iter().filter(|job| Shard::owns(options.shard, || job.kernel.to_string())).collect();
        self.progress.expect(jobs.len());
        let (start, progress) = (Instant::now(), &self.progress);
        let run = |job: &&Job| {
            rig.run(job, sampling.entropy(&job.kernel).take(options.data_sets), false).inspect(|_| progress.advance(1))
        };
        let verdicts: Vec<_> = jobs.par_iter().with_max_len(1).map(run).collect();
        let batched = rig.ran.lock().expect("no holder panics").executions as f64 / start.elapsed().as_secs_f64();

        let (mut outcome, mut passed) = (Ok(()), Vec::new());
        for (job, verdict) in jobs.into_iter().zip(verdicts) {
            passed.extend(matches!(verdict, Ok(Verdict::Pass(_))).then_some(job));
            let verdict = verdict.unwrap_or_else(|error| {
                outcome = std::mem::replace(&mut outcome, Ok(())).and(Err(error));
                Verdict::NotRun("the run was stopped".into())
            });
            self.record_job(job, &job.kernel.form_id(), &verdict);
        }
        let mut last = || -> Result<()> {
            if let (Some(job), true) = (passed.first(), { rig.executor().gpu().hardware }) {
                self.tally.scope.gpu_speed = Some(GpuSpeed { batched, single: rig.single_rate(job, sampling)? });
            }
            // Evenly spread over the kernels, and last, since each costs a context.
            let mut left = if options.traps { MOST_TRAPS } else { 0 };
            let plain: Vec<_> = passed.iter().filter(|job| job.interface.pins_nothing()).collect();
            for job in plain.iter().step_by((plain.len() / (2 * MOST_TRAPS)).max(1)) {
                let verdict = if left > 0 { rig.run(job, sampling.entropy(&job.kernel).take(1), true)? } else { break };
                if verdict.standing() != Standing::NotRun {
                    self.record_job(job, "a broken run-time rule", &verdict);
                    left -= 1;
                }
            }
            Ok(())
        };
        outcome = outcome.and_then(|()| last());
        let (ran, recording) = rig.finish();
        self.add_hardware(ran);
        outcome.map(|()| recording)
    }

    fn record_job(&mut self, job: &Job, form: &str, verdict: &Verdict) {
        let place = Place { toolchain: &job.origin, family: job.kernel.family().name(), form, target: job.target };
        self.tally.record(place, verdict, || job.kernel.to_string());
    }
}
