//! Floating point, from f64 down to fp4.
//!
//! An operation decodes its operands to exact values, computes on those, and rounds once, in a routine that serves
//! every [`Format`] and [`Mode`]. That is general but slow, so [`host`] has the commonest operations again on the host's
//! own floats, and the tests hold the two together.
//!
//! Bits travel in the low end of a `u64`. Whatever lies above a format's width is ignored in an operand, and is zero in
//! a result.
//!
//! Where the ISA leaves a result open, a comment says whether ours was recorded on a GPU or is inferred.

mod approximate;
mod arithmetic;
mod compare;
mod convert;
mod format;
pub mod host;
mod packed;
mod round;
mod sign;
mod value;

pub use approximate::{Approximation, Bound, Function};
pub use arithmetic::{Arithmetic, OUT_OF_BOUNDS_NAN, Operation};
pub use compare::{Comparison, Extremum, Magnitudes, Property};
pub use convert::{Conversion, Number, Scaling};
pub use format::Format;
pub use packed::{Packing, random_bits};
pub use round::{Clamp, Mode, Rounding};
pub use sign::{abs, copysign, neg};
