//! Each speed beside its baseline, measured in one run on cases from a fresh seed. See `docs/performance.md`.

mod boxes;
mod command;
mod compile;
mod execute;
mod instructions;
mod minimise;
mod one_case;
mod results;
mod run;

use anyhow::{Result, ensure};
use nvconform_campaign::{Bench, Judged, Lab, Sampling, Trial, Verdict};
use nvconform_ops::{Kernel, Query};
use nvconform_toolchain::{Home, Limits, Runner};
use std::time::Instant;

type Row = (&'static str, fn(&Setting) -> Result<()>);

/// The last takes twenty minutes, and runs only when it is named.
const ROWS: [Row; 11] = [
    ("compile", compile::measure),
    ("execute", execute::measure),
    ("instructions", instructions::measure),
    ("boxes", boxes::measure),
    ("minimise", minimise::measure),
    ("run", run::cold_and_again),
    ("rebuilt", run::after_llc_changed),
    ("cores", run::cores),
    ("one", one_case::measure),
    ("results", results::measure),
    ("memory", run::memory),
];

struct Setting {
    toolchains: Vec<String>,
    home: Home,
    seed: u64,
}

impl Setting {
    /// Without a cache.
    fn lab(&self, limits: Limits) -> Result<Lab> {
        Lab::open(&self.toolchains, None, &self.home, Runner::new(limits, None))
    }
}

fn main() -> Result<()> {
    let words = std::env::args().skip(1).filter(|word| word != "--bench");
    let (mut toolchains, named): (Vec<_>, Vec<_>) = words.partition(|word| word.contains(['-', '/']));
    let names = ROWS.map(|(name, _)| name);
    named.iter().try_for_each(|word| {
        ensure!(names.contains(&word.as_str()), "no row is called `{word}`; the rows are {}", names.join(", "));
        Ok(())
    })?;
    toolchains.extend(toolchains.is_empty().then(|| Lab::DEFAULT_TOOLCHAIN.into()));
    let setting = Setting { toolchains, home: Home::from_environment()?, seed: fastrand::u64(..1 << 32) };
    println!("seed {}, {} cores", setting.seed, rayon::current_num_threads());
    let wanted = |name: &str| if named.is_empty() { name != "memory" } else { named.iter().any(|word| word == name) };
    ROWS.into_iter().filter(|(name, _)| wanted(name)).try_for_each(|(name, measure)| {
        println!("== {name}");
        measure(&setting)
    })
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The CPU seconds of this process, or of the children that it has waited for.
fn cpu_seconds(who: libc::c_int) -> f64 {
    // SAFETY: `rusage` is plain numbers, and `getrusage` only writes to it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

/// The default run's kernels, shuffled.
fn planned_kernels(seed: u64) -> Vec<Kernel> {
    let mut kernels: Vec<_> = Query::everything().iter().flat_map(|query| query.plan(seed)).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut kernels);
    kernels
}

fn valid_kernels(seed: u64) -> Vec<Kernel> {
    planned_kernels(seed).into_iter().filter(Kernel::runs).collect()
}

fn trials(kernels: &[Kernel]) -> Vec<Trial> {
    kernels.iter().copied().map(Trial::from).collect()
}

fn passing(bench: Bench, kernels: &[Kernel], seed: u64) -> Result<Vec<Judged>> {
    let judged = bench.judge(&trials(kernels), Sampling { seed, scale: 1 })?;
    Ok(judged.into_iter().filter(|judged| matches!(judged.verdict, Verdict::Pass(_))).collect())
}
