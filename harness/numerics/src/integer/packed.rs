//! Words that hold two 16-bit or four 8-bit integers (PTX ISA, "Packed Integer Data Types", `dp4a` and `dp2a`).

use super::{Half, Int, Sign, Type};

/// Applies an operation to each pair of elements, so that `packed(a, b, add::<i16>)` is `add.s16x2`.
#[inline]
pub fn packed<T: Int>(a: u32, b: u32, operation: impl Fn(T, T) -> T) -> u32 {
    (0..32 / T::TYPE.bits).fold(0, |word, index| {
        let position = index * T::TYPE.bits;
        let result = operation((a >> position).cast(), (b >> position).cast());
        word | (result.bits() as u32) << position
    })
}

/// Adds the dot product of the four bytes of `a` and of `b` to `c`. `signs` are those of `a` and `b`.
#[inline]
pub fn dp4a(signs: [Sign; 2], a: u32, b: u32, c: u32) -> u32 {
    dot_product::<8>(signs, a, b, c)
}

/// Adds the dot product of the two halves of `a`, and of the two bytes in one half of `b`, to `c`.
#[inline]
pub fn dp2a(half: Half, signs: [Sign; 2], a: u32, b: u32, c: u32) -> u32 {
    let bytes = match half {
        Half::Low => b,
        Half::High => b >> 16,
    };
    dot_product::<16>(signs, a, bytes, c)
}

/// Multiplies each element of `a`, which has `BITS` bits, with the byte of the same index.
#[inline]
fn dot_product<const BITS: u32>(signs: [Sign; 2], a: u32, bytes: u32, c: u32) -> u32 {
    (0..32 / BITS).fold(c, |sum, index| {
        let element = Type::new(signs[0], BITS).element(a.into(), index) as u32;
        let byte = Type::new(signs[1], 8).element(bytes.into(), index) as u32;
        sum.wrapping_add(element.wrapping_mul(byte))
    })
}
