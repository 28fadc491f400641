//! The worker process, and the messages that it exchanges with its parent.

use crate::{
    Gpu,
    cuda::Cuda,
    pack::{self, Grid},
};
use anyhow::Result;
use nvconform_isa::{Launch, TensorMap, launch::Shape};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;
use std::{
    borrow::Cow,
    io::{self, Read, Write},
    os::fd::AsFd,
    sync::mpsc,
};

#[derive(Serialize, Deserialize)]
pub enum Request<'a> {
    /// With `alone`, every other module is unloaded first.
    Load {
        key: u128,
        cubin: ByteBuf,
        alone: bool,
    },
    Run {
        key: u128,
        function: Cow<'a, str>,
        launches: Cow<'a, [Launch]>,
    },
    /// A grid whose only parameter is the address of these bytes.
    RunOnArena {
        key: u128,
        function: Cow<'a, str>,
        shape: Shape,
        clusters: u32,
        arena: ByteBuf,
    },
    Encode(Cow<'a, [TensorMap]>),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Ready(Gpu),
    Loaded,
    Ran(Grid),
    Encoded(Vec<bool>),
    Failed(String),
}

pub fn send(pipe: &mut impl Write, message: &impl Serialize) -> Result<()> {
    let bytes = postcard::to_stdvec(message)?;
    pipe.write_all(&(bytes.len() as u64).to_le_bytes())?;
    pipe.write_all(&bytes)?;
    Ok(pipe.flush()?)
}

pub fn receive<T: DeserializeOwned>(pipe: &mut impl Read) -> Result<T> {
    let (mut length, mut bytes) = ([0; 8], Vec::new());
    pipe.read_exact(&mut length)?;
    pipe.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    Ok(postcard::from_bytes(&bytes)?)
}

/// The worker's main function. It answers on standard output until its input closes, and then ends the process.
pub fn serve() -> Result<()> {
    // Standard output is buffered by lines, which suits no binary stream.
    let (mut output, (sender, requests)) =
        (std::fs::File::from(io::stdout().as_fd().try_clone_to_owned()?), mpsc::channel());
    // Another thread reads, so that a worker which is stuck in the driver still ends when its parent is killed.
    std::thread::spawn(move || {
        while receive(&mut io::stdin().lock()).is_ok_and(|request| sender.send(request).is_ok()) {}
        // SAFETY: it takes no pointers. Unlike `exit`, it runs none of the driver's handlers, which could wait forever.
        unsafe { libc::_exit(0) }
    });
    let failed = |error: anyhow::Error| Reply::Failed(format!("{error:#}"));
    let mut driver = match Cuda::open() {
        Ok(driver) => driver,
        Err(error) => return send(&mut output, &failed(error)),
    };
    send(&mut output, &Reply::Ready(driver.gpu.clone()))?;
    requests.into_iter().try_for_each(|request| send(&mut output, &answer(&mut driver, request).unwrap_or_else(failed)))
}

fn answer(driver: &mut Cuda, request: Request) -> Result<Reply> {
    Ok(match request {
        Request::Load { key, cubin, alone } => {
            if alone {
                driver.unload_all()?;
            }
            driver.load(key, &cubin).map(|()| Reply::Loaded)?
        }
        Request::Run { key, function, launches } => Reply::Ran(pack::run(driver, key, &function, &launches)?),
        Request::RunOnArena { key, function, shape, clusters, mut arena } => {
            driver.reserve(arena.len())?;
            let trap = driver.launch(key, &function, shape, clusters, &[], &mut arena)?;
            Reply::Ran(trap.map_or(Grid::Finished(vec![arena]), Grid::Trapped))
        }
        Request::Encode(maps) => {
            let base = driver.reserve(1 << 20)?;
            let encodes =
                |map: &TensorMap| Ok(driver.encode(&TensorMap { address: base + map.address, ..*map })?.is_some());
            Reply::Encoded(maps.iter().map(encodes).collect::<Result<_>>()?)
        }
    })
}
