//! Runs the binary as a user would, with an empty cache at first, and watches what it costs.

use crate::{Setting, cpu_seconds};
use anyhow::{Context, Result, ensure};
use nvconform_campaign::results::Results;
use nvconform_toolchain::Limits;
use std::{
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

pub struct Desk {
    folder: tempfile::TempDir,
    seed: u64,
}

pub struct Cost {
    pub seconds: f64,
    /// The CPU seconds of the harness, and of the programs that it ran.
    pub own: f64,
    pub tools: f64,
    /// The harness's resident MB in each second.
    pub memory: Vec<u64>,
}

impl Desk {
    pub fn new(setting: &Setting) -> Result<Desk> {
        // Whatever is missing is installed in the real home.
        setting.lab(Limits::default())?;
        let desk = Desk { folder: tempfile::tempdir()?, seed: setting.seed };
        fs::create_dir(desk.path("home"))?;
        std::os::unix::fs::symlink(setting.home.results().with_file_name("toolchains"), desk.path("home/toolchains"))?;
        Ok(desk)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Those of the last command without `--out`.
    pub fn results(&self) -> Result<Results> {
        Results::read(&self.path("nvconform-out"))
    }

    /// The words are split at spaces.
    pub fn run(&self, words: &str) -> Result<Cost> {
        let words =
            if words.starts_with("run") { format!("{words} --gpu off --seed {}", self.seed) } else { words.into() };
        let command = duct::cmd(env!("CARGO_BIN_EXE_nvconform"), words.split_whitespace()).dir(self.folder.path());
        let command = command.env("NVCONFORM_HOME", self.path("home")).stdout_null().stderr_capture().unchecked();
        let (before, start, mut memory) = (cpu_seconds(libc::RUSAGE_CHILDREN), Instant::now(), Vec::new());
        let child = command.start()?;
        // Until it is waited for, a process that has ended still tells its own share of the CPU time.
        let own = loop {
            let stat = procfs::process::Process::new(child.pids()[0] as i32)?.stat()?;
            if stat.state == 'Z' {
                break (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64;
            }
            memory.resize(1 + start.elapsed().as_secs() as usize, 0);
            let now = memory.last_mut().context("it was just resized")?;
            *now = (stat.rss * procfs::page_size() / 1_000_000).max(*now);
            std::thread::sleep((start.elapsed() / 100).min(Duration::from_millis(50)));
        };
        let (seconds, output) = (start.elapsed().as_secs_f64(), child.wait()?);
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(matches!(output.status.code(), Some(0 | 1 | 3)), "`{words}` fails: {said}");
        Ok(Cost { seconds, own, tools: cpu_seconds(libc::RUSAGE_CHILDREN) - before - own, memory })
    }
}
