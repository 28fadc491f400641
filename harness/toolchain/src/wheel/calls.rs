//! Generated kernels in MLIR that call a device function.
//!
//! The serializer makes a kernel of every function that it translates, and leaves alone those that it links. So such a
//! source goes through it twice. The first run is only for its translation, in which the device functions get their
//! calling convention back. That IR then takes the way of any other.

use super::{Wheel, read};
use crate::{
    Toolchain, Unit,
    batch::{Attempt, Work},
    ir,
    job::{Job, Leg},
    pattern,
};
use anyhow::Result;
use nvconform_isa::{DEVICE_FUNCTION, Layer, Source};

/// A script for `sed -E` that does to a module what [`restored`] does.
pub const RESTORE: &str = r"s/^define ptx_kernel (void @\w+_op[0-9]+\()/define \1/";

fn restored(module: &str) -> String {
    pattern!(r"(?m)^define ptx_kernel (void @\w+_op[0-9]+\()").replace_all(module, "define $1").into_owned()
}

pub fn calls_device_function(source: &Source) -> bool {
    source.layer == Layer::Mlir && !source.whole && source.body.contains(DEVICE_FUNCTION)
}

impl Unit {
    /// The unit for the run that is only for its translation.
    pub(crate) fn for_translation(&self) -> Unit {
        Unit { optimise: false, ..self.clone() }
    }
}

impl Wheel {
    /// Turns the MLIR of the jobs that call a device function into IR.
    pub fn translate_callers(&self, toolchain: &Toolchain, jobs: &mut [Job]) -> Result<()> {
        // A leg answers equal sources once, so those that are lowered first need one of their own.
        for lower in [false, true] {
            let leg = Leg {
                work: Work::Heavy,
                targeted: false,
                applies: &|job| calls_device_function(&job.source) && job.unit.lower == lower,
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
        let (joined, output) = self.serialize(toolchain, &jobs[0].unit.for_translation(), &sources)?;
        // After the translation the run goes on with calls of kernels, so how it ends says nothing.
        if let Some(linked) = &output.files[0] {
            let module = restored(&String::from_utf8_lossy(linked));
            return Ok(Attempt::settled(ir::translated(&module, jobs.len()), output.fresh));
        }
        let Attempt { answers, failure, suspects, fresh } = read(toolchain, jobs, &joined, &output)?;
        let answers =
            answers.into_iter().map(|answer| answer?.and_then(|emitted| emitted.ptx).err().map(Err)).collect();
        Ok(Attempt { answers, failure, suspects, fresh })
    }
}
