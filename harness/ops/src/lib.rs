//! What gets compiled, and the data that it runs on.
//!
//! A [`Kernel`] is one value for each dimension of a family. It builds a [`Program`] in a small language, which
//! prints as MLIR, as LLVM IR and as the reference PTX. A family supplies its rules, the spellings of its op and
//! its data; ids, queries, coverage and shrinking are written once, over dimensions.

mod axis;
mod builder;
mod dimension;
mod draw;
mod family;
mod kernel;
mod lang;
mod op;
mod outline;
mod plan;
mod print;
mod query;
mod repair;
mod rules;
mod sample;
mod scaffold;
mod setup;
mod shrink;
pub mod survey;

pub use dimension::{Around, Operands, Route, is_common};
pub use draw::{Data, DataError, Entropy, Knob, Setting};
pub use family::{Family, families};
pub use kernel::Kernel;
pub use lang::Program;
pub use print::{Printed, Unspellable, scaffolding_at};
pub use query::{Query, QueryError};
pub use rules::{Broken, Class};
pub use setup::{Generator, Interface, Made};
