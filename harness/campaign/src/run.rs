//! The main job: the planned kernels, then random ones for as long as there is time.

use crate::{
    Campaign, Lab, Sampling, Trial, Verdict, hardware,
    judge::{stable_hash, wave_order},
};
use anyhow::{Result, ensure};
use arbitrary::Unstructured;
use nvconform_device::Executor;
use nvconform_isa::{Target, serde_by_text};
use nvconform_ops::{Kernel, Query};
use rayon::prelude::*;
use std::{collections::BTreeSet, fmt, str::FromStr, sync::Mutex, time::Duration};

/// Kernels between two saves of the results. It does not depend on the machine, so neither do the cache's keys.
const ROUND: usize = 6144;

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub(crate) fn owns(shard: Option<Shard>, name: impl FnOnce() -> String) -> bool {
        shard.is_none_or(|shard| stable_hash(&name()) % u64::from(shard.count) + 1 == u64::from(shard.index))
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        let shard = text
            .split_once('/')
            .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }));
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.index) && shard.count <= 1 << 16)
            .ok_or(format!("`{text}` is not I/N with I from 1 to N"))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

serde_by_text!(Shard);

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub queries: Vec<String>,
    pub targets: Vec<Target>,
    pub seed: u64,
    pub time: Option<Duration>,
    pub shard: Option<Shard>,
}

impl RunOptions {
    pub fn check_targets(&self) -> Result<()> {
        let all: Vec<_> = Target::all().map(|target| target.to_string()).collect();
        self.targets.iter().try_for_each(|target| {
            ensure!(all.contains(&target.to_string()), "unknown target `{target}`; the targets are {}", all.join(", "));
            Ok(())
        })
    }

    /// Fails on a query or a target that does not exist.
    pub fn select(&self) -> Result<Vec<Query>> {
        self.check_targets()?;
        let parsed = self.queries.iter().map(|text| Query::parse(text)).collect::<Result<Vec<_>, _>>()?;
        let queries = if parsed.is_empty() { Query::everything() } else { parsed.concat() };
        let queries: Vec<_> = queries.into_iter().filter_map(|query| query.on(&self.targets)).collect();
        ensure!(!queries.is_empty(), "--target and the query's target exclude each other");
        Ok(queries)
    }

    pub(crate) fn owns(&self, kernel: &Kernel) -> bool {
        Shard::owns(self.shard, || kernel.reference_key().to_string())
    }

    /// The planned kernels of all shards.
    pub fn plan(&self, queries: &[Query]) -> Result<BTreeSet<Kernel>> {
        let plan: BTreeSet<_> = queries.par_iter().flat_map_iter(|query| query.plan(self.seed)).collect();
        ensure!(!plan.is_empty(), "no kernel has all the values that were asked for");
        Ok(plan)
    }

    /// Random kernels, the same in every shard, which then takes its own.
    pub fn sample(&self, queries: &[Query], round: u64, count: usize) -> BTreeSet<Kernel> {
        let mut rng = fastrand::Rng::with_seed(stable_hash(&format!("{} {round}", self.seed)));
        let mut one = || {
            let bytes: [u8; 32] = std::array::from_fn(|_| rng.u8(..));
            queries[rng.usize(..queries.len())].arbitrary(&mut Unstructured::new(&bytes))
        };
        (0..count).filter_map(|_| one()).filter(|kernel| self.owns(kernel)).collect()
    }
}

impl Campaign {
    pub(crate) fn use_options(&mut self, options: &RunOptions) {
        let scope = &mut self.tally.scope;
        (scope.queries, scope.seed, scope.shard) = (options.queries.clone(), options.seed, options.shard);
        scope.targets = options.targets.iter().map(Target::to_string).collect();
    }

