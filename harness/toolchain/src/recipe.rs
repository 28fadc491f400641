//! The commands that take one unit through a toolchain, for people to run without this project.

use crate::{
    Ptxas, Toolchain, Unit,
    folder::{Folder, LOWER, SHORT_POINTER_FLAGS, TRANSLATE},
    ir,
    job::Job,
    joined,
    locate::Kind,
    wheel,
};
use anyhow::Result;
use nvconform_isa::{Layer, Source, Stage};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    /// The kernel in the toolchain's own syntax.
    pub source: String,
    /// Commands in the style of LLVM's tests, for `source` as `%s`.
    pub run_lines: Vec<String>,
    /// The files that the steps start from, by name.
    pub files: Vec<(String, String)>,
    /// The last leaves `output.ptx` assembled.
    pub steps: Vec<Step>,
}

/// A shell command, in which `$TOOLS` is the toolchain's folder, and `$PTXAS` and `$LLVM_AS` are programs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub stage: Stage,
    pub command: String,
}

fn quoted(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).expect("arguments have no NUL")
}

fn assembly() -> String {
    format!("\"$LLVM_AS\" {}", wheel::ASSEMBLE.join(" "))
}

/// The command that translates `translate.mlir`, which has device functions, and leaves bitcode for the wheel to link.
/// A user's module needs more mending than `sed` can do, so it comes with its `input.ll`.
fn translation_on_wheel(unit: &Unit) -> String {
    let arguments = quoted(&wheel::arguments(unit, Layer::Mlir, &wheel::for_batch(false))[1..]);
    let [linked, ..] = wheel::dumps(wheel::ALONE);
    let mend = match unit.source.whole {
        true => format!("test -s {linked}"),
        false => format!("sed -E '{}' {linked} > input.ll", wheel::RESTORE),
    };
    format!("\"$TOOLS\"/iree-opt translate.mlir {arguments} 2> /dev/null; {mend} && {}", assembly())
}

impl Toolchain {
    /// The IR that the wheel links for a whole source, if it links any.
    fn whole_ir_on_wheel(&self, unit: &Unit) -> Result<Option<Source>> {
        if !unit.source.whole || unit.source.layer == Layer::Llvm {
            return Ok(unit.source.whole.then(|| unit.source.clone()));
        }
        let mut jobs = [Job::new(unit)];
        if let Kind::Wheel(wheel) = &self.kind {
            wheel.translate_callers(self, &mut jobs)?;
        }
        Ok((!jobs[0].is_mlir()).then(|| jobs[0].source.clone().into_owned()))
    }

