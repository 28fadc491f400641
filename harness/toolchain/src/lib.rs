//! Finds, installs and runs LLVM and ptxas. It knows no op.
//!
//! Starting a tool costs more than its work on a kernel, so every step takes a batch. A batch that fails is
//! narrowed to the kernels at fault, and the others still get their answers.

mod batch;
mod bisect;
mod bitcode;
mod cache;
mod catalogue;
mod child;
mod chunks;
mod compile;
mod custom_form;
mod failure;
mod fingerprint;
mod folder;
mod install;
mod ir;
mod job;
mod joined;
mod locate;
mod mlir;
mod options;
mod package;
mod printed;
mod probe;
mod process;
mod ptx;
mod ptxas;
mod recipe;
mod scratch;
mod wheel;

pub use catalogue::{Arity, Definition, Field, Role, UNKNOWN_TYPE, type_of, types_described};
pub use child::{Interrupted, OutOfTime, check_stop, interrupt};
pub use compile::{Compiled, Unit};
pub use failure::{Failure, How};
pub use install::Home;
pub use ir::Annotation;
pub use locate::{Missing, Toolchain};
pub use options::{Flag, Options, Triple};
pub use package::{LLVM_AS, PTXAS, Package};
pub use printed::{Operation, operations};
pub use process::{Limits, Runner};
pub use ptxas::{Assembled, Cubin, Depth, Ptxas};
pub use recipe::{Recipe, Step};

/// How both a program and a cubin start.
const ELF_MAGIC: &[u8] = b"\x7fELF";

#[doc(hidden)]
pub use regex;

/// A regular expression that is compiled on first use.
#[macro_export]
macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: std::sync::LazyLock<$crate::regex::Regex> =
            std::sync::LazyLock::new(|| $crate::regex::Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}
