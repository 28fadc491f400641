//! Functions that come as text, without rules: a user's own, and those of the sweep.
//!
//! Legality comes first: no stage may die, what a verifier passes must translate to valid IR, and what the back end
//! emits ptxas must accept. Any refusal counts as right, unless later stages contradict it. A case that names a function
//! to run then has its meaning judged.

mod execute;
mod identity;
mod minimise;
mod miscompile;
mod refusal;
mod syntax;

pub use execute::Run;
pub use syntax::{chunks, instruction_on, items, op_on};

use crate::{
    Bench, Campaign, Case, Kind, Signature, Verdict,
    campaign::Entry,
    ledger::CaseId,
    legality,
    results::{Evidence, Finding},
    tally::Place,
};
use anyhow::Result;
use nvconform_isa::{Layer, PtxVersion, Source, Stage, Target, named};
use nvconform_toolchain::{Depth, Failure, How, Options, Unit, pattern};
use rayon::prelude::*;
use refusal::Refusal;
use serde::{Deserialize, Serialize};

/// How far apart in memory a swept op's operands lie.
pub const SLOT_BYTES: usize = 1024;

pub const OTHER_TARGET: &str = "a target or PTX version that lacks it";

named! {
    /// What else is known of a function.
    pub enum Expectation {
        Nothing = "nothing",
        /// Some stage must refuse it.
        Refusal = "refusal",
        /// ptxas takes its instruction on this target, so the back end must select it.
        Selection = "selection",
        /// It has a constant that only ptxas checks, and may rightly refuse.
        AnyConstant = "any-constant",
        /// It is valid, but for another target or version.
        OtherTarget = "other-target",
        /// Its `.aligned` instruction must not be copied.
        Convergence = "convergence",
    }
}

