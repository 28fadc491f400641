//! Counts verdicts in memory that does not grow with the number of cases.

use crate::{
    Standing, Verdict,
    results::{AssumptionUse, Count, Coverage, Finding, Fixed, Form, Note, Reach, Results, Scope, Totals},
};
use nvconform_isa::{Assumption, Stage, Target};
use nvconform_ops::Kernel;
use std::collections::{BTreeMap, BTreeSet};

/// Reasons quote tools, so there is no end to them. Past this many for one family they are counted together.
const MOST_REASONS: usize = 40;

/// Where a case is counted.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub toolchain: &'a str,
    pub family: &'a str,
    pub form: &'a str,
    pub target: Target,
}

type Counts = BTreeMap<(Target, Standing, Option<Stage>), u64>;

/// By reason, the count and an example.
type Reasons = BTreeMap<(Standing, String), (u64, String)>;

#[derive(Default)]
pub struct Tally {
    pub totals: Totals,
    pub scope: Scope,
    /// By id and toolchain.
    findings: BTreeMap<(String, String), Finding>,
    suspects: BTreeMap<(String, String), Finding>,
    pub fixed: BTreeSet<Fixed>,
    forms: BTreeMap<(String, String, String), Counts>,
    notes: BTreeMap<(String, String), Reasons>,
    assumptions: BTreeMap<Assumption, AssumptionUse>,
    /// By toolchain, and ops or intrinsics.
    pub coverage: BTreeMap<(String, String), BTreeSet<Reach>>,
}

impl Tally {
    pub fn record(&mut self, place: Place, verdict: &Verdict, example: impl FnOnce() -> String) {
        let (standing, totals) = (verdict.standing(), &mut self.totals);
        *match standing {
            Standing::Pass => &mut totals.passed,
            Standing::Refused => &mut totals.refused,
            Standing::Finding => &mut totals.failed,
            Standing::Unsupported => &mut totals.unsupported,
            Standing::Inconclusive => &mut totals.inconclusive,
            Standing::NotRun => &mut totals.not_run,
        } += 1;
        let counts = self.forms.entry((place.toolchain.into(), place.family.into(), place.form.into())).or_default();
        *counts.entry((place.target, standing, verdict.stage())).or_default() += 1;
        if let Some(reason) = verdict.reason() {
            self.note(place.toolchain, place.family, standing, reason, 1, example);
        }
    }

    pub fn record_kernel(&mut self, toolchain: &str, kernel: &Kernel, target: Target, verdict: &Verdict) {
        let place = Place { toolchain, family: kernel.family().name(), form: &kernel.form_id(), target };
        self.record(place, verdict, || kernel.to_string());
    }

    pub fn note(
        &mut self,
        toolchain: &str,
        family: &str,
        standing: Standing,
        reason: &str,
        count: u64,
        example: impl FnOnce() -> String,
    ) {
        let reasons = self.notes.entry((toolchain.into(), family.into())).or_default();
        let mut key = (standing, reason.to_string());
        if reasons.len() >= MOST_REASONS && !reasons.contains_key(&key) {
            key.1 = "other reasons".into();
        }
        let entry = reasons.entry(key).or_insert_with(|| (0, example()));
        entry.0 = entry.0.saturating_add(count);
    }

    pub fn assumption(&mut self, name: Assumption) -> &mut AssumptionUse {
        self.assumptions.entry(name).or_insert(AssumptionUse {
            name,
            emulated: 0,
            confirmed: BTreeMap::new(),
            doubted: BTreeSet::new(),
        })
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.values()
    }

    pub fn has(&self, id: &str, toolchain: &str) -> bool {
        self.findings.contains_key(&(id.into(), toolchain.into()))
    }

    /// One more case fails for this cause.
    pub fn count(&mut self, id: &str, toolchain: &str) {
        self.findings.entry((id.into(), toolchain.into())).and_modify(|finding| finding.count += 1);
    }

    /// Adds a finding, or its count to the one that is there.
    pub fn add(&mut self, finding: Finding, suspect: bool) {
        let list = if suspect { &mut self.suspects } else { &mut self.findings };
        let count = finding.count;
        list.entry((finding.id.clone(), finding.toolchain.clone()))
            .and_modify(|own| own.count = own.count.saturating_add(count))
            .or_insert(finding);
    }

    /// Adds everything but the scope.
    pub fn absorb(&mut self, results: Results) {
        self.totals.add(&results.totals);
        results.findings.into_iter().for_each(|finding| self.add(finding, false));
        results.suspects.into_iter().for_each(|finding| self.add(finding, true));
        self.fixed.extend(results.fixed);
        for Coverage { toolchain, what, entries } in results.coverage {
            self.coverage.entry((toolchain, what)).or_default().extend(entries);
        }
        for Form { toolchain, family, form, counts } in results.forms {
            let own = self.forms.entry((toolchain, family, form)).or_default();
            for Count(target, standing, stage, count) in counts {
                let own = own.entry((target, standing, stage)).or_default();
                *own = own.saturating_add(count);
            }
        }
        for Note { toolchain, family, standing, reason, count, example } in results.notes {
            self.note(&toolchain, &family, standing, &reason, count, || example);
        }
        for used in results.assumptions {
            let own = self.assumption(used.name);
            own.emulated = own.emulated.saturating_add(used.emulated);
            own.doubted.extend(used.doubted);
            used.confirmed.into_iter().for_each(|(gpu, count)| *own.confirmed.entry(gpu).or_default() += count);
        }
    }

    pub fn results(&self) -> Results {
        let form = |((toolchain, family, form), counts): (&(String, String, String), &Counts)| Form {
            toolchain: toolchain.clone(),
            family: family.clone(),
            form: form.clone(),
            counts: counts
                .iter()
                .map(|(&(target, standing, stage), &count)| Count(target, standing, stage, count))
                .collect(),
        };
        let notes = self.notes.iter().flat_map(|((toolchain, family), reasons)| {
            reasons.iter().map(|((standing, reason), (count, example))| Note {
                toolchain: toolchain.clone(),
                family: family.clone(),
                standing: *standing,
                reason: reason.clone(),
                count: *count,
                example: example.clone(),
            })
        });
        Results {
            format: crate::results::FORMAT,
            totals: self.totals,
            findings: self.findings.values().cloned().collect(),
            suspects: self.suspects.values().cloned().collect(),
            // Another case may have shown it after all.
            fixed: self.fixed.iter().filter(|fixed| !self.has(&fixed.id, &fixed.toolchain)).cloned().collect(),
            scope: self.scope.clone(),
            notes: notes.collect(),
            assumptions: self.assumptions.values().cloned().collect(),
            coverage: (self.coverage.iter())
                .map(|((toolchain, what), entries)| Coverage {
                    toolchain: toolchain.clone(),
                    what: what.clone(),
                    entries: entries.iter().cloned().collect(),
                })
                .collect(),
            forms: self.forms.iter().map(form).collect(),
        }
    }
}
