//! A folder of LLVM's own tools.

use crate::{
    Failure, How, Toolchain, Unit,
    batch::{self, Attempt},
    compile::{Emitted, Job},
    ir, mlir,
    process::{Invocation, Output},
    ptx,
};
use anyhow::{Context, Result};
use nvconform_isa::{Layer, Source, Stage};
use std::path::{Path, PathBuf};

pub const LOWER: &str = "--convert-nvvm-to-llvm";
pub const TRANSLATE: &str = "--mlir-to-llvmir";

/// The ways in which LLVM versions ask for 32-bit shared pointers.
pub const SHORT_POINTER_FLAGS: [&str; 2] = ["--nvptx-short-ptr", "-target-abi=shortptr"];

pub struct Folder {
    pub llc: PathBuf,
    pub opt: Option<PathBuf>,
    /// `mlir-opt` and `mlir-translate`.
    pub mlir: Option<(PathBuf, PathBuf)>,
    pub short_pointer_flag: Option<&'static str>,
}

fn lost(stage: Stage) -> Failure {
    Failure::new(stage, How::Crashed, "the tool dropped the function, and gave no error")
}

impl Folder {
    /// What `opt` and `llc` must both be told.
    pub fn target_arguments(&self, unit: &Unit) -> Vec<String> {
        let target = [
            format!("-mtriple={}", ir::TRIPLE),
            format!("-mcpu={}", unit.target),
            format!("-mattr=+ptx{}", unit.version.0),
        ];
        target.into_iter().chain(self.short_pointer_flag.filter(|_| unit.short_pointers).map(String::from)).collect()
    }

    pub fn on_ir(
        toolchain: &Toolchain,
        tool: &Path,
        text: &str,
        arguments: impl IntoIterator<Item = String>,
        kernels: usize,
    ) -> Result<Output> {
        let arguments = arguments.into_iter().chain(["input.ll", "-o", "-"].map(String::from)).collect();
        toolchain.runner.run(Invocation {
            tool,
            arguments,
            inputs: &[("input.ll", text.as_bytes())],
            outputs: &[],
            kernels,
        })
    }

    pub fn lower(&self, toolchain: &Toolchain, jobs: &[&Job]) -> Result<Attempt<Source>> {
        let joined = mlir::join(jobs.iter().map(|job| &*job.source), "", "");
        let output =
            toolchain.mlir_opt(&joined.text, &[LOWER, mlir::GENERIC, "--mlir-print-local-scope"], jobs.len())?;
        if let Some(failure) = output.failure(Stage::Lower) {
            return Ok(Attempt::failed(jobs.len(), failure, joined.suspects(&output.stderr), output.fresh));
        }
        if jobs[0].source.whole {
            let source = Source { layer: Layer::Mlir, declarations: Vec::new(), body: output.stdout, whole: true };
            return Ok(Attempt::settled([Ok(source)], output.fresh));
        }
        let mut lowered = vec![Err(lost(Stage::Lower)); jobs.len()];
        for op in mlir::operations(&output.stdout) {
            if let Some(&i) = batch::named_in(op.symbol().unwrap_or_default()).first().filter(|&&i| i < jobs.len()) {
                lowered[i] = Ok(Source {
                    body: batch::unnumbered(op.text),
                    declarations: jobs[i].source.declarations.clone(),
                    ..*jobs[i].source
                });
            }
        }
        Ok(Attempt::settled(lowered, output.fresh))
    }

    pub fn translate(&self, toolchain: &Toolchain, jobs: &[&Job]) -> Result<Attempt<Source>> {
        let (_, tool) = self.mlir.as_ref().context("the toolchain has no mlir-translate")?;
        let joined = mlir::join(jobs.iter().map(|job| &*job.source), "", "");
        let arguments = [TRANSLATE, "--mlir-disable-threading", "input.mlir"].map(String::from).into();
        let inputs = &[("input.mlir", joined.text.as_bytes())];
        let output = toolchain.runner.run(Invocation { tool, arguments, inputs, outputs: &[], kernels: jobs.len() })?;
        if let Some(failure) = output.failure(Stage::Translate) {
            // Where one doomed kernel has failed most will, and halving would only double the runs.
            let suspects = if jobs[0].unit.doomed && jobs.len() <= 4 {
                (0..jobs.len()).collect()
            } else {
                joined.suspects(&output.stderr)
            };
            return Ok(Attempt::failed(jobs.len(), failure, suspects, output.fresh));
        }
        if jobs[0].source.whole {
            let source = Source { layer: Layer::Llvm, declarations: Vec::new(), body: output.stdout, whole: true };
            return Ok(Attempt::settled([Ok(source)], output.fresh));
        }
        let mut functions = ir::split(&output.stdout);
        Ok(Attempt::settled(
            (0..jobs.len()).map(|i| functions.remove(&i).ok_or_else(|| lost(Stage::Translate))),
            output.fresh,
        ))
    }

    pub fn emit(&self, toolchain: &Toolchain, jobs: &[&Job]) -> Result<Attempt<Emitted>> {
        let (unit, joined) = (jobs[0].unit, ir::join(jobs.iter().map(|job| &*job.source)));
        let run = |tool: &Path, text: &str, own: &[&str]| {
            let arguments = own.iter().map(|word| word.to_string()).chain(self.target_arguments(unit));
            Folder::on_ir(toolchain, tool, text, arguments, jobs.len())
        };
        let optimised = match &self.opt {
            Some(opt) if unit.optimise => Some(run(opt, &joined.text, &["-O2", "-S"])?),
            _ => None,
        };
        let annotations = ir::annotations_by_kernel(optimised.as_ref().map_or("", |output| &output.stdout), jobs.len());
        let (stage, output) = match optimised {
            Some(output) if output.failure(Stage::Opt).is_some() => (Stage::Opt, output),
            Some(output) => (
                Stage::Llc,
                run(&self.llc, &output.stdout, &[]).map(|last| Output { fresh: last.fresh | output.fresh, ..last })?,
            ),
            None => (Stage::Llc, run(&self.llc, &joined.text, &[])?),
        };
        let Some(mut failure) = output.failure(stage) else {
            let kernels =
                if unit.source.whole { vec![Ok(output.stdout)] } else { ptx::split(&output.stdout, jobs.len()) };
            return Ok(Attempt::settled(
                kernels
                    .into_iter()
                    .zip(annotations)
                    .map(|(ptx, annotations)| Ok(Emitted { ptx, ir: None, annotations })),
                output.fresh,
            ));
        };
        // Both tools verify their input first. Whether that is what failed takes a run of the verifier alone.
        if let ([_], Some(opt), false) = (jobs, &self.opt, output.stderr.contains("Cannot select")) {
            let verified = run(opt, &joined.text, &["-passes=verify", "-disable-output"])?.failure(Stage::LlvmVerify);
            failure = verified.map_or(failure, |failure| failure.of_translation_if(unit.source.layer == Layer::Mlir));
        }
        Ok(Attempt::failed(jobs.len(), failure, joined.suspects(&output.stderr), output.fresh))
    }
}
