//! Gives each function of a module its verdict on legality, in as few runs of the tools as it can.
//!
//! The module is compiled whole. Only if that fails is it cut up, and a subject is blamed only if it fails alone.

use super::{
    configuration::{Configuration, Request},
    module::{Module, Role},
};
use crate::{
    Bench, Kind, Verdict,
    text::{Expectation, TextCase, TextJudged},
};
use anyhow::Result;
use nvconform_isa::Stage;
use nvconform_ptx::Module as PtxModule;
use nvconform_toolchain::pattern;
use rayon::prelude::*;
use std::collections::HashSet;

/// So few subjects are cheaper to try one by one than to halve.
const FEW: usize = 4;

/// Subjects that were compiled together, and so share their verdict and each stage's text.
#[derive(Clone)]
pub struct Group {
    pub subjects: Vec<usize>,
    pub configuration: Configuration,
    pub case: TextCase,
    pub judged: TextJudged,
}

impl Group {
    fn passes(&self) -> bool {
        matches!(self.judged.verdict, Verdict::Pass(_))
    }

    /// Whether smaller parts could tell no more. Where one function needed lowering, the direct translation of the
    /// others is still untested.
    fn is_final(&self) -> bool {
        (self.passes() && !self.judged.unit.lower) || self.subjects.len() <= 1 || self.judged.is_untried
    }

    /// The stage that did not take it.
    fn stopped_at(&self) -> Option<Stage> {
        match &self.judged.verdict {
            Verdict::Refused(stage, _) => Some(*stage),
            verdict => verdict.failure().map(|fail| fail.seen),
        }
    }

    /// The words of the tool's complaint, and the functions that have the lines of PTX which it points to.
    fn named(&self) -> HashSet<&str> {
        let message = match &self.judged.verdict {
            Verdict::Refused(_, message) => message,
            verdict => verdict.failure().map_or("", |fail| &fail.message),
        };
        let module = PtxModule::parse(self.judged.ptx.as_deref().unwrap_or_default());
        let owner = |found: regex::Captures| {
            let line: u32 = found[1].parse().ok()?;
            module.items.iter().rfind(|item| item.line <= line).map(|item| item.name())
        };
        let words =
            pattern!(r"(?:function:? '?|@)([$.\w]+)").captures_iter(message).map(|found| found.extract::<1>().1[0]);
        words.chain(pattern!(r"\bline (\d+)").captures_iter(message).filter_map(owner)).collect()
    }
}

/// The functions of LLVM IR or generic MLIR, with a linkage that obliges a compiler to emit them.
fn exported(functions: &str) -> String {
    let in_ir = pattern!(r"(?m)^(\s*define) (?:internal|private|linkonce|linkonce_odr|available_externally) ");
    let in_mlir = pattern!(r"#llvm\.linkage<(?:internal|private|linkonce|linkonce_odr|available_externally)>");
    in_mlir.replace_all(&in_ir.replace_all(functions, "$1 "), "#llvm.linkage<external>").into_owned()
}

#[derive(Clone, Copy)]
pub struct Narrowing<'a> {
    bench: Bench<'a>,
    module: &'a Module,
    request: &'a Request,
    /// Whether the subjects are given external linkage.
    exports: bool,
    /// Whether it is still to be seen that MLIR's printed form parses back.
    round_trip: bool,
}

impl<'a> Narrowing<'a> {
    /// The groups in which the module's listed subjects end up, and those of any other subject that is to blame.
    pub fn judge(bench: Bench<'a>, module: &'a Module, request: &'a Request) -> Result<Vec<Group>> {
        let narrowing = Narrowing { bench, module, request, exports: false, round_trip: true };
        let whole = narrowing.first_suitable(&module.subjects())?;
        let narrowing = narrowing.after(&whole);
        let mut groups = narrowing.globals_first(whole)?;
        let dropped: Vec<_> = groups.iter_mut().flat_map(|group| narrowing.take_dropped(group)).collect();
        if !dropped.is_empty() {
            let exporting = Narrowing { exports: true, ..narrowing };
            groups.extend(exporting.narrow(exporting.first_suitable(&dropped)?)?);
        }
        narrowing.keep_reported(&mut groups);
        Ok(groups)
    }

