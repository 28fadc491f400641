//! One command's use of a GPU, and all that it learns there.

use super::{
    Bundle,
    accounts::Accounts,
    bundle::Job,
    compare::{Comparison, Conclusion, Prepared, Shown},
    faults::FaultCauses,
    mismatch::Mismatches,
};
use crate::{Campaign, Sampling, Verdict};
use anyhow::Result;
use nvconform_device::{Executor, Gpu, Patience};
use nvconform_isa::Assumption;
use nvconform_ops::{Data, Entropy};
use nvconform_ptx::Emulator;
use nvconform_toolchain::check_stop;
use rayon::prelude::*;
use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

/// A grid, or the start of a context, gets this many times the time limit of a tool on one kernel.
const TIMEOUTS_PER_GRID: u32 = 6;

/// How long to wait for a GPU, given `--timeout`.
pub fn patience(timeout: Duration) -> Patience {
    Patience { limit: timeout.saturating_mul(TIMEOUTS_PER_GRID), check_stop: || check_stop(None) }
}

/// The GPU with what has been learnt on it. It lasts for the whole command, so that no wave pays again for
/// what an earlier one found out.
pub(crate) struct Rig {
    pub(super) gpu: Gpu,
    learnt: Mutex<Learnt>,
}

/// The part of a rig that changes, which one thread holds at a time.
pub(super) struct Learnt {
    pub executor: Executor,
    /// Whether any kernel has changed memory or trapped. Until then a driver's answers count for nothing.
    pub has_run_code: bool,
    pub causes: FaultCauses,
    pub accounts: Accounts,
    pub mismatches: Mismatches,
    pub findings_changed: bool,
    /// Counts that the campaign has yet to hear.
    pub executions: u64,
    pub decided: BTreeMap<Assumption, u64>,
}

/// What some jobs are run on.
pub(super) struct Workload<'a> {
    pub bundle: &'a Bundle,
    pub jobs: &'a [&'a Job],
    pub sampling: Sampling,
    pub data_sets: &'a (dyn Fn(&Job) -> usize + Sync),
    /// What stands for these data sets in the ledger, if they are entered there.
    pub ledger_sampling: Option<u64>,
    pub deadline: Option<Instant>,
}

/// A job between the two passes.
struct Underway {
    shown: Shown,
    /// The indices of the data sets that are still to run, where 0 is the simplest data.
    left: Vec<usize>,
}

impl Rig {
    pub fn new(executor: Executor) -> Rig {
        let gpu = executor.gpu().clone();
        let learnt = Learnt {
            executor,
            has_run_code: false,
            causes: FaultCauses::default(),
            accounts: Accounts::default(),
            mismatches: Mismatches::default(),
            findings_changed: false,
            executions: 0,
            decided: BTreeMap::new(),
        };
        Rig { gpu, learnt: Mutex::new(learnt) }
    }

