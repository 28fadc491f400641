//! Many small modules in one run of the wheel.
//!
//! Each is a chunk of the input. The pass manager recovers from an abort when it is asked for a crash reproducer, so
//! "Cannot select" ends one chunk and not the run. Only a success or a deliberate refusal is believed here; whatever
//! else happens to a module is left to a run of its own.

use super::{UNSERIALIZED, Unreadable, Wheel, arguments, read, wrap};
use crate::{
    Toolchain,
    batch::{Attempt, Work},
    chunks::{Chunks, SPLIT},
    compile::{Emitted, Job, Step},
    process::{Ending, Output},
};
use anyhow::Result;
use serde_bytes::ByteBuf;
use std::collections::{BTreeMap, HashMap};

/// A module of this many kernels is worth a process.
const LARGE: usize = 32;

const RECOVER: &str = "--mlir-pass-pipeline-crash-reproducer=/dev/null";
const CHUNK_FAILED: &str = "error: Failures have been detected while processing an MLIR pass pipeline";

impl Wheel {
    /// Finishes what it can of the jobs whose modules are small.
    pub fn emit_small_modules(&self, toolchain: &Toolchain, jobs: &mut [Job]) -> Result<()> {
        let (mut sizes, mut sources) = (BTreeMap::<_, usize>::new(), HashMap::new());
        for job in jobs.iter() {
            *sizes.entry(job.module()).or_default() += 1;
            let number = sources.len();
            sources.entry(&job.unit.source).or_insert(number);
        }
        let step = Step {
            work: Work::Heavy,
            targeted: true,
            applies: &|job| job.unit.doomed || (job.is_mlir() && sizes[&job.module()] < LARGE),
            // Every chunk links the same bitcode, so IR can share a run only with itself on other targets.
            key: &|job| Some((job.unit.optimise, job.unit.lower, (!job.is_mlir()).then(|| sources[&job.unit.source]))),
            attempt: &|batch| self.emit_chunks(toolchain, batch),
            keep: &|job, emitted: Option<Emitted>| emitted.into_iter().for_each(|emitted| job.finish(emitted)),
        };
        step.run(&toolchain.runner, jobs)
    }

    /// The answer `None` leaves a kernel to a run of its own module.
    fn emit_chunks(&self, toolchain: &Toolchain, jobs: &[&Job]) -> Result<Attempt<Option<Emitted>>> {
        let give_up = || Ok(Attempt::settled(jobs.iter().map(|_| Ok(None)), false));
        let mut modules = BTreeMap::<_, Vec<_>>::new();
        jobs.iter().enumerate().for_each(|(i, job)| modules.entry(job.module().ok_or(i)).or_default().push(i));
        let modules: Vec<_> = modules.into_values().collect();
        if modules.len() == 1 {
            return give_up();
        }
        let names: Vec<_> = (0..modules.len()).map(|i| format!("e{i}")).collect();
        let members = |module: &[usize]| module.iter().map(|&i| jobs[i]).collect::<Vec<_>>();
        let wrapped: Vec<_> = (modules.iter().zip(&names))
            .map(|(module, name)| wrap(name, jobs[module[0]].unit, module.iter().map(|&i| &*jobs[i].source)))
            .collect();
        let chunks = Chunks::new(wrapped.iter().map(|own| own.text.as_str()));
        let arguments = arguments(jobs[0].unit).into_iter().chain([SPLIT, RECOVER].map(String::from)).collect();
        let sources: Vec<_> =
            jobs.iter().take(if jobs[0].is_mlir() { jobs.len() } else { 1 }).map(|job| &*job.source).collect();
        let output = match self.run(toolchain, arguments, (chunks.text(), &names), &sources) {
            Err(error) if error.is::<Unreadable>() => return give_up(),
            output => output?,
        };
        let messages = chunks.messages(&output.stderr);
        if messages.is_empty() {
            return give_up();
        }

        let (mut answers, mut sound): (Vec<_>, _) = (jobs.iter().map(|_| None).collect(), true);
        for (index, (module, said)) in modules.iter().zip(&messages).enumerate() {
            let (own, orderly) = as_if_alone(said, output.files[3 * index..][..3].into());
            let last_words = index + 1 == messages.len() && output.ending != Ending::Exited(1);
            if !orderly || last_words {
                module.iter().for_each(|&i| answers[i] = Some(Ok(None)));
                // A crash may have damaged the process, so the chunks after it are tried again.
                sound = false;
            } else if sound {
                let emitted = read(toolchain, &members(module), &wrapped[index], &own)?.answers;
                module.iter().zip(emitted).for_each(|(&i, own)| answers[i] = Some(Ok(own.and_then(Result::ok))));
            }
        }
        Ok(Attempt { answers, failure: None, suspects: Vec::new(), fresh: output.fresh })
    }
}

/// A chunk's part of a run, and whether it ended in PTX or in a deliberate refusal.
fn as_if_alone(said: &str, files: Vec<Option<ByteBuf>>) -> (Output, bool) {
    let stderr: String = said.split_inclusive('\n').take_while(|line| !line.contains(CHUNK_FAILED)).collect();
    let failed = stderr.len() < said.len();
    let orderly = match failed {
        true => stderr.contains(UNSERIALIZED) || (stderr.contains("LLVM ERROR:") && !stderr.contains("out of memory")),
        false => files.iter().all(Option::is_some),
    };
    (Output { ending: Ending::Exited(failed.into()), stdout: String::new(), stderr, files, fresh: false }, orderly)
}
