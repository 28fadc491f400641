//! Two results against each other.

use crate::{
    CaseFile, Standing,
    ledger::{CaseGroup, CaseId, Fate, Witness},
    results::{Finding, Form, Results},
};
use nvconform_isa::Target;
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ffi::OsStr,
    path::Path,
};

/// Findings by id, so that results of two toolchains compare too.
#[derive(Debug, Default)]
pub struct Diff<'a> {
    pub new: Vec<&'a Finding>,
    pub unchanged: Vec<&'a Finding>,
    /// Their own case passes in the newer results.
    pub fixed: Vec<&'a Finding>,
    /// Absent from the newer results, which did not take their own case as far as their stage.
    pub untested: Vec<&'a Finding>,
    /// Cases that passed, and are now refused.
    pub regressions: Vec<Change<'a>>,
    /// Cases that passed, and that the newer results were asked for but could not judge.
    pub lost: Vec<Change<'a>>,
    /// Why the comparison shows less than it seems to, in sentences.
    pub doubts: Vec<&'static str>,
}

/// Some cases that no longer pass.
#[derive(Debug)]
pub struct Change<'a> {
    pub toolchain: &'a str,
    pub label: &'a str,
    pub cases: usize,
}

/// Which toolchain of the older results corresponds to which of the newer.
struct Pairing<'a> {
    in_both: BTreeSet<&'a str>,
}

impl<'a> Pairing<'a> {
    fn new(old: &'a Results, new: &'a Results) -> Pairing<'a> {
        let names = |results: &'a Results| results.scope.toolchains.iter().map(|tool| tool.name.as_str()).collect();
        let (old, new): (BTreeSet<_>, BTreeSet<_>) = (names(old), names(new));
        Pairing { in_both: &old & &new }
    }

    /// A toolchain that both sides have succeeds itself. One that only one side has is paired with those that only
    /// the other has, as when two builds are compared. Names in brackets, such as `(driver)`, are no toolchains.
    fn are_paired(&self, a: &str, b: &str) -> bool {
        a == b || [a, b].iter().all(|name| !self.in_both.contains(name) && !name.starts_with('('))
    }

    /// A finding on a toolchain that only one side has is no news if any toolchain of the other side shows it.
    fn is_among(&self, finding: &Finding, others: &[Finding]) -> bool {
        let anywhere = !self.in_both.contains(finding.toolchain.as_str());
        others.iter().any(|other| other.id == finding.id && (anywhere || other.toolchain == finding.toolchain))
    }

    /// Whether the finding's minimal case, or the case that it was minimised from, now ends as it should.
    fn is_cleared(&self, finding: &Finding, new: &Results) -> bool {
        let minimal =
            CaseFile::parse(&finding.stored).map(|file| Witness { case: CaseId::of(&file.case), sampling: None });
        let own: Vec<_> = minimal.into_iter().chain(finding.evidence.witness).collect();
        let clears = |CaseGroup { ending, cases }: &CaseGroup| {
            let ran =
                |own: &Witness| cases.contains(&own.case) && own.sampling.is_none_or(|own| own == ending.sampling);
            self.are_paired(&finding.toolchain, &ending.toolchain)
                && finding.signature.is_cleared_by(ending.fate, ending.stage)
                && own.iter().any(ran)
        };
        new.ledger.iter().any(clears)
    }

    /// The cases that have this fate in `new`, and that only ever passed in `old`.
    fn changed_to(&self, fate: Fate, old: &Results, new: &'a Results) -> Vec<Change<'a>> {
        let (mut passed_before, mut changes) = (BTreeMap::new(), BTreeMap::<_, usize>::new());
        for CaseGroup { ending, cases } in
            new.ledger.iter().filter(|group| group.ending.fate == fate && !group.ending.label.is_empty())
        {
            let passed = passed_before.entry(&ending.toolchain).or_insert_with(|| {
                let with = |passed: bool| -> HashSet<&CaseId> {
                    let paired =
                        old.ledger.iter().filter(|old| self.are_paired(&old.ending.toolchain, &ending.toolchain));
                    paired
                        .filter(|old| (old.ending.fate == Fate::Passed) == passed)
                        .flat_map(|old| &old.cases)
                        .collect()
                };
                &with(true) - &with(false)
            });
            *changes.entry((&ending.toolchain, &ending.label)).or_default() +=
                cases.iter().filter(|case| passed.contains(case)).count();
        }
        let changes = changes.into_iter().filter(|&(_, cases)| cases > 0);
        changes.map(|((toolchain, label), cases)| Change { toolchain, label, cases }).collect()
    }
}

