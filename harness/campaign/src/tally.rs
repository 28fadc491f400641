//! Counts verdicts in memory that does not grow with the number of random cases.

use crate::{
    Standing, Verdict,
    ledger::{CaseGroup, CaseId, Ending},
    results::{
        AssumptionUse, Count, Coverage, Depth, ExtentCount, Finding, Fixed, Form, Instructions, Note, Reach, Results,
        Scope, Totals,
    },
};
use nvconform_device::Gpu;
use nvconform_isa::{Assumption, Stage, Target};
use nvconform_ops::Kernel;
use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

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

/// The cases of one form on one toolchain.
#[derive(Default)]
struct Counts {
    verdicts: BTreeMap<(Target, Standing, Option<Stage>), u64>,
    extents: BTreeMap<(Target, Depth, Option<String>), u64>,
}

/// By reason, the count and an example.
type Reasons = BTreeMap<(Standing, String), (u64, String)>;

#[derive(Default)]
pub struct Tally {
    pub totals: Totals,
    pub scope: Scope,
    /// By id and toolchain.
    findings: BTreeMap<(String, String), Finding>,
    suspects: BTreeMap<(String, String), Finding>,
    /// By id, failures that wait for their triage. Results that are saved meanwhile list them as suspects.
    held: BTreeMap<String, Finding>,
    /// Those of the GPU. Later kernels can join or part them, so they are replaced as a whole.
    pub hardware_findings: Vec<Finding>,
    pub fixed: BTreeSet<Fixed>,
    pub unjudged: BTreeSet<String>,
    pub unjudged_in_shard: BTreeSet<String>,
    pub ledger: BTreeMap<Ending, BTreeSet<CaseId>>,
    forms: BTreeMap<(String, String, String), Counts>,
    notes: BTreeMap<(String, String), Reasons>,
    assumptions: BTreeMap<Assumption, AssumptionUse>,
    /// By toolchain, and ops or intrinsics.
    pub coverage: BTreeMap<(String, String), BTreeSet<Reach>>,
    pub instructions: BTreeMap<String, Instructions>,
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
        *self.counts(place).verdicts.entry((place.target, standing, verdict.stage())).or_default() += 1;
        if let Some(reason) = verdict.reason() {
            self.note(place.toolchain, place.family, standing, reason, 1, example);
        }
    }

    fn counts(&mut self, place: Place) -> &mut Counts {
        self.forms.entry((place.toolchain.into(), place.family.into(), place.form.into())).or_default()
    }

    pub fn record_extent(&mut self, place: Place, depth: Depth, reason: Option<&str>) {
        *self.counts(place).extents.entry((place.target, depth, reason.map(Into::into))).or_default() += 1;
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
            told_apart: 0,
            confirmed: BTreeMap::new(),
            doubted: BTreeSet::new(),
        })
    }

    /// Counts what a GPU or a recording has shown. This is the one place that decides what is called hardware's.
    pub fn hear_of_gpu(
        &mut self,
        gpu: &Gpu,
        executions: u64,
        told_apart: impl IntoIterator<Item = (Assumption, u64)>,
        doubted: impl IntoIterator<Item = Assumption>,
    ) {
        self.totals.executions += executions;
        for (assumption, count) in told_apart {
            let own = self.assumption(assumption);
            own.told_apart += count;
            if gpu.is_hardware() {
                *own.confirmed.entry(gpu.name.clone()).or_default() += count;
            }
        }
        if gpu.is_hardware() {
            self.totals.hardware_executions += executions;
            doubted.into_iter().for_each(|assumption| _ = self.assumption(assumption).doubted.insert(gpu.name.clone()));
            if !self.scope.gpus.contains(gpu) {
                self.scope.gpus.push(gpu.clone());
            }
        }
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.values().chain(&self.hardware_findings)
    }

    pub fn hold(&mut self, id: String, finding: impl FnOnce() -> Finding) {
        self.held.entry(id).and_modify(|held| held.count += 1).or_insert_with(|| finding().provisional());
    }

    pub fn release_held(&mut self) {
        self.held.clear();
    }

    /// Counts cases that lack only their run on a GPU.
    pub fn not_on_gpu(&mut self, toolchain: &str, family: &str, reason: &str, example: impl FnOnce() -> String) {
        (self.totals.not_run, self.totals.not_on_gpu) = (self.totals.not_run + 1, self.totals.not_on_gpu + 1);
        self.note(toolchain, family, Standing::NotRun, &format!("on the GPU: {reason}"), 1, example);
    }

    /// Whether any case was judged on a toolchain and a target that are `wanted`.
    pub fn has_judged(&self, wanted: impl Fn(&str, Target) -> bool) -> bool {
        self.forms.iter().any(|((toolchain, ..), counts)| {
            counts.verdicts.keys().any(|&(target, standing, _)| standing.is_judged() && wanted(toolchain, target))
        })
    }

    pub fn has(&self, id: &str, toolchain: &str) -> bool {
        self.findings.contains_key(&(id.into(), toolchain.into()))
            || self.hardware_findings.iter().any(|finding| finding.id == id)
    }

    /// One more case fails for this cause.
    pub fn count(&mut self, id: &str, toolchain: &str) {
        self.findings.entry((id.into(), toolchain.into())).and_modify(|finding| finding.count += 1);
    }

    /// Adds a finding, or its count to the one that is there. Of two, the one with a reproducer and then with the
    /// shorter case stays, so that the order in which threads or shards finish does not matter.
    pub fn add(&mut self, mut finding: Finding, suspect: bool) {
        let list = if suspect { &mut self.suspects } else { &mut self.findings };
        match list.entry((finding.id.clone(), finding.toolchain.clone())) {
            Entry::Vacant(place) => _ = place.insert(finding),
            Entry::Occupied(mut place) => {
                let (own, rank) = (place.get_mut(), |own: &Finding| (own.evidence.recipe.is_none(), own.stored.len()));
                if (rank(&finding), &finding.stored) < (rank(own), &own.stored) {
                    std::mem::swap(own, &mut finding);
                }
                own.count = own.count.saturating_add(finding.count);
            }
        }
    }

    /// Adds everything but the scope.
    pub fn absorb(&mut self, results: Results) {
        self.totals.add(&results.totals);
        results.findings.into_iter().for_each(|finding| self.add(finding, false));
        results.suspects.into_iter().for_each(|finding| self.add(finding, true));
        self.fixed.extend(results.fixed);
        self.unjudged.extend(results.unjudged);
        results.ledger.into_iter().for_each(|group| self.ledger.entry(group.ending).or_default().extend(group.cases));
        for Coverage { toolchain, what, entries } in results.coverage {
            self.coverage.entry((toolchain, what)).or_default().extend(entries);
        }
        for (toolchain, Instructions(forms)) in results.instructions {
            self.instructions.entry(toolchain).or_default().add(forms);
        }
        for Form { toolchain, family, form, counts, extents } in results.forms {
            let own = self.forms.entry((toolchain, family, form)).or_default();
            for Count(target, standing, stage, count) in counts {
                let own = own.verdicts.entry((target, standing, stage)).or_default();
                *own = own.saturating_add(count);
            }
            for ExtentCount { target, depth, reason, cases } in extents {
                let own = own.extents.entry((target, depth, reason)).or_default();
                *own = own.saturating_add(cases);
            }
        }
        for Note { toolchain, family, standing, reason, count, example } in results.notes {
            self.note(&toolchain, &family, standing, &reason, count, || example);
        }
        for used in results.assumptions {
            let own = self.assumption(used.name);
            own.emulated = own.emulated.saturating_add(used.emulated);
            own.told_apart = own.told_apart.saturating_add(used.told_apart);
            own.doubted.extend(used.doubted);
            used.confirmed.into_iter().for_each(|(gpu, count)| *own.confirmed.entry(gpu).or_default() += count);
        }
    }

    pub fn results(&self) -> Results {
        let form = |((toolchain, family, form), counts): (&(String, String, String), &Counts)| Form {
            toolchain: toolchain.clone(),
            family: family.clone(),
            form: form.clone(),
            extents: (counts.extents.iter())
                .map(|(&(target, depth, ref reason), &cases)| ExtentCount {
                    target,
                    depth,
                    reason: reason.clone(),
                    cases,
                })
                .collect(),
            counts: counts
                .verdicts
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
            findings: self.findings().cloned().collect(),
            suspects: self.suspects.values().chain(self.held.values()).cloned().collect(),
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
            instructions: self.instructions.clone(),
            forms: self.forms.iter().map(form).collect(),
            unjudged: self.unjudged.iter().cloned().collect(),
            unjudged_in_shard: self.unjudged_in_shard.iter().cloned().collect(),
            ledger: (self.ledger.iter())
                .map(|(ending, cases)| CaseGroup { ending: ending.clone(), cases: cases.clone() })
                .collect(),
        }
    }
}

#[test]
fn only_hardware_confirms_or_doubts_an_assumption() {
    for (name, hardware, counts) in [("a GPU", true, true), ("a GPU", false, false), ("stand-in", true, false)] {
        let (mut tally, gpu) = (Tally::default(), Gpu { name: name.into(), chip: 90, driver: String::new(), hardware });
        tally.hear_of_gpu(&gpu, 5, [(Assumption::StoreClip, 2)], [Assumption::AddNan]);
        let standings = [Assumption::StoreClip, Assumption::AddNan].map(|own| tally.assumption(own).standing());
        let expected = ["confirmed on a GPU by 2 executions", "a mismatch on a GPU rests on it"];
        assert_eq!(standings, if counts { expected } else { ["no GPU has tested it"; 2] });
        assert_eq!((tally.totals.hardware_executions, tally.scope.gpus.len()), if counts { (5, 1) } else { (0, 0) });
    }
}
