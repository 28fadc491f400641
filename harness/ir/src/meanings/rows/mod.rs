//! The table of meanings: for each set of intrinsics, the PTX that it stands for.
//!
//! The table is the reference that llc is judged against. So a row is written from the PTX ISA, from `NVPTXUsage` and
//! from the declarations in `IntrinsicsNVVM.td`, and never from what llc emits. An intrinsic whose meaning those leave
//! open has no row. Names that LLVM has retired but still reads have rows, since files are run as they are written.
//!
//! These are inferred, since no document states them:
//!
//! - `round.*` takes a tie to the even number, because libdevice defines `rintf` by it.
//! - The integer form of `tcgen05.ld.red` is unsigned.
//! - The last flag of a conversion that has one is `.pzo`.
//! - `f32x4.to.*` passes its elements in order, and the upper byte of an `e2m1x2` result is zero.
//! - The scoped f32 additions are `atom.add.f32`, which flushes subnormals.

mod conversions;
mod copies;
mod floats;
mod integers;
mod mbarriers;
mod memory;
mod synchronisation;
mod tensor_memory;
mod threads;
mod warps;

use super::site::{Outcome, Site};
use regex::Captures;

pub const GROUPS: &[&[Row]] = &[
    threads::ROWS,
    synchronisation::ROWS,
    warps::ROWS,
    floats::ROWS,
    conversions::ROWS,
    integers::ROWS,
    memory::ROWS,
    mbarriers::ROWS,
    copies::ROWS,
    tensor_memory::ROWS,
];

pub struct Row {
    /// A regular expression for the name between `llvm.nvvm.` and any overloaded types. A dot stands for itself.
    pub pattern: &'static str,
    pub ptx: Ptx,
}

pub enum Ptx {
    /// In the notation of [`super::template`].
    Template(&'static str),
    /// Gives such a template from the groups of the name and from the call.
    Computed(fn(&Captures, &mut Site) -> Outcome<String>),
}

const fn row(pattern: &'static str, template: &'static str) -> Row {
    Row { pattern, ptx: Ptx::Template(template) }
}

const fn computed(pattern: &'static str, compute: fn(&Captures, &mut Site) -> Outcome<String>) -> Row {
    Row { pattern, ptx: Ptx::Computed(compute) }
}
