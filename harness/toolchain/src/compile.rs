//! From source to PTX, for toolchains of both kinds.

use crate::{
    Annotation, Failure, Toolchain,
    batch::{self, Attempt},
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
    ir: Option<String>,
    annotations: Vec<Annotation>,
    misprint: Option<String>,
    fresh: bool,
}

/// What a back end made of one kernel.
pub(crate) struct Emitted {
    pub ptx: Result<String, Failure>,
    pub ir: Option<String>,
    pub annotations: Vec<Annotation>,
}

/// Runs one step on the jobs that are still going and that it `applies` to. Equal keys share a batch.
fn step<K: Ord, T: Send>(
    jobs: &mut [Job],
    applies: impl Fn(&Job) -> bool,
    key: impl Fn(&Job) -> Option<K>,
    attempt: impl Fn(&[&Job]) -> Result<Attempt<T>> + Sync,
    keep: impl Fn(&mut Job, T),
) -> Result<()> {
    let going: Vec<_> = jobs.iter().enumerate().filter(|(_, job)| job.ptx.is_none() && applies(job)).collect();
    let sets = ir::compatible_sets(going.iter().map(|(_, job)| &*job.source));
    let items = going
        .iter()
        .zip(sets)
        .map(|(&(i, job), set)| (i, key(job).filter(|_| !job.source.whole).map(|key| (key, set))));
    for (i, answer) in batch::answer(items, |batch| attempt(&batch.iter().map(|&i| &jobs[i]).collect::<Vec<_>>()))? {
        jobs[i].fresh |= answer.fresh;
        match answer.result {
            Ok(value) => keep(&mut jobs[i], value),
            Err(failure) => {
                jobs[i].ptx = Some(Err(Failure { message: batch::unnumbered(&failure.message), ..failure }))
            }
        }
    }
    Ok(())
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
        let is_mlir = |job: &Job| job.source.layer == Layer::Mlir;
        let verify_batch = |batch: &[&Job]| self.verify(&batch.iter().map(|job| job.unit).collect::<Vec<_>>());
        let expectation = |job: &Job| Some((job.unit.doomed, job.unit.round_trip && !job.unit.doomed));
        step(jobs, |job| verify && is_mlir(job), expectation, verify_batch, |job, misprint| job.misprint = misprint)?;

        // "Cannot select" ends a whole batch, so a kernel that is expected to fail goes alone from the start.
        let options = |job: &Job| {
            let Unit { target, version, lower, optimise, short_pointers, doomed, .. } = *job.unit;
            (!doomed).then_some((target, version, optimise, short_pointers, job.source.layer, lower && is_mlir(job)))
        };
        let finish = |job: &mut Job, Emitted { ptx, ir, annotations }| {
            (job.ptx, job.ir) = (Some(ptx), ir.or(job.ir.take()));
            job.annotations.extend(annotations);
        };
        match &self.kind {
            Kind::Wheel(wheel) => step(jobs, |_| true, options, |batch| wheel.emit(self, batch), finish)?,
            Kind::Folder(folder) => {
                let expectation = |job: &Job| Some(job.unit.doomed);
                let lower = |batch: &[&Job]| folder.lower(self, batch);
                step(jobs, |job| job.unit.lower, expectation, lower, |job, source| job.source = Cow::Owned(source))?;
                step(
                    jobs,
                    is_mlir,
                    expectation,
                    |batch| folder.translate(self, batch),
                    |job, source: Source| {
                        job.annotations = ir::annotations(&source.body);
                        (job.ir, job.source) = (Some(source.text()), Cow::Owned(source));
                    },
                )?;
                step(jobs, |_| true, options, |batch| folder.emit(self, batch), finish)?;
            }
        }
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
