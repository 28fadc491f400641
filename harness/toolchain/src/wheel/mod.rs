//! LLVM inside the `iree-base-compiler` wheel.
//!
//! It has no `mlir-translate` or `llc`. Its CUDA serializer does their work on a wrapped module and dumps each
//! intermediate, so the last file that it wrote tells the stage at which it stopped.

use crate::{
    How, Toolchain, Unit,
    batch::{self, Attempt, Joined},
    compile::{Emitted, Job},
    ir, mlir, pattern,
    process::{Invocation, Output},
    ptx,
};
use anyhow::{Context, Result, bail};
use nvconform_isa::{Layer, Source, Stage};
use std::path::PathBuf;

const LOWER: &str = "hal.executable.variant(builtin.module(iree-convert-to-nvvm))";
pub const UNTRANSLATED: &str = "failed to translate the MLIR LLVM dialect";
pub const SERIALIZE: &str =
    "iree-hal-serialize-target-executables{target=cuda dump-intermediates-path=. dump-binaries-path=.}";
const LINKED: &str = "module_e_v.linked.ll";
const OPTIMISED: &str = "module_e_v.optimized.ll";
pub const PTX: &str = "module_e_v.ptx";
pub const BITCODE: &str = "input.bc";
pub const ASSEMBLE: [&str; 4] = ["-disable-verify", "input.ll", "-o", BITCODE];

/// It becomes `.maxntid`, and no kernel has more.
const MOST_THREADS: u32 = 128;

pub struct Wheel {
    pub iree_opt: PathBuf,
    /// An older LLVM's, which turns IR text into bitcode that the wheel can link.
    pub llvm_as: Option<PathBuf>,
}

/// The MLIR functions among `sources` in an executable. IR goes in as bitcode, beside an empty one.
pub fn wrap<'a>(unit: &Unit, sources: impl Iterator<Item = &'a Source> + Clone) -> Joined {
    let sources = sources.filter(|source| source.layer == Layer::Mlir);
    let names = sources.clone().enumerate().flat_map(|(i, source)| match source.whole {
        false => vec![batch::name(i)],
        true => defined_functions(&source.text()),
    });
    let size = format!("workgroup_size = [{MOST_THREADS} : index, 1 : index, 1 : index]");
    let export = |(i, name)| {
        format!(
            "hal.executable.export public @\"{name}\" ordinal({i}) layout(#hal.pipeline.layout<bindings = []>) <{size}>\n"
        )
    };
    let before = format!(
        "hal.executable @e {{ hal.executable.variant @v target(<\"cuda\", \"cuda-nvptx-fb\", {{iree_codegen.target_info = \
         #iree_gpu.target<arch = \"{}\", features = \"+ptx{}\", wgp = <compute = fp32, storage = b32, subgroup = none, \
         subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, \
         max_workgroup_memory_bytes = 65536, max_workgroup_counts = [65535, 65535, 65535]>>}}>) {{\n{}builtin.module {{\n",
        unit.target,
        unit.version.0,
        names.enumerate().map(export).collect::<String>(),
    );
    mlir::join(sources, &before, "}}}\n")
}

/// The serializer crashes on a defined function that has no export.
fn defined_functions(text: &str) -> Vec<String> {
    let definition = pattern!(
        r#"(?m)^\s*(?:"llvm\.func".*sym_name = "([^"]*)".*\(\{\n\s*[^}\s]|llvm\.func [^@\n]*@([-$.\w]+)\(.*\{$)"#
    );
    definition.captures_iter(text).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str().into())).collect()
}

/// The serializer makes a kernel of every function, also of one that returns a value. That is no fault of LLVM's, so
/// such a kernel gets a place for the value.
fn with_return_slots(text: &str) -> String {
    let module = ptx::Module::parse(text);
    let mend = |&(_, body): &(&str, &str)| match body.contains(".entry") && body.contains("func_retval0") {
        true => body.replacen("\n{\n", "\n{\n\t.param .align 16 .b8 func_retval0[1024];\n", 1),
        false => body.into(),
    };
    [module.head.into()].into_iter().chain(module.functions.iter().map(mend)).collect()
}

pub fn pipeline(passes: &[&str]) -> String {
    format!("--pass-pipeline=builtin.module(hal.executable({}))", passes.join(","))
}

