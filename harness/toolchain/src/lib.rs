//! Finds, installs and runs LLVM and ptxas. It knows no op.
//!
//! Starting a tool costs more than its work on a kernel, so every step takes a batch. A batch that fails is
//! narrowed to the kernels at fault, and the others still get their answers.

mod batch;
mod cache;
mod catalogue;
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
mod printed;
mod probe;
mod process;
mod ptx;
mod ptxas;
mod recipe;
mod wheel;

pub use catalogue::{Arity, Definition, Field, Role, UNKNOWN_TYPE, type_of, types_described};
pub use compile::{Compiled, Unit};
pub use failure::{Failure, How};
pub use install::{Home, PACKAGES};
pub use ir::Annotation;
pub use locate::{Missing, Toolchain};
pub use printed::{Operation, operations};
pub use process::{Interrupted, Limits, Runner, interrupt, is_interrupted};
pub use ptx::Module as PtxModule;
pub use ptxas::{Assembled, Cubin, Depth, Ptxas};
pub use recipe::{Recipe, Step};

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
