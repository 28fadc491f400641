//! From source to PTX, for toolchains of both kinds.

use crate::{
    Annotation, Failure, Runner, Toolchain,
    batch::{self, Attempt, Work},
    ir,
    locate::Kind,
};
use anyhow::Result;
use nvconform_isa::{Layer, PtxVersion, Source, Target};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// One kernel and its way through a toolchain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    pub source: Source,
    pub target: Target,
    pub version: PtxVersion,
    /// Whether `convert-nvvm-to-llvm` runs before the translation.
    pub lower: bool,
    pub optimise: bool,
    pub short_pointers: bool,
    /// Whether MLIR's verifier is told the target.
    pub check_target: bool,
    /// Whether to check that MLIR's printed form parses back.
    pub round_trip: bool,
    /// Whether it is expected to fail. That changes how it is batched, never its answer.
    pub doomed: bool,
}

impl Unit {
    pub fn new(source: Source, target: Target, version: PtxVersion) -> Unit {
        Unit {
            source,
            target,
            version,
            lower: false,
            optimise: false,
            short_pointers: false,
            check_target: false,
            round_trip: false,
            doomed: false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub ptx: Result<String, Failure>,
    /// The IR as LLVM printed it, if it did on the way.
    pub ir: Option<String>,
    /// Those in the IR that LLVM printed on the way.
    pub annotations: Vec<Annotation>,
    /// How MLIR's printed form fails to parse back.
    pub misprint: Option<String>,
    /// Whether a compiler was given it, and not all was cached.
    pub fresh: bool,
}

/// A unit on its way.
pub(crate) struct Job<'a> {
    pub unit: &'a Unit,
    pub source: Cow<'a, Source>,
    ptx: Option<Result<String, Failure>>,
    pub ir: Option<String>,
    pub annotations: Vec<Annotation>,
    misprint: Option<String>,
    fresh: bool,
}

impl Job<'_> {
    pub fn is_mlir(&self) -> bool {
        self.source.layer == Layer::Mlir
    }

    /// What must be equal for two kernels to share a module in the back end. "Cannot select" ends a whole module, so
    /// a kernel that is expected to fail has its own.
    pub fn module(&self) -> Option<impl Ord + Copy + use<>> {
        let Unit { target, version, lower, optimise, short_pointers, doomed, .. } = *self.unit;
        (!doomed).then_some((target, version, optimise, short_pointers, self.source.layer, lower && self.is_mlir()))
    }

    pub fn finish(&mut self, Emitted { ptx, ir, annotations }: Emitted) {
        (self.ptx, self.ir) = (Some(ptx), ir.or(self.ir.take()));
        self.annotations.extend(annotations);
    }
}

/// What a back end made of one kernel.
#[derive(Clone)]
pub(crate) struct Emitted {
    pub ptx: Result<String, Failure>,
    pub ir: Option<String>,
    pub annotations: Vec<Annotation>,
}

/// One tool's part in the way to PTX.
pub(crate) struct Step<'s, K, T> {
    pub work: Work,
    /// Whether the answer depends on the unit's target and options. If not, equal sources are answered once.
    pub targeted: bool,
    pub applies: &'s dyn Fn(&Job) -> bool,
    /// Equal keys share a batch.
    pub key: &'s dyn Fn(&Job) -> Option<K>,
    pub attempt: &'s (dyn Fn(&[&Job]) -> Result<Attempt<T>> + Sync),
    pub keep: &'s dyn Fn(&mut Job, T),
}

impl<K: Ord, T: Clone + Send> Step<'_, K, T> {
    /// Runs on the jobs that are still going.
    pub fn run(&self, runner: &Runner, jobs: &mut [Job]) -> Result<()> {
        let going: Vec<_> = (0..jobs.len()).filter(|&i| jobs[i].ptx.is_none() && (self.applies)(&jobs[i])).collect();
        let (firsts, sets) = batch::distinct(going.iter().map(|&i| (self.targeted.then_some(i), &jobs[i].source)));
        let asked: Vec<_> = firsts.into_iter().map(|i| &jobs[going[i]]).collect();
        let compatible = ir::compatible_sets(asked.iter().map(|job| &*job.source));
        let keys =
            asked.iter().zip(compatible).map(|(job, set)| Some(((self.key)(job).filter(|_| !job.source.whole)?, set)));
        let attempt = self.attempt;
        let answers =
            runner.answer(self.work, keys, |batch| attempt(&batch.iter().map(|&i| asked[i]).collect::<Vec<_>>()))?;
        for (i, set) in going.into_iter().zip(sets) {
            jobs[i].fresh |= answers[set].fresh;
            match answers[set].result.clone() {
                Ok(value) => (self.keep)(&mut jobs[i], value),
                Err(failure) => {
                    jobs[i].ptx = Some(Err(Failure { message: batch::unnumbered(&failure.message), ..failure }))
                }
            }
        }
        Ok(())
    }
}

impl Toolchain {
    /// Every unit must be one that [`Toolchain::lacks`] nothing for.
    pub fn compile(&self, units: &[Unit]) -> Result<Vec<Compiled>> {
        self.compile_from(units, true)
    }

    pub(crate) fn compile_from(&self, units: &[Unit], verify: bool) -> Result<Vec<Compiled>> {
        let start = |unit| Job {
            unit,
            source: Cow::Borrowed(&unit.source),
            ptx: None,
            ir: None,
            annotations: Vec::new(),
            misprint: None,
            fresh: false,
        };
        let jobs = &mut units.iter().map(start).collect::<Vec<_>>();
        let verification = Step {
            work: Work::Light,
            targeted: true,
            applies: &|job| verify && job.is_mlir(),
            key: &|job| Some((job.unit.doomed, job.unit.round_trip && !job.unit.doomed)),
            attempt: &|batch| self.verify(&batch.iter().map(|job| job.unit).collect::<Vec<_>>()),
            keep: &|job, misprint| job.misprint = misprint,
        };
        verification.run(&self.runner, jobs)?;
        match &self.kind {
            Kind::Wheel(wheel) => wheel.emit_small_modules(self, jobs)?,
            Kind::Folder(folder) => folder.lower_and_translate(self, jobs)?,
        }
        let back_end = Step {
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
        back_end.run(&self.runner, jobs)?;
        let done = |Job { ptx, ir, annotations, misprint, fresh, .. }| Compiled {
            ptx: ptx.expect("the last step ends every job"),
            ir,
            annotations,
            misprint,
            fresh,
        };
        Ok(jobs.drain(..).map(done).collect())
    }
}
