//! LLVM inside the `iree-base-compiler` wheel.
//!
//! It has no `mlir-translate` or `llc`. Its CUDA serializer does their work on a wrapped module and dumps each
//! intermediate, so the last file that it wrote tells the stage at which it stopped.

mod calls;
mod functions;
mod linkable;
mod passes;
mod small;
mod wrap;

pub use calls::{RESTORE, is_translated_first};
pub use linkable::linkable;
pub use passes::{for_batch, user_flags};
pub use wrap::{unwrapping, wrap};

use crate::{
    Failure, How, Toolchain, Unit,
    batch::Attempt,
    ir,
    job::{Emitted, Job},
    joined::Joined,
    process::{Invocation, Output, Wanted},
    ptx,
};
use anyhow::{Context, Result, bail};
use nvconform_isa::{Layer, Source, Stage};
use std::{path::PathBuf, sync::OnceLock};
use wrap::unwrapped;

const LOWER: &str = "hal.executable.variant(builtin.module(iree-convert-to-nvvm))";
pub const UNTRANSLATED: &str = "failed to translate the MLIR LLVM dialect";
pub const SERIALIZE: &str =
    "iree-hal-serialize-target-executables{target=cuda dump-intermediates-path=. dump-binaries-path=.}";
/// The serializer's last word when it gives up in good order.
const UNSERIALIZED: &str = "failed to serialize executable";
/// The name of an executable that has a run to itself.
pub const ALONE: &str = "e";
pub const BITCODE: &str = "input.bc";
pub const ASSEMBLE: [&str; 4] = ["-disable-verify", "input.ll", "-o", BITCODE];

/// A failing module of so few kernels is cheaper to run as a chunk for each than to halve.
const FEW: usize = 96;

pub struct Wheel {
    pub iree_opt: PathBuf,
    /// An older LLVM's, which turns IR text into bitcode that the wheel can link.
    pub llvm_as: Option<PathBuf>,
    pub opening_passes: OnceLock<usize>,
}

/// The files that an executable leaves, each if it gets that far: the linked IR, the optimised IR and the PTX.
pub fn dumps(name: &str) -> [String; 3] {
    ["linked.ll", "optimized.ll", "ptx"].map(|ending| format!("module_{name}_v.{ending}"))
}

pub fn pipeline(passes: &[&str]) -> String {
    format!("--pass-pipeline=builtin.module(hal.executable({}))", passes.join(","))
}

/// For a unit whose source is by now in the language `layer`. `pass_flags` choose the passes of LLVM.
pub fn arguments(unit: &Unit, layer: Layer, pass_flags: &[String]) -> Vec<String> {
    let passes: &[&str] = if unit.lower && layer == Layer::Mlir { &[LOWER, SERIALIZE] } else { &[SERIALIZE] };
    let mut arguments: Vec<String> =
        ["input.mlir", "-o", "/dev/null", "--mlir-disable-threading"].map(String::from).into();
    arguments.push(pipeline(passes));
    arguments.extend_from_slice(pass_flags);
    if layer == Layer::Llvm {
        arguments.push(format!("--iree-link-bitcode={BITCODE}"));
    }
    arguments
}

impl Wheel {
    /// Runs the serializer on `text`, with the sources that are IR linked in. The files are the `executables`' dumps.
    fn run(
        &self,
        toolchain: &Toolchain,
        arguments: Vec<String>,
        (text, executables): (&str, &[String]),
        sources: &[&Source],
    ) -> Result<Output> {
        let (mut bitcode, kernels) = (Vec::new(), sources.len().max(executables.len()));
        if sources[0].layer == Layer::Llvm {
            let tool = self.llvm_as.as_ref().context("IR text needs llvm-as")?;
            let (text, arguments) = (ir::join(sources.iter().copied()).text, ASSEMBLE.map(String::from).into());
            let text = if sources[0].whole { linkable(&text) } else { text };
            let mut output = toolchain.runner.run(Invocation {
                tool,
                arguments,
                inputs: &[("input.ll", text.as_bytes())],
                outputs: &[Wanted::Whole(BITCODE)],
                kernels,
            })?;
            if let Some(failure) = output.failure(Stage::LlvmVerify) {
                bail!(Unreadable { message: failure.message, fresh: output.fresh });
            }
            let written = output.files.pop().flatten();
            bitcode =
                written.with_context(|| format!("{} is broken: it writes no bitcode", tool.display()))?.into_vec();
        }
        let inputs = &[("input.mlir", text.as_bytes()), (BITCODE, &bitcode)];
        let outputs: Vec<_> = executables.iter().flat_map(|name| dumps(name)).collect();
        let outputs = &outputs.iter().map(|name| Wanted::Whole(name)).collect::<Vec<_>>();
        toolchain.runner.run(Invocation { tool: &self.iree_opt, arguments, inputs, outputs, kernels })
    }

