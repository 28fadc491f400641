//! The command `run`: cold and cached, on one core and two, and for long.

use crate::{Setting, command::Desk};
use anyhow::{Context, Result};
use nvconform_toolchain::Limits;
use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt};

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

/// The wheel has no llc of its own, so this is `llvm-21`, each tool behind a script that notes its runs.
pub fn after_llc_changed(setting: &Setting) -> Result<()> {
    let (tools, lab) = (setting.home.install("llvm-21")?, setting.lab(Limits::default())?);
    for query in QUERIES {
        let desk = Desk::new(setting)?;
        fs::create_dir(desk.path("tools"))?;
        let script = |name: &str, remark: &str| -> Result<()> {
            let real = if name == "ptxas" { lab.ptxas.path().into() } else { tools.join(name) };
            let (path, log) = (desk.path("tools").join(name), desk.path("log"));
            // The name is in capitals, or the script would count as one that runs that program.
            let note = format!("echo {} >> '{}'", name.to_uppercase(), log.display());
            fs::write(&path, format!("#!/bin/sh\n# {remark}\n{note}\nexec '{}' \"$@\"\n", real.display()))?;
            Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
        };
        ["mlir-opt", "mlir-translate", "opt", "llc", "ptxas"].iter().try_for_each(|name| script(name, "old"))?;
        for when in ["cold", "after llc changed"] {
            fs::write(desk.path("log"), "")?;
            let cost = desk.run(&format!("run {query} --toolchain ./tools --ptxas tools/ptxas"))?;
            let mut runs = BTreeMap::<_, usize>::new();
            fs::read_to_string(desk.path("log"))?
                .lines()
                .for_each(|tool| *runs.entry(tool.to_lowercase()).or_default() += 1);
            println!("run {query} on llvm-21, {when}: {:.1} s, processes {runs:?}", cost.seconds);
            script("llc", "new")?;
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
