//! Counting, finding and moving bits (PTX ISA, "Integer Arithmetic Instructions", from `popc` to `bmsk`).

use super::{Excess, Int, shl, shr};

/// What `bfind` and `fns` give when there is no such bit.
pub const NOT_FOUND: u32 = u32::MAX;

/// The number of set bits.
#[inline]
pub fn popc<T: Int>(a: T) -> u32 {
    a.bits().count_ones()
}

/// The number of leading zeros.
#[inline]
pub fn clz<T: Int>(a: T) -> u32 {
    a.bits().leading_zeros() - (64 - T::TYPE.bits)
}

/// The position of the highest bit that differs from the sign.
#[inline]
pub fn bfind<T: Int>(a: T) -> u32 {
    let significant = if a < T::ZERO { !a } else { a };
    significant.bits().checked_ilog2().unwrap_or(NOT_FOUND)
}

/// The left shift that moves the bit that [`bfind`] finds to the top.
#[inline]
pub fn bfind_shiftamt<T: Int>(a: T) -> u32 {
    (T::TYPE.bits - 1).checked_sub(bfind(a)).unwrap_or(NOT_FOUND)
}

/// The position of the `offset`th set bit of `mask`, counting from bit `base` inclusive, and downward if `offset` is
/// negative. An offset of 0 looks at bit `base` alone. Returns `None` for a base above 31, which is undefined.
pub fn fns(mask: u32, base: u32, offset: i32) -> Option<u32> {
    let is_set = |position: &u32| mask >> position & 1 == 1;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    (base < 32).then(|| {
        let found = match offset {
            0 => Some(base).filter(is_set),
            1.. => (base..32).filter(is_set).nth(skipped),
            ..0 => (0..=base).rev().filter(is_set).nth(skipped),
        };
        found.unwrap_or(NOT_FOUND)
    })
}

/// The bits in reverse order.
#[inline]
pub fn brev<T: Int>(a: T) -> T {
    T::truncate(a.bits().reverse_bits() >> (64 - T::TYPE.bits))
}

/// Extracts a field, and extends it by the type's sign. The bits beyond the top of `a` repeat its sign.
#[inline]
pub fn bfe<T: Int>(a: T, position: u32, length: u32) -> T {
    extend_low(shr(a, field_operand::<T>(position)), field_operand::<T>(length))
}

/// Replaces a field of `base` with the low bits of `field`.
#[inline]
pub fn bfi<T: Int>(field: T, base: T, position: u32, length: u32) -> T {
    let position = field_operand::<T>(position);
    let mask = shl(low_ones::<T>(field_operand::<T>(length)), position);
    base & !mask | shl(field, position) & mask
}

/// Sign- or zero-extends the low `length` bits of `a`.
#[inline]
pub fn szext<T: Int>(excess: Excess, a: T, length: u32) -> T {
    extend_low(a, excess.limit(length))
}

/// A mask of `length` ones, of which the lowest is at `position`.
#[inline]
pub fn bmsk(excess: Excess, position: u32, length: u32) -> u32 {
    shl(low_ones(excess.limit(length)), excess.limit(position))
}

/// The part of a position or a length that `bfe` and `bfi` read.
///
/// The ISA restricts both to 0..=255, and its pseudocode keeps their low 8 bits. The expectations of vosen/ptx_tests,
/// which are written to hold on a GPU, have the 64-bit forms read all 32.
#[inline]
fn field_operand<T: Int>(operand: u32) -> u32 {
    if T::TYPE.bits == 64 { operand } else { operand & 0xFF }
}

#[inline]
fn low_ones<T: Int>(count: u32) -> T {
    !shl(!T::ZERO, count)
}

/// Extends the low `length` bits by the type's sign. A length of 0 gives zero, and one beyond the width gives `a`.
#[inline]
fn extend_low<T: Int>(a: T, length: u32) -> T {
    let unused = T::TYPE.bits.saturating_sub(length);
    shr(shl(a, unused), unused)
}
