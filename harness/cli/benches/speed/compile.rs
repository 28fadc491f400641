//! New kernels through the verifier, the translator, llc and ptxas, against a process for each tool and kernel.

use crate::{Setting, cpu_seconds, passing, timed, valid_kernels};
use anyhow::Result;
use nvconform_campaign::{Bench, Judged, RunOptions};
use nvconform_ops::{Kernel, Query};
use nvconform_toolchain::{Depth, Limits, Unit};
use rayon::prelude::*;
use std::collections::HashSet;

/// A process for each kernel is slow, so the baseline gets a sample.
const BASELINE_KERNELS: usize = 300;

pub fn measure(setting: &Setting) -> Result<()> {
    let (lab, seed) = (setting.lab(Limits::default())?, setting.seed);
    let valid = |queries: &[Query]| {
        let sample = RunOptions { seed, ..RunOptions::default() }.sample(queries, 0, 20_000);
        let mut sample: Vec<_> = sample.into_iter().filter(Kernel::runs).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut sample);
        sample.truncate(6000);
        sample
    };
    let mixes = [
        ("the default run's plan", valid_kernels(seed)),
        ("the random kernels of --time", valid(&Query::everything())),
    ];
    lab.benches().try_for_each(|bench| mixes.iter().try_for_each(|(name, kernels)| mix(bench, name, kernels, seed)))
}

/// Returns the number of distinct PTX texts, and the seconds that ptxas took.
fn build(bench: Bench, units: &[Unit]) -> Result<(usize, f64)> {
    let compiled = bench.toolchain.compile(units)?;
    let texts: Vec<_> = compiled.iter().filter_map(|compiled| compiled.ptx.as_deref().ok()).collect();
    let (_, seconds) = timed(|| bench.ptxas.assemble(&texts, Depth::Assemble))?;
    Ok((texts.iter().collect::<HashSet<_>>().len(), seconds))
}

fn mix(bench: Bench, name: &str, kernels: &[Kernel], seed: u64) -> Result<()> {
    // The round trip would cost the baseline two more processes of a tool that it has already run.
    let unit = |own: Judged| Some(Unit { round_trip: false, ..own.unit? });
    let units: Vec<_> = passing(bench, kernels, seed)?.into_iter().filter_map(unit).collect();
    let alone = || units[..BASELINE_KERNELS].par_chunks(1).try_for_each(|one| build(bench, one).map(drop));
    let baseline = BASELINE_KERNELS as f64 / timed(alone)?.1;
    println!("{}, {name}: a process for each tool and kernel: {baseline:.0} kernels/s", bench.toolchain.name);
    for units in [&units[..units.len() / 10], &units[..]] {
        let spent = || [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].map(cpu_seconds);
        let (before, ((distinct, assembling), seconds), after) = (spent(), timed(|| build(bench, units))?, spent());
        let (count, distinct) = (units.len() as f64, distinct as f64);
        println!(
            "  {count} kernels: {:.0}/s, {:.1} times; {:.0} distinct PTX/s, {:.0}% duplicates; {:.0}% of the time in ptxas; own CPU {:.0}% of the tools'",
            count / seconds,
            count / seconds / baseline,
            distinct / seconds,
            100.0 - 100.0 * distinct / count,
            100.0 * assembling / seconds,
            100.0 * (after[0] - before[0]) / (after[1] - before[1])
        );
    }
    Ok(())
}
