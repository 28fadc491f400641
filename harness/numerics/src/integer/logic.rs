//! Logic and shifts (PTX ISA, "Logic and Shift Instructions").
//!
//! `and`, `or`, `xor` and `not` are Rust's own operators, on integers and on `bool` alike.

use super::Int;

/// What an instruction makes of a count of bits that is 32 or more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    /// `.clamp` takes it as 32.
    Clamp,
    /// `.wrap` takes it modulo 32.
    Wrap,
}

impl Excess {
    #[inline]
    pub fn limit(self, count: u32) -> u32 {
        match self {
            Self::Clamp => count.min(32),
            Self::Wrap => count % 32,
        }
    }
}

/// 1 for zero, and 0 for any other value.
#[inline]
pub fn cnot<T: Int>(a: T) -> T {
    T::truncate(u64::from(a == T::ZERO))
}

/// Any bitwise function of three inputs. Bits of `a`, `b` and `c` give bit `4a + 2b + c` of `table`.
#[inline(always)]
pub fn lop3(table: u8, a: u32, b: u32, c: u32) -> u32 {
    let entry = |index: u8| u32::from(table >> index & 1).wrapping_neg();
    let choose = |by: u32, if_clear: u32, if_set: u32| if_clear ^ (if_clear ^ if_set) & by;
    let by_c = |first: u8| choose(c, entry(first), entry(first + 1));
    choose(a, choose(b, by_c(0), by_c(2)), choose(b, by_c(4), by_c(6)))
}

/// Shifts the 64 bits of `high` and `low` to the left, and returns the upper 32.
#[inline]
pub fn shf_l(excess: Excess, low: u32, high: u32, amount: u32) -> u32 {
    (concatenate(low, high) << excess.limit(amount) >> 32) as u32
}

/// Shifts the 64 bits of `high` and `low` to the right, and returns the lower 32.
#[inline]
pub fn shf_r(excess: Excess, low: u32, high: u32, amount: u32) -> u32 {
    (concatenate(low, high) >> excess.limit(amount)) as u32
}

/// Shifts left. An amount of the type's width or more shifts every bit out.
#[inline]
pub fn shl<T: Int>(a: T, amount: u32) -> T {
    a.unbounded_shl(amount)
}

/// Shifts right, filling with the sign. An amount of the type's width or more shifts every bit out.
#[inline]
pub fn shr<T: Int>(a: T, amount: u32) -> T {
    a.unbounded_shr(amount)
}

#[inline]
pub(crate) fn concatenate(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