    pub fn run(&mut self, lab: &Lab, options: &RunOptions, gpu: Option<Executor>) -> Result<()> {
        self.use_lab(lab);
        self.use_options(options);
        let (queries, gpu) = (options.select()?, gpu.map(Mutex::new));
        let mut plan = options.plan(&queries)?;
        let known = self.known.entries().filter_map(|(_, entry)| entry.kernel);
        plan.extend(known.filter(|kernel| queries.iter().any(|query| query.matches(kernel))));
        let mut plan: Vec<_> = plan.into_iter().filter(|kernel| options.owns(kernel)).collect();
        plan.sort_by_cached_key(wave_order);
        self.progress.expect(plan.len() * lab.toolchains.len());

        let mut rest = &plan[..];
        while !rest.is_empty() {
            // A round ends between two groups, so that shards and the whole run share out the same work.
            let end = (ROUND..rest.len())
                .find(|&i| rest[i].reference_key() != rest[i - 1].reference_key())
                .unwrap_or(rest.len());
            let round;
            (round, rest) = rest.split_at(end);
            self.round(lab, options, round, Sampling { seed: options.seed, scale: 1 }, gpu.as_ref(), true)?;
        }

        // A narrow query has few kernels. Once those have all been seen, further rounds only bring new data.
        for round in (1..).take_while(|_| options.time.is_some()) {
            let Some(left) = options.time.and_then(|time| time.checked_sub(self.started.elapsed())) else { break };
            let rate =
                (self.tally.totals.kernels as f64 / self.started.elapsed().as_secs_f64() / lab.toolchains.len() as f64)
                    .max(200.0);
            let count = ((rate * left.as_secs_f64()) as usize).clamp(64, ROUND)
                * options.shard.map_or(1, |shard| shard.count as usize);
            let kernels: Vec<_> = options.sample(&queries, round, count).into_iter().collect();
            self.progress.expect(kernels.len() * lab.toolchains.len());
            self.round(
                lab,
                options,
                &kernels,
                Sampling { seed: options.seed.wrapping_add(round), scale: 2 },
                gpu.as_ref(),
                false,
            )?;
        }
        Ok(())
    }

    fn round(
        &mut self,
        lab: &Lab,
        options: &RunOptions,
        kernels: &[Kernel],
        sampling: Sampling,
        gpu: Option<&Mutex<Executor>>,
        planned: bool,
    ) -> Result<()> {
        let trials: Vec<_> = kernels.iter().copied().map(Trial::from).collect();
        let started = self.started;
        let in_time = || options.time.is_none_or(|time| started.elapsed() < time);
        for bench in lab.benches() {
            let name = &bench.toolchain.name;
            self.progress.phase(name);
            let shared = Mutex::new((&mut *self, Vec::new(), vec![false; trials.len()]));
            let sink = |wave: Vec<(usize, crate::Judged)>| {
                let (indices, mut wave): (Vec<_>, Vec<_>) = wave.into_iter().unzip();
                let ran = gpu.map(|gpu| hardware::run_wave(bench, gpu, &mut wave, sampling)).transpose()?;
                let (campaign, failures, reached) = &mut *shared.lock().expect("no holder panics");
                ran.into_iter().for_each(|ran| campaign.add_hardware(ran));
                for (index, judged) in indices.into_iter().zip(&wave) {
                    reached[index] = true;
                    campaign.record(name, judged);
                    // The GPU has made its own findings.
                    failures.extend(
                        judged
                            .verdict
                            .failure()
                            .filter(|fail| fail.seen != nvconform_isa::Stage::Hardware)
                            .map(|fail| (judged.kernel, fail.clone())),
                    );
                    let own = campaign.known.entries().filter(|(_, entry)| {
                        entry.kernel == Some(judged.kernel) && entry.signature().kind != crate::Kind::HardwareMismatch
                    });
                    let ids: Vec<_> = own.map(|(id, _)| id.clone()).collect();
                    ids.iter().for_each(|id| campaign.retested(id, bench.toolchain, &judged.verdict));
                }
                campaign.progress.advance(wave.len());
                Ok(())
            };
            let judged = if in_time() { bench.judge_waves(&trials, sampling, &in_time, &sink) } else { Ok(()) };
            let (_, failures, reached) = shared.into_inner().expect("no holder panics");
            let skipped =
                Verdict::NotRun(if judged.is_ok() { "the time was up" } else { "the run was stopped" }.into());
            for (kernel, _) in kernels.iter().zip(reached).filter(|(_, reached)| planned && !reached) {
                self.tally.record_kernel(name, kernel, kernel.target(), &skipped);
            }
            let triaged = self.triage(bench, failures);
            judged.and(triaged)?;
            self.save(false)?;
        }
        Ok(())
    }
}
