//! The video instructions that compute two halves or four bytes at once (PTX ISA, "SIMD Video Instructions").

use super::Operation;
use crate::integer::{Sign, Type, concatenate};

/// Where the `N` elements of one input come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source<const N: usize> {
    pub sign: Sign,
    /// For each element from the lowest up, its index among the `N` elements of `a` followed by the `N` of `b`.
    pub indices: [u32; N],
}

/// What becomes of the results that the mask selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    /// Each replaces its element of `c`.
    Merge,
    /// `.sat`: each is clamped to an element of this sign, and then replaces its element of `c`.
    SaturateAndMerge(Sign),
    /// `.add`: all are added to `c`, without first being cut to an element's width.
    Accumulate,
}

/// An instruction such as `vadd2` or `vset4`, where `N` is the 2 or the 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd<const N: usize> {
    pub operation: Operation,
    pub a: Source<N>,
    pub b: Source<N>,
    /// For each element from the lowest up, whether its result is used.
    pub mask: [bool; N],
    pub combine: Combine,
}

impl<const N: usize> Simd<N> {
    pub fn apply(self, a: u32, b: u32, c: u32) -> u32 {
        let element = |sign| Type::new(sign, 32 / N as u32);
        let read = |source: Source<N>, i: usize| element(source.sign).element(concatenate(a, b), source.indices[i]);
        (0..N).filter(|&i| self.mask[i]).fold(c, |d, i| {
            let result = self.operation.apply(read(self.a, i), read(self.b, i));
            let merge = |value| element(Sign::Unsigned).with_element(d, i as u32, value);
            match self.combine {
                Combine::Merge => merge(result),
                Combine::SaturateAndMerge(sign) => merge(element(sign).saturate(result)),
                Combine::Accumulate => d.wrapping_add(result as u32),
            }
        })
    }
}
