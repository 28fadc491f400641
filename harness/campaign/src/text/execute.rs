//! The meaning of functions that come as text. The reference is the IR core on the input, or for MLIR on its translation.

use super::{Expectation, TextCase, TextJudged};
use crate::{Bench, Kind, Verdict};
use anyhow::Result;
use nvconform_ir::{Dialect, Entry, Layout, Module};
use nvconform_isa::{Invocation, Layer, PtxVersion, Stage, Target};
use nvconform_oracle::{Data, Difference, Extent, Judgement, Texts};
use nvconform_toolchain::{Compiled, Flag, Unit, pattern};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The function of a case whose meaning is judged, and on what.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub function: String,
    /// That of the data sets which are drawn where there is no launch.
    #[serde(default)]
    pub seed: u32,
    /// Whether requests to the asynchronous units are compared, and not performed.
    #[serde(default)]
    pub only_requests: bool,
    pub launch: Option<Invocation>,
    /// While a case shrinks, the steps after which a candidate is taken to have lost the way out of a loop.
    #[serde(skip)]
    pub most_steps: Option<u64>,
}

impl Run {
    pub(super) fn data(&self) -> Data<'_> {
        self.launch
            .as_ref()
            .map_or(Data::Drawn { seed: self.seed.into() }, |launch| Data::Given(launch, self.only_requests))
    }
}

/// What a flag of `opt` or `llc` allows a float operation, as the function attribute that allows the same.
fn as_attribute(flag: &Flag) -> Option<(&str, &str)> {
    let value = flag.value().unwrap_or("true");
    let is_off = ["0", "false"].contains(&value);
    match flag.name() {
        "fp-contract" => (value == "fast").then_some(("fp-contract", "true")),
        "nvptx-fma-level" => Some(("fp-contract", value)),
        "nvptx-prec-divf32" => ["0", "1"].contains(&value).then_some(("approx-func-fp-math", "true")),
        "nvptx-prec-sqrtf32" => is_off.then_some(("approx-func-fp-math", "true")),
        "nvptx-allow-ftz-atomics" => (!is_off).then_some(("denormal-fp-math-f32", "dynamic")),
        name => Some((name.strip_prefix("enable-").unwrap_or(name), value)),
    }
}

/// A module with all that it takes to launch some of its functions.
pub(crate) struct Harnessed {
    pub case: TextCase,
    pub entries: Vec<Result<Entry, String>>,
}

impl TextCase {
    /// The same configuration for another text, which is IR.
    pub(crate) fn with_ir(&self, text: String) -> TextCase {
        TextCase { layer: Layer::Llvm, check_target: false, declarations: Vec::new(), body: text, ..self.clone() }
    }

    fn dialect(&self) -> Dialect {
        let flags = || self.options.opt.iter().chain(&self.options.llc);
        // An `opt` need not know the chip, and then answers for it with zero.
        let is_plain = !self.optimise && flags().all(|flag| !flag.name().starts_with("nvvm-reflect"));
        let chip = is_plain.then_some(self.target.chip());
        let mut dialect =
            Dialect { layout: Layout { short_pointers: self.short_pointers }, chip, ..Dialect::default() };
        for (name, value) in flags().filter_map(as_attribute) {
            dialect.environment.set(name, value);
        }
        dialect
    }

    /// `ir` is the case's own text, or its translation.
    pub(super) fn harnessed(&self, ir: &str, functions: &[&str]) -> Harnessed {
        let (text, entries) = Module::read(ir).harness(functions, self.dialect().layout);
        Harnessed {
            case: text.map_or_else(
                || if self.layer == Layer::Llvm { self.clone() } else { self.with_ir(ir.into()) },
                |text| self.with_ir(text),
            ),
            entries,
        }
    }

    /// It is compiled alone, so that its kernels keep their names.
    pub(super) fn whole_unit(&self) -> Unit {
        let mut unit = self.unit();
        unit.source.whole = true;
        unit
    }
}

impl Harnessed {
    /// `inline` is the translation of the same MLIR after `convert-nvvm-to-llvm`.
    pub fn judge(&self, compiled: &Compiled, inline: Option<&Harnessed>, data: Data) -> Vec<Judgement> {
        let not_run = |reason: &str| Judgement::Sound(Extent::Compiled(reason.into()));
        let ptx = match &compiled.ptx {
            Ok(ptx) => nvconform_ptx::Module::parse(ptx),
            Err(failure) => {
                let reason = format!(
                    "{} does not take a kernel around it: {}",
                    failure.stage,
                    crate::legality::gist(&failure.message)
                );
                return self.entries.iter().map(|_| not_run(&reason)).collect();
            }
        };
        let read = |case: &TextCase| Module::read(&case.unit().source.text());
        let inline = inline.map(|own| (Stage::Lower, read(&own.case)));
        let later: Vec<_> = inline
            .into_iter()
            .chain(compiled.optimised.as_deref().map(|text| (Stage::Opt, Module::read(text))))
            .collect();
        let (input, has_memory_model) = (&read(&self.case), self.case.target.chip() >= 70);
        let texts = Texts {
            input,
            later: &later,
            ptx: &ptx,
            dialect: self.case.dialect(),
            has_memory_model,
            is_optimised: self.case.optimise,
            most_steps: self.case.run.as_ref().and_then(|run| run.most_steps),
        };
        self.entries
            .par_iter()
            .map(|entry| entry.as_ref().map_or_else(|reason| not_run(reason), |entry| texts.judge(entry, data)))
            .collect()
    }
}