impl Expectation {
    /// Whether it says that a stage should refuse the function.
    pub fn allows_refusal(self) -> bool {
        matches!(self, Expectation::Refusal | Expectation::OtherTarget)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TextCase {
    /// The op or intrinsic, or else the function. It is only a label.
    pub op: String,
    pub layer: Layer,
    pub target: Target,
    pub ptx: PtxVersion,
    #[serde(default)]
    pub optimise: bool,
    #[serde(default)]
    pub short_pointers: bool,
    /// Whether MLIR's verifier is told the target.
    #[serde(default)]
    pub check_target: bool,
    pub expect: Expectation,
    #[serde(default)]
    pub declarations: Vec<String>,
    pub body: String,
    #[serde(default, skip_serializing_if = "Options::is_empty")]
    pub options: Options,
    /// Without one, only legality is judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
}

impl TextCase {
    /// With no declarations, and compiled in the plainest way.
    pub(crate) fn new(
        op: &str,
        layer: Layer,
        (target, ptx): (Target, PtxVersion),
        expect: Expectation,
        body: String,
    ) -> TextCase {
        let (optimise, short_pointers, check_target, declarations, options) = Default::default();
        TextCase {
            op: op.into(),
            layer,
            target,
            ptx,
            optimise,
            short_pointers,
            check_target,
            expect,
            declarations,
            body,
            options,
            run: None,
        }
    }

    pub(crate) fn entry(&self) -> Entry<'_> {
        Entry { case: CaseId::of_text(self), sampling: 0, label: &self.op, refusable: self.expect.allows_refusal() }
    }

    pub fn unit(&self) -> Unit {
        // A function with the generated name, and nothing beside it, can share a batch.
        let generated = ["llvm.func ptx_kernelcc @kernel(", "define ptx_kernel void @kernel("]
            .iter()
            .any(|start| self.body.starts_with(start));
        let whole = !generated
            || !self.options.is_empty()
            || self.body.matches("\n}").count() != 1
            || self.declarations.iter().any(|line| line.contains('\n'));
        let source =
            Source { layer: self.layer, declarations: self.declarations.clone(), body: self.body.clone(), whole };
        let Self { optimise, short_pointers, check_target, .. } = *self;
        let options = self.options.clone();
        Unit {
            optimise,
            short_pointers,
            options,
            check_target,
            round_trip: true,
            ..Unit::new(source, self.target, self.ptx)
        }
    }
}

#[derive(Clone)]
pub struct TextJudged {
    pub verdict: Verdict,
    /// The way that the verdict is about.
    pub unit: Unit,
    pub ir: Option<String>,
    /// The IR after `opt`, for a whole source.
    pub optimised: Option<String>,
    pub ptx: Option<String>,
    pub fresh: bool,
    /// Whether no tool was given it, so that the verdict says nothing about its code.
    pub is_untried: bool,
    pub timed_out: bool,
    /// Whether its MLIR was seen to print and parse back, so that its parts need not be tried for that again.
    pub round_trips: bool,
}

impl TextJudged {
    /// With nothing that a tool made.
    pub fn new(unit: Unit, verdict: Verdict) -> TextJudged {
        TextJudged {
            verdict,
            unit,
            ir: None,
            optimised: None,
            ptx: None,
            fresh: false,
            is_untried: true,
            timed_out: false,
            round_trips: false,
        }
    }
}

pub fn misprinted(how: String) -> Verdict {
    Verdict::fail(Kind::WrongCode, Stage::MlirVerify, "its printed form does not parse back", Stage::MlirVerify, how)
}

pub fn aligned_instructions(ptx: &str) -> usize {
    ptx.matches(".aligned").count()
}

fn judge(expect: Expectation, unit: &Unit, ptx: Option<&str>, failure: Option<&Failure>) -> Verdict {
    // MLIR knows nothing of a call, so that is LLVM's to verify.
    let only_calls =
        unit.source.body.contains("call_intrinsic") && !pattern!(r#"[ "]nvvm\."#).is_match(&unit.source.body);
    let verifier = if only_calls { Stage::LlvmVerify } else { unit.source.layer.verifier() };
    let Some(failure @ &Failure { stage, how, ref message }) = failure else {
        return match expect {
            Expectation::Refusal => Verdict::fail(
                Kind::VerifierHole,
                verifier,
                if only_calls { "an immediate outside its range" } else { "an error that its test expects" },
                Stage::Ptxas,
                "every stage takes it",
            ),
            Expectation::Convergence if ptx.is_some_and(|ptx| aligned_instructions(ptx) > 1) => {
                let rule = "an .aligned instruction is copied into divergent branches";
                Verdict::fail(Kind::WrongCode, Stage::Opt, rule, Stage::Llc, "the PTX has it more than once")
            }
            _ => Verdict::Pass(Stage::Ptxas),
        };
    };
    match (how, stage) {
        _ if let Some(verdict) = legality::death(failure) => verdict,
        // Only the parser points into the text. What does not parse was never verified.
        (_, Stage::LlvmVerify) if pattern!(r"input\.ll:\d+:\d+: error").is_match(message) => {
            Verdict::Inconclusive(format!("the toolchain cannot read the IR: {}", legality::gist(message)))
        }
        (How::InvalidIr, _) if only_calls => Verdict::Refused(verifier, message.clone()),
        (How::InvalidIr, _) => {
            Verdict::fail(Kind::VerifierHole, verifier, "operands that translate to invalid IR", stage, message)
        }
        (_, Stage::Lower | Stage::Translate) if expect != Expectation::Refusal => Verdict::declined(stage, message),
        (_, Stage::Ptxas) if expect == Expectation::AnyConstant && message.contains("value '") => {
            Verdict::Refused(stage, message.clone())
        }
        (_, Stage::Ptxas) if verifier != Stage::Ptxas => Verdict::fail(
            Kind::InvalidPtx,
            if unit.lower { Stage::Lower } else { Stage::Llc },
            if expect == Expectation::OtherTarget { OTHER_TARGET } else { "a form that LLVM accepts" },
            stage,
            message,
        ),
        (_, Stage::Llc) if expect == Expectation::Selection => {
            Verdict::fail(Kind::OverStrict, stage, "a target that ptxas accepts, for a form", stage, message)
        }
        _ => Verdict::Refused(stage, message.clone()),
    }
}

impl Bench<'_> {
    pub(crate) fn judge_texts(&self, cases: &[TextCase]) -> Result<Vec<TextJudged>> {
        let mut judged = self.judge_units(cases.iter().map(|case| (case.expect, case.unit())).collect())?;
        cases.par_iter().zip(&mut judged).try_for_each(|(case, judged)| self.judge_run(case, judged))?;
        Ok(judged)
    }

    /// One case. The round trip takes two more runs of a slow tool, so it is left out where it is known to go well.
    pub(crate) fn judge_text(&self, case: &TextCase, round_trip: bool) -> Result<TextJudged> {
        let unit = Unit { round_trip, doomed: case.expect == Expectation::Refusal, ..case.unit() };
        Ok(self.judge_units(vec![(case.expect, unit)])?.remove(0))
    }

    pub(crate) fn judge_units(&self, units: Vec<(Expectation, Unit)>) -> Result<Vec<TextJudged>> {
        let mut judged = self.judge_once(&units)?;
        // Some ops exist only as inline PTX, which the direct translation declines.
        let declined = |judged: &TextJudged| matches!(judged.verdict, Verdict::Declined(Stage::Translate, _));
        self.retry(
            &units,
            &mut judged,
            declined,
            |unit| Unit { lower: true, ..unit },
            |first, again| {
                *first = TextJudged { fresh: first.fresh | again.fresh, ..again };
            },
        )?;
        // A target that the verifier refuses is wrongly refused if, not being told, the back end and ptxas take it.
        let refused = |judged: &TextJudged| {
            judged.unit.check_target
                && !judged.unit.doomed
                && matches!(judged.verdict, Verdict::Refused(Stage::MlirVerify, _))
        };
        let unexpected: Vec<_> = units
            .iter()
            .map(|(expect, unit)| {
                (Expectation::Nothing, Unit { check_target: *expect == Expectation::Refusal, ..unit.clone() })
            })
            .collect();
        self.retry(
            &unexpected,
            &mut judged,
            refused,
            |unit| unit,
            |first, again| {
                if let (Verdict::Refused(stage, message), Verdict::Pass(_)) = (&first.verdict, &again.verdict) {
                    first.verdict = Verdict::fail(
                        Kind::OverStrict,
                        *stage,
                        "a target that llc and ptxas accept, for a form",
                        *stage,
                        message,
                    );
                    first.ptx = again.ptx;
                }
            },
        )?;
        Ok(judged)
    }

    fn retry(
        &self,
        units: &[(Expectation, Unit)],
        judged: &mut [TextJudged],
        applies: impl Fn(&TextJudged) -> bool,
        change: impl Fn(Unit) -> Unit,
        keep: impl Fn(&mut TextJudged, TextJudged),
    ) -> Result<()> {
        let chosen = units.iter().zip(judged).filter(|(_, judged)| applies(judged));
        let (units, firsts): (Vec<_>, Vec<_>) =
            chosen.map(|((expect, unit), judged)| ((*expect, change(unit.clone())), judged)).unzip();
        firsts.into_iter().zip(self.judge_once(&units)?).for_each(|(first, again)| keep(first, again));
        Ok(())
    }

    /// Why the toolchain cannot be given the unit, whose target must have been learnt.
    fn obstacle(&self, unit: &Unit) -> Result<Option<Verdict>> {
        Ok(match self.toolchain.lacks_for(unit) {
            _ if unit.source.layer == Layer::Ptx => None,
            Some(missing) => Some(missing.into()),
            None if !self.toolchain.has_target(unit.target, unit.version) => {
                Some(Verdict::Unsupported(format!("the toolchain lacks {} at PTX {}", unit.target, unit.version)))
            }
            None => self.toolchain.refuses_options(unit)?.map(Verdict::Unsupported),
        })
    }

    /// The verdict where ptxas's refusal of what the back end emitted says nothing against the back end.
    fn excuse(&self, unit: &Unit, ptx: Option<&str>, failure: &Failure) -> Result<Option<Verdict>> {
        if !self.ptxas.knows(unit.target, unit.version)? {
            return Ok(Some(Verdict::NotRun(format!("ptxas lacks {} at PTX {}", unit.target, unit.version))));
        }
        let Some(ptx) = ptx.filter(|_| unit.source.whole && failure.how == How::Refused) else { return Ok(None) };
        // LLVM takes an intrinsic that it does not know for a function that another module defines.
        if let Some(unknown) = pattern!(r"(?m)^\.extern \.func .*\b(llvm\.[\w.]+)").captures(ptx) {
            return Ok(Some(Verdict::Unsupported(format!("the toolchain lacks {}", &unknown[1]))));
        }
        let is_too_narrow = ptx.contains("\n.address_size 32") && !self.ptxas.has_32_bit_addresses()?;
        // For OpenCL the back end marks no function as external, and leaves it to that driver to link them.
        let is_unlinked = ptx.contains("texmode_independent") && failure.message.contains("Unresolved extern");
        let refusal = Refusal { ptx, message: &failure.message };
        Ok(match () {
            _ if is_too_narrow || is_unlinked => Some(Verdict::Pass(Stage::Llc)),
            _ if refusal.is_authors_fault(&unit.source.text()) => {
                Some(Verdict::Refused(Stage::Ptxas, failure.message.clone()))
            }
            _ => None,
        })
    }

    fn judge_once(&self, units: &[(Expectation, Unit)]) -> Result<Vec<TextJudged>> {
        let compiles = |unit: &Unit| unit.source.layer != Layer::Ptx;
        let usable = units
            .iter()
            .map(|(_, unit)| unit)
            .filter(|unit| compiles(unit) && self.toolchain.lacks_for(unit).is_none());
        self.toolchain.learn_targets(usable.map(|unit| (unit.target, unit.version)))?;
        let obstacles: Vec<_> = units.iter().map(|(_, unit)| self.obstacle(unit)).collect::<Result<_>>()?;
        let ready = || units.iter().zip(&obstacles).filter(|(_, own)| own.is_none()).map(|((_, unit), _)| unit);
        let mut built = self.build(&ready().filter(|unit| compiles(unit)).cloned().collect::<Vec<_>>())?.into_iter();
        let given: Vec<_> = ready().filter(|unit| !compiles(unit)).map(|unit| unit.source.text()).collect();
        let mut assembled =
            self.ptxas.assemble(&given.iter().map(String::as_str).collect::<Vec<_>>(), Depth::Assemble)?.into_iter();

        let mut one = |((expect, unit), obstacle): (&(Expectation, Unit), &Option<Verdict>)| {
            if let Some(verdict) = obstacle.clone() {
                return Ok(TextJudged::new(unit.clone(), verdict));
            }
            let mut judged = TextJudged::new(unit.clone(), Verdict::Pass(Stage::Ptxas));
            let (failure, misprint) = if compiles(unit) {
                let (compiled, failure) = built.next().expect("each unit has an answer");
                (judged.ir, judged.ptx, judged.fresh) = (compiled.ir, compiled.ptx.ok(), compiled.fresh);
                judged.optimised = compiled.optimised;
                (failure, compiled.misprint)
            } else {
                (assembled.next().expect("each module has an answer").err(), None)
            };
            (judged.is_untried, judged.timed_out) = (false, failure.as_ref().is_some_and(|own| own.how == How::Hung));
            let is_verified = failure.as_ref().is_none_or(|own| own.stage > Stage::MlirVerify);
            judged.round_trips = unit.round_trip && !unit.doomed && is_verified && misprint.is_none();
            let excuse = match &failure {
                Some(failure) if failure.stage == Stage::Ptxas => self.excuse(unit, judged.ptx.as_deref(), failure)?,
                _ => None,
            };
            let verdict = excuse.unwrap_or_else(|| judge(*expect, unit, judged.ptx.as_deref(), failure.as_ref()));
            judged.verdict = match (verdict, misprint) {
                (Verdict::Pass(_), Some(misprint)) => misprinted(misprint),
                (verdict, _) => verdict,
            };
            Ok(judged)
        };
        units.iter().zip(&obstacles).map(&mut one).collect()
    }

    pub(crate) fn describe_text(&self, signature: Signature, case: &TextCase, judged: &TextJudged) -> Result<Finding> {
        let evidence = Evidence {
            ir: judged.ir.clone(),
            ptx: judged.ptx.clone(),
            ..judged.verdict.failure().map(Evidence::of).unwrap_or_default()
        };
        let mut finding =
            Finding { count: 1, ..Finding::new(signature, &self.toolchain.name, Case::Text(case.clone()), evidence) };
        self.add_recipe(&mut finding, &judged.unit).map(|()| finding)
    }
}

impl Campaign {
    /// `fresh` says whether a compiler was given it.
    pub(crate) fn record_text(&self, place: Place, verdict: &Verdict, fresh: bool) {
        self.tally().totals.kernels += u64::from(fresh);
        self.tally().record(place, verdict, || place.form.into());
    }
}
