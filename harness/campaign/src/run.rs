//! The main job: the planned kernels, then random ones for as long as there is time.

use crate::{
    Bench, Campaign, Case, Judged, Lab, RunOptions, Sampling, Trial, Verdict,
    campaign::Entry,
    hardware::Rig,
    judge::{WAVE_WEIGHT, wave_order},
    triage::{Failing, Triage},
};
use anyhow::{Result, bail};
use nvconform_device::Executor;
use nvconform_isa::Stage;
use nvconform_ops::Kernel;
use nvconform_toolchain::OutOfTime;
use std::{
    collections::BTreeSet,
    sync::Mutex,
    time::{Duration, Instant},
};

/// The failures of a round are minimised before the next one starts.
const WAVES_PER_ROUND: usize = 3;

/// A full wave takes many seconds. The first are smaller, so that there is soon something to save.
const FIRST_WAVE_WEIGHT: usize = 128;
const WAVE_GROWTH: usize = 4;

/// A wave that is cut short is lost, so a short `--time` gets small ones: this much weight for each of its seconds.
/// It does not depend on the machine, so neither do the batches and with them the cache's keys.
const WAVE_WEIGHT_PER_SECOND: usize = 16;
const LEAST_WAVE_WEIGHT: usize = 32;

/// Minimising may go on past `--time` by a tenth of it, or by this if that is more.
const LEAST_GRACE: Duration = Duration::from_secs(2);

/// Whether a round's kernels are part of the plan, so that each must be accounted for, or random.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Plan,
    Random,
}

struct Run<'a> {
    campaign: &'a Campaign,
    lab: &'a Lab,
    gpu: Option<Rig>,
    triage: Triage,
    /// That of the next round, and the most that it may grow to.
    wave_weight: usize,
    most_wave_weight: usize,
    /// When compiling ends, and when minimising does.
    deadlines: Option<(Instant, Instant)>,
    /// The planned kernels that were judged on some toolchain.
    judged: BTreeSet<Kernel>,
}

impl Campaign {
    pub fn run(&self, lab: &Lab, options: &RunOptions, gpu: Option<Executor>) -> Result<()> {
        self.use_lab(lab);
        self.use_options(options);
        let deadlines = |time: Duration| {
            let end = Instant::now().checked_add(time)?;
            Some((end, end.checked_add(LEAST_GRACE.max(time / 10))?))
        };
        let seconds = options.time.map_or(usize::MAX, |time| time.as_secs() as usize);
        let most_wave_weight = seconds.saturating_mul(WAVE_WEIGHT_PER_SECOND).clamp(LEAST_WAVE_WEIGHT, WAVE_WEIGHT);
        let mut run = Run {
            campaign: self,
            lab,
            gpu: gpu.map(Rig::new),
            triage: Triage::default(),
            wave_weight: most_wave_weight.min(FIRST_WAVE_WEIGHT),
            most_wave_weight,
            deadlines: options.time.and_then(deadlines),
            judged: BTreeSet::new(),
        };
        let outcome = run.plan(options).and_then(|()| run.sample(options));
        lab.runner.set_deadline(None);
        outcome?;
        for query in options.unmatched(&run.judged)? {
            self.leave_unjudged_in_shard(format!("No case of `{query}` was judged."));
        }
        self.require_judged(lab, options);
        Ok(())
    }
}

/// Running out of time ends the work in good order, and so is no error.
fn in_time(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if error.is::<OutOfTime>() { Ok(()) } else { Err(error) })
}

