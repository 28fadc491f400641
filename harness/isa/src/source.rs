//! What a printer hands to a toolchain.

use crate::Layer;
use serde::{Deserialize, Serialize};

/// The name of a generated kernel's function. A batch renames it, and names it back in every output.
pub const KERNEL: &str = "kernel";

/// How the name of a device function that a generated kernel calls starts. A number follows.
pub const DEVICE_FUNCTION: &str = "kernel_op";

/// The metadata that marks these parameters of a kernel, such as `i32 2, i32 3`, as `grid_constant` up to LLVM 21.
/// It ends a [`Source::body`], and a batch renumbers its one node.
pub fn grid_constant_metadata(parameters: &str) -> String {
    format!("!nvvm.annotations = !{{!0}}\n!0 = !{{ptr @{KERNEL}, !\"grid_constant\", !{{{parameters}}}}}\n")
}

/// A kernel in MLIR or LLVM IR, after any device functions that it calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    pub layer: Layer,
    /// One line for each symbol that the function uses. Functions in one batch share equal lines.
    pub declarations: Vec<String>,
    pub body: String,
    /// Whether `body` is a user's module, with any names, and so must be compiled alone.
    pub whole: bool,
}

impl Source {
    pub fn text(&self) -> String {
        self.declarations.iter().flat_map(|line| [line, "\n"]).chain([self.body.as_str()]).collect()
    }
}

/// A question about what a toolchain can spell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Probe {
    /// Does the MLIR op exist, and keep these properties (`name` or `name = value`)?
    Op { name: String, properties: Vec<String> },
    /// Does LLVM IR know the intrinsic with this signature?
    Intrinsic { name: String, result: String, parameters: Vec<String> },
    /// Does this MLIR function translate to valid IR?
    Translates { function: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Absent,
    Present,
    /// LLVM rewrites it to another intrinsic when it reads it.
    Upgraded,
}