    /// Whoever holds it has the GPU.
    pub(super) fn learnt(&self) -> MutexGuard<'_, Learnt> {
        self.learnt.lock().expect("no holder panics")
    }

    /// Tells the campaign what is new.
    pub(super) fn publish(&self, campaign: &Campaign, learnt: &mut Learnt) {
        let findings = std::mem::take(&mut learnt.findings_changed).then(|| learnt.mismatches.findings());
        let (mut tally, gpu) = (campaign.tally(), &self.gpu);
        if let Some(findings) = findings {
            tally.hardware_findings = findings.into_iter().map(|finding| campaign.marked(finding)).collect();
            tally.hear_of_gpu(gpu, 0, [], learnt.mismatches.all.iter().flat_map(|mismatch| mismatch.doubted().iter()));
        }
        if learnt.has_run_code {
            tally.hear_of_gpu(gpu, std::mem::take(&mut learnt.executions), std::mem::take(&mut learnt.decided), []);
        }
    }

    /// Runs the jobs in two passes. The first has the cases that rest on no assumption, so that a wrong guess of ours,
    /// however many faults it causes, cannot keep them from their verdicts. `conclude` hears of each job once, also if
    /// the work is stopped, with the number of data sets that did not run.
    pub(super) fn run_jobs(
        &self,
        campaign: &Campaign,
        workload: &Workload,
        conclude: &(dyn Fn(&Job, Conclusion, u64) + Sync),
    ) -> Result<()> {
        let start = |job: &&Job| Underway { shown: Shown::default(), left: (0..=(workload.data_sets)(job)).collect() };
        let mut underway: Vec<_> = workload.jobs.iter().map(start).map(Some).collect();
        // The first pass leaves half of the time to the second, or the assumptions would never get their turn.
        let halfway = workload.deadline.map(|end| end - end.saturating_duration_since(Instant::now()) / 2);
        let mut outcome = Ok(());
        for assuming in [false, true] {
            let advance = |(&job, place): (&&Job, &mut Option<Underway>)| {
                check_stop(workload.deadline)?;
                let Some(own) = place.as_mut().filter(|_| assuming || check_stop(halfway).is_ok()) else {
                    return Ok(());
                };
                let conclusion = match Comparison::new(self, campaign, workload.bundle, job) {
                    Ok(comparison) => {
                        let comparison = Comparison {
                            sampling: workload.ledger_sampling,
                            deadline: workload.deadline,
                            ..comparison
                        };
                        self.run_pass(&comparison, workload.sampling, own, assuming)?;
                        None
                    }
                    Err(verdict) => Some(Conclusion::Verdict(verdict)),
                };
                if let Some(own) = place.take_if(|own| conclusion.is_some() || own.left.is_empty()) {
                    let held_back = own.shown.held_back;
                    conclude(job, conclusion.unwrap_or_else(|| self.conclude(campaign, job, own.shown)), held_back);
                }
                Ok(())
            };
            // Jobs are handed out in order, so that what is cut short is the end of the list.
            outcome = outcome.and_then(|()| workload.jobs.iter().zip(&mut underway).par_bridge().try_for_each(advance));
        }
        for (job, Underway { shown, left }) in
            workload.jobs.iter().zip(underway).filter_map(|(job, own)| Some((job, own?)))
        {
            let conclusion = match self.conclude(campaign, job, shown) {
                Conclusion::NothingShown(_) => {
                    Conclusion::Verdict(Verdict::NotRun("the run ended before its turn".into()))
                }
                conclusion => conclusion,
            };
            conclude(job, conclusion, left.len() as u64);
        }
        outcome
    }

    fn run_pass(&self, comparison: &Comparison, sampling: Sampling, own: &mut Underway, assuming: bool) -> Result<()> {
        let (simplest, emulator) = (Data::new(), &mut Emulator::default());
        let bytes: Vec<_> =
            sampling.entropy(&comparison.job.kernel).take(own.left.last().copied().unwrap_or(0)).collect();
        let entropy =
            |index: usize| index.checked_sub(1).map_or(Entropy::Stored(&simplest), |i| Entropy::Bytes(&bytes[i]));
        let (mut now, mut later) = (Vec::<Prepared>::new(), Vec::new());
        for &index in &own.left {
            match comparison.prepare(emulator, entropy(index)) {
                Some(case) if assuming || case.expected.assumed.is_empty() => now.push(case),
                Some(_) => later.push(index),
                None => {}
            }
        }
        // The first case goes alone. A kernel that always faults then costs one context, and no search.
        // The others share a grid if they rest on the same assumptions, which narrows down a fault that does not repeat.
        let mut grids = BTreeMap::<_, Vec<_>>::new();
        now.into_iter()
            .enumerate()
            .for_each(|(i, case)| grids.entry((i > 0, case.expected.assumed)).or_default().push(case));
        for cases in grids.into_values() {
            if !own.shown.has_trouble() {
                comparison.run(emulator, cases, &mut own.shown)?;
            }
        }
        if own.shown.is_clean() {
            self.learnt().causes.note_clean(comparison.job.kernel);
        }
        own.left = later;
        Ok(())
    }

    pub(super) fn conclude(&self, campaign: &Campaign, job: &Job, shown: Shown) -> Conclusion {
        if shown.is_clean() {
            let mut learnt = self.learnt();
            let is_news = learnt.mismatches.note_pass(&job.kernel);
            learnt.findings_changed |=
                is_news && learnt.mismatches.all.iter().any(|own| own.kernel.op() == job.kernel.op());
            self.publish(campaign, &mut learnt);
        }
        shown.conclude(&self.gpu)
    }
}
