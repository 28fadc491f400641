//! Several results into one.

use crate::{
    results::{Results, Scope},
    tally::Tally,
};
use anyhow::{Result, bail, ensure};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

/// Shards add up to the run that they split. Results of different commands or toolchains stand side by side.
/// Unless `partial`, a missing, repeated or unfinished shard and mixed seeds are refused.
pub fn merge(parts: Vec<Results>, partial: bool) -> Result<Results> {
    let parts = without_repeats(parts, partial)?;
    let mut runs = BTreeMap::<_, Vec<&Results>>::new();
    for part @ Results { scope, .. } in &parts {
        runs.entry((&scope.command, &scope.queries, &scope.targets, &scope.toolchains)).or_default().push(part);
    }
    let (mut whole, mut tally) = (true, Tally::default());
    for shards in runs.values() {
        let in_all = |sentence: &&String| shards.iter().all(|shard| shard.unjudged_in_shard.contains(sentence));
        tally.unjudged.extend(shards[0].unjudged_in_shard.iter().filter(in_all).cloned());
        let problem = problem(&shards.iter().map(|shard| &shard.scope).collect::<Vec<_>>());
        whole &= problem.is_none();
        if let Some(problem) = problem.filter(|_| !partial) {
            bail!("{problem}; --partial merges them all the same");
        }
    }
    ensure!(!parts.is_empty(), "there is nothing to merge");
    let all = |field: fn(&Scope) -> Vec<String>| {
        parts.iter().flat_map(|part| field(&part.scope)).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    };
    // An empty list means that everything was asked for, which no other part can narrow.
    let asked = |field: fn(&Scope) -> Vec<String>| {
        if parts.iter().any(|part| field(&part.scope).is_empty()) { Vec::new() } else { all(field) }
    };
    let mut gpus: Vec<_> = parts.iter().flat_map(|part| part.scope.gpus.clone()).collect();
    gpus.sort_by_key(|gpu| (gpu.name.clone(), gpu.driver.clone()));
    gpus.dedup();
    let scope = Scope {
        command: all(|scope| scope.command.split('+').map(String::from).collect()).join("+"),
        queries: asked(|scope| scope.queries.clone()),
        targets: asked(|scope| scope.targets.clone()),
        seed: parts[0].scope.seed,
        shard: None,
        complete: whole,
        started: parts.iter().map(|part| part.scope.started).min().unwrap_or(0),
        seconds: parts.iter().map(|part| part.scope.seconds).sum(),
        toolchains: parts
            .iter()
            .flat_map(|part| part.scope.toolchains.clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect(),
        ptxas: all(|scope| Some(scope.ptxas.clone()).filter(|version| !version.is_empty()).into_iter().collect())
            .join(", "),
        gpus,
        gpu_speed: parts.iter().find_map(|part| part.scope.gpu_speed),
        runs: parts.iter().flat_map(|part| part.scope.runs.clone()).collect(),
    };
    tally.scope = scope;
    parts.into_iter().for_each(|part| tally.absorb(part));
    Ok(tally.results())
}

/// Leaves out each part that another one already holds, so that no command is ever counted twice.
fn without_repeats(parts: Vec<Results>, partial: bool) -> Result<Vec<Results>> {
    let mut order: Vec<_> = (0..parts.len()).collect();
    order.sort_by_key(|&i| Reverse((parts[i].scope.runs.len(), parts[i].totals.cases())));
    let (mut counted, mut kept) = (BTreeMap::<&String, (u64, usize)>::new(), vec![false; parts.len()]);
    for i in order {
        let Scope { runs, command, shard, .. } = &parts[i].scope;
        let holders: Vec<_> = runs.keys().filter_map(|run| counted.get(run)).map(|&(_, holder)| holder).collect();
        let Some(&holder) = holders.first() else {
            counted.extend(runs.iter().map(|(run, &cases)| (run, (cases, i))));
            kept[i] = true;
            continue;
        };
        ensure!(
            runs.iter().all(|(run, &cases)| counted.get(run).is_some_and(|&(held, _)| held >= cases)),
            "two parts hold some of the same cases of `{command}`, and neither holds all of the other; merge the \
             commands' own results, which are under runs/ in their folders"
        );
        // One command named twice is more likely a slip for another shard than meant.
        let what = shard.map_or(format!("one `{command}`"), |shard| format!("shard {shard} of `{command}`"));
        ensure!(partial || parts[holder].scope.runs.len() > 1, "{what} is there twice; --partial counts it once");
    }
    Ok(parts.into_iter().zip(kept).filter_map(|(part, kept)| kept.then_some(part)).collect())
}

/// Why these parts are not exactly one run.
fn problem(scopes: &[&Scope]) -> Option<String> {
    let (command, count) = (&scopes[0].command, |scope: &Scope| scope.shard.map_or(1, |shard| shard.count));
    let having = |index: u32| scopes.iter().filter(|scope| scope.shard.map_or(1, |shard| shard.index) == index).count();
    if let Some(other) = scopes.iter().find(|scope| scope.seed != scopes[0].seed) {
        return Some(format!("the parts of `{command}` have the seeds {} and {}", scopes[0].seed, other.seed));
    }
    if scopes.iter().any(|scope| count(scope) != count(scopes[0])) {
        return Some(format!("the parts of `{command}` are shards of different splits"));
    }
    let total = count(scopes[0]);
    let odd = (1..=total).find(|&index| having(index) != 1);
    let odd = odd.map(|index| {
        format!(
            "shard {index}/{total} of `{command}` is {}",
            if having(index) == 0 { "missing" } else { "there twice" }
        )
    });
    odd.or_else(|| scopes.iter().any(|scope| !scope.complete).then(|| format!("a part of `{command}` did not finish")))
}
