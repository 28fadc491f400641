//! One run of a tool: limited, cached, and believed only if the machine let it work.

pub(crate) use crate::child::Ending;
use crate::{
    cache::Cache,
    child::{check_stop, supervise},
    fingerprint::Fingerprints,
    scratch::Scratch,
};
use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    sync::{
        RwLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// Past this many, a tool is taken to be broken: isolating each hang would take hours.
const MOST_TIMEOUTS: u64 = 24;

/// A long run that keeps sampling one real hang earns one more for so many processes.
const PROCESSES_PER_TIMEOUT: u64 = 200;

/// A timeout shows a hang only if the limit is this many times what the tool needs to start and print its version.
const STARTS_PER_LIMIT: u32 = 4;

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

/// A file that a tool is expected to leave.
#[derive(Clone, Copy, Serialize)]
pub(crate) enum Wanted<'a> {
    Whole(&'a str),
    /// Only its first bytes, which tell what kind of file it is and take no room in the cache.
    Start(&'a str),
}

/// A tool's run in an empty folder of its own, so that no path reaches its output or the cache's key.
pub(crate) struct Invocation<'a> {
    pub tool: &'a Path,
    pub arguments: Vec<String>,
    pub inputs: &'a [(&'a str, &'a [u8])],
    pub outputs: &'a [Wanted<'a>],
    pub kernels: usize,
}

impl<'a> Invocation<'a> {
    pub fn version(tool: &'a Path) -> Invocation<'a> {
        Invocation { tool, arguments: vec!["--version".into()], inputs: &[], outputs: &[], kernels: 1 }
    }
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
    deadline: RwLock<Option<Instant>>,
    processes: AtomicU64,
    timeouts: AtomicU64,
}

impl Runner {
    /// With a `cache` folder, a tool whose contents are known never runs twice on one input.
    pub fn new(limits: Limits, cache: Option<PathBuf>) -> Runner {
        let cache = cache.map(Cache::new).map(|cache| (cache.clone(), Fingerprints::new(cache)));
        Runner { limits, cache, deadline: RwLock::default(), processes: 0.into(), timeouts: 0.into() }
    }

    /// How many tools really ran.
    pub fn processes(&self) -> u64 {
        self.processes.load(Relaxed)
    }

    /// From that moment on, every tool that is started ends with [`OutOfTime`](crate::OutOfTime).
    pub fn set_deadline(&self, deadline: Option<Instant>) {
        *self.deadline.write().expect("no holder panics") = deadline;
    }

    pub fn deadline(&self) -> Option<Instant> {
        *self.deadline.read().expect("no holder panics")
    }

    pub(crate) fn run(&self, invocation: Invocation) -> Result<Output> {
        check_stop(self.deadline())?;
        let Some((cache, fingerprints)) = &self.cache else { return self.run_checked(&invocation) };
        let Invocation { tool, arguments, inputs, outputs, .. } = &invocation;
        let Some(fingerprint) = fingerprints.of(tool)? else { return self.run_checked(&invocation) };
        let lengths: Vec<_> = inputs.iter().map(|(name, bytes)| (name, bytes.len())).collect();
        let mut key = blake3::Hasher::new();
        key.update(&postcard::to_stdvec(&(fingerprint.hash, arguments, lengths, outputs, self.limits.memory))?);
        inputs.iter().for_each(|(_, bytes)| _ = key.update(bytes));
        if let Some(output) = cache.get(key.finalize()) {
            return Ok(output);
        }
        let output = self.run_checked(&invocation)?;
        // A timeout says nothing about the next run, and a tool that was rebuilt meanwhile is not the one in the key.
        if output.ending != Ending::TimedOut && !output.ending.was_killed() && fingerprint.is_current() {
            cache.put(key.finalize(), &output)?;
        }
        Ok(output)
    }

    /// Runs the tool, and fails where its ending is the machine's doing or the limits' and not the input's.
    fn run_checked(&self, invocation: &Invocation) -> Result<Output> {
        let (tool, mut output) = (invocation.tool.display(), self.spawn(invocation)?);
        if output.ending.was_killed() {
            output = self.spawn(invocation)?;
        }
        if matches!(output.ending, Ending::Exited(126 | 127)) {
            bail!("cannot run {tool}: {}", output.stderr.trim());
        }
        if output.ending == Ending::TimedOut {
            let (most, start) = (MOST_TIMEOUTS + self.processes() / PROCESSES_PER_TIMEOUT, Instant::now());
            ensure!(
                self.timeouts.fetch_add(1, Relaxed) < most,
                "{tool} keeps hanging: it ran past its time limit more than {most} times"
            );
            self.spawn(&Invocation::version(invocation.tool))?;
            ensure!(
                start.elapsed() * STARTS_PER_LIMIT <= self.limits.time,
                "{tool} is broken, or --timeout is too short: it takes {:.1?} of its time limit of {:?} just to start",
                start.elapsed(),
                self.limits.time
            );
        }
        Ok(output)
    }

    fn spawn(&self, invocation: &Invocation) -> Result<Output> {
        let Invocation { tool, arguments, inputs, outputs, kernels } = invocation;
        let scratch = Scratch::new(inputs)?;
        let time = self.limits.time.mul_f64(1.0 + (*kernels as f64 - 1.0) / 200.0);

        // The shell sets the limits: a hook in the child would turn the cheap spawn into a fork of this whole process.
        // The limit on CPU time ends a spinning tool even if this process is killed.
        let memory =
            if self.limits.memory == 0 { String::new() } else { format!("ulimit -v {}; ", self.limits.memory << 10) };
        let script =
            format!("ulimit -c 0; ulimit -f 2097152; ulimit -t {}; {memory}exec \"$0\" \"$@\"", 2 * time.as_secs() + 2);
        let words = ["-c".into(), script.into(), tool.into()].into_iter().chain(arguments.iter().map(OsString::from));
        let command = duct::cmd("/bin/sh", words)
            .dir(scratch.path())
            // A tool that is killed cannot remove its own temporary files, so they go where ours do.
            .env("TMPDIR", scratch.path())
            // Naming the frames of an abort's stack takes longer than the compilation.
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .env("LLVM_ENABLE_SYMBOLIZER_MARKUP", "1")
            .stdout_path(scratch.file(".stdout"))
            .stderr_path(scratch.file(".stderr"));
        let ending = supervise(command, Some(time), self.deadline());
        scratch.check_room()?;
        let ending = ending?;
        self.processes.fetch_add(1, Relaxed);

        let text = |name| fs::read(scratch.file(name)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let (stdout, stderr) = (text(".stdout")?, text(".stderr")?);
        if ending != Ending::Exited(0) {
            scratch.check_after_failure(&stderr)?;
        }
        let read = |wanted: &Wanted| {
            let (Wanted::Whole(name) | Wanted::Start(name)) = *wanted;
            let mut bytes = fs::read(scratch.file(name)).ok()?;
            bytes.truncate(if matches!(wanted, Wanted::Start(_)) { 16 } else { usize::MAX });
            Some(ByteBuf::from(bytes))
        };
        Ok(Output { ending, stdout, stderr, files: outputs.iter().map(read).collect(), fresh: true })
    }
}
