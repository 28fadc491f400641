//! The parent's end of a worker process.

use crate::{
    Code, Gpu,
    pack::Grid,
    serve::{Reply, Request, receive, send},
};
use anyhow::{Context, Result};
use nvconform_isa::{Launch, TensorMap, launch::Shape};
use serde_bytes::ByteBuf;
use std::{
    collections::HashSet,
    io,
    os::unix::process::CommandExt,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

const MOST_MODULES: usize = 64;

/// A process that is stuck in the kernel's driver may never end, so a killed worker is waited for only this long.
const DYING_TIME: Duration = Duration::from_secs(5);

/// How long an answer is waited for.
#[derive(Clone, Copy)]
pub struct Patience {
    /// Every wait in a kernel is bounded far below this, so a worker that is silent for so long is stuck.
    pub limit: Duration,
    /// It is called while waiting, and fails if the command has been told to stop.
    pub check_stop: fn() -> Result<()>,
}

/// Why a worker gave no answer. It is of no further use then.
pub enum Breakdown {
    /// With the driver's error.
    Failed(String),
    Hung,
    /// With the error of [`Patience::check_stop`].
    Stopped(anyhow::Error),
}

impl Breakdown {
    pub fn into_error(self) -> anyhow::Error {
        match self {
            Breakdown::Failed(message) => anyhow::anyhow!(message),
            Breakdown::Hung => anyhow::anyhow!("the GPU gave no answer in time"),
            Breakdown::Stopped(error) => error,
        }
    }

    fn died() -> Breakdown {
        Breakdown::Failed("the GPU worker died".into())
    }

    fn out_of_turn() -> Breakdown {
        Breakdown::Failed("the GPU worker answered out of turn".into())
    }
}

/// A process that runs [`serve`](crate::serve).
pub struct Worker {
    child: duct::Handle,
    requests: io::PipeWriter,
    replies: mpsc::Receiver<Reply>,
    pub patience: Patience,
    loaded: HashSet<u128>,
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait_timeout(DYING_TIME);
    }
}

impl Worker {
    /// Fails with the worker's reason if it finds no GPU.
    pub fn start(command: &duct::Expression, patience: Patience) -> Result<(Worker, Gpu)> {
        let ((their_input, requests), (mut output, their_output)) = (io::pipe()?, io::pipe()?);
        // In its own group, Ctrl-C does not reach it in the middle of a launch. It ends when its input closes.
        let child = command.stdin_file(their_input).stdout_file(their_output).unchecked().before_spawn(|command| {
            command.process_group(0);
            Ok(())
        });
        let ((sender, replies), child) = (mpsc::channel(), { child }.start().context("cannot start the GPU worker")?);
        std::thread::spawn(move || while receive(&mut output).is_ok_and(|reply| sender.send(reply).is_ok()) {});
        let worker = Worker { child, requests, replies, patience, loaded: HashSet::new() };
        match worker.reply().map_err(Breakdown::into_error)? {
            Reply::Ready(gpu) => Ok((worker, gpu)),
            _ => Err(Breakdown::out_of_turn().into_error()),
        }
    }

    fn reply(&self) -> Result<Reply, Breakdown> {
        let start = Instant::now();
        loop {
            match self.replies.recv_timeout(Duration::from_millis(100)) {
                Ok(Reply::Failed(message)) => return Err(Breakdown::Failed(message)),
                Ok(reply) => return Ok(reply),
                Err(RecvTimeoutError::Disconnected) => return Err(Breakdown::died()),
                Err(RecvTimeoutError::Timeout) if start.elapsed() > self.patience.limit => return Err(Breakdown::Hung),
                Err(RecvTimeoutError::Timeout) => (self.patience.check_stop)().map_err(Breakdown::Stopped)?,
            }
        }
    }

    fn ask(&mut self, request: &Request) -> Result<Reply, Breakdown> {
        (self.patience.check_stop)().map_err(Breakdown::Stopped)?;
        send(&mut self.requests, request).map_err(|_| Breakdown::died())?;
        self.reply()
    }

    /// Runs all the launches in one grid. One trap loses them all.
    pub fn run(&mut self, code: Code, launches: &[Launch]) -> Result<Grid, Breakdown> {
        self.launch(code, &Request::Run { key: code.key, function: code.function.into(), launches: launches.into() })
    }

    pub fn run_on_arena(
        &mut self,
        code: Code,
        (shape, clusters): (Shape, u32),
        arena: &[u8],
    ) -> Result<Grid, Breakdown> {
        let (key, function, arena) = (code.key, code.function.into(), ByteBuf::from(arena));
        self.launch(code, &Request::RunOnArena { key, function, shape, clusters, arena })
    }

    fn launch(&mut self, Code { key, cubin, .. }: Code, request: &Request) -> Result<Grid, Breakdown> {
        if !self.loaded.contains(&key) {
            let alone = self.loaded.len() == MOST_MODULES;
            self.loaded.retain(|_| !alone);
            self.ask(&Request::Load { key, cubin: ByteBuf::from(cubin), alone })?;
            self.loaded.insert(key);
        }
        match self.ask(request)? {
            Reply::Ran(grid) => Ok(grid),
            _ => Err(Breakdown::out_of_turn()),
        }
    }

    /// Whether the driver encodes each map.
    pub fn encodes(&mut self, maps: &[TensorMap]) -> Result<Vec<bool>, Breakdown> {
        match self.ask(&Request::Encode(maps.into()))? {
            Reply::Encoded(answers) => Ok(answers),
            _ => Err(Breakdown::out_of_turn()),
        }
    }
}
