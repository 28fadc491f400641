//! Each speed beside its baseline, measured in one run on cases from a fresh seed. See `docs/performance.md`.

use anyhow::{Context, Result};
use nvconform_campaign::{
    Bench, Campaign, Checker, Diff, Judged, Known, Lab, Reference, RunOptions, Sampling, Trial, Verdict, merge,
    results::Results,
};
use nvconform_emulator::Program;
use nvconform_isa::{Element, Geometry, Launch};
use nvconform_ops::{Entropy, Generator, Kernel, Query};
use nvconform_toolchain::{Depth, Home, Limits, Runner, Unit};
use rayon::prelude::*;
use std::{collections::HashSet, path::Path, time::Instant};

/// A process for each kernel is slow, so the baseline gets a sample.
const BASELINE_KERNELS: usize = 100;

fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let (toolchains, rows): (Vec<_>, Vec<_>) = words.into_iter().partition(|word| word.contains(['-', '/']));
    let wanted = |row: &str| rows.is_empty() || rows.iter().any(|own| own == row);
    let (home, folder, seed) = (Home::from_environment()?, tempfile::tempdir()?, fastrand::u64(..1 << 32));
    let open = |cache: Option<_>| Lab::open(&toolchains, None, &home, Runner::new(Limits::default(), cache));
    let lab = open(None)?;
    println!("seed {seed}, {} cores", rayon::current_num_threads());
    for bench in lab.benches().filter(|_| wanted("compile")) {
        compile(bench, "the default mix", &valid_kernels(seed), seed)?;
        let hopper = ["tma.store:target=auto,ptx=auto", "tma.reduce:target=auto,ptx=auto"].map(Query::parse);
        let hopper = hopper.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        let sample = RunOptions { seed, ..RunOptions::default() }.sample(&hopper, 0, 20_000);
        let mut sample: Vec<_> = sample.into_iter().filter(Kernel::runs).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut sample);
        compile(bench, "stores and reductions on their usual targets", &sample[..sample.len().min(4000)], seed)?;
    }
    if wanted("execute") {
        execute(lab.benches().next().context("there is no toolchain")?, seed)?;
    }
    if wanted("run") {
        let results = run(&open(Some(folder.path().join("cache")))?, seed, folder.path())?;
        report(results, folder.path())?;
    }
    Ok(())
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

/// CPU seconds, and the peak of memory in MB.
fn usage(who: libc::c_int) -> (f64, i64) {
    // SAFETY: `rusage` is plain numbers, and `getrusage` only writes to it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    (seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss / 1000)
}

/// The default run's valid kernels, shuffled.
fn valid_kernels(seed: u64) -> Vec<Kernel> {
    let mut kernels: Vec<_> =
        Query::everything().iter().flat_map(|query| query.plan(seed)).filter(Kernel::runs).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut kernels);
    kernels
}

fn passing(bench: Bench, kernels: &[Kernel], seed: u64) -> Result<Vec<Judged>> {
    let trials: Vec<_> = kernels.iter().copied().map(Trial::from).collect();
    let judged = bench.judge(&trials, Sampling { seed, scale: 1 })?;
    Ok(judged.into_iter().filter(|judged| matches!(judged.verdict, Verdict::Pass(_))).collect())
}

fn compile(bench: Bench, mix: &str, kernels: &[Kernel], seed: u64) -> Result<()> {
    // The round trip would cost the baseline two more processes of a tool that it has already run.
    let unit = |own: Judged| Some(Unit { round_trip: false, ..own.unit? });
    let units: Vec<_> = passing(bench, kernels, seed)?.into_iter().filter_map(unit).collect();
    let build = |units: &[Unit]| -> Result<usize> {
        let compiled = bench.toolchain.compile(units)?;
        let texts: Vec<_> = compiled.iter().filter_map(|compiled| compiled.ptx.as_deref().ok()).collect();
        bench.ptxas.assemble(&texts, Depth::Assemble)?;
        Ok(texts.iter().collect::<HashSet<_>>().len())
    };
    let (_, seconds) = timed(|| units[..BASELINE_KERNELS].par_chunks(1).try_for_each(|one| build(one).map(drop)))?;
    let baseline = BASELINE_KERNELS as f64 / seconds;
    println!("{}, {mix}: a process for each tool and kernel: {baseline:.0} kernels/s", bench.toolchain.name);
    for units in [&units[..units.len() / 10], &units[..]] {
        let before = [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].map(|who| usage(who).0);
        let (distinct, seconds) = timed(|| build(units))?;
        let share = (usage(libc::RUSAGE_SELF).0 - before[0]) / (usage(libc::RUSAGE_CHILDREN).0 - before[1]);
        let (count, distinct) = (units.len() as f64, distinct as f64);
        println!(
            "  {count} kernels: {:.0}/s, {:.1} times; {:.0} distinct PTX/s, {:.0}% duplicates; own CPU {:.0}% of the tools'",
            count / seconds,
            count / seconds / baseline,
            distinct / seconds,
            100.0 - 100.0 * distinct / count,
            100.0 * share
        );
    }
    Ok(())
}

