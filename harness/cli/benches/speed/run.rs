//! The command `run`: cold and cached, on one core and two, and for long.

use crate::{Setting, command::Desk};
use anyhow::{Context, Result};
use std::{fs, io::Write, os::unix::fs::symlink};

/// About a tenth of the default run, and all of it.
const QUERIES: [&str; 2] = ["tma.bulk", ""];

fn each_size(setting: &Setting, measure: impl Fn(Desk, &str) -> Result<()>) -> Result<()> {
    let mut runs =
        setting.toolchains.iter().flat_map(|name| QUERIES.map(|query| format!("run {query} --toolchain {name}")));
    runs.try_for_each(|words| measure(Desk::new(setting)?, &words))
}

pub fn cold_and_again(setting: &Setting) -> Result<()> {
    each_size(setting, |desk, words| {
        let (cold, results) = (desk.run(words)?, desk.results()?);
        let (again, compiled) = (desk.run(words)?, desk.results()?.totals.kernels);
        println!(
            "{words}: {} cases in {:.1} s, own CPU {:.0}% of the tools', {} MB at most; again: {:.1} s, {compiled} kernels compiled",
            results.judged(),
            cold.seconds,
            100.0 * cold.own / cold.tools,
            cold.memory.iter().chain(&again.memory).max().unwrap_or(&0),
            again.seconds,
        );
        Ok(())
    })
}

pub fn cores(setting: &Setting) -> Result<()> {
    each_size(setting, |desk, words| {
        let [one, two] = [1, 2].map(|jobs| desk.run(&format!("{words} --no-cache --jobs {jobs}")));
        let (one, two) = (one?.seconds, two?.seconds);
        println!("{words}: {one:.1} s on one core, {two:.1} s on two: {:.2} times", one / two);
        Ok(())
    })
}

/// The wheel has no llc of its own, so this is `llvm-21`, with a copy of its llc that grows by a byte.
pub fn after_llc_changed(setting: &Setting) -> Result<()> {
    let tools = setting.home.install("llvm-21")?;
    for query in QUERIES {
        let desk = Desk::new(setting)?;
        fs::create_dir_all(desk.path("tools/bin"))?;
        for name in ["bin/mlir-opt", "bin/mlir-translate", "bin/opt", "lib"] {
            symlink(tools.join("..").join(name), desk.path("tools").join(name))?;
        }
        fs::copy(tools.join("llc"), desk.path("tools/bin/llc"))?;
        let mut entries = 0;
        for when in ["cold", "after llc changed"] {
            let cost = desk.run(&format!("run {query} --toolchain ./tools"))?;
            // Each process leaves one entry in the cache.
            let before = std::mem::replace(&mut entries, fs::read_dir(desk.path("home/results"))?.count());
            println!("run {query} on llvm-21, {when}: {:.1} s, {} processes", cost.seconds, entries - before);
            fs::File::options().append(true).open(desk.path("tools/bin/llc"))?.write_all(&[0])?;
        }
    }
    Ok(())
}

pub fn memory(setting: &Setting) -> Result<()> {
    let desk = Desk::new(setting)?;
    let cost = desk.run(&format!("run --time 20m --toolchain {}", setting.toolchains[0]))?;
    let peaks: Vec<_> = cost.memory.chunks(120).filter_map(|part| part.iter().max()).collect();
    let cache = fs::read_dir(desk.path("home/results")).context("there is no cache")?;
    let bytes = cache.map(|entry| Ok(entry?.metadata()?.len())).sum::<Result<u64>>()?;
    println!("{} cases in {:.0} s; the most MB in each two minutes: {peaks:?}", desk.results()?.judged(), cost.seconds);
    println!("the cache holds {} MB", bytes / 1_000_000);
    Ok(())
}
