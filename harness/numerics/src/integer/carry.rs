//! Carry chains (PTX ISA, "Extended-Precision Integer Arithmetic Instructions").
//!
//! The ISA says that a subtraction leaves its borrow in the flag. The code that ptxas emits computes `a + !b + flag`
//! instead, so that a set flag means *no* borrow, and the expectations of vosen/ptx_tests agree. The two views give the
//! same on a chain of additions and on a chain of subtractions. They differ where one kind reads the other's flag, and
//! there we follow ptxas.

use super::{Half, Int, mul};

/// One instruction of a chain. Each adds two terms and the carry flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// `add.cc` and `addc`
    Add,
    /// `sub.cc` and `subc`
    Subtract,
    /// `mad.cc` and `madc`, the only ones that use `c`.
    MultiplyAdd(Half),
}

impl Link {
    /// The result and the new flag. The first instruction of a chain reads no flag.
    #[inline]
    pub fn apply<T: Int>(self, operands: [T; 3], flag: Option<bool>) -> (T, bool) {
        let sum = self.sum(operands, flag, |term| term.bits().into());
        (T::truncate(sum as u64), sum >> T::TYPE.bits != 0)
    }

    /// The result, clamped to the range of its type.
    pub fn apply_sat<T: Int>(self, operands: [T; 3], flag: Option<bool>) -> T {
        T::truncate(T::TYPE.saturate(self.sum(operands, flag, |term| T::TYPE.value(term.bits()))) as u64)
    }

    /// The exact sum, with each term read as the number that `value` gives.
    #[inline]
    fn sum<T: Int>(self, [a, b, c]: [T; 3], flag: Option<bool>, value: impl Fn(T) -> i128) -> i128 {
        let (first, second) = match self {
            Self::Add => (a, b),
            Self::Subtract => (a, !b),
            Self::MultiplyAdd(half) => (mul(half, a, b), c),
        };
        value(first) + value(second) + i128::from(flag.unwrap_or(self == Self::Subtract))
    }
}
