//! The operations on the sign bit.
//!
//! `abs` and `neg` are arithmetic on a GPU: they were recorded to treat a NaN as `add` does, and leave its sign alone.

use super::Format;

#[inline(always)]
pub fn abs(format: Format, flush: bool, a: u64) -> u64 {
    if format.is_nan(a) { format.propagate_nan(a) } else { format.magnitude(format.read(a, flush)) }
}

#[inline(always)]
pub fn neg(format: Format, flush: bool, a: u64) -> u64 {
    if format.is_nan(a) { format.propagate_nan(a) } else { format.read(a, flush) ^ format.sign_bit() }
}

/// The sign of `sign` on the magnitude of `value`, even if that is a NaN.
#[inline(always)]
pub fn copysign(format: Format, sign: u64, value: u64) -> u64 {
    sign & format.sign_bit() | format.magnitude(value)
}
