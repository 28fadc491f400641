//! MLIR that has a device function.
//!
//! The serializer makes a kernel of every function that it translates, and leaves alone those that it links. So such a
//! source goes through it twice. The first run is only for its translation, in which the device functions get their
//! calling convention back. That IR then takes the way of any other.

use super::{Wheel, for_batch, functions, read};
use crate::{
    Toolchain,
    batch::{Attempt, Work},
    ir,
    job::{Job, Leg},
    pattern,
};
use anyhow::Result;
use nvconform_isa::{DEVICE_FUNCTION, Layer, Source};

/// A script for `sed -E` that does to a module of generated kernels what [`restored`] does.
pub const RESTORE: &str = r"s/^define ptx_kernel (void @\w+_op[0-9]+\()/define \1/";

fn restored(module: &str) -> String {
    pattern!(r"(?m)^define ptx_kernel (void @\w+_op[0-9]+\()").replace_all(module, "define $1").into_owned()
}

pub fn is_translated_first(source: &Source) -> bool {
    source.layer == Layer::Mlir
        && match source.whole {
            true => !functions::definitions(&source.text()).iter().all(|function| function.survives()),
            false => source.body.contains(DEVICE_FUNCTION),
        }
}

impl Wheel {
    /// Turns the MLIR of the jobs that have a device function into IR.
    pub fn translate_callers(&self, toolchain: &Toolchain, jobs: &mut [Job]) -> Result<()> {
        // A leg answers equal sources once, so those that are lowered first need one of their own.
        for lower in [false, true] {
            let leg = Leg {
                work: Work::Heavy,
                targeted: false,
                applies: &|job| is_translated_first(&job.source) && job.unit.lower == lower,
                key: &|job| Some(job.unit.doomed),
                attempt: &|batch| self.translate(toolchain, batch),
                keep: &|job, source| job.translate_to(source),
            };
            leg.run(&toolchain.runner, jobs)?;
        }
        Ok(())
    }

    fn translate(&self, toolchain: &Toolchain, jobs: &[&Job]) -> Result<Attempt<Source>> {
        let sources: Vec<_> = jobs.iter().map(|job| &*job.source).collect();
        let (joined, output) = self.serialize(toolchain, jobs[0].unit, &sources, &for_batch(false))?;
        // After the translation the run goes on with calls of kernels, so how it ends says nothing.
        match output.files[0].as_ref().map(|bytes| String::from_utf8_lossy(bytes)) {
            Some(linked) if !sources[0].whole => {
                return Ok(Attempt::settled(ir::translated(&restored(&linked), jobs.len()), output.fresh));
            }
            // Only LLVM's verifier counts, since `llvm-as` may not read what that refuses.
            Some(linked) if !output.stderr.contains("Broken module") || output.stderr.contains("alwaysinline") => {
                let body = functions::restored(&linked, sources[0]);
                let source = Source { layer: Layer::Llvm, declarations: Vec::new(), body, whole: true };
                return Ok(Attempt::settled([Ok(source)], output.fresh));
            }
            _ => {}
        }
        let Attempt { answers, failure, suspects, fresh } = read(toolchain, jobs, &joined, &output)?;
        let answers =
            answers.into_iter().map(|answer| answer?.and_then(|emitted| emitted.ptx).err().map(Err)).collect();
        Ok(Attempt { answers, failure, suspects, fresh })
    }
}
