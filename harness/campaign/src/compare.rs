//! Several results into one, and two against each other.

use crate::{
    results::{Finding, Results, Scope},
    tally::Tally,
};
use anyhow::{Result, bail, ensure};
use std::collections::{BTreeMap, BTreeSet};

/// Shards add up to the run that they split. Results of different commands or toolchains stand side by side.
/// Unless `partial`, a missing, repeated or unfinished shard and mixed seeds are refused.
pub fn merge(parts: Vec<Results>, partial: bool) -> Result<Results> {
    let mut runs = BTreeMap::<_, Vec<&Scope>>::new();
    for scope in parts.iter().map(|part| &part.scope) {
        runs.entry((&scope.command, &scope.queries, &scope.targets, &scope.toolchains)).or_default().push(scope);
    }
    let mut whole = true;
    for scopes in runs.values() {
        let problem = problem(scopes);
        whole &= problem.is_none();
        if let Some(problem) = problem.filter(|_| !partial) {
            bail!("{problem}; --partial merges them all the same");
        }
    }
    ensure!(!parts.is_empty(), "there is nothing to merge");
    let all = |field: fn(&Scope) -> Vec<String>| {
        parts.iter().flat_map(|part| field(&part.scope)).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    };
    let mut gpus: Vec<_> = parts.iter().flat_map(|part| part.scope.gpus.clone()).collect();
    gpus.sort_by_key(|gpu| (gpu.name.clone(), gpu.driver.clone()));
    gpus.dedup();
    let scope = Scope {
        command: all(|scope| scope.command.split('+').map(String::from).collect()).join("+"),
        queries: all(|scope| scope.queries.clone()),
        targets: all(|scope| scope.targets.clone()),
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
    };
    let mut tally = Tally::default();
    tally.scope = scope;
    parts.into_iter().for_each(|part| tally.absorb(part));
    Ok(tally.results())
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

/// Findings by id, so that results of two toolchains compare too.
#[derive(Debug, Default)]
pub struct Diff<'a> {
    pub new: Vec<&'a Finding>,
    pub unchanged: Vec<&'a Finding>,
    pub fixed: Vec<&'a Finding>,
    /// Absent from the newer results, which did not look for them.
    pub untested: Vec<&'a Finding>,
}

impl<'a> Diff<'a> {
    pub fn between(old: &'a Results, new: &'a Results) -> Diff<'a> {
        let names = |results: &'a Results| {
            results.scope.toolchains.iter().map(|tool| tool.name.as_str()).collect::<BTreeSet<_>>()
        };
        let both: BTreeSet<_> = names(old).intersection(&names(new)).copied().collect();
        // A toolchain that both have is compared with itself. Any other is compared with all that the other side has.
        let is_peer = |finding: &Finding, toolchain: &str| {
            !both.contains(finding.toolchain.as_str()) || finding.toolchain == toolchain
        };
        let is_in = |finding: &Finding, results: &Results| {
            results.findings.iter().any(|other| other.id == finding.id && is_peer(finding, &other.toolchain))
        };
        let mut diff = Diff::default();
        for finding in &new.findings {
            if is_in(finding, old) { &mut diff.unchanged } else { &mut diff.new }.push(finding);
        }
        let (was, is) = (&old.scope, &new.scope);
        let covers = |now: &[String], before: &[String]| {
            now.is_empty() || (!before.is_empty() && before.iter().all(|item| now.contains(item)))
        };
        let commands = was.command.split('+').all(|command| is.command.split('+').any(|other| other == command));
        let same_search = is.complete
            && commands
            && covers(&is.queries, &was.queries)
            && covers(&is.targets, &was.targets)
            && (is.shard.is_none() || (is.shard, is.seed) == (was.shard, was.seed));
        for finding in old.findings.iter().filter(|finding| !is_in(finding, new)) {
            let retested = new.fixed.iter().any(|fixed| fixed.id == finding.id && is_peer(finding, &fixed.toolchain));
            // The same search must also have got as far, on the same form and target, with nothing left unjudged there.
            let reached = finding.evidence.form.as_ref().is_some_and(|(family, form, target)| {
                let own = new
                    .forms
                    .iter()
                    .filter(|row| row.family == *family && row.form == *form && is_peer(finding, &row.toolchain));
                let counts: Vec<_> =
                    own.flat_map(|row| &row.counts).filter(|count| count.0.to_string() == *target).collect();
                let far_enough = |stage| {
                    finding.evidence.seen < Some(nvconform_isa::Stage::Emulator) || stage >= finding.evidence.seen
                };
                let left = |results: &Results| {
                    let own =
                        results.notes.iter().filter(|note| note.family == *family && is_peer(finding, &note.toolchain));
                    own.filter(|note| note.standing > crate::Standing::Unsupported).map(|note| note.count).sum::<u64>()
                };
                counts.iter().any(|count| count.1.is_judged() && far_enough(count.2)) && left(new) <= left(old)
            });
            if retested || (same_search && reached) { &mut diff.fixed } else { &mut diff.untested }.push(finding);
        }
        diff
    }
}
