//! The one PTX parser, and the core that runs PTX on the machine. It knows instructions and no op family.
//!
//! [`Module`] cuts a text into its items and never fails, so that it serves for PTX that is wrong too. A [`Program`]
//! is one kernel with all that it uses, decoded once, which an [`Emulator`] runs a group of lanes at a time. What the
//! decoder does not know is an error and never skipped.

mod case;
mod core;
mod decode;
mod emulator;
mod error;
mod flow;
mod guess;
mod lane;
mod link;
mod program;
mod repertoire;
mod special;
mod syntax;

pub use case::{ARENA_ADDRESS, Run};
pub use core::{Fragment, Fragments, Guest};
pub use emulator::Emulator;
pub use error::{ErrorKind, ParseError};
pub use program::{Looseness, Program};
pub use repertoire::Repertoire;
pub use syntax::{Item, ItemKind, MAX_PTX_BYTES, Module};
