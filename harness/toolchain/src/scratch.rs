//! The empty folder in which a tool runs.
//!
//! A tool that cannot write dies, complains or silently cuts its output short, all of which would pass for a defect
//! of the compiler. So a run is believed only if its folder has room both before and after it.

use anyhow::{Context, Result, ensure};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// What must stay free. The margin covers the temporary files that a tool removes again before we can look.
const SPARE_BYTES: u64 = 32 << 20;
const SPARE_FILES: u64 = 2048;

/// The size of the trial write that shows a used-up quota, which the file system's free space does not.
const TRIAL_BYTES: usize = 256 << 10;

pub struct Scratch(tempfile::TempDir);

fn unusable() -> String {
    let folder = std::env::temp_dir();
    format!("the tools cannot work in {}; make room there, or set TMPDIR to another folder", folder.display())
}

impl Scratch {
    pub fn new(inputs: &[(&str, &[u8])]) -> Result<Scratch> {
        let scratch = Scratch(tempfile::Builder::new().prefix("nvconform-").tempdir().with_context(unusable)?);
        inputs.iter().try_for_each(|(name, bytes)| fs::write(scratch.file(name), bytes)).with_context(unusable)?;
        scratch.check_room().map(|()| scratch)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub fn check_room(&self) -> Result<()> {
        let check = || {
            let space = rustix::fs::statvfs(self.path())?;
            // A file system that does not count its blocks or its files reports a total of zero.
            let enough_bytes = space.f_blocks == 0 || space.f_bavail.saturating_mul(space.f_frsize) >= SPARE_BYTES;
            ensure!(enough_bytes, "less than {} MiB is free", SPARE_BYTES >> 20);
            ensure!(space.f_files == 0 || space.f_favail >= SPARE_FILES, "it has room for too few files");
            Ok(())
        };
        check().with_context(unusable)
    }

    /// Fails if lack of room can explain why a tool failed with this message.
    pub fn check_after_failure(&self, stderr: &str) -> Result<()> {
        let check = || {
            let complaint = crate::pattern!(r": (No space left on device|Disk quota exceeded)").captures(stderr);
            complaint.iter().try_for_each(|found| Err(anyhow::anyhow!("a tool says: {}", &found[1])))?;
            anyhow::Ok(fs::write(self.file(".trial"), vec![1; TRIAL_BYTES])?)
        };
        check().with_context(unusable)
    }
}
