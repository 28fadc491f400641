//! Runs kernels on an NVIDIA GPU.
//!
//! A fault spoils a CUDA context for good, so the driver lives in a worker process, which [`Executor`] restarts.
//! The driver library is loaded at run time: the same binary works on machines without one.

mod cuda;
mod executor;
mod library;
mod pack;
mod serve;
mod worker;

pub use executor::{Answer, Answers, Executor};
pub use serve::serve;
pub use worker::Patience;

use nvconform_isa::Stage;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    /// The compute capability, such as 90.
    pub chip: u16,
    pub driver: String,
    /// Whether the driver had a device behind it. [`Gpu::is_hardware`] is what counts.
    pub hardware: bool,
}

impl Gpu {
    /// False for a stand-in, whose answers are never called hardware's. One that runs on a host with a real device is
    /// known by its name.
    pub fn is_hardware(&self) -> bool {
        self.hardware && !self.name.starts_with("stand-in")
    }

    /// The stage that a case has passed when this device agrees. A stand-in adds nothing to the emulator.
    pub fn stage(&self) -> Stage {
        if self.is_hardware() { Stage::Hardware } else { Stage::Emulator }
    }
}

/// A kernel in a cubin.
#[derive(Clone, Copy, Debug)]
pub struct Code<'a> {
    /// Equal for equal cubins only.
    pub key: u128,
    pub cubin: &'a [u8],
    pub function: &'a str,
}
