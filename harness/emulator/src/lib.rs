//! A strict PTX emulator. It knows instructions and no op family.
//!
//! Text is parsed once into a [`Program`] of decoded instructions, which a [`Machine`] runs a warp at a time. What
//! it does not know is an error and never skipped. Asynchronous work completes as late as the program allows, so
//! that a lost wait or fence is reported.

mod decode;
mod event;
mod flow;
mod machine;
mod program;
mod syntax;

pub use event::{EventDifference, Events};
pub use machine::{ARENA_ADDRESS, Machine, Run, Stop};
pub use program::Program;
pub use syntax::{MAX_PTX_BYTES, ParseError};
