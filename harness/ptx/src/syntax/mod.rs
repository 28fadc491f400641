//! PTX text to trees, with names and opcodes left as text.
//!
//! A module is first cut into items. Only those that a kernel needs are parsed further, so that something unknown in
//! another kernel or in a debug section does no harm.

mod declaration;
mod function;
mod module;
mod operand;
mod tokens;

pub use module::{Item, ItemKind, Module};

pub(crate) use declaration::{Declaration, Initialiser, StateSpace, Type};
pub(crate) use function::{Function, Label, Statement};
pub(crate) use operand::{Constant, Operand};

pub const MAX_PTX_BYTES: usize = 64 << 20;

/// How deep blocks, expressions and initialisers may nest.
const MAX_NESTING: usize = 64;
