//! What one command has found so far.

use crate::{
    Case, Judged, Known, Lab, Verdict,
    hardware::Recording,
    ledger::{CaseId, Ending, Fate},
    results::{Finding, Fixed, Results, Tool},
    store::RunFolder,
    tally::Tally,
};
use anyhow::Result;
use nvconform_toolchain::Toolchain;
use std::{
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    time::{Duration, Instant, SystemTime},
};

/// A command that is killed loses at most this much of what it had counted.
pub(crate) const SAVE_INTERVAL: Duration = Duration::from_secs(2);

/// Hears how far a command has come.
pub trait Progress: Send + Sync {
    fn phase(&self, _name: &str) {}

    /// More cases are planned.
    fn expect(&self, _cases: usize) {}

    fn advance(&self, _cases: usize) {}
}

impl Progress for () {}

pub struct Campaign {
    tally: Mutex<Tally>,
    /// Whether the tally may have changed since the last save.
    unsaved: AtomicBool,
    pub(crate) known: Known,
    pub(crate) progress: Box<dyn Progress>,
    /// No other command has it, on any machine.
    id: String,
    started: Instant,
    out: PathBuf,
    folder: Mutex<RunFolder>,
    /// It is saved whenever the results are.
    recording: Mutex<Option<Recording>>,
}

impl Tool {
    pub(crate) fn of(toolchain: &Toolchain) -> Tool {
        Tool { name: toolchain.name.clone(), version: toolchain.version.clone() }
    }
}

impl Campaign {
    /// It saves at once, to find out whether it can, and so that earlier results in `out` cannot pass for its own.
    pub fn new(command: &str, known: Known, out: &Path, progress: impl Progress + 'static) -> Result<Campaign> {
        let (mut tally, now) = (Tally::default(), SystemTime::UNIX_EPOCH.elapsed()?);
        (tally.scope.command, tally.scope.started) = (command.into(), now.as_secs());
        let campaign = Campaign {
            folder: Mutex::new(RunFolder::create(out, &tally.scope)?),
            tally: Mutex::new(tally),
            unsaved: AtomicBool::new(false),
            known,
            progress: Box::new(progress),
            id: CaseId::of_parts(&[&now.as_nanos(), &std::process::id(), &fastrand::u64(..)]).to_string(),
            started: Instant::now(),
            out: out.into(),
            recording: Mutex::default(),
        };
        campaign.save(false).map(|_| campaign)
    }

    pub fn out(&self) -> &Path {
        &self.out
    }

