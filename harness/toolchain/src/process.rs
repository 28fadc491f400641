//! One child process: limited, cached, and never left behind.

use crate::{cache::Cache, fingerprint::Fingerprints};
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::{
    ffi::OsString,
    fs,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

/// Past this many, a tool is taken to be broken: isolating each hang would take hours.
const MOST_TIMEOUTS: u64 = 24;

/// A long run that keeps sampling one real hang earns one more for so many processes.
const PROCESSES_PER_TIMEOUT: u64 = 200;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes every running and later child end with [`Interrupted`].
pub fn interrupt() {
    INTERRUPTED.store(true, Relaxed);
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For one kernel. A batch gets a two-hundredth more for each further one.
    pub time: Duration,
    /// Of address space, in MiB; 0 for none.
    pub memory: u64,
    /// The most kernels in one process. Past a few hundred a batch gets no cheaper, only dearer to narrow.
    pub batch: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { time: Duration::from_secs(10), memory: 8192, batch: 512 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
}

/// A tool's run in an empty folder of its own, so that no path reaches its output or the cache's key.
pub(crate) struct Invocation<'a> {
    pub tool: &'a Path,
    pub arguments: Vec<String>,
    pub inputs: &'a [(&'a str, &'a [u8])],
    pub outputs: &'a [&'a str],
    pub kernels: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Output {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
    /// One for each file asked for.
    pub files: Vec<Option<ByteBuf>>,
    /// Whether the tool really ran.
    #[serde(skip)]
    pub fresh: bool,
}

impl Output {
    /// What one chunk of a run would have left in a run of its own.
    pub fn of_chunk(stderr: String, failed: bool) -> Output {
        Output { ending: Ending::Exited(failed.into()), stdout: String::new(), stderr, files: Vec::new(), fresh: false }
    }
}

pub struct Runner {
    pub(crate) limits: Limits,
    cache: Option<(Cache, Fingerprints)>,
    processes: AtomicU64,
    timeouts: AtomicU64,
}

impl Runner {
    /// With a `cache` folder, a tool never runs twice on one input.
    pub fn new(limits: Limits, cache: Option<PathBuf>) -> Runner {
        let cache = cache.map(Cache::new).map(|cache| (cache.clone(), Fingerprints::new(cache)));
        Runner { limits, cache, processes: AtomicU64::new(0), timeouts: AtomicU64::new(0) }
    }

    /// How many tools really ran.
    pub fn processes(&self) -> u64 {
        self.processes.load(Relaxed)
    }

    pub(crate) fn run(&self, invocation: Invocation) -> Result<Output> {
        if is_interrupted() {
            bail!(Interrupted);
        }
        let Some((cache, fingerprints)) = &self.cache else { return self.spawn(&invocation) };
        let Invocation { tool, arguments, inputs, outputs, .. } = &invocation;
        let lengths: Vec<_> = inputs.iter().map(|(name, bytes)| (name, bytes.len())).collect();
        let mut key = blake3::Hasher::new();
        key.update(&postcard::to_stdvec(&(fingerprints.of(tool)?, arguments, lengths, outputs, self.limits.memory))?);
        inputs.iter().for_each(|(_, bytes)| _ = key.update(bytes));
        if let Some(output) = cache.get(key.finalize()) {
            return Ok(output);
        }
        let output = self.spawn(&invocation)?;
        // What the machine did to the tool says nothing about the next run.
        if !matches!(output.ending, Ending::TimedOut | Ending::Signalled(libc::SIGKILL | libc::SIGTERM | libc::SIGINT))
        {
            cache.put(key.finalize(), &output)?;
        }
        Ok(output)
    }

    fn spawn(&self, invocation: &Invocation) -> Result<Output> {
        let Invocation { tool, arguments, inputs, outputs, kernels } = invocation;
        let folder =
            tempfile::Builder::new().prefix("nvconform-").tempdir().context("cannot make a temporary folder")?;
        let path = |name: &str| folder.path().join(name);
        inputs
            .iter()
            .try_for_each(|(name, bytes)| fs::write(path(name), bytes))
            .context("cannot write a tool's input")?;
        let time = self.limits.time.mul_f64(1.0 + (*kernels as f64 - 1.0) / 200.0);

        // The shell sets the limits: a hook in the child would turn the cheap spawn into a fork of this whole process.
        // The limit on CPU time ends a spinning tool even if this process is killed.
        let memory =
            if self.limits.memory == 0 { String::new() } else { format!("ulimit -v {}; ", self.limits.memory << 10) };
        let script =
            format!("ulimit -c 0; ulimit -f 2097152; ulimit -t {}; {memory}exec \"$0\" \"$@\"", 2 * time.as_secs() + 2);
        let words = ["-c".into(), script.into(), tool.into()].into_iter().chain(arguments.iter().map(OsString::from));
        let command = duct::cmd("/bin/sh", words)
            .dir(folder.path())
            // Naming the frames of an abort's stack takes longer than the compilation.
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .env("LLVM_ENABLE_SYMBOLIZER_MARKUP", "1")
            .stdout_path(path(".stdout"))
            .stderr_path(path(".stderr"));
        let ending = supervise(command, Some(time))?;
        self.processes.fetch_add(1, Relaxed);

        let text = |name| fs::read(path(name)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let (stdout, stderr) = (text(".stdout")?, text(".stderr")?);
        if matches!(ending, Ending::Exited(126 | 127)) {
            bail!("cannot run {}: {}", tool.display(), stderr.trim());
        }
        let most = MOST_TIMEOUTS + self.processes() / PROCESSES_PER_TIMEOUT;
        if ending == Ending::TimedOut && self.timeouts.fetch_add(1, Relaxed) >= most {
            bail!("{} keeps hanging: it ran past its time limit more than {most} times", tool.display());
        }
        let files = outputs.iter().map(|name| fs::read(path(name)).ok().map(ByteBuf::from)).collect();
        Ok(Output { ending, stdout, stderr, files, fresh: true })
    }
}

/// Runs a command in a process group of its own, and ends the whole group with it.
pub(crate) fn supervise(command: duct::Expression, limit: Option<Duration>) -> Result<Ending> {
    let grouped = command.stdin_null().unchecked().before_spawn(|command| {
        command.process_group(0);
        Ok(())
    });
    let (child, start) = (grouped.start()?, Instant::now());
    let ending = loop {
        match child.wait_timeout(Duration::from_millis(50))?.map(|output| output.status) {
            Some(status) => {
                break status.code().map_or(Ending::Signalled(status.signal().unwrap_or(0)), Ending::Exited);
            }
            None if is_interrupted() || limit.is_some_and(|limit| start.elapsed() > limit) => break Ending::TimedOut,
            None => {}
        }
    };
    for group in child.pids() {
        // SAFETY: `killpg` takes no pointers, and the group is the one made above.
        unsafe { libc::killpg(group as libc::pid_t, libc::SIGKILL) };
    }
    child.wait()?;
    if is_interrupted() { bail!(Interrupted) } else { Ok(ending) }
}
