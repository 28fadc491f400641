//! Carry chains (PTX ISA, "Extended-Precision Integer Arithmetic Instructions").
//!
//! Each function takes the carry flag and returns it beside its result. `mad.cc` and `madc` are [`mul`](super::mul)
//! followed by [`addc`].
//!
//! The ISA says that a subtraction leaves its borrow in the flag. A GPU computes `a + !b + flag` instead, so that a set
//! flag means *no* borrow, as the expectations of vosen/ptx_tests show. The two agree on a chain of additions and on a
//! chain of subtractions. They differ where one kind reads the other's flag, and there we follow the GPU.

use super::Int;

/// `add.cc`, which starts a chain of additions.
#[inline]
pub fn add_cc<T: Int>(a: T, b: T) -> (T, bool) {
    addc(a, b, false)
}

#[inline]
pub fn addc<T: Int>(a: T, b: T, flag: bool) -> (T, bool) {
    let sum = u128::from(a.bits()) + u128::from(b.bits()) + u128::from(flag);
    (T::truncate(sum as u64), sum >> T::TYPE.bits != 0)
}

/// `sub.cc`, which starts a chain of subtractions.
#[inline]
pub fn sub_cc<T: Int>(a: T, b: T) -> (T, bool) {
    subc(a, b, true)
}

#[inline]
pub fn subc<T: Int>(a: T, b: T, flag: bool) -> (T, bool) {
    addc(a, !b, flag)
}
