//! The shrinker, against itself with one candidate in each process.

use crate::{Setting, median, planned_kernels, timed, trials};
use anyhow::{Result, ensure};
use nvconform_campaign::{Bench, Judged, Sampling, Signature};
use nvconform_toolchain::Limits;

const MANY: usize = 100;

fn minimise(bench: Bench, failures: &[Judged]) -> Result<(Vec<Signature>, f64)> {
    timed(|| Ok(bench.minimise(failures.into())?.into_iter().map(|minimal| minimal.signature).collect()))
}

pub fn measure(setting: &Setting) -> Result<()> {
    let (batched, single) = (setting.lab(Limits::default())?, setting.lab(Limits { batch: 1, ..Limits::default() })?);
    let (plan, sampling) = (trials(&planned_kernels(setting.seed)), Sampling { seed: setting.seed, scale: 1 });
    for (bench, baseline) in batched.benches().zip(single.benches()) {
        // Neither side is timed on what it learns about the toolchain.
        [bench, baseline].iter().try_for_each(|bench| bench.learn(&plan))?;
        let judged = bench.judge(&plan[..plan.len() / 4], sampling)?;
        let failures: Vec<_> = judged.into_iter().filter(|own| own.verdict.failure().is_some()).take(MANY).collect();
        let alone = failures.chunks(1).take(21).map(|one| Ok((minimise(bench, one)?.1, minimise(baseline, one)?.1)));
        let (own, theirs): (Vec<_>, Vec<_>) = alone.collect::<Result<_>>()?;
        let (own, theirs, name) = (median(own), median(theirs), &bench.toolchain.name);
        println!("{name}, one case: median {own:.2} s, baseline {theirs:.2} s: {:.1} times", theirs / own);
        for failures in [&failures[..failures.len() / 10], &failures[..]] {
            let ((found, own), (expected, theirs)) = (minimise(bench, failures)?, minimise(baseline, failures)?);
            ensure!(found == expected, "batching changes what the shrinker finds");
            println!(
                "  {} cases at once: {own:.1} s, baseline {theirs:.1} s: {:.1} times",
                failures.len(),
                theirs / own
            );
        }
    }
    Ok(())
}
