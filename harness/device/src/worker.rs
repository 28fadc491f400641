//! The worker process, and the pipe to it.

use crate::{Code, Driver, Gpu, pack};
use anyhow::{Context, Result, anyhow, bail};
use nvconform_isa::{Launch, TensorMap, Trap};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;
use std::{
    borrow::Cow,
    collections::HashSet,
    io::{self, Read, Write},
    os::unix::process::CommandExt,
    sync::mpsc,
    time::Duration,
};

/// Every wait in a kernel is bounded far below this, so a worker that is silent for so long is stuck.
const PATIENCE: Duration = Duration::from_secs(60);

const MOST_MODULES: usize = 64;

#[derive(Serialize, Deserialize)]
enum Request<'a> {
    Load { key: u128, cubin: ByteBuf, alone: bool },
    Run { key: u128, function: Cow<'a, str>, launches: Cow<'a, [Launch]> },
    Encode(Cow<'a, [TensorMap]>),
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Ready(Gpu),
    Loaded,
    Ran(Result<Vec<ByteBuf>, Trap>),
    Encoded(Vec<bool>),
    Failed(String),
}

fn send(pipe: &mut impl Write, message: &impl Serialize) -> Result<()> {
    let bytes = postcard::to_stdvec(message)?;
    pipe.write_all(&(bytes.len() as u64).to_le_bytes())?;
    pipe.write_all(&bytes)?;
    Ok(pipe.flush()?)
}

fn receive<T: DeserializeOwned>(pipe: &mut impl Read) -> Result<T> {
    let (mut length, mut bytes) = ([0; 8], Vec::new());
    pipe.read_exact(&mut length)?;
    pipe.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    Ok(postcard::from_bytes(&bytes)?)
}

/// The worker's main function. It answers on standard output until its input closes.
pub fn serve(driver: Result<impl Driver>) -> Result<()> {
    use std::os::fd::AsFd;
    // Standard output is buffered by lines, which suits no binary stream.
    let (mut input, mut output) = (io::stdin().lock(), std::fs::File::from(io::stdout().as_fd().try_clone_to_owned()?));
    let failed = |error: anyhow::Error| Reply::Failed(format!("{error:#}"));
    let mut driver = match driver {
        Ok(driver) => driver,
        Err(error) => return send(&mut output, &failed(error)),
    };
    send(&mut output, &Reply::Ready(driver.gpu()))?;
    while let Ok(request) = receive(&mut input) {
        send(&mut output, &answer(&mut driver, request).unwrap_or_else(failed))?;
    }
    Ok(())
}

fn answer(driver: &mut impl Driver, request: Request) -> Result<Reply> {
    Ok(match request {
        Request::Load { key, cubin, alone } => {
            if alone {
                driver.unload_all()?;
            }
            driver.load(key, &cubin).map(|()| Reply::Loaded)?
        }
        Request::Run { key, function, launches } => Reply::Ran(
            pack::run(driver, key, &function, &launches)?.map(|images| images.into_iter().map(ByteBuf::from).collect()),
        ),
        Request::Encode(maps) => {
            let base = driver.reserve(1 << 20)?;
            let encodes =
                |map: &TensorMap| Ok(driver.encode(&TensorMap { address: base + map.address, ..*map })?.is_some());
            Reply::Encoded(maps.iter().map(encodes).collect::<Result<_>>()?)
        }
    })
}

/// A process that runs [`serve`].
pub struct Worker {
    gpu: Gpu,
    pipe: Pipe,
    loaded: HashSet<u128>,
}

struct Pipe {
    child: duct::Handle,
    requests: io::PipeWriter,
    replies: mpsc::Receiver<Reply>,
}

impl Pipe {
    fn reply(&self) -> Result<Reply> {
        match self.replies.recv_timeout(PATIENCE) {
            Ok(Reply::Failed(message)) => Err(anyhow!(message)),
            Ok(reply) => Ok(reply),
            Err(mpsc::RecvTimeoutError::Timeout) => bail!("the GPU gave no answer in {} s", PATIENCE.as_secs()),
            Err(mpsc::RecvTimeoutError::Disconnected) => bail!("the GPU worker died"),
        }
    }

    fn ask(&mut self, request: &Request) -> Result<Reply> {
        send(&mut self.requests, request).context("the GPU worker died")?;
        self.reply()
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Worker {
    /// Fails with the worker's reason if it finds no GPU.
    pub fn start(command: &duct::Expression) -> Result<Worker> {
        let ((their_input, requests), (mut output, their_output)) = (io::pipe()?, io::pipe()?);
        // In its own group, Ctrl-C does not reach it in the middle of a launch. It ends when its input closes.
        let child = command.stdin_file(their_input).stdout_file(their_output).unchecked().before_spawn(|command| {
            command.process_group(0);
            Ok(())
        });
        let (sender, replies) = mpsc::channel();
        let pipe = Pipe { child: { child }.start().context("cannot start the GPU worker")?, requests, replies };
        std::thread::spawn(move || while receive(&mut output).is_ok_and(|reply| sender.send(reply).is_ok()) {});
        match pipe.reply()? {
            Reply::Ready(gpu) => Ok(Worker { gpu, pipe, loaded: HashSet::new() }),
            _ => bail!("the GPU worker answered out of turn"),
        }
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Runs all the launches in one grid. Each answer is a memory image; one trap loses them all.
    pub fn run(
        &mut self,
        Code { key, cubin, function }: Code,
        launches: &[Launch],
    ) -> Result<Result<Vec<Vec<u8>>, Trap>> {
        if !self.loaded.contains(&key) {
            let alone = self.loaded.len() == MOST_MODULES;
            self.loaded.retain(|_| !alone);
            self.pipe.ask(&Request::Load { key, cubin: ByteBuf::from(cubin), alone })?;
            self.loaded.insert(key);
        }
        match self.pipe.ask(&Request::Run { key, function: function.into(), launches: launches.into() })? {
            Reply::Ran(result) => Ok(result.map(|images| images.into_iter().map(ByteBuf::into_vec).collect())),
            _ => bail!("the GPU worker answered out of turn"),
        }
    }

    /// Whether the driver encodes each map.
    pub fn encodes(&mut self, maps: &[TensorMap]) -> Result<Vec<bool>> {
        match self.pipe.ask(&Request::Encode(maps.into()))? {
            Reply::Encoded(answers) => Ok(answers),
            _ => bail!("the GPU worker answered out of turn"),
        }
    }
}