    /// The lock must not be held while a tool runs, nor be taken twice in one statement.
    pub(crate) fn tally(&self) -> MutexGuard<'_, Tally> {
        let tally = self.tally.lock().expect("no holder panics");
        self.unsaved.store(true, Relaxed);
        tally
    }

    pub(crate) fn recording(&self) -> MutexGuard<'_, Option<Recording>> {
        self.recording.lock().expect("no holder panics")
    }

    /// The file of the recording and its number of cases, once it has any.
    pub fn recorded(&self) -> Option<(PathBuf, usize)> {
        let recording = self.recording();
        let recording = recording.as_ref().filter(|recording| recording.entries() > 0)?;
        Some((self.out.join(recording.file_name(&self.id)), recording.entries()))
    }

    /// Whether it has anything worth keeping.
    pub fn has_begun(&self) -> bool {
        let tally = self.tally();
        let crate::results::Totals { passed, failed, refused, inconclusive, executions, .. } = tally.totals;
        [passed, failed, refused, inconclusive, executions] != [0; 5] || tally.findings().next().is_some()
    }

    pub(crate) fn use_lab(&self, lab: &Lab) {
        let scope = &mut self.tally().scope;
        (scope.toolchains, scope.ptxas) = (lab.toolchains.iter().map(Tool::of).collect(), lab.ptxas.version.clone());
    }

    pub(crate) fn record(&self, toolchain: &str, judged: &Judged) {
        let (kernel, work, mut tally) = (&judged.kernel, &judged.work, self.tally());
        let totals = &mut tally.totals;
        totals.kernels += u64::from(work.compiled);
        totals.distinct_ptx += u64::from(work.distinct_ptx);
        totals.executions += work.executions;
        totals.changing_executions += work.changing;
        totals.twin_executions += work.twins;
        work.assumed.iter().for_each(|assumption| tally.assumption(assumption).emulated += 1);
        tally.record_kernel(toolchain, kernel, kernel.target(), &judged.verdict);
    }

    /// Enters a case in the ledger.
    pub(crate) fn enter(&self, toolchain: &str, entry: Entry, verdict: &Verdict) {
        let Entry { case, sampling, label, refusable } = entry;
        let Some(fate) = verdict.fate(refusable) else { return };
        let label = if matches!(fate, Fate::Rejected | Fate::Unjudged) { label } else { "" };
        let ending =
            Ending { toolchain: toolchain.into(), fate, stage: verdict.stage(), sampling, label: label.into() };
        self.tally().ledger.entry(ending).or_default().insert(case);
    }

    /// Says that something which was asked for by name was not judged, which makes the exit status 3.
    pub(crate) fn leave_unjudged(&self, sentence: String) {
        self.tally().unjudged.insert(sentence);
    }

    pub(crate) fn add(&self, finding: Finding) {
        self.add_as(finding, false);
    }

    pub(crate) fn add_as(&self, finding: Finding, suspect: bool) {
        self.tally().add(self.marked(finding), suspect);
    }

    /// The finding, with what the list of known ones says of it.
    pub(crate) fn marked(&self, finding: Finding) -> Finding {
        let reason = self.known.get(&finding.id).map(|entry| entry.reason.clone());
        Finding { known: reason.is_some(), reason, ..finding }
    }

    /// Hears the verdict on a case that claims to be a known finding's own, and reports the finding if it is fixed.
    pub(crate) fn retested(&self, id: &str, toolchain: &Toolchain, case: &Case, verdict: &Verdict) {
        let Some(entry) = self.known.get(id) else { return };
        let signature = entry.signature();
        let cleared =
            verdict.fate(case.is_refusable()).is_some_and(|fate| signature.is_cleared_by(fate, verdict.stage()));
        if cleared && entry.owns(case) && entry.is_expected_on(&Tool::of(toolchain)) {
            let fixed = Fixed { id: id.into(), toolchain: toolchain.name.clone(), title: signature.title() };
            self.tally().fixed.insert(fixed);
        }
    }

    /// Writes what is known so far.
    pub fn save(&self, complete: bool) -> Result<Results> {
        let mut folder = self.folder.lock().expect("no holder panics");
        let results = {
            let mut tally = self.tally();
            let cases = tally.totals.cases();
            (tally.scope.complete, tally.scope.seconds) = (complete, self.started.elapsed().as_secs_f64());
            tally.scope.runs.insert(self.id.clone(), cases);
            self.unsaved.store(false, Relaxed);
            tally.results()
        };
        // Packing takes a while, so it works on a copy and leaves the GPU's threads free to record.
        let recording = self.recorded().zip(self.recording().clone());
        let recorded = recording.into_iter().try_for_each(|((file, _), recording)| recording.write(&file));
        folder.save(&results).and(recorded).map(|()| results)
    }

    /// Does the work while another thread saves, so that a command which is killed keeps what it had found.
    pub fn saving_meanwhile<T>(&self, work: impl FnOnce() -> T) -> T {
        let (working, done) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut warned = false;
                while done.recv_timeout(SAVE_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                    // The work goes on, since the disk may have room again by the last save.
                    if self.unsaved.load(Relaxed)
                        && let Err(error) = self.save(false)
                        && !std::mem::replace(&mut warned, true)
                    {
                        eprintln!("nvconform: {error:#}");
                    }
                }
            });
            // Dropping the sender ends the other thread, also after a panic.
            let _working = working;
            work()
        })
    }

    /// Takes back a command that failed before it judged anything.
    pub fn abandon(self) -> Result<()> {
        self.folder.into_inner().expect("no holder panics").abandon()
    }
}

/// A case as the ledger needs it.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub case: CaseId,
    pub sampling: u64,
    pub label: &'a str,
    /// Whether the rules or the case's test expect a refusal.
    pub refusable: bool,
}

impl Entry<'_> {
    /// A kernel on its stored `data`, if any, and on the data sets of `seed`. A kernel that a stage wrongly refuses
    /// has failed, so every refusal that gets here is right.
    pub fn of_kernel(kernel: &nvconform_ops::Kernel, data: Option<&nvconform_ops::Data>, seed: u64) -> Entry<'static> {
        Entry { case: CaseId::of_kernel(kernel, data), sampling: seed, label: kernel.family().name(), refusable: true }
    }
}
