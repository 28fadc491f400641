//! Two results against each other.

use crate::results::{Finding, Results};
use std::collections::BTreeSet;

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