impl From<&Difference> for Verdict {
    fn from(Difference { stage, rule, message, line, .. }: &Difference) -> Verdict {
        let mut verdict = Verdict::fail(Kind::WrongCode, *stage, rule, Stage::Emulator, message);
        if let Verdict::Fail(fail) = &mut verdict {
            fail.lines.ptx = *line;
        }
        verdict
    }
}

/// Functions that were executed together.
pub(crate) struct Executed {
    pub judgements: Vec<Judgement>,
    /// The IR that their meaning starts at.
    pub ir: String,
    /// What ran, with the kernels around them.
    pub compiled: Option<(Harnessed, Compiled)>,
}

impl Bench<'_> {
    /// The IR that the meaning of a legal case starts at, and for MLIR that of the inline route if it is another.
    fn starting_points(
        &self,
        case: &TextCase,
        judged: &TextJudged,
    ) -> Result<Result<(String, Option<String>), &'static str>> {
        let text = case.unit().source.text();
        Ok(match case.layer {
            Layer::Ptx => Err("PTX has no earlier form to be compared with"),
            _ if !case.options.triple_for(&text).is_64_bit() => Err("the emulator has no 32-bit addresses"),
            Layer::Llvm => Ok((text, None)),
            Layer::Mlir => {
                let unit = |lower| Unit { lower, round_trip: false, ..case.whole_unit() };
                let direct = match &judged.ir {
                    Some(ir) if judged.unit.source.whole => Some(ir.clone()),
                    _ => self.toolchain.compile(&[unit(judged.unit.lower)])?.remove(0).ir,
                };
                let has_other_route =
                    !judged.unit.lower && text.contains("nvvm.") && self.toolchain.lacks_for(&unit(true)).is_none();
                let inline = if has_other_route { self.toolchain.compile(&[unit(true)])?.remove(0).ir } else { None };
                let inline = inline.filter(|inline| Some(inline) != direct.as_ref());
                direct.map(|direct| (direct, inline)).ok_or("the toolchain does not show its translation")
            }
        })
    }

    /// Executes functions of a case that every stage has taken.
    pub(crate) fn execute(
        &self,
        case: &TextCase,
        judged: &TextJudged,
        functions: &[&str],
        data: Data,
    ) -> Result<Executed> {
        let (ir, inline) = match self.starting_points(case, judged)? {
            Ok(points) => points,
            Err(reason) => {
                let judgements = functions.iter().map(|_| Judgement::Sound(Extent::Compiled(reason.into()))).collect();
                return Ok(Executed { judgements, ir: String::new(), compiled: None });
            }
        };
        let (judgements, compiled) = self.execute_ir(case, (&ir, inline.as_deref()), functions, data)?;
        Ok(Executed { judgements, ir, compiled: Some(compiled).filter(|(_, own)| own.ptx.is_ok()) })
    }

    pub(super) fn execute_ir(
        &self,
        case: &TextCase,
        (ir, inline): (&str, Option<&str>),
        functions: &[&str],
        data: Data,
    ) -> Result<(Vec<Judgement>, (Harnessed, Compiled))> {
        let harnessed = case.harnessed(ir, functions);
        let compiled = self.toolchain.compile(&[harnessed.case.whole_unit()])?.remove(0);
        // A kernel around one function that does not compile must not cost the others their runs.
        let judgements = if compiled.ptx.is_err() && functions.len() > 1 {
            let half = |half: &[&str]| Ok(self.execute_ir(case, (ir, inline), half, data)?.0);
            functions
                .par_chunks(functions.len().div_ceil(2))
                .map(half)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect()
        } else {
            harnessed.judge(&compiled, inline.map(|inline| case.harnessed(inline, functions)).as_ref(), data)
        };
        Ok((judgements, (harnessed, compiled)))
    }

    /// IR whose floats are written as LLVM 23 and later write them, in the older way if the toolchain needs that.
    pub(crate) fn respelt(&self, ir: &str) -> Result<Option<String>> {
        if !pattern!(r"[ (](?:f0x[0-9A-Fa-f]+|[-+](?:inf|[qs]?nan))\b").is_match(ir) {
            return Ok(None);
        }
        let body = "define float @one() {\n  ret float f0x3F800000\n}\n".into();
        let probe = TextCase::new("", Layer::Llvm, (Target::plain(80), PtxVersion(70)), Expectation::Nothing, body);
        let is_read = matches!(self.judge_texts(&[probe])?[0].verdict, Verdict::Pass(_));
        Ok((!is_read).then(|| Module::read(ir).to_string()))
    }

    /// Adds the verdict on meaning to that on legality, for a case that says what to run.
    pub(super) fn judge_run(&self, case: &TextCase, judged: &mut TextJudged) -> Result<()> {
        let (Some(run), Verdict::Pass(_)) = (&case.run, &judged.verdict) else { return Ok(()) };
        let Executed { mut judgements, compiled, .. } = self.execute(case, judged, &[&run.function], run.data())?;
        judged.verdict = match judgements.remove(0) {
            Judgement::Wrong(difference) => {
                judged.ptx = compiled.and_then(|(_, compiled)| compiled.ptx.ok());
                Verdict::from(&*difference)
            }
            Judgement::Sound(Extent::Executed { .. }) => Verdict::Pass(Stage::Emulator),
            Judgement::Sound(Extent::Compiled(reason)) | Judgement::Misfit(reason) => Verdict::Inconclusive(reason),
        };
        Ok(())
    }
}
