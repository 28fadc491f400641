//! Sums, products, quotients and extremes (PTX ISA, "Integer Arithmetic Instructions").
//!
//! Results wrap unless a name says otherwise. Each form of `mad` and `mad24` is a product from here followed by
//! [`add`], or with `.sat` by [`add_sat`].

use super::{Computed, Int, Type};

/// The half that `.lo` or `.hi` chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Low,
    High,
}

#[inline]
pub fn add<T: Int>(a: T, b: T) -> T {
    T::truncate(a.extended().wrapping_add(b.extended()))
}

#[inline]
pub fn add_sat<T: Int>(a: T, b: T) -> T {
    a.saturating_add(b)
}

#[inline]
pub fn sub<T: Int>(a: T, b: T) -> T {
    T::truncate(a.extended().wrapping_sub(b.extended()))
}

#[inline]
pub fn sub_sat<T: Int>(a: T, b: T) -> T {
    a.saturating_sub(b)
}

/// One half of the exact product.
#[inline]
pub fn mul<T: Int>(half: Half, a: T, b: T) -> T {
    match half {
        Half::Low => mul_wide(a, b),
        Half::High => a.high_product(b),
    }
}

/// The product in another type, which holds all of it if it is twice as wide.
#[inline]
pub fn mul_wide<T: Int, Wide: Int>(a: T, b: T) -> Wide {
    Wide::truncate(a.extended().wrapping_mul(b.extended()))
}

/// The lowest or highest 32 bits of the 48-bit product of the operands' low 24 bits.
#[inline]
pub fn mul24<T: Int>(half: Half, a: T, b: T) -> T {
    let factor = Type::new(T::TYPE.sign, 24);
    let product = factor.extend(a.bits()).wrapping_mul(factor.extend(b.bits()));
    T::truncate(match half {
        Half::Low => product,
        Half::High => product >> 16,
    })
}

/// One half of the carryless product of `a` and `b`, plus `c` without carries.
pub fn clmad(half: Half, a: u64, b: u64, c: u64) -> u64 {
    let product = (0..64).filter(|bit| a >> bit & 1 == 1).fold(0, |sum, bit| sum ^ u128::from(b) << bit);
    c ^ match half {
        Half::Low => product as u64,
        Half::High => (product >> 64) as u64,
    }
}

/// Adds the distance between `a` and `b` to `c`.
#[inline]
pub fn sad<T: Int>(a: T, b: T, c: T) -> T {
    add(c, sub(max(a, b), min(a, b)))
}

/// The quotient, rounded toward zero. The most negative value divided by -1 wraps to itself.
#[inline]
pub fn div<T: Int>(a: T, b: T) -> Computed<T> {
    divide(a, b, T::wrapping_div)
}

/// The remainder of [`div`], which has the sign of `a`.
#[inline]
pub fn rem<T: Int>(a: T, b: T) -> Computed<T> {
    divide(a, b, T::wrapping_rem)
}

/// The ISA leaves division by zero unspecified. Recordings of an RTX 3080 Ti give all ones.
#[inline]
fn divide<T: Int>(a: T, b: T, operation: impl Fn(T, T) -> T) -> Computed<T> {
    let by_zero = b == T::ZERO;
    Computed { value: if by_zero { !T::ZERO } else { operation(a, b) }, unspecified: by_zero }
}

/// The magnitude. That of the most negative value wraps to itself.
#[inline]
pub fn abs<T: Int>(a: T) -> T {
    if a < T::ZERO { neg(a) } else { a }
}

#[inline]
pub fn neg<T: Int>(a: T) -> T {
    sub(T::ZERO, a)
}

#[inline]
pub fn min<T: Int>(a: T, b: T) -> T {
    a.min(b)
}

#[inline]
pub fn max<T: Int>(a: T, b: T) -> T {
    a.max(b)
}

/// Turns a negative value into zero, as `.relu` does to the result of `min` and `max`.
#[inline]
pub fn relu<T: Int>(a: T) -> T {
    max(a, T::ZERO)
}
