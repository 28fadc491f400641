//! From source to PTX, for toolchains of both kinds.

use crate::{
    Annotation, Failure, Options, Toolchain,
    batch::Work,
    job::{Job, Leg},
    locate::Kind,
};
use anyhow::Result;
use nvconform_isa::{PtxVersion, Source, Target};
use serde::{Deserialize, Serialize};

/// One kernel and its way through a toolchain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    pub source: Source,
    pub target: Target,
    pub version: PtxVersion,
    /// Whether the tools are left to choose the version. `version` is then the one that they are expected to choose.
    #[serde(default)]
    pub default_version: bool,
    /// Whether `convert-nvvm-to-llvm` runs before the translation.
    pub lower: bool,
    pub optimise: bool,
    pub short_pointers: bool,
    /// Only a source that is `whole` may have any.
    #[serde(default)]
    pub options: Options,
    /// Whether MLIR's verifier is told the target.
    pub check_target: bool,
    /// Whether to check that MLIR's printed form parses back.
    pub round_trip: bool,
    /// Whether it is expected to fail. That changes how it is batched, and spares it the round trip.
    pub doomed: bool,
}

impl Unit {
    pub fn new(source: Source, target: Target, version: PtxVersion) -> Unit {
        Unit {
            source,
            target,
            version,
            default_version: false,
            lower: false,
            optimise: false,
            short_pointers: false,
            options: Options::default(),
            check_target: false,
            round_trip: false,
            doomed: false,
        }
    }

    /// The target feature that names the PTX version, if the tools are given one.
    pub(crate) fn version_feature(&self) -> Option<String> {
        (!self.default_version).then(|| format!("+ptx{}", self.version.0))
    }
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub ptx: Result<String, Failure>,
    /// The IR as LLVM printed it before any pass, if it did on the way. Whole MLIR has it once it is translated.
    pub ir: Option<String>,
    /// For a whole source that is optimised, the IR after `opt`, if it got so far.
    pub optimised: Option<String>,
    /// Those in the IR that LLVM printed on the way.
    pub annotations: Vec<Annotation>,
    /// How MLIR's printed form fails to parse back.
    pub misprint: Option<String>,
    /// Whether a compiler was given it, and not all was cached.
    pub fresh: bool,
}

impl Toolchain {
    /// Every unit must be one that [`Toolchain::lacks`] nothing for.
    pub fn compile(&self, units: &[Unit]) -> Result<Vec<Compiled>> {
        self.compile_from(units, true)
    }

    pub(crate) fn compile_from(&self, units: &[Unit], verify: bool) -> Result<Vec<Compiled>> {
        let mut jobs: Vec<_> = units.iter().map(Job::new).collect();
        self.run_jobs(&mut jobs, verify)?;
        Ok(jobs.into_iter().map(Job::compiled).collect())
    }

    pub(crate) fn run_jobs(&self, jobs: &mut [Job], verify: bool) -> Result<()> {
        let verification = Leg {
            work: Work::Light,
            targeted: true,
            applies: &|job| verify && job.is_mlir(),
            key: &|job| Some((job.unit.doomed, job.unit.round_trip && !job.unit.doomed)),
            attempt: &|batch| self.verify(&batch.iter().map(|job| job.unit).collect::<Vec<_>>()),
            keep: &|job, misprint| job.misprint = misprint,
        };
        verification.run(&self.runner, jobs)?;
        match &self.kind {
            Kind::Wheel(wheel) => {
                wheel.translate_callers(self, jobs)?;
                wheel.emit_small_modules(self, jobs)?;
            }
            Kind::Folder(folder) => folder.lower_and_translate(self, jobs)?,
        }
        let back_end = Leg {
            work: Work::Heavy,
            targeted: true,
            applies: &|_| true,
            key: &|job| job.module(),
            attempt: &|batch| match &self.kind {
                Kind::Wheel(wheel) => wheel.emit(self, batch),
                Kind::Folder(folder) => folder.emit(self, batch),
            },
            keep: &|job, emitted| job.finish(emitted),
        };
        back_end.run(&self.runner, jobs)
    }
}
