//! LLVM IR as typed SSA: its reader, printer and shrinker, and a core that follows the LangRef.

mod core;
mod draw;
mod harness;
pub mod meanings;
mod module;
mod print;
mod read;
mod shrink;
mod types;

pub use core::{Dialect, Interpreter, Notes, Program, float::Environment};
pub use draw::Inputs;
pub use harness::{ADDED_PREFIX, Entry, Record, Slot};
pub use module::*;
pub use read::ReadError;
pub use types::*;
