//! Comparisons of integers (PTX ISA, "Comparison and Selection Instructions").

use super::Int;

/// A relation between two integers. Their type decides whether it is signed, so `.lo` is [`Less`](Self::Less) on an
/// unsigned type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    #[inline]
    pub fn holds<T: Ord>(self, a: T, b: T) -> bool {
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
            Self::Greater => a > b,
            Self::GreaterOrEqual => a >= b,
        }
    }
}

/// All ones if the comparison holds, and zero otherwise.
#[inline]
pub fn set<T: Int>(comparison: Comparison, a: T, b: T) -> T {
    if comparison.holds(a, b) { !T::ZERO } else { T::ZERO }
}

/// Chooses `a` unless `c` is negative.
#[inline]
pub fn slct<T>(a: T, b: T, c: i32) -> T {
    if c >= 0 { a } else { b }
}
