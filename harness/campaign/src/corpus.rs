//! Finds and reads the stored cases and recordings that `replay` is given.

use crate::{
    CaseFile, Kind, container, files,
    hardware::Recording,
    results::{Finding, Results},
};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

pub struct StoredCase {
    pub file: CaseFile,
    /// Its path if it was named itself, and not only its folder. Such a case must be judged.
    pub named: Option<PathBuf>,
    /// For a finding out of results, their other toolchains. It was not found on those, so it is not tried on them.
    pub not_on: Vec<String>,
}

#[derive(Default)]
pub struct Corpus {
    pub cases: Vec<StoredCase>,
    pub recordings: Vec<Recording>,
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn is_case_or_recording(path: &Path) -> bool {
    let is_list = path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("known.toml"));
    (has_extension(path, "toml") && !is_list) || has_extension(path, Recording::EXTENSION)
}

fn findings_of(results: &Results) -> Result<Vec<StoredCase>> {
    let case = |finding: &Finding| {
        let others =
            results.scope.toolchains.iter().map(|tool| tool.name.clone()).filter(|name| *name != finding.toolchain);
        Ok(StoredCase { file: CaseFile::parse(&finding.stored)?, named: None, not_on: others.collect() })
    };
    results.findings.iter().map(case).collect()
}

impl Corpus {
    /// In a folder, the `.toml` and `.recording` files at any depth. Of a `results.json` that is named, the cases of its
    /// findings. Copies of one file count once.
    pub fn read(paths: &[PathBuf]) -> Result<Corpus> {
        let (folders, mut files): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(|path| path.is_dir());
        let named = files.len();
        for folder in folders {
            let before = files.len();
            files.extend(files::below(&folder, &is_case_or_recording)?);
            ensure!(files.len() > before, "{} has no .toml case and no .recording", folder.display());
        }
        let read = |(i, file): (usize, &PathBuf)| {
            let (bytes, mut own) = (files::read(file, container::MOST_BYTES)?, Corpus::default());
            if has_extension(file, Recording::EXTENSION) || container::kind(&bytes).is_some() {
                let recording = Recording::parse(&bytes).and_then(Recording::require_hardware);
                own.recordings.push(recording.with_context(|| format!("cannot replay {}", file.display()))?);
            } else if has_extension(file, "json") {
                own.cases =
                    findings_of(&Results::read(file)?).with_context(|| format!("cannot replay {}", file.display()))?;
            } else {
                own.cases.push(StoredCase {
                    file: CaseFile::read(file)?,
                    named: (i < named).then(|| file.clone()),
                    not_on: Vec::new(),
                });
            }
            Ok((blake3::hash(&bytes), own))
        };
        let (mut corpus, mut seen) = (Corpus::default(), HashSet::new());
        for outcome in files.par_iter().enumerate().map(read).collect::<Vec<Result<_>>>() {
            let (hash, own) = outcome?;
            if seen.insert(hash) {
                corpus.cases.extend(own.cases);
                corpus.recordings.extend(own.recordings);
            }
        }
        Ok(corpus)
    }

    /// Whether it has a case that only a GPU can show.
    pub fn needs_gpu(&self) -> bool {
        self.cases.iter().any(StoredCase::needs_gpu)
    }
}

impl StoredCase {
    pub(crate) fn needs_gpu(&self) -> bool {
        self.file.finding.as_ref().is_some_and(|stored| stored.kind == Kind::HardwareMismatch)
    }
}
