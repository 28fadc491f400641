//! Integer operations, named after the PTX instructions that perform them.
//!
//! The common operations are generic over Rust's own integer types, so `shr::<i16>` is `shr.s16`. They inline into a
//! loop over a warp's lanes, which the compiler can then turn into vector code. The rarer ones, and those on types
//! that Rust lacks, take a [`Type`] at run time. The bit-size types, such as `.b32`, behave as the unsigned ones.

mod arithmetic;
mod bits;
mod carry;
mod compare;
mod convert;
mod logic;
mod packed;
mod permute;
pub mod sparse;
mod types;

pub use arithmetic::*;
pub use bits::*;
pub use carry::*;
pub use compare::*;
pub use convert::*;
pub use logic::*;
pub use packed::*;
pub use permute::*;
pub use types::*;

/// The result of an operation that the ISA leaves to the machine for some inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Computed<T> {
    pub value: T,
    /// Whether a GPU may give another value for these inputs.
    pub unspecified: bool,
}
