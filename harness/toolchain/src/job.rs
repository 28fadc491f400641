//! Units on their way to PTX, and how one tool takes them a leg further.

use crate::{
    Annotation, Compiled, Failure, Runner, Unit,
    batch::{self, Attempt, Work},
    bisect::PassLimit,
    ir, joined,
};
use anyhow::Result;
use nvconform_isa::{Layer, Source};
use std::borrow::Cow;

/// A unit on its way.
pub struct Job<'a> {
    pub unit: &'a Unit,
    pub source: Cow<'a, Source>,
    ptx: Option<Result<String, Failure>>,
    pub ir: Option<String>,
    optimised: Option<String>,
    pub limit: Option<PassLimit>,
    /// The optional passes of the stage that has the limit.
    pub passes: Vec<String>,
    pub annotations: Vec<Annotation>,
    pub misprint: Option<String>,
    fresh: bool,
}

impl<'a> Job<'a> {
    pub fn new(unit: &'a Unit) -> Job<'a> {
        let source = Cow::Borrowed(&unit.source);
        Job {
            unit,
            source,
            ptx: None,
            ir: None,
            optimised: None,
            limit: None,
            passes: Vec::new(),
            annotations: Vec::new(),
            misprint: None,
            fresh: false,
        }
    }

    pub fn compiled(self) -> Compiled {
        let Job { ptx, ir, optimised, annotations, misprint, fresh, .. } = self;
        Compiled { ptx: ptx.expect("the last leg ends every job"), ir, optimised, annotations, misprint, fresh }
    }

    pub fn is_mlir(&self) -> bool {
        self.source.layer == Layer::Mlir
    }

    /// What must be equal for two kernels to share a module in the back end. "Cannot select" ends a whole module, so
    /// a kernel that is expected to fail has its own.
    pub fn module(&self) -> Option<impl Ord + Copy + use<>> {
        let Unit { target, version, default_version, lower, optimise, short_pointers, doomed, .. } = *self.unit;
        let version = (!default_version).then_some(version);
        (!doomed).then_some((target, version, optimise, short_pointers, self.source.layer, lower && self.is_mlir()))
    }

    /// Goes on with the IR that its MLIR was translated to.
    pub fn translate_to(&mut self, source: Source) {
        self.annotations = ir::annotations(&source.body);
        (self.ir, self.source) = (Some(source.text()), Cow::Owned(source));
    }

    pub fn finish(&mut self, Emitted { ptx, ir, optimised, passes, annotations }: Emitted) {
        // A whole module's translation says what its MLIR means better than what the back end was given for it.
        let translated = self.ir.take();
        self.ir = if self.source.whole { translated.or(ir) } else { ir.or(translated) };
        (self.ptx, self.optimised, self.passes) = (Some(ptx), optimised, passes);
        self.annotations.extend(annotations);
    }
}

/// What a back end made of one kernel.
#[derive(Clone)]
pub struct Emitted {
    pub ptx: Result<String, Failure>,
    pub ir: Option<String>,
    pub optimised: Option<String>,
    pub passes: Vec<String>,
    pub annotations: Vec<Annotation>,
}

impl Emitted {
    pub fn new(ptx: Result<String, Failure>) -> Emitted {
        Emitted { ptx, ir: None, optimised: None, passes: Vec::new(), annotations: Vec::new() }
    }
}

/// One tool's part in the way to PTX.
pub struct Leg<'s, K, T> {
    pub work: Work,
    /// Whether the answer depends on the unit's target and options. If not, equal sources are answered once.
    pub targeted: bool,
    pub applies: &'s dyn Fn(&Job) -> bool,
    /// Equal keys share a batch.
    pub key: &'s dyn Fn(&Job) -> Option<K>,
    pub attempt: &'s (dyn Fn(&[&Job]) -> Result<Attempt<T>> + Sync),
    pub keep: &'s dyn Fn(&mut Job, T),
}

impl<K: Ord, T: Clone + Send> Leg<'_, K, T> {
    /// Runs on the jobs that are still going.
    pub fn run(&self, runner: &Runner, jobs: &mut [Job]) -> Result<()> {
        let going: Vec<_> = (0..jobs.len()).filter(|&i| jobs[i].ptx.is_none() && (self.applies)(&jobs[i])).collect();
        let identity = |&i: &usize| if self.targeted { Err(i) } else { Ok(&jobs[i].source) };
        let (firsts, sets) = batch::distinct(going.iter().map(identity));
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
                    jobs[i].ptx = Some(Err(Failure { message: joined::unnumbered(&failure.message), ..failure }))
                }
            }
        }
        Ok(())
    }
}
