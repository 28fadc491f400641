//! Turns what a sweep saw into findings, suspects and coverage.

use super::{Item, Sweep, family, form::stem, suspects};
use crate::{
    Case, Kind, Signature, Verdict,
    ledger::{CaseId, Witness},
    legality,
    results::{Evidence, Finding, Reach},
    text::{Expectation, TextCase, TextJudged, op_on},
    verdict::Fail,
};
use anyhow::Result;
use nvconform_isa::Stage;
use nvconform_ops::{Kernel, Query};
use rayon::prelude::*;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

/// The cases that fail in one way.
struct Alike {
    count: u64,
    shortest: TextCase,
    /// What the tool said of that one.
    message: String,
    /// That case as it was judged, before the sweep learnt what to expect of it.
    witness: CaseId,
}

#[derive(Default)]
pub struct Failures(BTreeMap<Signature, Alike>);

impl Failures {
    pub fn keep(&mut self, witness: CaseId, case: TextCase, judged: TextJudged) {
        if let Some(Fail { symptom, message, .. }) = judged.verdict.failure() {
            self.add(symptom.kind, symptom.stage, symptom.rule.clone(), (witness, case), message);
        }
    }

    fn add(&mut self, kind: Kind, stage: Stage, rule: String, (witness, case): (CaseId, TextCase), message: &str) {
        let signature = Signature { kind, stage, op: stem(&case.op), rule, dimensions: String::new() };
        let alike = self.0.entry(signature).or_insert(Alike {
            count: 0,
            shortest: case.clone(),
            message: message.into(),
            witness,
        });
        alike.count += 1;
        if case.body.len() < alike.shortest.body.len() {
            (alike.shortest, alike.message, alike.witness) = (case, message.into(), witness);
        }
    }
}

/// What a failure is filed under. The back end sees only intrinsics, so its faults are theirs. Targets and
/// convergence are declared for a whole class of instructions at once, which the first word of a name stands for.
fn owner(signature: &Signature, case: &TextCase, judged: &TextJudged) -> String {
    let calls = judged.ir.iter().flat_map(|ir| ir.lines()).filter(|line| line.contains("call "));
    let called = calls.filter_map(op_on).find(|name| !name.contains("read.ptx.sreg"));
    let in_back_end = matches!(signature.stage, Stage::Opt | Stage::Llc) && !case.op.starts_with("llvm.");
    let name = called.filter(|_| in_back_end && judged.verdict.failure().is_some()).map_or(signature.op.clone(), stem);
    let class = signature.kind == Kind::OverStrict || case.expect == Expectation::Convergence;
    let words = match (name.starts_with("llvm."), class) {
        (true, true) => 3,
        (true, false) => 4,
        (false, true) => 2,
        (false, false) => usize::MAX,
    };
    name.split('.').take(words).collect::<Vec<_>>().join(".")
}

