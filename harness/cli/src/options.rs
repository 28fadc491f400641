//! What the common options open and set up.

use crate::{
    arguments::{GpuUse, Launch, Options},
    progress::Bar,
    summary,
};
use anyhow::{Result, anyhow};
use nvconform_campaign::{
    Campaign, Inputs, Known, Lab, LaunchFile, RunOptions, hardware,
    results::{self, Results},
    store::stored_runs,
};
use nvconform_device::Executor;
use nvconform_toolchain::{Home, Interrupted, Limits, Runner};
use std::path::{Path, PathBuf};

impl Launch {
    pub fn read(&self) -> Result<Option<LaunchFile>> {
        self.launch_file.as_deref().map(LaunchFile::read).transpose()
    }
}

impl Options {
    pub fn inputs<'a>(&self, launch: Option<&'a LaunchFile>) -> Inputs<'a> {
        Inputs { seed: self.seed, launch: launch.map(|own| &own.invocation) }
    }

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
        match Executor::start(hardware::patience(self.timeout)) {
            Ok(executor) => Ok(Some(executor)),
            Err(error) if error.is::<Interrupted>() => Err(error),
            Err(error) if wanted == GpuUse::Require => Err(error.context("a GPU is required")),
            Err(error) => {
                eprintln!("No GPU is used: {error:#}");
                Ok(None)
            }
        }
    }

    /// Runs `work`, and keeps what it found even if it fails. A bad `--out` is refused first, so `work` should open
    /// the tools itself.
    pub fn campaign<T>(&self, command: &str, work: impl FnOnce(&Campaign) -> Result<T>) -> Result<(Results, T)> {
        let bar = Bar::new();
        let campaign = Campaign::new(command, self.known()?, &self.out(), bar.clone())?;
        let outcome = campaign.saving_meanwhile(|| work(&campaign));
        bar.finish();
        match outcome {
            Ok(value) => Ok((campaign.save(true)?, value)),
            // A command that never got going leaves the earlier results as the latest.
            Err(error) if !campaign.has_begun() && !error.is::<Interrupted>() => {
                _ = campaign.abandon();
                Err(error)
            }
            Err(error) => {
                let file = self.out().join(results::FILE);
                match campaign.save(false) {
                    Ok(saved) => eprintln!(
                        "Stopped early. The {} cases that were judged are in {}.",
                        saved.judged(),
                        file.display()
                    ),
                    Err(unsaved) => eprintln!("nvconform: {unsaved:#}"),
                }
                campaign
                    .recorded()
                    .iter()
                    .for_each(|(file, cases)| eprintln!("Recorded {cases} cases in {}", file.display()));
                Err(error)
            }
        }
    }

    /// As [`Options::campaign`], with the usual summary.
    pub fn conclude(&self, command: &str, work: impl FnOnce(&Campaign) -> Result<()>) -> Result<Results> {
        let (results, ()) = self.campaign(command, work)?;
        summary::print(&results, &self.out());
        Ok(results)
    }

    /// The latest results under `--out` that have this finding or suspect.
    pub fn results_with(&self, id: &str) -> Result<Results> {
        let (out, mut unreadable) = (self.out(), None);
        for results in stored_runs(&out) {
            match results {
                Ok(results) if results.with_id(id).next().is_some() => return Ok(results),
                Ok(_) => {}
                Err(error) => unreadable = Some(error),
            }
        }
        Err(unreadable.unwrap_or_else(|| anyhow!("no results in {} have a finding {id}", out.display())))
    }
}
