//! A user's own files through every stage, function by function. Each that is legal is then executed.

mod configuration;
mod execute;
mod expected;
mod input;
mod llvm;
mod mlir;
mod module;
mod narrow;
mod plan;
mod ptx;
mod run_lines;
mod shell;

pub use configuration::Configuration;
pub use execute::Inputs;
pub use input::UserFile;
pub use run_lines::Remark;

use crate::{
    Bench, Campaign, Known, Lab, Standing, Verdict,
    campaign::Entry,
    ledger::{CaseId, Fate, Witness},
    results::Finding,
    tally::Place,
};
use anyhow::{Result, bail};
use nvconform_isa::Target;
use nvconform_oracle::Extent;
use nvconform_toolchain::Options;
use plan::{Outcome, Plan};
use rayon::prelude::*;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

/// One function's verdict.
pub struct Checked {
    pub function: String,
    pub configuration: Configuration,
    pub verdict: Verdict,
    /// `None` for a failure.
    pub fate: Option<Fate>,
    /// How far the evidence for a pass goes, if its meaning was asked for.
    pub extent: Option<Extent>,
}

/// One file on one toolchain.
pub struct CheckedFile {
    pub path: PathBuf,
    pub toolchain: String,
    pub remarks: Vec<Remark>,
    /// In the file's order, and then by configuration.
    pub functions: Vec<Checked>,
}

/// Functions that were compiled together, with what each stage made of them.
pub struct Explained {
    pub functions: Vec<Checked>,
    /// Each with its heading.
    pub texts: Vec<(&'static str, String)>,
    pub finding: Option<Finding>,
}

impl Outcome<'_> {
    fn checked(&self, subject: usize) -> Checked {
        let (function, configuration) = (self.part.module.name(subject).into(), self.group.configuration.clone());
        Checked {
            function,
            configuration,
            verdict: self.verdict(subject),
            fate: self.fate(subject),
            extent: self.extent(subject).cloned(),
        }
    }

    fn finding(&self, bench: Bench, known: &Known) -> Result<Option<Finding>> {
        let (case, judged) = (&self.group.case, &self.group.judged);
        judged.verdict.failure().map(|_| bench.minimise_text(case.clone(), judged.clone(), known)).transpose()
    }
}

/// Fails if there is nothing to check at all, which is bad input and no result.
fn require_code(plans: &[Plan]) -> Result<()> {
    match plans.first().filter(|_| plans.iter().all(|plan| plan.parts.is_empty())) {
        Some(plan) => bail!("{}: {}", plan.file.path.display(), plan.lines.remarks[0].sentence),
        None => Ok(()),
    }
}

impl Bench<'_> {
    /// What `check` does with a file, in full. The failures come last, where a reader looks first.
    pub fn explain_file(
        &self,
        file: &UserFile,
        targets: &[Target],
        known: &Known,
    ) -> Result<(Vec<Explained>, Vec<Remark>)> {
        let plan = Plan::new(*self, file, targets)?;
        require_code(std::slice::from_ref(&plan))?;
        let mut outcomes = plan.judge(*self, Inputs::default())?;
        outcomes.sort_by_key(|outcome| outcome.group.judged.verdict.standing());
        let explain = |outcome: &Outcome| {
            let judged = &outcome.group.judged;
            let is_translated = file.layer == nvconform_isa::Layer::Mlir;
            let texts = [
                ("Source", Some(judged.unit.source.text())),
                ("LLVM IR, as translated", judged.ir.clone().filter(|_| is_translated)),
                ("LLVM IR, after opt", judged.optimised.clone()),
                ("PTX", judged.ptx.clone()),
            ];
            Ok(Explained {
                functions: outcome.group.subjects.iter().map(|&subject| outcome.checked(subject)).collect(),
                texts: texts.into_iter().filter_map(|(heading, text)| Some((heading, text?))).collect(),
                finding: outcome.finding(*self, known)?,
            })
        };
        Ok((outcomes.iter().map(explain).collect::<Result<_>>()?, plan.remarks(&outcomes)))
    }
}

impl Campaign {
    /// `targets` replace those of the files.
    pub fn check(&self, lab: &Lab, files: &[UserFile], targets: &[Target], inputs: Inputs) -> Result<Vec<CheckedFile>> {
        self.use_lab(lab);
        self.tally().scope.queries = files.iter().map(|file| file.path.display().to_string()).collect();
        let plan = |bench| files.par_iter().map(|file| Plan::new(bench, file, targets)).collect::<Result<Vec<_>>>();
        let mut all = Vec::new();
        for bench in lab.benches() {
            self.progress.phase(&bench.toolchain.name);
            let plans = plan(bench)?;
            if lab.toolchains.len() == 1 {
                require_code(&plans)?;
            }
            self.progress.expect(plans.iter().map(Plan::size).sum());
            let checked = plans.par_iter().with_max_len(1).map(|plan| self.check_file(bench, plan, inputs));
            all.extend(checked.collect::<Result<Vec<_>>>()?);
        }
        Ok(all)
    }

