//! What is to be done with one file on one toolchain.

use super::{
    Stages, UserFile,
    configuration::Request,
    execute::Inputs,
    llvm, mlir,
    module::Module,
    narrow::{Group, Narrowing},
    ptx,
    run_lines::{Remark, RunLines},
};
use crate::{
    Bench, Kind, Verdict,
    ledger::{CaseId, Fate},
    text::Expectation,
};
use anyhow::{Context, Result};
use nvconform_isa::{Layer, Stage, Target};
use nvconform_oracle::Extent;
use rayon::prelude::*;
use std::sync::Arc;

/// A module of the file, with the configurations that it is compiled in.
pub struct Part {
    /// Its place in the file.
    pub index: usize,
    pub module: Module,
    pub requests: Vec<Request>,
    /// The hash of the file's text and of the module's place in it.
    pub source: CaseId,
}

pub struct Plan<'a> {
    pub file: &'a UserFile,
    pub parts: Vec<Part>,
    pub lines: RunLines,
}

/// A group with what it is a part of.
pub struct Outcome<'a> {
    pub part: &'a Part,
    pub request: &'a Request,
    pub group: Group,
    /// Whether a refusal is no surprise.
    pub refusable: bool,
    /// How far the evidence goes for each subject whose meaning was asked for.
    pub extents: Vec<(usize, Extent)>,
    /// The subject that the launch is for. The user has asked for its run, so without one it has no verdict.
    pub launched: Option<usize>,
    /// Outcomes that come from one compile share them.
    pub stages: Arc<Stages>,
}

impl Outcome<'_> {
    /// `None` for a failure.
    pub fn fate(&self, subject: usize) -> Option<Fate> {
        match self.verdict(subject) {
            // A translator that declines an op refuses it too, as far as a `not` is concerned.
            Verdict::Declined(..) if self.request.must_fail => Some(Fate::Refused),
            ref verdict => verdict.fate(self.refusable),
        }
    }
}

impl<'a> Plan<'a> {
    /// `targets` replace those of the file.
    pub fn new(bench: Bench, file: &'a UserFile, targets: &[Target]) -> Result<Plan<'a>> {
        let nothing = |sentence: String| {
            Ok(Plan {
                file,
                parts: Vec::new(),
                lines: RunLines { remarks: vec![Remark::gap(sentence)], ..RunLines::default() },
            })
        };
        let text = match file.text(bench.toolchain)? {
            Ok(text) => text,
            Err(reason) => return nothing(format!("It cannot be read: {reason}.")),
        };
        let mut lines = RunLines::of(&text, file.layer);
        if lines.followed.is_empty() && lines.unstated.short_pointers && !bench.toolchain.has_short_pointers() {
            lines.unstated.short_pointers = false;
            let sentence = "Its data layout has short pointers, which the toolchain lacks, so it is compiled without.";
            lines.remarks.push(Remark::gap(sentence));
        }
        let modules = match file.layer {
            Layer::Mlir => mlir::modules(bench, &text)?,
            Layer::Llvm => {
                let respelt = bench.respelt(&text)?;
                let sentence = "The toolchain cannot read its floats, so they are written in the older way.";
                lines.remarks.extend(respelt.is_some().then(|| Remark::note(sentence)));
                vec![llvm::module(respelt.as_deref().unwrap_or(&text))]
            }
            Layer::Ptx => vec![ptx::module(&text)],
        };
        let (mut parts, hash) = (Vec::new(), CaseId::of_parts(&[&text]));
        for (index, module) in modules.into_iter().enumerate().filter(|(_, own)| !own.listed().is_empty()) {
            let requests = Request::all(bench.toolchain, &lines, &module, targets)?;
            parts.push(Part { index, module, requests, source: CaseId::of_parts(&[&hash, &index]) });
        }
        if parts.is_empty() {
            return nothing("It has no function with a body, and no global.".into());
        }
        Ok(Plan { file, parts, lines })
    }

    /// How many verdicts it will give, unless a global is to blame.
    pub fn size(&self) -> usize {
        self.parts.iter().map(|part| part.module.listed().len() * part.requests.len()).sum()
    }

    pub fn judge<'p>(&'p self, bench: Bench, inputs: Inputs) -> Result<Vec<Outcome<'p>>> {
        let pairs: Vec<_> =
            self.parts.iter().flat_map(|part| part.requests.iter().map(move |own| (part, own))).collect();
        let narrow = |(part, request): (&'p Part, &'p Request)| {
            let groups = Narrowing::judge(bench, &part.module, request)?;
            Ok(groups.into_iter().map(|group| (part, request, group)).collect::<Vec<_>>())
        };
        let groups: Vec<_> =
            pairs.into_par_iter().map(narrow).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        let folder = Stages::folder_of(&self.file.path, &bench.toolchain.name);
        let execute = |(index, (part, request, group)): (usize, (_, _, Group))| {
            let stages = Stages::of(&group.judged).placed(&folder, index + 1, group.configuration.target);
            self.outcome(part, request, group).executed(bench, inputs, stages)
        };
        let executed = groups.into_par_iter().enumerate().map(execute).collect::<Result<Vec<_>>>();
        Ok(executed.with_context(|| format!("in {}", self.file.path.display()))?.into_iter().flatten().collect())
    }

    fn outcome<'p>(&self, part: &'p Part, request: &'p Request, mut group: Group) -> Outcome<'p> {
        let verdict = &mut group.judged.verdict;
        let never_came = part.module.expect == Expectation::Refusal
            && verdict
                .failure()
                .is_some_and(|fail| (fail.symptom.kind, fail.seen) == (Kind::VerifierHole, Stage::Ptxas));
        if never_came && self.lines.skips_passes {
            *verdict = Verdict::Unsupported("its expected error may come from a pass that is not run".into());
        }
        // A test of some other tool, which nobody named, does not claim that its code compiles.
        let is_unclaimed = self.lines.follows_none && !self.file.is_named;
        if let (Verdict::Inconclusive(reason), true) = (&verdict, is_unclaimed) {
            *verdict = Verdict::Unsupported(reason.clone());
        }
        let refusable = request.must_fail || is_unclaimed || part.module.expected_errors.account_for(verdict);
        Outcome { part, request, group, refusable, extents: Vec::new(), launched: None, stages: Arc::default() }
    }

    /// Those on the file, and those on how it turned out.
    pub fn remarks(&self, outcomes: &[Outcome]) -> Vec<Remark> {
        let mut remarks = self.lines.remarks.clone();
        for Outcome { request, group, .. } in outcomes {
            let (asked, mut said) = (&request.configurations[0], Vec::new());
            if !request.is_guess && group.configuration != *asked {
                said.push(format!(
                    "llc's own default, {asked}, does not take all of it, so some is judged on another."
                ));
            }
            if matches!(group.judged.verdict, Verdict::Pass(Stage::Llc)) {
                said.push(
                    "What passes up to llc is not assembled: ptxas has no 32-bit addresses, and links no OpenCL."
                        .into(),
                );
            }
            for remark in said.into_iter().map(Remark::note) {
                remarks.extend((!remarks.contains(&remark)).then_some(remark));
            }
        }
        remarks
    }
}
