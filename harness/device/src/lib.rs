//! Runs kernels on an NVIDIA GPU.
//!
//! A fault spoils a CUDA context for good, so the driver lives in a worker process, which [`Executor`] restarts.
//! The driver library is loaded at run time: the same binary works on machines without one.

mod cuda;
mod executor;
mod pack;
mod worker;

pub use cuda::Cuda;
pub use executor::Executor;
use worker::Worker;
pub use worker::serve;

use anyhow::Result;
use nvconform_isa::{MAP_BYTES, TensorMap, Trap, launch::Shape};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    /// The compute capability, such as 90.
    pub chip: u16,
    pub driver: String,
    /// False for a stand-in, whose answers are never called hardware's.
    pub hardware: bool,
}

/// A kernel in a cubin.
#[derive(Clone, Copy, Debug)]
pub struct Code<'a> {
    /// Equal for equal cubins only.
    pub key: u128,
    pub cubin: &'a [u8],
    pub function: &'a str,
}

/// The few things that are asked of CUDA. Tests put the emulator behind it.
pub trait Driver {
    fn gpu(&self) -> Gpu;

    /// The address of device memory with room for `bytes`. Earlier contents are lost.
    fn reserve(&mut self, bytes: usize) -> Result<u64>;

    /// `None` if the driver refuses the map.
    fn encode(&mut self, map: &TensorMap) -> Result<Option<[u8; MAP_BYTES]>>;

    fn load(&mut self, key: u128, cubin: &[u8]) -> Result<()>;

    fn unload_all(&mut self) -> Result<()>;

    /// Copies `arena` to the reserved memory, runs the grid on it, and copies it back unless the kernel traps.
    fn launch(
        &mut self,
        key: u128,
        function: &str,
        shape: Shape,
        clusters: u32,
        arena: &mut Vec<u8>,
    ) -> Result<Option<Trap>>;
}
