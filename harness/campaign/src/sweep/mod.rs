//! Tests every op and intrinsic from its definition alone, with the oracles that need no semantics.

mod examples;
mod form;
mod report;
mod search;
mod suspects;
mod targets;

use crate::{
    Bench, Campaign, Kind, Lab, RunOptions, Shard, UserFile, Verdict,
    ledger::CaseId,
    results::Reach,
    tally::Place,
    text::{Expectation, TextCase, TextJudged, aligned_instructions},
};
use anyhow::{Result, ensure};
use form::{Form, stem};
use nvconform_isa::Stage;
use nvconform_toolchain::{Definition, Depth, Field, Unit};
use report::Failures;
use search::Search;
use std::collections::{HashMap, HashSet};
use targets::Targets;

/// A form, and what became of it on the ladder of targets.
struct Item {
    definition: usize,
    form: Form,
    /// The last rung that it tried.
    rung: usize,
    outcome: Option<Verdict>,
    /// If ptxas took it.
    ptx: Option<String>,
}

struct Sweep<'a> {
    campaign: &'a Campaign,
    bench: Bench<'a>,
    targets: Targets<'a>,
    definitions: Vec<Definition>,
    items: Vec<Item>,
    failures: Failures,
}

impl Campaign {
    pub fn sweep(&self, lab: &Lab, options: &RunOptions, examples: &[UserFile]) -> Result<()> {
        self.use_lab(lab);
        self.use_options(options);
        let asked =
            |name: &str| options.queries.is_empty() || options.queries.iter().any(|start| name.starts_with(start));
        self.progress.phase("catalogue");
        let catalogues = lab.benches().map(|bench| bench.toolchain.catalogue(&asked)).collect::<Result<Vec<_>>>()?;
        for start in &options.queries {
            let matched = catalogues.iter().flatten().any(|definition| definition.name.starts_with(start));
            ensure!(matched, "no op or intrinsic starts with `{start}`; try nvvm.convert or llvm.nvvm.fma");
        }
        for (bench, mut definitions) in lab.benches().zip(catalogues) {
            definitions.retain(|definition| Shard::owns(options.shard, || stem(&definition.name)));
            let targets = Targets::new(bench, &options.targets)?;
            let mut sweep =
                Sweep { campaign: self, bench, targets, definitions, items: Vec::new(), failures: Failures::default() };
            let swept = sweep.run(examples);
            sweep.report_failures().and(swept)?;
        }
        for start in &options.queries {
            let is_reached = |entry: &Reach| entry.name.starts_with(start) && entry.unreached.is_none();
            if !self.tally().coverage.values().flatten().any(is_reached) {
                self.leave_unjudged_in_shard(format!("No valid form of `{start}` reached ptxas."));
            }
        }
        self.require_judged(lab, options);
        Ok(())
    }
}

/// The row of the report in which an op or an intrinsic is counted.
fn family(name: &str) -> &'static str {
    if name.starts_with("llvm.") { "sweep.intrinsics" } else { "sweep.ops" }
}

