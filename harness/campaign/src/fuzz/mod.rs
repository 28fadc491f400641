//! What the fuzz targets call, and the seeded tests too.

mod input;
mod readers;

pub use input::{INPUT_BYTES, compile_case, execute_case};
pub use readers::parse;

use crate::{
    Campaign, Checker, Judged, Known, Lab, RunOptions, Sampling, Trial, Verdict,
    campaign::SAVE_INTERVAL,
    hardware::{Bundle, Rig},
    judge::stable_hash,
    meaning::{Reference, parse_compiled},
    results::{Finding, Results},
    triage::{Failing, Triage},
};
use anyhow::{Context, Result};
use input::{pool, pool_index, split};
use nvconform_device::Executor;
use nvconform_isa::Stage;
use nvconform_ops::{Entropy, Generator, Kernel};
use nvconform_ptx::Program;
use nvconform_toolchain::{Home, Limits, Runner};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Instant,
};

/// A kernel of the pool, compiled.
struct Ready {
    judged: Judged,
    reference: Reference,
    compiled: Program,
    generator: Generator,
}

pub struct Fuzzer {
    lab: Lab,
    campaign: Campaign,
    ready: Vec<Option<Ready>>,
    checker: Checker,
    triage: Triage,
    gpu: Option<Rig>,
    /// For the GPU, by kernel.
    bundles: BTreeMap<Kernel, Bundle>,
    reported: BTreeSet<String>,
    saved: Instant,
}

impl Fuzzer {
    /// From `NVCONFORM_TOOLCHAIN`, `NVCONFORM_PTXAS`, `NVCONFORM_KNOWN` and `NVCONFORM_OUT`.
    pub fn from_environment(target: &str) -> Result<Fuzzer> {
        let path = |name| std::env::var_os(name).map(PathBuf::from);
        let (home, names) = (Home::from_environment()?, Vec::from_iter(std::env::var("NVCONFORM_TOOLCHAIN").ok()));
        // Single random kernels would only push useful results out of the cache.
        let runner = Runner::new(Limits::default(), (target == "execute").then(|| home.results()));
        let mut known = Known::built_in();
        path("NVCONFORM_KNOWN").into_iter().try_for_each(|list| Known::read(&list).map(|list| known.extend(list)))?;
        let out = path("NVCONFORM_OUT").unwrap_or_else(|| Path::new("nvconform-out").join(format!("fuzz-{target}")));
        Fuzzer::new(Lab::open(&names, path("NVCONFORM_PTXAS").as_deref(), &home, runner)?, target, known, &out)
    }

    pub fn new(lab: Lab, target: &str, known: Known, out: &Path) -> Result<Fuzzer> {
        let campaign = Campaign::new(&format!("fuzz-{target}"), known, out, ())?;
        campaign.use_lab(&lab);
        campaign.use_options(&RunOptions::default());
        Ok(Fuzzer {
            lab,
            campaign,
            ready: Vec::new(),
            checker: Checker::default(),
            triage: Triage::default(),
            gpu: None,
            bundles: BTreeMap::new(),
            reported: BTreeSet::new(),
            saved: Instant::now(),
        })
    }

    /// `execute` then runs on this GPU too.
    pub fn with_gpu(self, gpu: Option<Executor>) -> Fuzzer {
        Fuzzer { gpu: gpu.map(Rig::new), ..self }
    }

    /// Takes one kernel through the whole pipeline. `feature` hears a number for each thing that the compilers did.
    pub fn compile(&mut self, input: &[u8], mut feature: impl FnMut(u64)) -> Result<Vec<Finding>> {
        let Some(trial) = compile_case(input) else { return Ok(Vec::new()) };
        let bench = self.lab.benches().next().context("there is no toolchain")?;
        let judged = bench.judge(&[trial], Sampling { seed: 0, scale: 0 })?.remove(0);
        let op = judged.kernel.op();
        let said = match &judged.verdict {
            Verdict::Refused(_, message) => crate::legality::gist(message).replace(|c: char| c.is_ascii_digit(), ""),
            verdict => verdict.to_string(),
        };
        feature(stable_hash(&format!("{op} {:?} {said}", judged.verdict.stage())));
        let opcodes = judged
            .ptx
            .iter()
            .flat_map(|ptx| ptx.lines())
            .filter_map(|line| line.split_whitespace().find(|word| !word.starts_with('@')));
        opcodes
            .filter(|opcode| opcode.starts_with(|c: char| c.is_ascii_lowercase()))
            .for_each(|opcode| feature(stable_hash(opcode)));
        self.conclude(&judged)
    }

