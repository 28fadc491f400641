//! The hardware suite: a bundle's kernels, the driver's encoder, and on request some traps.

use super::{
    Bundle, Recording, Rig,
    bundle::Job,
    compare::{Comparison, Conclusion, Shown},
    expect::agree,
    rig::Workload,
};
use crate::{
    Campaign, Sampling, Shard, Standing, Verdict, campaign::Entry, judge::stable_hash, results::GpuSpeed, tally::Place,
};
use anyhow::Result;
use nvconform_device::{Answer, Executor};
use nvconform_ops::Entropy;
use nvconform_ptx::Emulator;
use nvconform_toolchain::{OutOfTime, check_stop};
use std::{
    sync::Mutex,
    time::{Duration, Instant},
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
    pub time: Option<Duration>,
}

struct Suite<'a> {
    campaign: &'a Campaign,
    bundle: &'a Bundle,
    rig: Rig,
    sampling: Sampling,
    deadline: Option<Instant>,
}

impl Campaign {
    pub fn execute(&self, bundle: &Bundle, executor: Executor, options: ExecuteOptions) -> Result<()> {
        self.use_bundle(bundle);
        self.tally().scope.shard = options.shard;
        let suite = Suite {
            campaign: self,
            bundle,
            rig: Rig::new(executor),
            sampling: Sampling { seed: bundle.seed, scale: 1 },
            deadline: options.time.and_then(|time| Instant::now().checked_add(time)),
        };
        *self.recording() = options.record.then(|| Recording::new(&suite.rig.gpu));
        suite.run(options)
    }

    fn record_job(&self, job: &Job, form: &str, verdict: &Verdict) {
        let place = Place { toolchain: &job.origin, family: job.kernel.family().name(), form, target: job.target };
        self.tally().record(place, verdict, || job.kernel.to_string());
    }

    /// Says so if a kernel's verdict rests on only some of its data sets.
    pub(super) fn note_left_out(&self, job: &Job, data_sets: u64) {
        if data_sets > 0 {
            let reason = "on the GPU: some of its data sets, which would repeat a fault or came too late";
            self.tally()
                .note(&job.origin, job.kernel.family().name(), Standing::NotRun, reason, 1, || job.kernel.to_string());
        }
    }
}

impl Suite<'_> {
    fn run(&self, options: ExecuteOptions) -> Result<()> {
        let Suite { campaign, bundle, rig, .. } = self;
        // The survey takes seconds, so it goes first. If it is slow all the same, the families keep half of the time.
        let share = if bundle.jobs.is_empty() { 1 } else { 2 };
        let survey_deadline =
            self.deadline.map(|end| Instant::now() + end.saturating_duration_since(Instant::now()) / share);
        if let Err(error) = rig.run_survey(campaign, bundle, options.shard, survey_deadline) {
            error.downcast::<OutOfTime>()?;
            campaign.leave_unjudged("The time was up before every instruction form had run.".into());
        }
        let surveyed = campaign.tally().totals.executions;
        let owned = bundle.jobs.iter().filter(|job| Shard::owns(options.shard, || job.kernel.to_string()));
        let mut jobs: Vec<_> = owned.collect();
        // Mixed, so that a run which is cut short has still seen every family.
        jobs.sort_by_cached_key(|job| stable_hash(&job.ptx));
        campaign.progress.expect(jobs.len());
        let ledger_sampling = stable_hash(&format!("{} {}", bundle.seed, options.data_sets));
        let workload = Workload {
            bundle,
            jobs: &jobs,
            sampling: self.sampling,
            data_sets: &|_| options.data_sets,
            ledger_sampling: Some(ledger_sampling),
            deadline: self.deadline,
        };
        let (start, passed) = (Instant::now(), Mutex::new(Vec::new()));
        let ran = rig.run_jobs(campaign, &workload, &|job, conclusion, left_out| {
            let verdict = match conclusion {
                Conclusion::Verdict(verdict) => verdict,
                Conclusion::NothingShown(reason) => {
                    campaign.tally().totals.not_on_gpu += 1;
                    Verdict::NotRun(format!("on the GPU: {reason}"))
                }
            };
            campaign.record_job(job, &job.kernel.form_id(), &verdict);
            if verdict.standing() == Standing::Pass {
                passed.lock().expect("no holder panics").push(job.ptx.clone());
                campaign.note_left_out(job, left_out);
            }
            if left_out == 0 {
                campaign.enter(&job.origin, Entry::of_kernel(&job.kernel, None, ledger_sampling), &verdict);
            }
            campaign.progress.advance(1);
        });
        let batched = (campaign.tally().totals.executions - surveyed) as f64 / start.elapsed().as_secs_f64();
        if let Err(error) = ran {
            error.downcast::<OutOfTime>()?;
            campaign.leave_unjudged("The time was up before every case had run.".into());
        }
        if !rig.learnt().has_run_code && !jobs.is_empty() {
            campaign.leave_unjudged("No kernel changed memory, so nothing shows that the GPU ran any.".into());
        }
        if Shard::owns(options.shard, String::new) {
            campaign.check_encoder(&mut rig.learnt().executor)?;
        }
        let passed: std::collections::HashSet<_> = passed.into_inner().expect("no holder panics").into_iter().collect();
        jobs.retain(|job| passed.contains(&job.ptx));
        if let Some(job) = jobs.first().filter(|_| rig.gpu.is_hardware()) {
            let single = self.single_rate(job)?;
            campaign.tally().scope.gpu_speed = Some(GpuSpeed { batched, single });
        }
        if options.traps { self.run_traps(&jobs) } else { Ok(()) }
    }

    /// Checked executions a second with one launch for each case.
    fn single_rate(&self, job: &Job) -> Result<f64> {
        let Ok(comparison) = Comparison::new(&self.rig, self.campaign, self.bundle, job) else { return Ok(0.0) };
        let (start, mut count, emulator, mut learnt) = (Instant::now(), 0, &mut Emulator::default(), self.rig.learnt());
        // Only the simplest data is known not to fault.
        let simplest = nvconform_ops::Data::new();
        while let Some(case) =
            comparison.prepare(emulator, Entropy::Stored(&simplest)).filter(|_| count < SINGLE_LAUNCHES)
        {
            let answers = learnt.executor.run(comparison.codes[0], std::slice::from_ref(&case.launch))?;
            match answers.each.first() {
                Some(Answer::Ended(outcome)) if agree(&case.launch, outcome, &case.expected.outcome) => count += 1,
                _ => break,
            }
        }
        Ok(count as f64 / start.elapsed().as_secs_f64())
    }

    /// They come last, since each costs a context.
    fn run_traps(&self, passed: &[&Job]) -> Result<()> {
        let (Suite { campaign, bundle, rig, .. }, emulator, mut left) = (self, &mut Emulator::default(), MOST_TRAPS);
        for job in passed.iter().filter(|job| job.interface.pins_nothing()) {
            if left == 0 || check_stop(self.deadline).is_err() {
                break;
            }
            let Ok(comparison) = Comparison::new(rig, campaign, bundle, job).map(Comparison::trapping) else {
                continue;
            };
            let (bytes, mut shown) =
                (self.sampling.entropy(&job.kernel).next().expect("it is endless"), Shown::default());
            let case = comparison.prepare(emulator, Entropy::Bytes(&bytes));
            comparison.run(emulator, Vec::from_iter(case), &mut shown)?;
            if let Conclusion::Verdict(verdict) = shown.conclude(&rig.gpu) {
                campaign.record_job(job, "a broken run-time rule", &verdict);
                left -= 1;
            }
        }
        check_stop(None)
    }
}