impl Sweep<'_> {
    fn run(&mut self, examples: &[UserFile]) -> Result<()> {
        self.phase("forms");
        self.find_forms(&examples::read(self.bench, examples)?)?;
        self.phase("a target for each form");
        // One form of each stem goes first, and its siblings start on the rung where it ended.
        let mut seen = HashSet::new();
        let (firsts, others): (Vec<_>, Vec<_>) = (0..self.items.len()).partition(|&i| seen.insert(self.stem(i)));
        self.climb(&firsts)?;
        let homes = firsts.iter().filter(|&&i| self.items[i].ptx.is_some());
        let homes: HashMap<_, _> = homes.map(|&i| (self.stem(i), self.items[i].rung)).collect();
        for &i in &others {
            self.items[i].rung = homes.get(&self.stem(i)).copied().unwrap_or(0);
        }
        self.climb(&others)?;
        self.report_reach();
        self.report_instructions();
        self.report_suspects()?;
        self.phase("other targets");
        let typical = self.cross_edges()?;
        self.phase("ranges and branches");
        self.strain(&typical)
    }

    fn phase(&self, name: &str) {
        self.campaign.progress.phase(&format!("{}: {name}", self.bench.toolchain.name));
    }

    fn definition(&self, item: usize) -> &Definition {
        &self.definitions[self.items[item].definition]
    }

    fn stem(&self, item: usize) -> String {
        stem(&self.definition(item).name)
    }

    /// On the item's own rung.
    fn case(&self, item: usize, expect: Expectation) -> TextCase {
        self.items[item].form.case(self.definition(item), self.targets.ladder[self.items[item].rung], expect)
    }

    fn find_forms(&mut self, examples: &str) -> Result<()> {
        let (intrinsics, ops): (Vec<_>, Vec<_>) = self.definitions.drain(..).partition(Definition::is_intrinsic);
        let start = |op: Definition| Search::new(op.clone(), examples::of(&op, examples));
        let mut searches: Vec<_> = ops.into_iter().map(start).collect();
        Search::run(&mut searches, self.bench.toolchain)?;
        let ops = searches.into_iter().map(|Search { definition, forms, fatal, complaint, .. }| {
            let obstacle = forms.is_empty().then(|| format!("the search found no valid form: {complaint}"));
            (forms.into_iter().chain(fatal).collect(), Definition { obstacle, ..definition })
        });
        let calls = |intrinsic: Definition| {
            (if intrinsic.obstacle.is_none() { search::calls(&intrinsic) } else { Vec::new() }, intrinsic)
        };
        for (forms, own) in ops.chain(intrinsics.into_iter().map(calls)) {
            let definition = self.definitions.len();
            self.items.extend(forms.into_iter().map(|form| Item {
                definition,
                form,
                rung: 0,
                outcome: None,
                ptx: None,
            }));
            self.definitions.push(own);
        }
        Ok(())
    }

    /// Judges and counts the cases, each of which may be expected to fail.
    fn judge(&mut self, cases: Vec<(TextCase, bool)>) -> Result<Vec<(TextCase, TextJudged)>> {
        self.campaign.progress.expect(cases.len());
        // A call has no printer of its own to test.
        let unit = |(case, doomed): &(TextCase, bool)| {
            (case.expect, Unit { doomed: *doomed, round_trip: !case.op.starts_with("llvm."), ..case.unit() })
        };
        let judged = self.bench.judge_units(cases.iter().map(unit).collect())?;
        self.campaign.progress.advance(cases.len());
        for ((case, _), judged) in cases.iter().zip(&judged) {
            let (toolchain, form) = (&self.bench.toolchain.name, &stem(&case.op));
            let place = Place { toolchain, family: family(&case.op), form, target: case.target };
            self.campaign.record_text(place, &judged.verdict, judged.fresh);
            self.campaign.enter(toolchain, case.entry(), &judged.verdict);
            self.hold(case, &judged.verdict);
        }
        Ok(cases.into_iter().map(|(case, _)| case).zip(judged).collect())
    }

    fn judge_and_keep(&mut self, cases: Vec<(TextCase, bool)>) -> Result<()> {
        self.judge(cases)?
            .into_iter()
            .for_each(|(case, judged)| self.failures.keep(CaseId::of_text(&case), case, judged));
        Ok(())
    }

    /// Tries each item on one rung after another, until one takes it or the target cannot be what is wrong.
    fn climb(&mut self, items: &[usize]) -> Result<()> {
        let (mut open, mut failed) = (items.to_vec(), Vec::new());
        let rungs = self.targets.ladder.len();
        for step in 0..rungs {
            let unchecked = |i: usize| self.definition(i).fields.iter().any(Field::is_unchecked);
            let expect = |i| if unchecked(i) { Expectation::AnyConstant } else { Expectation::Nothing };
            // What two rungs refused mostly fails on the others too.
            let cases = open.iter().map(|&i| (self.case(i, expect(i)), step > 1)).collect();
            for (i, (case, judged)) in std::mem::take(&mut open).into_iter().zip(self.judge(cases)?) {
                let (item, verdict) = (&mut self.items[i], &judged.verdict);
                let invalid = verdict.failure().is_some_and(|fail| fail.symptom.kind == Kind::InvalidPtx);
                item.ptx = judged.ptx.clone().filter(|_| matches!(verdict, Verdict::Pass(_)));
                item.outcome = item.outcome.take().filter(|first| first.failure().is_some()).or(Some(verdict.clone()));
                if (invalid || matches!(verdict, Verdict::Refused(Stage::Llc, _))) && step + 1 < rungs {
                    item.rung = (item.rung + 1) % rungs;
                    open.push(i);
                }
                failed.extend(verdict.failure().is_some().then_some((i, case, judged)));
            }
        }
        for (i, mut case, mut judged) in failed {
            let as_judged = CaseId::of_text(&case);
            if let (Some(_), Verdict::Fail(fail)) = (&self.items[i].ptx, &mut judged.verdict) {
                (case.expect, fail.symptom.rule) = (Expectation::OtherTarget, crate::text::OTHER_TARGET.into());
            }
            self.failures.keep(as_judged, case, judged);
        }
        Ok(())
    }

    /// Compiles one item for each stem and each set of edges on those edges, and returns these items.
    fn cross_edges(&mut self) -> Result<Vec<usize>> {
        let compiled: Vec<_> = (0..self.items.len()).filter(|&i| self.items[i].ptx.is_some()).collect();
        let ptx = |i: usize| self.items[i].ptx.as_deref().unwrap_or_default();
        let edges = self.targets.edges(&compiled.iter().map(|&i| ptx(i)).collect::<Vec<_>>())?;
        let mut seen = HashSet::new();
        let typical: Vec<_> =
            compiled.into_iter().zip(edges).filter(|(i, edges)| seen.insert((self.stem(*i), edges.clone()))).collect();
        let asked: Vec<_> = typical.iter().flat_map(|(i, edges)| edges.iter().map(|&(pair, _)| (*i, pair))).collect();
        // The parser cannot pass a kernel, so the whole of ptxas has the last word.
        let taken = self
            .targets
            .assembles(&asked.iter().map(|&(i, pair)| (ptx(i), pair)).collect::<Vec<_>>(), Depth::Assemble)?;
        let case = |((i, pair), taken): ((usize, _), bool)| {
            let expect = if taken { Expectation::Selection } else { Expectation::OtherTarget };
            let definition = self.definition(i);
            (
                TextCase {
                    check_target: !definition.is_intrinsic(),
                    ..self.items[i].form.case(definition, pair, expect)
                },
                !taken,
            )
        };
        let cases = asked.into_iter().zip(taken).map(case).collect();
        self.judge_and_keep(cases)?;
        Ok(typical.into_iter().map(|(i, _)| i).collect())
    }

    /// Immediates past their ranges, and `.aligned` instructions between divergent branches.
    fn strain(&mut self, typical: &[usize]) -> Result<()> {
        let (mut cases, mut seen) = (Vec::new(), HashSet::new());
        for &i in typical.iter().filter(|&&i| seen.insert(self.stem(i))) {
            let (Item { form, rung, .. }, definition) = (&self.items[i], self.definition(i));
            for (index, field) in definition.fields.iter().enumerate() {
                let beyond = field.beyond.iter().map(|value| form.with(definition, index, vec![value.clone()]));
                cases.extend(
                    beyond.map(|form| (form.case(definition, self.targets.ladder[*rung], Expectation::Refusal), true)),
                );
            }
        }
        let mut seen = HashSet::new();
        let aligned = |(_, item): &(usize, &Item)| {
            item.ptx.as_deref().is_some_and(|ptx| aligned_instructions(ptx) == 1) && seen.insert(item.definition)
        };
        let aligned = self.items.iter().enumerate().filter(aligned);
        cases.extend(aligned.map(|(i, _)| (self.case(i, Expectation::Convergence), false)));
        self.judge_and_keep(cases)
    }
}
