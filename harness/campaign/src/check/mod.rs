//! A user's own files through every stage, function by function. Each that is legal is then executed.

mod compare;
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
mod stages;

pub use compare::Divergence;
pub use configuration::Configuration;
pub use execute::Inputs;
pub use input::UserFile;
pub use run_lines::Remark;
pub use stages::{StageText, Stages};

use crate::{
    Bench, Campaign, Known, Lab, Standing, Verdict,
    campaign::Entry,
    ledger::{CaseId, Fate, Witness},
    results::{Depth, Finding},
    tally::Place,
};
use anyhow::{Result, bail};
use nvconform_isa::{Layer, Stage, Target};
use nvconform_oracle::Extent;
use nvconform_toolchain::Options;
use plan::{Outcome, Plan};
use rayon::prelude::*;
use run_lines::Asked;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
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
    pub stages: Arc<Stages>,
    /// Its module's place in the file, and what it was compiled for. Both are the same on every toolchain.
    part: usize,
    asked: Asked,
}

impl Checked {
    /// How much of its meaning was judged, and why none was. `None` unless every compiler took it.
    pub fn depth(&self) -> Option<(Depth, Option<&str>)> {
        match &self.extent {
            Some(Extent::Executed { only_requests: true, .. }) => Some((Depth::Requests, None)),
            Some(Extent::Executed { .. }) => Some((Depth::Executed, None)),
            Some(Extent::Compiled(reason)) => Some((Depth::Compiled, Some(reason))),
            None => self.verdict.failure().filter(|fail| fail.seen == Stage::Emulator).map(|_| (Depth::Executed, None)),
        }
    }
}

/// One file on one toolchain.
pub struct CheckedFile {
    pub path: PathBuf,
    pub toolchain: String,
    pub remarks: Vec<Remark>,
    /// In the file's order, and then by configuration.
    pub functions: Vec<Checked>,
    pub compiles: Vec<Arc<Stages>>,
}

impl CheckedFile {
    /// The folder of its compiles, relative to `--out`.
    pub fn folder(&self) -> PathBuf {
        Stages::folder_of(&self.path, &self.toolchain)
    }
}

/// Functions that were compiled together, with what each stage made of them.
pub struct Explained {
    pub functions: Vec<Checked>,
    pub stages: Arc<Stages>,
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
            stages: self.stages.clone(),
            part: self.part.index,
            asked: self.request.asked.clone(),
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

impl Inputs<'_> {
    /// Fails if a launch is given for PTX, which has no earlier form to be compared with.
    fn require_source(&self, files: &[UserFile]) -> Result<()> {
        match files.iter().find(|file| self.launch.is_some() && file.is_named && file.layer == Layer::Ptx) {
            Some(file) => bail!(
                "{0} is PTX, which has no earlier form to be compared with; `nvconform emulate {0} --launch FILE.toml` runs it",
                file.path.display()
            ),
            None => Ok(()),
        }
    }

    /// Whether a launch was given and reached no kernel, because what may be its kernel did not compile. Fails if
    /// nothing can be its kernel.
    fn is_launch_stopped<'a>(&self, outcomes: impl Iterator<Item = &'a Outcome<'a>> + Clone) -> Result<bool> {
        let Some(launch) = self.launch.filter(|_| outcomes.clone().all(|own| own.launched.is_none())) else {
            return Ok(false);
        };
        let may_be_meant = |name: &str| name == module::UNNAMED || launch.kernel.as_ref().is_none_or(|own| own == name);
        let mut stopped = outcomes.filter(|own| !matches!(own.group.judged.verdict, Verdict::Pass(_)));
        if stopped.any(|own| own.group.subjects.iter().any(|&subject| may_be_meant(own.part.module.name(subject)))) {
            return Ok(true);
        }
        match &launch.kernel {
            Some(name) => bail!("the launch is for `{name}`, and no file has a kernel of that name"),
            None => bail!("the launch needs a kernel, and no file has one; without --launch, any function is executed"),
        }
    }
}