/// Results of the first release have no ledger. There a function that only passed on a target, and is now only refused
/// on it, is all that can be told.
fn regressions_by_count<'a>(pairing: &Pairing, old: &Results, new: &'a Results) -> Vec<Change<'a>> {
    let only = |form: &Form, target: Target, standing: Standing| {
        let mut counts = form.counts.iter().filter(|count| count.0 == target).peekable();
        counts.peek().is_some() && counts.all(|count| count.1 == standing)
    };
    let checked = |form: &&Form| new.scope.queries.contains(&form.family) && new.scope.command == "check";
    let change = |form: &'a Form| {
        let before = old.forms.iter().filter(|old| {
            let file = |form: &Form| Path::new(&form.family).file_name().map(OsStr::to_owned);
            old.form == form.form && file(old) == file(form) && pairing.are_paired(&old.toolchain, &form.toolchain)
        });
        let refused = form.counts.iter().filter(|count| only(form, count.0, Standing::Refused));
        let cases = refused.filter(|count| before.clone().any(|old| only(old, count.0, Standing::Pass))).count();
        (cases > 0).then_some(Change { toolchain: &form.toolchain, label: &form.form, cases })
    };
    new.forms.iter().filter(checked).filter_map(change).collect()
}

impl<'a> Diff<'a> {
    pub fn between(old: &'a Results, new: &'a Results) -> Diff<'a> {
        let pairing = Pairing::new(old, new);
        let doubts = [
            (old.judged() == 0, "The older results judged no case."),
            (new.judged() == 0, "The newer results judged no case."),
            (!new.scope.complete, "The newer results are unfinished."),
            (
                old.ledger.is_empty() && new.totals.not_run.saturating_sub(new.totals.not_on_gpu) > old.totals.not_run,
                "The newer results left more cases not run.",
            ),
        ];
        let mut diff = Diff {
            regressions: match old.ledger.is_empty() {
                true => regressions_by_count(&pairing, old, new),
                false => pairing.changed_to(Fate::Rejected, old, new),
            },
            lost: pairing.changed_to(Fate::Unjudged, old, new),
            doubts: doubts.into_iter().filter_map(|(holds, doubt)| holds.then_some(doubt)).collect(),
            ..Diff::default()
        };
        for finding in &new.findings {
            if pairing.is_among(finding, &old.findings) { &mut diff.unchanged } else { &mut diff.new }.push(finding);
        }
        for finding in old.findings.iter().filter(|finding| !pairing.is_among(finding, &new.findings)) {
            let retested = new
                .fixed
                .iter()
                .any(|fixed| fixed.id == finding.id && pairing.are_paired(&finding.toolchain, &fixed.toolchain));
            let fixed = (retested || pairing.is_cleared(finding, new)) && !pairing.is_among(finding, &new.suspects);
            if fixed { &mut diff.fixed } else { &mut diff.untested }.push(finding);
        }
        diff
    }

    /// 1 for a new finding or a regression; 3 if the comparison is in doubt, or lost cases that used to pass.
    pub fn exit_status(&self) -> u8 {
        match () {
            _ if !self.new.is_empty() || !self.regressions.is_empty() => 1,
            _ if !self.lost.is_empty() || !self.doubts.is_empty() => 3,
            _ => 0,
        }
    }
}
