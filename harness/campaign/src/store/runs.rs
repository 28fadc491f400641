//! The folder that `--out` names.
//!
//! Each command has a folder of its own under `runs/`, which no later command touches. The results that were saved
//! last are also at the top, where programs and people look for them.

use super::OwnedFolder;
use crate::{
    files,
    results::{FILE, Results, Scope},
};
use anyhow::{Context, Result, ensure};
use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

const RUNS: &str = "runs";
const PURPOSE: &str = "cases";

/// The formatter of times ends with the year 9999.
const LAST_SECOND: u64 = 253_402_300_799;

/// The results files of the commands that wrote to `out`, from the one that saved last.
fn archived(out: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(out.join(RUNS)).into_iter().flatten().flatten().map(|entry| entry.path().join(FILE));
    let mut dated: Vec<_> = files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file))).collect();
    dated.sort_unstable_by(|a, b| b.cmp(a));
    dated.into_iter().map(|(_, file)| file).collect()
}

/// All results in `out`, from the latest. They are read only as they are asked for.
pub fn stored_runs(out: &Path) -> impl Iterator<Item = Result<Results>> {
    let earlier = archived(out).into_iter().filter_map(|file| Results::read(&file).ok());
    std::iter::once_with(|| Results::read(out)).chain(earlier.map(Ok))
}

fn cases(results: &Results) -> Vec<(String, &str)> {
    let all = results.findings.iter().chain(&results.suspects);
    all.map(|finding| (finding.case.clone(), finding.stored.as_str())).collect()
}

/// Makes a folder under `runs/` that nobody else has, named after the time and the command.
fn new_folder(out: &Path, scope: &Scope) -> Result<PathBuf> {
    let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(scope.started.min(LAST_SECOND)));
    let name = format!("{time}-{:.40}", scope.command).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let make = || {
        fs::create_dir_all(out.join(RUNS))?;
        for number in 1.. {
            let folder = out.join(RUNS).join(if number == 1 { name.clone() } else { format!("{name}-{number}") });
            match fs::create_dir(&folder) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => return made.map(|()| folder),
            }
        }
        unreachable!("a folder has finitely many entries")
    };
    make().with_context(|| format!("cannot write to {}", out.display()))
}

/// Makes sure that the results at the top can be replaced, because `runs/` has them too.
fn secure_latest(out: &Path) -> Result<()> {
    let path = out.join(FILE);
    let Ok(metadata) = path.symlink_metadata() else { return Ok(()) };
    let foreign = || format!("will not replace {}; choose another --out", path.display());
    ensure!(metadata.is_file(), "it is a link or a folder, so nvconform {}", foreign());
    let bytes = files::read(&path, crate::results::MOST_BYTES).with_context(foreign)?;
    let is_copy = |file: &PathBuf| {
        file.metadata().is_ok_and(|other| other.len() == metadata.len()) && fs::read(file).is_ok_and(|own| own == bytes)
    };
    if archived(out).iter().any(is_copy) {
        return Ok(());
    }
    let results = Results::read(&path).with_context(foreign)?;
    let folder = new_folder(out, &results.scope)?;
    OwnedFolder::open(&folder, PURPOSE)?.write(&cases(&results))?;
    files::write(&folder.join(FILE), &bytes)
}

/// Where one command saves its results.
pub struct RunFolder {
    out: PathBuf,
    own: PathBuf,
    /// The cases of the last save.
    written: Vec<String>,
}

impl RunFolder {
    /// Fails, and changes nothing, if `out` cannot be written or its `results.json` is not one of ours.
    pub fn create(out: &Path, scope: &Scope) -> Result<RunFolder> {
        let _lock = files::lock_folder(out)?;
        secure_latest(out)?;
        Ok(RunFolder { out: out.into(), own: new_folder(out, scope)?, written: Vec::new() })
    }

    /// A reader never sees half a file, nor results whose cases are missing.
    pub fn save(&mut self, results: &Results) -> Result<()> {
        let (cases, json) = (cases(results), serde_json::to_vec(results)?);
        let mut outdated = std::mem::replace(&mut self.written, cases.iter().map(|(name, _)| name.clone()).collect());
        outdated.retain(|name| !self.written.contains(name));
        // The top stays locked throughout, so that another command never sees the two copies differ.
        let mut top = OwnedFolder::open(&self.out, PURPOSE)?;
        let (replaceable, mut own) = (secure_latest(&self.out), OwnedFolder::open(&self.own, PURPOSE)?);
        own.write(&cases)?;
        files::write(&self.own.join(FILE), &json)?;
        own.remove(&outdated)?;
        replaceable.with_context(|| format!("the results are only in {}", self.own.display()))?;
        top.write(&cases)?;
        files::write(&self.out.join(FILE), &json)?;
        top.remove(&outdated)
    }

    /// For a command that failed before it judged anything: the results before it become the latest again.
    pub fn abandon(self) -> Result<()> {
        let (_lock, latest, own) = (files::lock_folder(&self.out)?, self.out.join(FILE), self.own.join(FILE));
        let is_latest = fs::read(&own).is_ok_and(|own| fs::read(&latest).is_ok_and(|latest| latest == own));
        _ = fs::remove_file(own);
        _ = fs::remove_dir(&self.own).and_then(|()| fs::remove_dir(self.out.join(RUNS)));
        match archived(&self.out).first() {
            _ if !is_latest => Ok(()),
            Some(earlier) => files::write(&latest, &fs::read(earlier)?),
            None => Ok(fs::remove_file(latest)?),
        }
    }
}

impl Results {
    /// Stores finished results in `out`, as the latest.
    pub fn write(&self, out: &Path) -> Result<()> {
        RunFolder::create(out, &self.scope)?.save(self)
    }
}
