//! What the common options open and set up.

use crate::{
    arguments::{GpuUse, Options},
    progress::Bar,
    summary,
};
use anyhow::Result;
use nvconform_campaign::{Campaign, Known, Lab, RunOptions, results::Results};
use nvconform_device::Executor;
use nvconform_toolchain::{Home, Limits, Runner};
use std::path::{Path, PathBuf};

impl Options {
    pub fn out(&self) -> PathBuf {
        self.out.clone().unwrap_or_else(|| "nvconform-out".into())
    }

    pub fn runner(&self, home: &Home) -> Runner {
        Runner::new(
            Limits { time: self.timeout, memory: self.memory_limit.into(), ..Limits::default() },
            (!self.no_cache).then(|| home.results()),
        )
    }

    pub fn lab(&self) -> Result<Lab> {
        let home = Home::from_environment()?;
        Lab::open(&self.toolchains, self.ptxas.as_deref(), &home, self.runner(&home))
    }

    pub fn selection(&self, queries: Vec<String>) -> RunOptions {
        RunOptions { queries, targets: self.targets.clone(), seed: self.seed, time: self.time, shard: self.shard }
    }

    pub fn known(&self) -> Result<Known> {
        let mut known = if self.no_known { Known::default() } else { Known::built_in() };
        let local = Some(Path::new("corpus/known.toml")).filter(|local| !self.no_known && local.exists());
        for path in local.into_iter().chain(self.known.iter().map(PathBuf::as_path)) {
            known.extend(Known::read(path)?);
        }
        Ok(known)
    }

    pub fn gpu(&self, wanted: GpuUse) -> Result<Option<Executor>> {
        if wanted == GpuUse::Off {
            return Ok(None);
        }
        match Executor::in_worker(std::env::current_exe()?, &["worker"]) {
            Ok(executor) => Ok(Some(executor)),
            Err(error) if wanted == GpuUse::Require => Err(error.context("a GPU is required")),
            Err(error) => {
                eprintln!("No GPU is used: {error:#}");
                Ok(None)
            }
        }
    }

    /// Runs `work`, and keeps what it found even if it fails.
    pub fn campaign<T>(&self, command: &str, work: impl FnOnce(&mut Campaign) -> Result<T>) -> Result<(Results, T)> {
        let bar = Bar::new();
        let mut campaign = Campaign::new(command, self.known()?, &self.out(), bar.clone())?;
        let outcome = work(&mut campaign);
        bar.finish();
        // A command that never got going leaves earlier results alone.
        if outcome.is_ok() || campaign.has_begun() {
            let results = campaign.save(outcome.is_ok())?;
            if outcome.is_err() {
                eprintln!(
                    "Stopped early. The {} cases that were judged are in {}.",
                    results.judged(),
                    self.out().join(nvconform_campaign::results::FILE).display()
                );
            }
            return Ok((results, outcome?));
        }
        outcome.map(|value| (Results::default(), value))
    }

    /// As [`Options::campaign`], with the usual summary.
    pub fn conclude(&self, command: &str, work: impl FnOnce(&mut Campaign) -> Result<()>) -> Result<Results> {
        let (results, ()) = self.campaign(command, work)?;
        summary::print(&results, &self.out());
        Ok(results)
    }
}