    /// Compiles the pool. `execute` does so at its first input; a fuzz target calls this before the clock starts.
    pub fn warm_up(&mut self) -> Result<()> {
        let bench = self.lab.benches().next().context("there is no toolchain")?;
        let trials: Vec<_> = pool().iter().copied().map(Trial::from).collect();
        let ready = |judged: Judged| {
            let compiled = parse_compiled(
                judged
                    .ptx
                    .as_deref()
                    .filter(|_| judged.verdict.failure().is_none_or(|fail| fail.seen == Stage::Emulator))?,
            )
            .ok()?;
            let (reference, generator) = (
                Reference::parse(judged.reference.to_string()).ok()?,
                judged.kernel.generator(judged.kernel.program().interface),
            );
            Some(Ready { judged, reference, compiled, generator })
        };
        let judged = bench.judge(&trials, Sampling { seed: 0, scale: 0 })?;
        self.campaign.tally().totals.kernels += judged.iter().filter(|judged| judged.work.compiled).count() as u64;
        self.ready = judged.into_iter().map(ready).collect();
        Ok(())
    }

    /// Runs one data set on a kernel that is already compiled.
    pub fn execute(&mut self, input: &[u8]) -> Result<Vec<Finding>> {
        if self.ready.is_empty() {
            self.warm_up()?;
        }
        let Some(Ready { judged, reference, compiled, generator }) = &mut self.ready[pool_index(input)] else {
            return Ok(Vec::new());
        };
        let (entropy, checker) = (Entropy::Bytes(split(input).1), &mut self.checker);
        let launch = generator.launch(entropy);
        let mut verdict = checker
            .expect(&reference.program, &launch)
            .and_then(|()| checker.compare(reference, compiled, &launch))
            .err()
            .unwrap_or(Verdict::Pass(Stage::Emulator));
        if let Verdict::Fail(fail) = &mut verdict {
            fail.data = Some(generator.record(entropy).data());
        }
        let work = crate::judge::Work {
            executions: 1,
            changing: checker.changes_memory().into(),
            assumed: checker.expected.assumed,
            ..Default::default()
        };
        let mut brief = Judged { work, reference: judged.reference.clone(), ..Judged::new(judged.kernel, verdict) };
        if let (Some(gpu), Verdict::Pass(_)) = (&self.gpu, &brief.verdict) {
            let bench = self.lab.benches().next().context("there is no toolchain")?;
            brief.ptx = judged.ptx.clone();
            gpu.run_input(&self.campaign, bench, &mut self.bundles, &mut brief, split(input).1)?;
        }
        self.conclude(&brief)
    }

    /// Counts the verdict, and returns the findings that are neither known nor reported before.
    fn conclude(&mut self, judged: &Judged) -> Result<Vec<Finding>> {
        let bench = self.lab.benches().next().context("there is no toolchain")?;
        self.campaign.record(&bench.toolchain.name, judged);
        let mut fresh = Vec::new();
        if judged.verdict.failure().is_some() {
            self.triage.run(&self.campaign, bench, Vec::from_iter(Failing::of(judged, 0)))?;
            let is_fresh = |finding: &&Finding| !finding.known && self.reported.insert(finding.id.clone());
            fresh.extend(self.campaign.tally().findings().filter(is_fresh).cloned());
        }
        if !fresh.is_empty() || self.saved.elapsed() > SAVE_INTERVAL {
            self.save()?;
        }
        Ok(fresh)
    }

    /// libFuzzer ends without notice, so every save is a complete one.
    pub fn save(&mut self) -> Result<Results> {
        self.saved = Instant::now();
        self.campaign.save(true)
    }

    pub fn out(&self) -> &Path {
        self.campaign.out()
    }
}