pub fn arguments(unit: &Unit) -> Vec<String> {
    let passes: &[&str] = if unit.lower { &[LOWER, SERIALIZE] } else { &[SERIALIZE] };
    let mut arguments: Vec<String> =
        ["input.mlir", "-o", "/dev/null", "--mlir-disable-threading"].map(String::from).into();
    arguments.push(pipeline(passes));
    if !unit.optimise {
        arguments.extend(["--opt-bisect-limit=0", "--opt-bisect-verbose=false"].map(String::from));
    }
    if unit.source.layer == Layer::Llvm {
        arguments.push(format!("--iree-link-bitcode={BITCODE}"));
    }
    arguments
}

impl Wheel {
    /// The run's files are the linked IR and the PTX, each if it got that far, and in between the optimised IR.
    pub fn serialize(&self, toolchain: &Toolchain, unit: &Unit, sources: &[&Source]) -> Result<(Joined, Output)> {
        let (joined, kernels) = (wrap(unit, sources.iter().copied()), sources.len());
        let mut bitcode = Vec::new();
        if unit.source.layer == Layer::Llvm {
            let tool = self.llvm_as.as_ref().context("IR text needs llvm-21's llvm-as")?;
            let (text, arguments) = (ir::join(sources.iter().copied()).text, ASSEMBLE.map(String::from).into());
            let mut output = toolchain.runner.run(Invocation {
                tool,
                arguments,
                inputs: &[("input.ll", text.as_bytes())],
                outputs: &[BITCODE],
                kernels,
            })?;
            if let Some(failure) = output.failure(Stage::LlvmVerify) {
                bail!(Unreadable(failure.message));
            }
            bitcode = output.files.pop().flatten().unwrap_or_default().into_vec();
        }
        let inputs = &[("input.mlir", joined.text.as_bytes()), (BITCODE, &bitcode)];
        let outputs = &[LINKED, OPTIMISED, PTX];
        let output = toolchain.runner.run(Invocation {
            tool: &self.iree_opt,
            arguments: arguments(unit),
            inputs,
            outputs,
            kernels,
        })?;
        Ok((joined, output))
    }

    pub fn emit(&self, toolchain: &Toolchain, jobs: &[&Job]) -> Result<Attempt<Emitted>> {
        let (unit, sources) = (jobs[0].unit, jobs.iter().map(|job| &*job.source).collect::<Vec<_>>());
        let (joined, output) = match self.serialize(toolchain, unit, &sources).map_err(anyhow::Error::downcast) {
            Ok(done) => done,
            Err(Ok(Unreadable(message))) => {
                let failure = crate::Failure::new(Stage::LlvmVerify, How::Unreadable, &message);
                return Ok(Attempt::failed(jobs.len(), failure, Vec::new(), true));
            }
            Err(Err(error)) => return Err(error),
        };
        let text = |i: usize| output.files[i].as_ref().map(|bytes| String::from_utf8_lossy(bytes));
        let translated = unit.source.layer == Layer::Mlir;
        let stage = match output.files.iter().flatten().count() {
            0 if translated => Stage::Translate,
            0 => Stage::LlvmVerify,
            1 if output.stderr.contains("Broken module") => Stage::LlvmVerify,
            1 => Stage::Opt,
            _ => Stage::Llc,
        };
        // Only a kernel that is compiled alone is looked at closely enough to want its IR.
        let ir = text(0).filter(|_| jobs.len() == 1).map(|linked| {
            ir::split(&linked).get(&0).filter(|_| !unit.source.whole).map_or(linked.to_string(), Source::text)
        });
        let Some(mut failure) = output.failure(stage) else {
            let ptx = text(2).unwrap_or_default();
            let kernels =
                if unit.source.whole { vec![Ok(with_return_slots(&ptx))] } else { ptx::split(&ptx, jobs.len()) };
            let annotated =
                kernels.into_iter().zip(ir::annotations_by_kernel(&text(0).unwrap_or_default(), jobs.len()));
            let emitted = annotated.map(|(ptx, annotations)| Ok(Emitted { ptx, ir: ir.clone(), annotations }));
            return Ok(Attempt::settled(emitted, output.fresh));
        };
        if jobs.len() > 1 {
            return Ok(Attempt::failed(jobs.len(), failure, joined.suspects(&output.stderr), output.fresh));
        }
        match stage {
            Stage::LlvmVerify => failure = failure.of_translation_if(translated),
            Stage::Translate if unit.lower => {
                failure = toolchain
                    .mlir_opt(&joined.text, &[&pipeline(&[LOWER])], 1)?
                    .failure(Stage::Lower)
                    .unwrap_or(failure)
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
        Ok(Attempt::settled([Ok(Emitted { ptx: Err(failure), ir, annotations: Vec::new() })], output.fresh))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("llvm-21's llvm-as cannot read the IR: {0}")]
struct Unreadable(String);