struct Ready {
    reference: Reference,
    compiled: Program,
    generator: Generator,
    kernel: Kernel,
}

impl Ready {
    fn new(Judged { kernel, reference, ptx, .. }: Judged) -> Option<Ready> {
        let (reference, compiled) = (Reference::parse(reference.to_string()).ok()?, Program::parse(&ptx?).ok()?);
        Some(Ready { reference, compiled, generator: kernel.generator(kernel.program().interface), kernel })
    }

    /// Generates, emulates both sides and compares.
    fn check(&self, checker: &mut Checker, entropy: &[u8]) {
        let launch = self.generator.launch(Entropy::Bytes(entropy));
        checker.expect(&self.reference.program, &launch).expect("the reference finishes");
        checker.compare(&self.reference, &self.compiled, &launch).expect("the kernel passes");
    }
}

fn execute(bench: Bench, seed: u64) -> Result<()> {
    let (sampling, checker) = (Sampling { seed, scale: 1 }, &mut Checker::default());
    let store = passing(bench, &["tma.store:rank=2".parse()?], seed)?.pop().and_then(Ready::new).context("no store")?;
    let small = |launch: Launch| {
        let map = &launch.maps[0].0;
        map.element == Element::U32 && matches!(map.geometry, Geometry::Tiled { box_dim: [8, 4, ..] })
    };
    let boxes =
        sampling.entropy(&store.kernel).filter(|entropy| small(store.generator.launch(Entropy::Bytes(entropy))));
    let boxes: Vec<_> = boxes.take(64).collect();
    let mix: Vec<_> = passing(bench, &valid_kernels(seed)[..1500], seed)?.into_iter().filter_map(Ready::new).collect();
    for scale in [1, 10] {
        let count = 10_000 * scale;
        let (_, seconds) =
            timed(|| Ok(boxes.iter().cycle().take(count).map(|entropy| store.check(checker, entropy)).count()))?;
        println!("{count} checked 2D stores of an 8 by 4 box of u32: {:.0}/s on one core", count as f64 / seconds);
        let own = |ready: &Ready| {
            sampling
                .entropy(&ready.kernel)
                .take(ready.kernel.data_sets())
                .map(|entropy| ready.check(checker, &entropy))
                .count()
        };
        let (count, seconds) = timed(|| Ok(mix[..mix.len() * scale / 10].iter().map(own).sum::<usize>()))?;
        println!("{count} checked executions of the default mix: {:.0}/s on one core", count as f64 / seconds);
    }
    Ok(())
}

fn run(lab: &Lab, seed: u64, out: &Path) -> Result<Results> {
    let once = |name: &str| {
        let before = lab.runner.processes();
        let (results, seconds) = timed(|| {
            let mut campaign = Campaign::new("run", Known::built_in(), out, ())?;
            campaign.run(lab, &RunOptions { seed, ..RunOptions::default() }, None)?;
            campaign.save(true)
        })?;
        let (processes, memory) = (lab.runner.processes() - before, usage(libc::RUSAGE_SELF).1);
        println!(
            "{name} default run: {} cases in {seconds:.1} s, {processes} processes, {memory} MB at most",
            results.judged()
        );
        Ok(results)
    };
    once("the first").and(once("the second"))
}

/// Results hold counts and not cases, so those of a million cases are those of many runs added up.
fn report(results: Results, out: &Path) -> Result<()> {
    let copies = 1_000_000usize.div_ceil(results.judged() as usize);
    let (all, merging) = timed(|| merge(vec![results; copies], true))?;
    let (_, comparing) = timed(|| Ok(Diff::between(&all, &all).new.len()))?;
    let (_, reporting) = timed(|| nvconform_report::write(&all, &[], &out.join("report")))?;
    println!("{} cases: merge {merging:.2} s, diff {comparing:.3} s, report {reporting:.2} s", all.judged());
    Ok(())
}