impl Sweep<'_> {
    /// Shows a failure as a suspect until the sweep reports it, in case it is killed before that.
    pub(super) fn hold(&self, case: &TextCase, verdict: &Verdict) {
        let Some(fail @ Fail { symptom, .. }) = verdict.failure() else { return };
        let (op, rule, dimensions) = (stem(&case.op), symptom.rule.clone(), String::new());
        let signature = Signature { kind: symptom.kind, stage: symptom.stage, op, rule, dimensions };
        self.campaign.tally().hold(signature.id(), || {
            let finding =
                Finding::new(signature, &self.bench.toolchain.name, Case::Text(case.clone()), Evidence::of(fail));
            Finding { count: 1, ..finding }
        });
    }

    pub(super) fn report_reach(&mut self) {
        static EXECUTED: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
            let planned = Query::everything().into_iter().flat_map(|query| query.plan(0));
            planned.filter(Kernel::runs).map(|kernel| kernel.op()).collect()
        });
        let mut own = vec![Vec::new(); self.definitions.len()];
        self.items.iter().for_each(|item| own[item.definition].push(item));
        for (definition, items) in self.definitions.iter().zip(own) {
            let reached = |item: &&Item| {
                let failed_there = item.outcome.iter().flat_map(Verdict::failure).any(|fail| fail.seen == Stage::Ptxas);
                item.ptx.is_some() || failed_there
            };
            let reason = || match items.first().and_then(|item| item.outcome.as_ref()) {
                Some(Verdict::Refused(stage, message)) => format!("{stage} refuses: {}", legality::gist(message)),
                Some(Verdict::Fail(fail)) => format!("a finding at {}", fail.seen),
                other => other.and_then(Verdict::reason).or(definition.obstacle.as_deref()).unwrap_or_default().into(),
            };
            let what = if definition.is_intrinsic() { "intrinsics" } else { "ops" };
            let reach = Reach {
                name: definition.name.clone(),
                executed: EXECUTED.contains(definition.name.as_str()),
                unreached: (!items.iter().any(reached)).then(reason),
            };
            self.campaign
                .tally()
                .coverage
                .entry((self.bench.toolchain.name.clone(), what.into()))
                .or_default()
                .insert(reach);
        }
    }

    pub(super) fn report_instructions(&self) {
        let modules = self.items.par_iter().filter_map(|item| item.ptx.as_deref());
        let forms: Vec<_> = modules.map(|ptx| nvconform_ptx::Module::parse(ptx).forms()).collect();
        let mut tally = self.campaign.tally();
        let instructions = tally.instructions.entry(self.bench.toolchain.name.clone()).or_default();
        forms.into_iter().for_each(|forms| instructions.add(forms));
    }

    pub(super) fn report_suspects(&mut self) -> Result<()> {
        let mut found = Failures::default();
        for items in self.items.chunk_by(|a, b| a.definition == b.definition) {
            let compiled: Vec<_> = items.iter().filter_map(|item| Some((item, item.ptx.as_deref()?))).collect();
            let definition = &self.definitions[items[0].definition];
            for (i, rule) in suspects::find(definition, &compiled) {
                let Item { form, rung, .. } = compiled[i].0;
                let case = form.case(definition, self.targets.ladder[*rung], Expectation::Nothing);
                found.add(Kind::WrongCode, Stage::Llc, rule, (CaseId::of_text(&case), case), "");
            }
        }
        self.report(found, true)
    }

    pub(super) fn report_failures(&mut self) -> Result<()> {
        let failures = std::mem::take(&mut self.failures);
        let reported = self.report(failures, false);
        self.campaign.tally().release_held();
        reported
    }

    fn report(&mut self, failures: Failures, heuristic: bool) -> Result<()> {
        let bench = self.bench;
        let describe = |(signature, Alike { shortest: case, .. }): (&Signature, &Alike)| {
            let judged = bench.judge_texts(std::slice::from_ref(case))?.remove(0);
            let signature = Signature { op: owner(signature, case, &judged), ..signature.clone() };
            // ptxas takes some instructions on targets that the ISA does not give them, so its word alone is no proof.
            let doubtful = signature.kind == Kind::OverStrict && signature.stage == Stage::Llc;
            // A failure that needs its neighbours in a batch is no finding yet.
            let suspect = heuristic || doubtful || judged.verdict.failure().is_none();
            Ok((bench.describe_text(signature, case, &judged)?, suspect))
        };
        let (described, mut outcome): (Vec<Result<_>>, _) = (failures.0.par_iter().map(describe).collect(), Ok(()));
        for ((signature, Alike { count, shortest, message, witness }), described) in
            failures.0.into_iter().zip(described)
        {
            let form = (family(&shortest.op).into(), stem(&shortest.op), shortest.target.to_string());
            let (mut finding, suspect) = described.unwrap_or_else(|error| {
                outcome = Err(error);
                let message = format!("{message}\n(the sweep ended before it was tried alone)");
                let evidence = Evidence { message, ..Evidence::default() };
                (Finding::new(signature, &bench.toolchain.name, Case::Text(shortest), evidence).provisional(), true)
            });
            (finding.count, finding.evidence.form) = (count, Some(form));
            finding.evidence.witness = Some(Witness { case: witness, sampling: None });
            self.campaign.add_as(finding, suspect);
        }
        outcome
    }
}
