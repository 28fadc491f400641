//! The hardware oracle: the GPU on a cubin against the emulator on the same PTX, byte for byte.
//!
//! Only cases that the emulator finishes without undefined behaviour reach the GPU, so any difference is the
//! assembler's, the emulator's or the hardware's. Running three cubins tells which.

mod accounts;
mod blame;
mod bundle;
mod compare;
mod encoder;
mod execute;
mod expect;
mod faults;
mod mismatch;
mod recording;
mod rig;
mod survey;
mod wave;

pub use bundle::Bundle;
pub use encoder::probe_maps;
pub use execute::ExecuteOptions;
pub use expect::tells_apart;
pub use recording::Recording;
pub use rig::patience;

pub(crate) use rig::Rig;