impl Bench<'_> {
    /// What `check` does with a file, in full. The failures come last, where a reader looks first.
    pub fn explain_file(
        &self,
        file: &UserFile,
        targets: &[Target],
        inputs: Inputs,
        known: &Known,
    ) -> Result<(Vec<Explained>, Vec<Remark>)> {
        inputs.require_source(std::slice::from_ref(file))?;
        let plan = Plan::new(*self, file, targets)?;
        require_code(std::slice::from_ref(&plan))?;
        let mut outcomes = plan.judge(*self, inputs)?;
        inputs.is_launch_stopped(outcomes.iter())?;
        outcomes.sort_by_key(|outcome| outcome.group.judged.verdict.standing());
        let explain = |outcome: &Outcome| {
            Ok(Explained {
                functions: outcome.group.subjects.iter().map(|&subject| outcome.checked(subject)).collect(),
                stages: outcome.stages.clone(),
                finding: outcome.finding(*self, known)?,
            })
        };
        Ok((outcomes.iter().map(explain).collect::<Result<_>>()?, plan.remarks(&outcomes)))
    }
}

impl Campaign {
    /// `targets` replace those of the files.
    pub fn check(&self, lab: &Lab, files: &[UserFile], targets: &[Target], inputs: Inputs) -> Result<Vec<CheckedFile>> {
        inputs.require_source(files)?;
        self.use_lab(lab);
        self.tally().scope.seed = inputs.seed;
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
            let judge = |plan| Plan::judge(plan, bench, inputs);
            let checked: Result<Vec<_>> = if inputs.launch.is_none() {
                plans.par_iter().with_max_len(1).map(|plan| self.check_file(bench, plan, &judge(plan)?)).collect()
            } else {
                // A launch that fits no file is bad input, so nothing is recorded until it has found its kernel.
                let outcomes = plans.par_iter().with_max_len(1).map(judge).collect::<Result<Vec<_>>>()?;
                if inputs.is_launch_stopped(outcomes.iter().flatten())? {
                    self.leave_unjudged(format!("On {}, no kernel got as far as the launch.", bench.toolchain.name));
                }
                plans.par_iter().zip(&outcomes).map(|(plan, own)| self.check_file(bench, plan, own)).collect()
            };
            all.extend(checked?);
        }
        Ok(all)
    }

    fn check_file(&self, bench: Bench, plan: &Plan, outcomes: &[Outcome]) -> Result<CheckedFile> {
        // A test often has dozens of functions that fail alike, and one minimal case serves them all.
        let (mut alike, mut functions) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for outcome in outcomes {
            let (case, judged) = (&outcome.group.case, &outcome.group.judged);
            alike.entry(judged.verdict.failure().map(|_| case.signature(judged))).or_default().push(outcome);
        }
        let minimised = alike.into_par_iter().map(|(_, own)| Ok((own[0].finding(bench, &self.known)?, own)));
        for (finding, outcomes) in minimised.collect::<Result<Vec<_>>>()? {
            for outcome in outcomes {
                for &subject in &outcome.group.subjects {
                    let checked = self.record_checked(bench, plan.file, outcome, subject, finding.clone());
                    functions.push(((checked.part, subject, checked.configuration.clone()), checked));
                }
            }
        }
        functions.sort_by(|(a, _), (b, _)| a.cmp(b));
        self.progress.advance(plan.size());
        let mut compiles: Vec<_> = outcomes.iter().map(|outcome| outcome.stages.clone()).collect();
        compiles.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let checked = CheckedFile {
            compiles,
            path: plan.file.path.clone(),
            toolchain: bench.toolchain.name.clone(),
            remarks: plan.remarks(outcomes),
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
        if let Some((depth, reason)) = checked.depth() {
            self.tally().record_extent(place, depth, reason);
        }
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
