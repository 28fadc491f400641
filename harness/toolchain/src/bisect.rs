//! Finds the pass at which a stage goes wrong.
//!
//! LLVM numbers each run of an optional pass, and can skip all after a given number. The passes that it cannot do
//! without, instruction selection among them, always run.

use crate::{Compiled, Toolchain, Unit, job::Job, pattern};
use anyhow::{Result, ensure};
use nvconform_isa::{Source, Stage};

/// More runs of passes than any module of a user has.
pub const ALL_PASSES: usize = 1_000_000_000;

/// Lets only the first so many optional passes of a stage run.
#[derive(Clone, Copy)]
pub struct PassLimit {
    pub stage: Stage,
    pub passes: usize,
}

/// An optional pass in the log of a tool that has a limit.
pub struct Logged<'a> {
    pub name: &'a str,
    /// What it is run on, in the words of its pass manager.
    pub subject: &'a str,
}

/// Each optional pass that was reached, whether or not it ran. The first has the number 1.
pub fn logged(stderr: &str) -> impl Iterator<Item = Logged<'_>> {
    pattern!(r"(?m)^BISECT: (?:NOT )?running pass \(\d+\) (.*?) on (\S*(?: \()?)").captures_iter(stderr).map(|found| {
        let (_, [name, subject]) = found.extract();
        Logged { name, subject }
    })
}

impl Toolchain {
    /// The first optional pass of `stage`, which is `Opt` or `Llc`, whose running makes the unit wrong. It is `None` if
    /// the unit is wrong without any of them, and also if it is not wrong with all. The other stage runs in full.
    pub fn first_bad_pass(
        &self,
        unit: &Unit,
        stage: Stage,
        is_wrong: &mut dyn FnMut(&Compiled) -> bool,
    ) -> Result<Option<String>> {
        ensure!(matches!(stage, Stage::Opt | Stage::Llc), "{stage} has no passes to bisect");
        let unit = Unit { source: Source { whole: true, ..unit.source.clone() }, ..unit.clone() };
        let compile = |passes| {
            let mut jobs = [Job::new(&unit)];
            jobs[0].limit = Some(PassLimit { stage, passes });
            self.run_jobs(&mut jobs, false)?;
            let [mut job] = jobs;
            anyhow::Ok((std::mem::take(&mut job.passes), job.compiled()))
        };
        if is_wrong(&compile(0)?.1) {
            return Ok(None);
        }
        let (mut passes, in_full) = compile(ALL_PASSES)?;
        if passes.is_empty() || !is_wrong(&in_full) {
            return Ok(None);
        }
        let (mut right, mut wrong) = (0, passes.len());
        while wrong - right > 1 {
            let middle = right.midpoint(wrong);
            *(if is_wrong(&compile(middle)?.1) { &mut wrong } else { &mut right }) = middle;
        }
        Ok(Some(passes.swap_remove(wrong - 1)))
    }
}