    /// `verifier_only` asks for the form in which the verifier sees the target, which no translator takes.
    /// For a `misprint` the steps print the source, parse that, and compare.
    pub fn recipe(&self, unit: &Unit, verifier_only: bool, misprint: bool) -> Result<Recipe> {
        let layer = unit.source.layer;
        let plain = match layer {
            Layer::Mlir if !misprint => self.custom_form(&unit.source)?,
            Layer::Llvm => {
                let text = ir::join(std::iter::once(&unit.source)).text;
                if unit.source.whole { text } else { joined::unnumbered(&text) }
            }
            _ => unit.source.text(),
        };
        let as_source = Source { layer, declarations: Vec::new(), body: plain.clone(), whole: true };
        let targeted = verifier_only && unit.check_target;
        let source = if targeted { unit.in_gpu_module("module", &as_source) } else { plain };

        let upstream =
            Folder { llc: "llc".into(), opt: None, mlir: None, short_pointer_flag: Some(SHORT_POINTER_FLAGS[0]) };
        let target = if let Kind::Folder(folder) = &self.kind { folder } else { &upstream }.target_arguments(unit);
        let with_target = |own: Vec<String>| {
            // `shlex` would quote every word with an equals sign, which makes a RUN line hard to read.
            let quote = |word: &String| if word.contains(['<', '(']) { format!("'{word}'") } else { word.clone() };
            own.iter().chain(&target).map(quote).collect::<Vec<_>>().join(" ")
        };
        let opt = with_target([unit.options.opt_arguments(), vec!["-S".into()]].concat());
        let llc = with_target(unit.options.llc_arguments());
        let mut tools = Vec::new();
        if layer == Layer::Mlir {
            tools.push((Stage::MlirVerify, "mlir-opt".into(), "verified.mlir"));
            tools.extend(unit.lower.then(|| (Stage::Lower, format!("mlir-opt {LOWER}"), "lowered.mlir")));
            tools.push((Stage::Translate, format!("mlir-translate {TRANSLATE}"), "translated.ll"));
        }
        let has_opt = !matches!(&self.kind, Kind::Folder(folder) if folder.opt.is_none());
        tools.extend(
            (layer == Layer::Llvm && has_opt)
                .then(|| (Stage::LlvmVerify, "opt -passes=verify -S".into(), "verified.ll")),
        );
        tools.extend(unit.optimise.then(|| (Stage::Opt, format!("opt {opt}"), "optimised.ll")));
        tools.extend((layer != Layer::Ptx).then(|| (Stage::Llc, format!("llc {llc}"), "output.ptx")));
        tools.truncate(if verifier_only { 1 } else { tools.len() });

        let architecture = Ptxas::architecture(unit.target);
        let commands = tools
            .iter()
            .enumerate()
            .map(|(i, (_, command, _))| if i == 0 { format!("{command} < %s") } else { command.clone() });
        let mut run_lines =
            vec![commands.collect::<Vec<_>>().join(" | ") + if verifier_only { "" } else { " -o %t.ptx" }];
        run_lines.extend((!verifier_only).then(|| format!("ptxas {architecture} -c %t.ptx -o %t.cubin")));
        if layer == Layer::Ptx {
            run_lines = vec![format!("ptxas {architecture} -c %s -o %t.cubin")];
        }

        let first = if layer == Layer::Ptx { "output.ptx".into() } else { format!("kernel.{layer}") };
        let (mut files, mut steps) = (vec![(first.clone(), source.clone())], Vec::new());
        let mut step = |stage, command| steps.push(Step { stage, command });
        match &self.kind {
            _ if misprint => {
                let round_trip = |tool: &str, input: &str, stem: &str| {
                    let generic = "--mlir-print-op-generic";
                    [
                        format!("{tool} {generic} {input} -o {stem}.before"),
                        format!("{tool} {input} | {tool} {generic} | diff {stem}.before -"),
                    ]
                };
                run_lines = round_trip("mlir-opt", "%s", "%t").into();
                let tool = format!("\"$TOOLS\"/{}", self.mlir_tool()?.file_name().unwrap_or_default().display());
                step(Stage::MlirVerify, round_trip(&tool, &first, "output").join(" && "));
            }
            Kind::Wheel(wheel) if layer != Layer::Ptx => {
                let linked = self.whole_ir_on_wheel(unit)?;
                files.extend(linked.iter().map(|ir| ("input.ll".into(), wheel::linkable(&ir.text()))));
                step(
                    layer.verifier(),
                    match layer {
                        Layer::Mlir => format!("\"$TOOLS\"/iree-opt {first} -o verified.mlir"),
                        _ if linked.is_some() => assembly(),
                        _ => format!("cp {first} input.ll && {}", assembly()),
                    },
                );
                if !verifier_only {
                    let mut wrapped = wheel::wrap(wheel::ALONE, unit, std::iter::once(&as_source)).text;
                    let mut last_layer = layer;
                    if wheel::is_translated_first(&unit.source) && (linked.is_some() || !unit.source.whole) {
                        let empty = wheel::wrap(wheel::ALONE, unit, std::iter::empty()).text;
                        files.push(("translate.mlir".into(), std::mem::replace(&mut wrapped, empty)));
                        step(Stage::Translate, translation_on_wheel(unit));
                        last_layer = Layer::Llvm;
                    }
                    files.push(("input.mlir".into(), wrapped));
                    let pass_flags = wheel.pass_flags(self, unit, linked.as_ref().unwrap_or(&unit.source), None)?;
                    step(
                        Stage::Llc,
                        format!(
                            "\"$TOOLS\"/iree-opt {} && sed '{}' {} > output.ptx",
                            quoted(&wheel::arguments(unit, last_layer, &pass_flags)),
                            wheel::unwrapping(&unit.source),
                            wheel::dumps(wheel::ALONE)[2]
                        ),
                    );
                }
            }
            _ => {
                let mut input = first.as_str();
                for (stage, command, output) in &tools {
                    step(*stage, format!("\"$TOOLS\"/{command} {input} -o - > {output}"));
                    input = output;
                }
            }
        }
        if !verifier_only {
            step(Stage::Ptxas, format!("\"$PTXAS\" {architecture} -c output.ptx -o output.cubin"));
        }
        Ok(Recipe { source, run_lines, files, steps })
    }
}
