//! A folder of LLVM's own tools.

use crate::{
    Toolchain, Unit,
    batch::{Attempt, Work},
    bisect::logged,
    chunks::{Chunks, SPLIT},
    failure::lost,
    ir,
    job::{Emitted, Job, Leg},
    joined, mlir,
    process::{Ending, Invocation, Output},
    ptx,
};
use anyhow::{Context, Result};
use nvconform_isa::{Layer, Source, Stage};
use std::{
    borrow::Cow,
    collections::HashMap,
    path::{Path, PathBuf},
};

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

impl Folder {
    /// What `opt` and `llc` must both be told.
    pub fn target_arguments(&self, unit: &Unit) -> Vec<String> {
        let triple = unit.options.triple_for(&unit.source.text());
        let mut arguments = vec![format!("-mtriple={triple}"), format!("-mcpu={}", unit.target)];
        arguments.extend(unit.version_feature().map(|feature| format!("-mattr={feature}")));
        arguments.extend(self.short_pointer_flag.filter(|_| unit.short_pointers).map(String::from));
        arguments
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

    /// Turns the jobs' MLIR into IR.
    pub fn lower_and_translate(&self, toolchain: &Toolchain, jobs: &mut [Job]) -> Result<()> {
        let lowering = Leg {
            work: Work::Light,
            targeted: false,
            applies: &|job| job.unit.lower,
            key: &|job| Some(job.unit.doomed),
            attempt: &|batch| self.lower(toolchain, batch),
            keep: &|job, source| job.source = Cow::Owned(source),
        };
        lowering.run(&toolchain.runner, jobs)?;
        let translation = Leg {
            applies: &|job| job.is_mlir(),
            attempt: &|batch| self.translate(toolchain, batch),
            keep: &|job, source| job.translate_to(source),
            ..lowering
        };
        translation.run(&toolchain.runner, jobs)
    }

    fn lower(&self, toolchain: &Toolchain, jobs: &[&Job]) -> Result<Attempt<Source>> {
        let joined = joined::join(jobs.iter().map(|job| &*job.source), "", "");
        let output =
            toolchain.mlir_opt(&joined.text, &[LOWER, mlir::GENERIC, "--mlir-print-local-scope"], jobs.len())?;
        if let Some(failure) = output.failure(Stage::Lower) {
            return Ok(Attempt::failed(jobs.len(), failure, joined.suspects(&output.stderr), output.fresh));
        }
        if jobs[0].source.whole {
            let source = Source { layer: Layer::Mlir, declarations: Vec::new(), body: output.stdout, whole: true };
            return Ok(Attempt::settled([Ok(source)], output.fresh));
        }
        let functions = crate::operations(&output.stdout);
        let mut bodies = joined::by_kernel(functions.iter().map(|op| (op.symbol().unwrap_or_default(), op.text)));
        let lowered = jobs.iter().enumerate().map(|(i, job)| {
            let body = joined::unnumbered(&bodies.remove(&i).ok_or_else(|| lost(Stage::Lower))?);
            Ok(Source { body, declarations: job.source.declarations.clone(), ..*job.source })
        });
        Ok(Attempt::settled(lowered, output.fresh))
    }

    fn translator(&self, toolchain: &Toolchain, text: &str, flags: &[&str], kernels: usize) -> Result<Output> {
        let (_, tool) = self.mlir.as_ref().context("the toolchain has no mlir-translate")?;
        toolchain.on_mlir(tool, text, &[&[TRANSLATE], flags].concat(), kernels)
    }

    /// A chunk costs a new context, so all go in one module unless some fail, or are expected to.
    fn translate(&self, toolchain: &Toolchain, jobs: &[&Job]) -> Result<Attempt<Source>> {
        if jobs.len() > 1 && jobs[0].unit.doomed {
            return self.translate_chunks(toolchain, jobs);
        }
        let joined = joined::join(jobs.iter().map(|job| &*job.source), "", "");
        let output = self.translator(toolchain, &joined.text, &[], jobs.len())?;
        match output.failure(Stage::Translate) {
            Some(failure) if jobs.len() == 1 => return Ok(Attempt::settled([Err(failure)], output.fresh)),
            Some(_) => return self.translate_chunks(toolchain, jobs),
            None => {}
        }
        if jobs[0].source.whole {
            let source = Source { layer: Layer::Llvm, declarations: Vec::new(), body: output.stdout, whole: true };
            return Ok(Attempt::settled([Ok(source)], output.fresh));
        }
        Ok(Attempt::settled(ir::translated(&output.stdout, jobs.len()), output.fresh))
    }

    fn translate_chunks(&self, toolchain: &Toolchain, jobs: &[&Job]) -> Result<Attempt<Source>> {
        let own_module = |(i, job): (usize, &&Job)| {
            let body = joined::numbered(&job.source.body, i);
            Source { body, declarations: job.source.declarations.clone(), ..*job.source }.text()
        };
        let texts: Vec<_> = jobs.iter().enumerate().map(own_module).collect();
        let chunks = Chunks::new(texts.iter().map(String::as_str));
        let output = self.translator(toolchain, chunks.text(), &[SPLIT], jobs.len())?;
        let (messages, mut attempt) = (chunks.messages(&output.stderr), Attempt::open(jobs.len(), output.fresh));
        // A tool that died has lost some of what it printed, and its last chunk is the likely cause.
        if output.ending != Ending::Exited(1) || messages.len() < jobs.len() || output.stderr.contains("LLVM ERROR") {
            attempt.suspects.extend(messages.len().checked_sub(1));
            return Ok(attempt);
        }
        let mut functions: HashMap<_, _> = output.stdout.split("; ModuleID").flat_map(ir::split).collect();
        for (i, said) in messages.into_iter().enumerate() {
            let function = functions.remove(&i);
            match Output::of_chunk(said, function.is_none()).failure(Stage::Translate) {
                Some(failure) if failure.how.is_death() => attempt.suspects.push(i),
                failure => attempt.answers[i] = failure.map(Err).or(function.map(Ok)),
            }
        }
        Ok(attempt)
    }

    pub fn emit(&self, toolchain: &Toolchain, jobs: &[&Job]) -> Result<Attempt<Emitted>> {
        let (unit, joined) = (jobs[0].unit, ir::join(jobs.iter().map(|job| &*job.source)));
        let run = |tool: &Path, text: &str, own: Vec<String>| {
            Folder::on_ir(toolchain, tool, text, own.into_iter().chain(self.target_arguments(unit)), jobs.len())
        };
        let mut passes = Vec::new();
        let mut run_stage = |stage, tool: &Path, text: &str, mut own: Vec<String>| {
            let limit = jobs[0].limit.filter(|limit| limit.stage == stage);
            own.extend(limit.map(|limit| format!("-opt-bisect-limit={}", limit.passes)));
            let output = run(tool, text, own)?;
            passes.extend(logged(&output.stderr).map(|pass| pass.name.to_string()));
            anyhow::Ok(output)
        };
        let opt_arguments = [unit.options.opt_arguments(), vec!["-S".into()]].concat();
        let of_opt = match &self.opt {
            Some(opt) if unit.optimise => Some(run_stage(Stage::Opt, opt, &joined.text, opt_arguments)?),
            _ => None,
        };
        let annotations = ir::annotations_by_kernel(of_opt.as_ref().map_or("", |output| &output.stdout), jobs.len());
        let mut llc = |text: &str| run_stage(Stage::Llc, &self.llc, text, unit.options.llc_arguments());
        let (stage, output, optimised) = match of_opt {
            Some(output) if output.failure(Stage::Opt).is_some() => (Stage::Opt, output, None),
            Some(output) => {
                let last = llc(&output.stdout)?;
                (Stage::Llc, Output { fresh: last.fresh | output.fresh, ..last }, Some(output.stdout))
            }
            None => (Stage::Llc, llc(&joined.text)?, None),
        };
        let mut failure = output.failure(stage);
        // Both tools verify their input before any pass. Whether that is what failed takes a run of the verifier alone.
        let past_verifier = ["Cannot select", "Running pass"].iter().any(|words| output.stderr.contains(words));
        if let (Some(_), [_], Some(opt), false) = (&failure, jobs, &self.opt, past_verifier) {
            let verified = run(opt, &joined.text, ["-passes=verify", "-disable-output"].map(String::from).into())?;
            let invalid = verified.failure(Stage::LlvmVerify);
            failure = invalid.map(|own| own.of_translation_if(unit.source.layer == Layer::Mlir)).or(failure);
        }
        Ok(match failure {
            _ if unit.source.whole => {
                let (ptx, annotations) = (failure.map_or(Ok(output.stdout), Err), annotations.concat());
                Attempt::settled([Ok(Emitted { optimised, passes, annotations, ..Emitted::new(ptx) })], output.fresh)
            }
            Some(failure) => Attempt::failed(jobs.len(), failure, joined.suspects(&output.stderr), output.fresh),
            None => {
                let kernels = ptx::split(&output.stdout, jobs.len()).into_iter().zip(annotations);
                let emitted = kernels.map(|(ptx, annotations)| Ok(Emitted { annotations, ..Emitted::new(ptx) }));
                Attempt::settled(emitted, output.fresh)
            }
        })
    }
}