    fn check_file(&self, bench: Bench, plan: &Plan, inputs: Inputs) -> Result<CheckedFile> {
        let outcomes = plan.judge(bench, inputs)?;
        // A test often has dozens of functions that fail alike, and one minimal case serves them all.
        let (mut alike, mut functions) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for outcome in &outcomes {
            let (case, judged) = (&outcome.group.case, &outcome.group.judged);
            alike.entry(judged.verdict.failure().map(|_| case.signature(judged))).or_default().push(outcome);
        }
        let minimised = alike.into_par_iter().map(|(_, own)| Ok((own[0].finding(bench, &self.known)?, own)));
        for (finding, outcomes) in minimised.collect::<Result<Vec<_>>>()? {
            for outcome in outcomes {
                let part = plan.parts.iter().position(|part| std::ptr::eq(part, outcome.part));
                for &subject in &outcome.group.subjects {
                    let checked = self.record_checked(bench, plan.file, outcome, subject, finding.clone());
                    functions.push(((part, subject, checked.configuration.clone()), checked));
                }
            }
        }
        functions.sort_by(|(a, _), (b, _)| a.cmp(b));
        self.progress.advance(plan.size());
        let checked = CheckedFile {
            path: plan.file.path.clone(),
            toolchain: bench.toolchain.name.clone(),
            remarks: plan.remarks(&outcomes),
            functions: functions.into_iter().map(|(_, checked)| checked).collect(),
        };
        self.require_checked(&checked, plan.file.is_named);
        Ok(checked)
    }

    fn record_checked(
        &self,
        bench: Bench,
        file: &UserFile,
        outcome: &Outcome,
        subject: usize,
        finding: Option<Finding>,
    ) -> Checked {
        let (checked, toolchain, family) =
            (outcome.checked(subject), &bench.toolchain.name, file.path.display().to_string());
        let (Checked { function, configuration, verdict, .. }, asked) = (&checked, &outcome.request.asked);
        let place = Place { toolchain, family: &family, form: function, target: configuration.target };
        self.record_text(place, verdict, outcome.group.judged.fresh);
        if let Some(Extent::Executed { compared, .. }) = checked.extent {
            self.tally().totals.executions += compared;
        }

        // A regression is a matter of names, which outlast an edit of the file and a change of toolchain. A fix is a
        // matter of contents, so it has an id of its own, under which only an ending that could be a fix is entered.
        let triple = asked.options.triple.clone().filter(|triple| !triple.is_like_usual());
        let by_name = CaseId::of_parts(&[&file.path.file_name().unwrap_or_default().display(), function, asked]);
        let by_name = by_name.with_options(&Options { triple, ..asked.options.clone() });
        let by_contents = CaseId::of_parts(&[&outcome.part.source, function, configuration]);
        let label = format!("{family}: {function} ({configuration})");
        let entry = Entry { case: by_name, sampling: 0, label: &label, refusable: outcome.refusable };
        self.enter(toolchain, entry, verdict);
        if verdict.standing().is_judged() {
            self.enter(toolchain, Entry { case: by_contents, label: "", ..entry }, verdict);
        }
        if let Some(mut finding) = finding {
            finding.evidence.form = Some((family, function.clone(), configuration.target.to_string()));
            finding.evidence.witness = Some(Witness { case: by_contents, sampling: None });
            self.add(finding);
        }
        checked
    }

    /// Reports what of a file did not get through for a reason that is no finding. A folder may hold tests of other
    /// tools and of features that the toolchain lacks, so those count only against a file that `is_named`.
    fn require_checked(&self, checked: &CheckedFile, is_named: bool) {
        let (file, toolchain) = (checked.path.display().to_string(), &checked.toolchain);
        for Remark { sentence, is_gap } in &checked.remarks {
            self.tally().note(toolchain, &file, Standing::Unsupported, sentence, 1, || file.clone());
            if *is_gap && is_named {
                self.leave_unjudged(format!("In {file} on {toolchain}: {sentence}"));
            }
        }
        let reasons = [
            (Fate::Rejected, "refused, and no `expected-error` or `not` says that it should be"),
            (Fate::Unjudged, "not judged"),
        ];
        let counted =
            || checked.functions.iter().filter(|own| is_named || own.verdict.standing() != Standing::Unsupported);
        for (fate, reason) in reasons {
            let mut functions = counted().filter(|own| own.fate == Some(fate)).map(|own| &own.function);
            if let Some(first) = functions.next() {
                let others = functions.filter(|&name| name != first).collect::<BTreeSet<_>>().len();
                let others = if others == 0 { String::new() } else { format!(", like {others} more,") };
                self.leave_unjudged(format!("In {file} on {toolchain}, {first}{others} is {reason}."));
            }
        }
    }
}
