//! The video instructions (PTX ISA, "Video Instructions").
//!
//! Each one extracts bytes, halves or words from its operands, computes on their exact values, may saturate, and
//! then combines the result with a third operand. No recording covers them, so they follow the ISA's pseudocode.

pub mod scalar;
pub mod simd;

use crate::integer::{Comparison, Excess};

/// The primary operation of a video instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Add,
    Subtract,
    /// Rounds a half away from zero. Only the SIMD instructions have it.
    Average,
    AbsoluteDifference,
    Min,
    Max,
    /// Only the scalar instructions have shifts.
    ShiftLeft(Excess),
    ShiftRight(Excess),
    /// Gives 1 if the comparison holds, and 0 otherwise.
    Set(Comparison),
}

impl Operation {
    fn apply(self, a: i128, b: i128) -> i128 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Average => (a + b + i128::from(a + b >= 0)) >> 1,
            Self::AbsoluteDifference => (a - b).abs(),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::ShiftLeft(excess) => a << excess.limit(b as u32),
            Self::ShiftRight(excess) => a >> excess.limit(b as u32),
            Self::Set(comparison) => comparison.holds(a, b).into(),
        }
    }
}
