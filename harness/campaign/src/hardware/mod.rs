//! The hardware oracle: the GPU on a cubin against the emulator on the same PTX, byte for byte.
//!
//! Only cases that the emulator finishes without undefined behaviour reach the GPU, so any difference is the
//! assembler's, the emulator's or the hardware's. Running three cubins tells which.

mod blame;
mod bundle;
mod encoder;
mod execute;
mod recording;

pub use bundle::Bundle;
pub use encoder::probe_maps;
pub use execute::ExecuteOptions;
pub use recording::Recording;

pub(crate) use execute::{run_input, run_wave};
