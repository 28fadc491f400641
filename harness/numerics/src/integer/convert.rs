//! Conversions between integer types (PTX ISA, `cvt` and `cvt.pack`).

use super::{Int, Type};

/// Converts the value in the low bits of `a`, dropping the bits that do not fit.
///
/// The result is extended by the sign of `to`, as the ISA asks for a register that is wider than the type.
#[inline]
pub fn cvt(to: Type, from: Type, a: u64) -> u64 {
    to.extend(from.extend(a))
}

/// Like [`cvt`], but a value that does not fit becomes the nearest one that does.
#[inline]
pub fn cvt_sat(to: Type, from: Type, a: u64) -> u64 {
    to.saturate(from.value(a)) as u64
}

/// Saturates `a` and `b` to a type of at most 16 bits, and shifts first `a` and then `b` into `c` from below.
#[inline]
pub fn cvt_pack(to: Type, a: i32, b: i32, c: u32) -> u32 {
    let shift_in = |word: u32, value: i32| word << to.bits | (cvt_sat(to, i32::TYPE, value.bits()) & to.mask()) as u32;
    shift_in(shift_in(c, a), b)
}