    /// For parts of the group, or the same in another configuration.
    fn after(&self, group: &Group) -> Narrowing<'a> {
        Narrowing { round_trip: self.round_trip && !group.judged.round_trips, ..*self }
    }

    fn compile(&self, subjects: &[usize], configuration: &Configuration) -> Result<Group> {
        let mut case = configuration.case(self.module, subjects);
        if self.exports {
            case.body = exported(&case.body);
        }
        let judged = match self.module.settled.clone() {
            Some(verdict) => TextJudged::new(case.unit(), verdict),
            None => self.bench.judge_text(&case, self.round_trip)?,
        };
        Ok(Group { subjects: subjects.into(), configuration: configuration.clone(), case, judged })
    }

    /// Whether another target or version could be what the code is meant for.
    fn may_not_suit(&self, group: &Group) -> bool {
        let is_expected = self.request.must_fail || self.module.expect == Expectation::Refusal;
        !is_expected
            && !group.judged.is_untried
            && match &group.judged.verdict {
                Verdict::Refused(Stage::MlirVerify, message) => message.contains("sm_"),
                Verdict::Refused(stage, _) => *stage >= Stage::Llc,
                // A defect on a target that the file never asked for is none of its concern.
                Verdict::Fail(fail) => {
                    self.request.is_guess && matches!(fail.symptom.kind, Kind::InvalidPtx | Kind::OverStrict)
                }
                _ => false,
            }
    }

    /// The subjects in the first configuration that suits them.
    fn first_suitable(&self, subjects: &[usize]) -> Result<Group> {
        let mut best = self.compile(subjects, &self.request.configurations[0])?;
        for configuration in &self.request.configurations[1..] {
            if !self.may_not_suit(&best) {
                break;
            }
            let mut next = self.after(&best).compile(subjects, configuration)?;
            next.judged.round_trips |= best.judged.round_trips;
            // Where none suits, the one on which it gets furthest is the likeliest to be meant.
            let tells_more = self.request.is_guess && subjects.len() == 1 && next.stopped_at() > best.stopped_at();
            if next.passes() || tells_more {
                best = next;
            }
        }
        Ok(best)
    }

    /// A bad preamble or global would make all that needs it fail too, so these are judged before the functions.
    fn globals_first(&self, mut whole: Group) -> Result<Vec<Group>> {
        let (module, mut groups) = (self.module, Vec::new());
        let stands_alone =
            |own: usize| module.needed_by(&[own]).iter().all(|&item| module.role(item) != Role::Function);
        for role in [Role::Preamble, Role::Global] {
            if whole.is_final() || whole.passes() {
                break;
            }
            let (early, mut rest): (Vec<_>, Vec<_>) =
                whole.subjects.iter().partition(|&&own| module.role(own) == role && stands_alone(own));
            if early.is_empty() || rest.is_empty() {
                continue;
            }
            let judged = self.narrow(self.first_suitable(&early)?)?;
            let mut blocked = Vec::new();
            for culprit in judged.iter().filter(|group| !group.passes()) {
                let needs_it = |&mut own: &mut usize| module.needed_by(&[own]).contains(&culprit.subjects[0]);
                let mut group = Group { subjects: rest.extract_if(.., needs_it).collect(), ..culprit.clone() };
                if culprit.judged.verdict.failure().is_some() {
                    let name = module.name(culprit.subjects[0]);
                    group.judged.verdict = Verdict::NotRun(format!("it needs {name}, which fails by itself"));
                }
                blocked.push(group);
            }
            let is_explained = !blocked.is_empty();
            groups.extend(judged.into_iter().chain(blocked));
            if rest.is_empty() {
                return Ok(groups);
            }
            whole = if is_explained { self.first_suitable(&rest)? } else { Group { subjects: rest, ..whole } };
        }
        groups.extend(self.narrow(whole)?);
        Ok(groups)
    }

    fn narrow(&self, mut group: Group) -> Result<Vec<Group>> {
        if group.is_final() {
            return Ok(vec![group]);
        }
        let names = group.named();
        let (alone, rest): (Vec<usize>, Vec<usize>) = group
            .subjects
            .iter()
            .partition(|&&own| group.subjects.len() <= FEW || names.contains(self.module.name(own)));
        let parts: Vec<_> = alone.chunks(1).chain(rest.chunks(rest.len().div_ceil(2).max(1))).collect();
        let judge = |part: &&[usize]| match part {
            [_] => self.first_suitable(part).map(|group| vec![group]),
            _ => self.narrow(self.compile(part, &self.request.configurations[0])?),
        };
        let mut groups: Vec<_> =
            parts.par_iter().map(judge).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        // Parts may need different targets or routes, or less time than the whole. Anything else needs explaining.
        let is_plain = |own: &Group| own.passes() && own.configuration == group.configuration;
        if !group.passes() && !group.judged.timed_out && groups.iter().all(is_plain) {
            let first = self.module.listed().into_iter().find(|own| group.subjects.contains(own));
            let first = first.unwrap_or(group.subjects[0]);
            groups.iter_mut().for_each(|own| own.subjects.retain(|&own| own != first));
            group.subjects = vec![first];
            // A test may well expect a refusal that takes several functions.
            if !(self.request.must_fail && matches!(group.judged.verdict, Verdict::Refused(..))) {
                let reason = format!("it passes alone, but with the others the verdict is: {}", group.judged.verdict);
                group.judged.verdict = Verdict::Inconclusive(reason);
            }
            groups.push(group);
        }
        Ok(groups)
    }

    /// Takes out the functions that the compiler dropped as unused, and so has not been tested on. One whose name PTX
    /// cannot spell is renamed, which only works while it is internal.
    fn take_dropped(&self, group: &mut Group) -> Vec<usize> {
        let Some(ptx) = group.judged.ptx.as_deref().filter(|_| group.passes()) else { return Vec::new() };
        let emitted: HashSet<_> = PtxModule::parse(ptx).functions().map(|function| function.name()).collect();
        let is_dropped = |&mut own: &mut usize| {
            let (name, text) = (self.module.name(own), self.module.text(own));
            self.module.role(own) == Role::Function
                && !emitted.contains(name)
                && pattern!(r"^[a-zA-Z_$][$\w]*$").is_match(name)
                && exported(text) != text
        };
        group.subjects.extract_if(.., is_dropped).collect()
    }

    /// A subject that is not listed is reported only if it fails, and not just for a function that it names.
    fn keep_reported(&self, groups: &mut Vec<Group>) {
        let listed: HashSet<_> = self.module.listed().into_iter().collect();
        let failing = groups.iter().filter(|group| !group.passes()).flat_map(|group| group.subjects.clone());
        let functions: Vec<_> = failing.filter(|&own| self.module.role(own) == Role::Function).collect();
        for group in groups.iter_mut() {
            let is_blamed = group.subjects.len() == 1 && !group.passes() && {
                let needed = self.module.needed_by(&group.subjects);
                !functions.iter().any(|function| needed.contains(function))
            };
            group.subjects.retain(|own| is_blamed || listed.contains(own));
        }
        groups.retain(|group| !group.subjects.is_empty());
    }
}