    /// One module in a run of its own.
    pub fn serialize(
        &self,
        toolchain: &Toolchain,
        unit: &Unit,
        sources: &[&Source],
        pass_flags: &[String],
    ) -> Result<(Joined, Output)> {
        let joined = wrap(ALONE, unit, sources.iter().copied());
        let output = self.run(
            toolchain,
            arguments(unit, sources[0].layer, pass_flags),
            (&joined.text, &[ALONE.into()]),
            sources,
        )?;
        Ok((joined, output))
    }

    pub fn emit(&self, toolchain: &Toolchain, jobs: &[&Job]) -> Result<Attempt<Emitted>> {
        let sources: Vec<_> = jobs.iter().map(|job| &*job.source).collect();
        let pass_flags = self.pass_flags(toolchain, jobs[0].unit, sources[0], jobs[0].limit);
        let serialized = pass_flags.and_then(|flags| self.serialize(toolchain, jobs[0].unit, &sources, &flags));
        match serialized.map_err(anyhow::Error::downcast) {
            Ok((joined, output)) => match read(toolchain, jobs, &joined, &output)? {
                Attempt { failure: Some(_), .. } if jobs[0].is_mlir() && (2..=FEW).contains(&jobs.len()) => {
                    self.emit_chunks(toolchain, jobs, |_| None::<()>)
                }
                attempt => Ok(attempt),
            },
            Err(Ok(Unreadable { message, fresh })) => {
                let failure = Failure::new(Stage::LlvmVerify, How::Unreadable, &message);
                Ok(Attempt::failed(jobs.len(), failure, Vec::new(), fresh))
            }
            Err(Err(error)) => Err(error),
        }
    }
}

/// What became of the kernels of one module.
fn read(toolchain: &Toolchain, jobs: &[&Job], joined: &Joined, output: &Output) -> Result<Attempt<Emitted>> {
    let unit = jobs[0].unit;
    let text = |i: usize| output.files[i].as_ref().map(|bytes| String::from_utf8_lossy(bytes));
    let translated = unit.source.layer == Layer::Mlir;
    let stage = match output.files.iter().flatten().count() {
        0 if jobs[0].is_mlir() => Stage::Translate,
        0 => Stage::LlvmVerify,
        1 if output.stderr.contains("Broken module") => Stage::LlvmVerify,
        1 => Stage::Opt,
        _ => Stage::Llc,
    };
    // Only a kernel that is compiled alone is looked at closely enough to want its IR.
    let ir = text(0).filter(|_| jobs.len() == 1).map(|linked| match unit.source.whole {
        true => functions::restored(&linked, &jobs[0].source),
        false => ir::split(&linked).get(&0).map_or(linked.to_string(), Source::text),
    });
    let optimised = text(1).filter(|_| unit.source.whole && unit.optimise).map(String::from);
    let passes = jobs[0].limit.map_or(Vec::new(), |limit| passes::of_stage(limit.stage, &output.stderr));
    let emitted =
        |ptx| Emitted { ir: ir.clone(), optimised: optimised.clone(), passes: passes.clone(), ..Emitted::new(ptx) };
    let Some(mut failure) = output.failure(stage) else {
        let ptx = text(2).unwrap_or_default();
        let kernels = if unit.source.whole { vec![Ok(ptx.into_owned())] } else { ptx::split(&ptx, jobs.len()) };
        let kernels = kernels.into_iter().zip(jobs).map(|(ptx, job)| ptx.map(|ptx| unwrapped(ptx, &job.unit.source)));
        let annotated = kernels.zip(ir::annotations_by_kernel(&text(0).unwrap_or_default(), jobs.len()));
        let emitted = annotated.map(|(ptx, annotations)| Ok(Emitted { annotations, ..emitted(ptx) }));
        return Ok(Attempt::settled(emitted, output.fresh));
    };
    if jobs.len() > 1 {
        // After its own complaint the serializer prints the whole module, which names every kernel.
        let cause = output.stderr.split(UNTRANSLATED).next().unwrap_or_default();
        return Ok(Attempt::failed(jobs.len(), failure, joined.suspects(cause), output.fresh));
    }
    match stage {
        Stage::LlvmVerify => failure = failure.of_translation_if(translated),
        Stage::Translate if unit.lower && !output.stderr.contains(UNSERIALIZED) => {
            failure =
                toolchain.mlir_opt(&joined.text, &[&pipeline(&[LOWER])], 1)?.failure(Stage::Lower).unwrap_or(failure)
        }
        _ => {}
    }
    // The serializer adds a line of its own to whatever went wrong; only a diagnostic about an op is a refusal.
    if failure.stage == Stage::Translate
        && failure.how == How::Refused
        && !output.stderr.contains("for operation")
        && !output.stderr.contains("for op:")
    {
        failure.how = How::InvalidIr;
    }
    let own = failure.message.lines().take_while(|line| !line.contains(UNTRANSLATED));
    failure.message = own.collect::<Vec<_>>().join("\n");
    Ok(Attempt::settled([Ok(emitted(Err(failure)))], output.fresh))
}

#[derive(Debug, thiserror::Error)]
#[error("llvm-as cannot read the IR: {message}")]
struct Unreadable {
    message: String,
    fresh: bool,
}
