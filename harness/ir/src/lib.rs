//! LLVM IR as typed SSA: its reader, printer and shrinker, and a core that follows the LangRef.

mod core;
pub mod meanings;
mod module;
mod print;
mod read;
mod types;

pub use core::{Dialect, Interpreter, Notes, Program, float::Environment};
pub use module::*;
pub use read::ReadError;
pub use types::*;
