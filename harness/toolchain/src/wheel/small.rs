//! Many small modules in one run of the wheel.
//!
//! Each is a chunk of the input. The pass manager recovers from an abort when it is asked for a crash reproducer, so
//! "Cannot select" ends one chunk and not the run. Only a success or a deliberate refusal is believed here; whatever
//! else happens to a module is left to a run of its own.

use super::{UNSERIALIZED, Unreadable, Wheel, arguments, for_batch, read, wrap};
use crate::{
    Toolchain,
    batch::{Attempt, Work, grouped},
    chunks::{Chunks, SPLIT},
    job::{Emitted, Job, Leg},
    process::{Ending, Output},
};
use anyhow::Result;
use serde_bytes::ByteBuf;
use std::collections::BTreeMap;

/// A module of this many kernels is worth a process.
const LARGE: usize = 32;

const RECOVER: &str = "--mlir-pass-pipeline-crash-reproducer=/dev/null";
const CHUNK_FAILED: &str = "error: Failures have been detected while processing an MLIR pass pipeline";

impl Wheel {
    /// Finishes what it can of the jobs whose modules are small.
    pub fn emit_small_modules(&self, toolchain: &Toolchain, jobs: &mut [Job]) -> Result<()> {
        let mut sizes = BTreeMap::<_, usize>::new();
        jobs.iter().for_each(|job| *sizes.entry(job.module()).or_default() += 1);
        let leg = Leg {
            work: Work::Heavy,
            targeted: true,
            applies: &|job| !job.source.whole && (job.unit.doomed || (job.is_mlir() && sizes[&job.module()] < LARGE)),
            // Every chunk links the same bitcode, so IR can share a run only with itself on other targets.
            key: &|job| Some((job.unit.optimise, job.unit.lower, (!job.is_mlir()).then(|| job.source.text()))),
            attempt: &|batch| {
                let Attempt { answers, suspects, fresh, .. } =
                    self.emit_chunks(toolchain, batch, |job| job.module())?;
                // What is left over goes to the next leg.
                let answer = |(i, answer): (_, Option<Result<_, _>>)| {
                    answer.map(|result| result.map(Some)).or(suspects.contains(&i).then_some(Ok(None)))
                };
                let answers = answers.into_iter().enumerate().map(answer).collect();
                Ok(Attempt { answers, failure: None, suspects: Vec::new(), fresh })
            },
            keep: &|job, emitted: Option<Emitted>| emitted.into_iter().for_each(|emitted| job.finish(emitted)),
        };
        leg.run(&toolchain.runner, jobs)
    }

    /// Kernels share a chunk if `module` is equal for them. The suspects need a run of their own module.
    pub(super) fn emit_chunks<K: Ord>(
        &self,
        toolchain: &Toolchain,
        jobs: &[&Job],
        module: impl Fn(&Job) -> Option<K>,
    ) -> Result<Attempt<Emitted>> {
        let give_up = |fresh| Ok(Attempt { suspects: (0..jobs.len()).collect(), ..Attempt::open(jobs.len(), fresh) });
        let modules = grouped(jobs.iter().map(|job| module(job)));
        if modules.len() == 1 {
            return give_up(false);
        }
        let names: Vec<_> = (0..modules.len()).map(|i| format!("e{i}")).collect();
        let members = |module: &[usize]| module.iter().map(|&i| jobs[i]).collect::<Vec<_>>();
        let wrapped: Vec<_> = (modules.iter().zip(&names))
            .map(|(module, name)| wrap(name, jobs[module[0]].unit, module.iter().map(|&i| &*jobs[i].source)))
            .collect();
        let chunks = Chunks::new(wrapped.iter().map(|own| own.text.as_str()));
        let arguments = arguments(jobs[0].unit, jobs[0].source.layer, &for_batch(jobs[0].unit.optimise))
            .into_iter()
            .chain([SPLIT, RECOVER].map(String::from))
            .collect();
        let sources: Vec<_> =
            jobs.iter().take(if jobs[0].is_mlir() { jobs.len() } else { 1 }).map(|job| &*job.source).collect();
        let output = match self.run(toolchain, arguments, (chunks.text(), &names), &sources) {
            Err(error) if error.is::<Unreadable>() => return give_up(false),
            output => output?,
        };
        let messages = chunks.messages(&output.stderr);
        if messages.is_empty() {
            return give_up(output.fresh);
        }

        let mut attempt = Attempt::open(jobs.len(), output.fresh);
        let mut sound = true;
        for (index, (module, said)) in modules.iter().zip(&messages).enumerate() {
            let (own, orderly) = as_if_alone(said, output.files[3 * index..][..3].into());
            let last_words = index + 1 == messages.len() && output.ending != Ending::Exited(1);
            if !orderly || last_words {
                attempt.suspects.extend(module);
                // A crash may have damaged the process, so the chunks after it are tried again.
                sound = false;
            } else if sound {
                for (&i, answer) in module.iter().zip(read(toolchain, &members(module), &wrapped[index], &own)?.answers)
                {
                    attempt.suspects.extend(answer.is_none().then_some(i));
                    attempt.answers[i] = answer;
                }
            }
        }
        Ok(attempt)
    }
}

/// A chunk's part of a run, and whether it ended in PTX or in a deliberate refusal.
fn as_if_alone(said: &str, files: Vec<Option<ByteBuf>>) -> (Output, bool) {
    let stderr: String = said.split_inclusive('\n').take_while(|line| !line.contains(CHUNK_FAILED)).collect();
    let failed = stderr.len() < said.len();
    let own = Output { files, ..Output::of_chunk(stderr, failed) };
    let orderly = match failed {
        true => own.stderr.contains(UNSERIALIZED) || own.is_deliberate_abort(),
        false => own.files.iter().all(Option::is_some),
    };
    (own, orderly)
}