impl Run<'_> {
    fn round_size(&self) -> usize {
        WAVES_PER_ROUND * self.wave_weight
    }

    fn plan(&mut self, options: &RunOptions) -> Result<()> {
        let (queries, known) = (options.select()?, &self.campaign.known);
        let mut plan = options.plan(&queries)?;
        if let Some(query) = options.unmatched(&plan)?.first() {
            bail!("no kernel has all the values of `{query}`");
        }
        let own_kernels = known.entries().filter_map(|(_, entry)| entry.kernel);
        plan.extend(own_kernels.filter(|kernel| queries.iter().any(|query| query.matches(kernel))));
        // A known finding is fixed only if its kernel passes on its own data.
        let with_data = |kernel| {
            let mut own = known.entries().filter(|(_, entry)| entry.kernel == Some(kernel));
            Trial { kernel, data: own.find_map(|(_, entry)| entry.data.clone()) }
        };
        let mut plan: Vec<_> = plan.into_iter().filter(|kernel| options.owns(kernel)).map(with_data).collect();
        plan.sort_by_cached_key(|trial| wave_order(&trial.kernel));
        self.campaign.progress.expect(plan.len() * self.lab.toolchains.len());

        let mut rest = &plan[..];
        while !rest.is_empty() {
            // A round ends between two groups, so that shards and the whole run share out the same work.
            // What is left is taken whole if it would make only a small round.
            let least = if rest.len() < 2 * self.round_size() { rest.len() } else { self.round_size() };
            let end = (least..rest.len())
                .find(|&i| rest[i].kernel.reference_key() != rest[i - 1].kernel.reference_key())
                .unwrap_or(rest.len());
            let round;
            (round, rest) = rest.split_at(end);
            self.round(round, Sampling { seed: options.seed, scale: 1 }, Source::Plan)?;
        }
        Ok(())
    }

    /// A narrow query has few kernels. Once those have all been seen, further rounds only bring new data.
    fn sample(&mut self, options: &RunOptions) -> Result<()> {
        let Some((end, _)) = self.deadlines else { return Ok(()) };
        let (queries, shards) = (options.select()?, options.shard.map_or(1, |shard| shard.count as usize));
        for round in (1..).take_while(|_| Instant::now() < end) {
            let kernels = options.sample(&queries, round, self.round_size() * shards);
            let trials: Vec<_> = kernels.into_iter().map(Trial::from).collect();
            self.campaign.progress.expect(trials.len() * self.lab.toolchains.len());
            self.round(&trials, Sampling { seed: options.seed.wrapping_add(round), scale: 2 }, Source::Random)?;
        }
        Ok(())
    }

    fn round(&mut self, trials: &[Trial], sampling: Sampling, source: Source) -> Result<()> {
        let (campaign, lab) = (self.campaign, self.lab);
        for bench in lab.benches() {
            let name = &bench.toolchain.name;
            campaign.progress.phase(name);
            // Each trial that is reached gets a mark, which says whether it was judged.
            let shared = Mutex::new((Vec::new(), vec![None; trials.len()]));
            let sink = |wave: Vec<(usize, Judged)>| {
                let (indices, mut wave): (Vec<_>, Vec<_>) = wave.into_iter().unzip();
                let ran = self.gpu.iter().try_for_each(|gpu| gpu.run_wave(campaign, lab, bench, &mut wave, sampling));
                let (failures, marks) = &mut *shared.lock().expect("no holder panics");
                for (index, judged) in indices.into_iter().zip(&wave) {
                    marks[index] = Some(judged.verdict.standing().is_judged());
                    campaign.record(name, judged);
                    failures.extend(Failing::of(judged, sampling.seed).inspect(|failing| campaign.hold(name, failing)));
                    if source == Source::Plan {
                        self.account_for(bench, &trials[index], sampling, &judged.verdict);
                    }
                }
                campaign.progress.advance(wave.len());
                ran
            };
            lab.runner.set_deadline(self.deadlines.map(|(compiling, _)| compiling));
            let started = nvconform_toolchain::check_stop(lab.runner.deadline());
            let judged = in_time(started.and_then(|()| bench.judge_waves(trials, sampling, self.wave_weight, &sink)));
            let (failures, marks) = shared.into_inner().expect("no holder panics");
            let skipped =
                Verdict::NotRun(if judged.is_ok() { "the time was up" } else { "the run was stopped" }.into());
            for (trial, mark) in trials.iter().zip(marks).filter(|_| source == Source::Plan) {
                self.judged.extend((mark == Some(true)).then_some(trial.kernel));
                if mark.is_none() {
                    campaign.tally().record_kernel(name, &trial.kernel, trial.kernel.target(), &skipped);
                    self.account_for(bench, trial, sampling, &skipped);
                }
            }
            lab.runner.set_deadline(self.deadlines.map(|(_, minimising)| minimising));
            let triaged = in_time(self.triage.run(campaign, bench, failures));
            judged.and(triaged)?;
        }
        self.wave_weight = self.most_wave_weight.min(WAVE_GROWTH * self.wave_weight);
        Ok(())
    }

    /// Enters a planned kernel in the ledger, and sees whether it shows a known finding fixed.
    fn account_for(&self, bench: Bench, trial: &Trial, sampling: Sampling, verdict: &Verdict) {
        let (campaign, Trial { kernel, data }) = (self.campaign, trial);
        // The GPU gets neither a stored case's data nor always all of the rest, so it shows no finding fixed.
        let verdict =
            if matches!(verdict, Verdict::Pass(Stage::Hardware)) { &Verdict::Pass(Stage::Emulator) } else { verdict };
        for data in std::iter::once(None).chain(data.as_ref().map(Some)) {
            campaign.enter(&bench.toolchain.name, Entry::of_kernel(kernel, data, sampling.seed), verdict);
        }
        for (id, _) in campaign.known.entries().filter(|(_, entry)| entry.kernel == Some(*kernel)) {
            campaign.retested(id, bench.toolchain, &Case::Generated { kernel: *kernel, data: data.clone() }, verdict);
        }
    }
}
