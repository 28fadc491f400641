//! What one command has found so far.

use crate::{
    Judged, Known, Lab, Standing, Verdict,
    results::{Finding, Fixed, Results, Tool},
    tally::Tally,
    triage::Cause,
};
use anyhow::Result;
use nvconform_toolchain::Toolchain;
use std::{
    path::{Path, PathBuf},
    time::{Instant, SystemTime},
};

/// Hears how far a command has come.
pub trait Progress: Send + Sync {
    fn phase(&self, _name: &str) {}

    /// More cases are planned.
    fn expect(&self, _cases: usize) {}

    fn advance(&self, _cases: usize) {}
}

impl Progress for () {}

pub struct Campaign {
    pub(crate) tally: Tally,
    pub(crate) causes: Vec<Cause>,
    pub(crate) known: Known,
    pub(crate) progress: std::sync::Arc<dyn Progress>,
    pub(crate) started: Instant,
    out: PathBuf,
}

impl Tool {
    pub(crate) fn of(toolchain: &Toolchain) -> Tool {
        Tool { name: toolchain.name.clone(), version: toolchain.version.clone() }
    }
}

impl Campaign {
    /// It writes to the folder `out`, and finds out at once whether it can.
    pub fn new(command: &str, known: Known, out: &Path, progress: impl Progress + 'static) -> Result<Campaign> {
        anyhow::Context::with_context(std::fs::create_dir_all(out), || format!("cannot create {}", out.display()))?;
        let mut tally = Tally::default();
        tally.scope.command = command.into();
        tally.scope.started = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
        Ok(Campaign {
            tally,
            causes: Vec::new(),
            known,
            progress: std::sync::Arc::new(progress),
            started: Instant::now(),
            out: out.into(),
        })
    }

    pub fn out(&self) -> &Path {
        &self.out
    }

    /// Whether any case has been counted.
    pub fn has_begun(&self) -> bool {
        self.tally.totals != Default::default()
    }

    pub(crate) fn use_lab(&mut self, lab: &Lab) {
        self.tally.scope.toolchains = lab.toolchains.iter().map(Tool::of).collect();
        self.tally.scope.ptxas = lab.ptxas.version.clone();
    }

    pub(crate) fn record(&mut self, toolchain: &str, judged: &Judged) {
        let (kernel, work, totals) = (&judged.kernel, &judged.work, &mut self.tally.totals);
        totals.kernels += u64::from(work.compiled);
        totals.distinct_ptx += u64::from(work.distinct_ptx);
        totals.executions += work.executions;
        totals.changing_executions += work.changing;
        totals.twin_executions += work.twins;
        work.assumed.iter().for_each(|assumption| self.tally.assumption(assumption).emulated += 1);
        self.tally.record_kernel(toolchain, kernel, kernel.target(), &judged.verdict);
    }

    pub(crate) fn add(&mut self, finding: Finding) {
        self.add_as(finding, false);
    }

    pub(crate) fn add_as(&mut self, mut finding: Finding, suspect: bool) {
        finding.reason = self.known.get(&finding.id).map(|entry| entry.reason.clone());
        finding.known = finding.reason.is_some();
        self.tally.add(finding, suspect);
    }

    /// Hears the verdict on a known finding's own case. Only a judged case can show a fix.
    pub(crate) fn retested(&mut self, id: &str, toolchain: &Toolchain, verdict: &Verdict) {
        let cured = matches!(verdict.standing(), Standing::Pass | Standing::Refused);
        if let Some(entry) = self.known.get(id).filter(|entry| cured && entry.is_expected_on(&Tool::of(toolchain))) {
            self.tally.fixed.insert(Fixed {
                id: id.into(),
                toolchain: toolchain.name.clone(),
                title: entry.signature().title(),
            });
        }
    }

    /// Writes what is known so far, so that a killed run keeps it.
    pub fn save(&mut self, complete: bool) -> Result<Results> {
        (self.tally.scope.complete, self.tally.scope.seconds) = (complete, self.started.elapsed().as_secs_f64());
        let results = self.tally.results();
        results.write(&self.out).map(|()| results)
    }
}
