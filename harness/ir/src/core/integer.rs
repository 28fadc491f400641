//! Integers of any width to 128 bits, with the poison that their flags give.

use super::scalar::{Leeway, Scalar, mask, signed};
use crate::{Flag, Flags, IntegerOp, IntegerPredicate};
use nvconform_isa::Fault;

/// The wrapped result of `add`, `sub`, `mul` or `shl`, and whether it is wrong as an unsigned and as a signed number.
pub fn overflowing(op: IntegerOp, width: u32, a: u128, b: u128) -> (u128, [bool; 2]) {
    let (signed_a, signed_b) = (signed(a, width), signed(b, width));
    let (bits, as_unsigned, as_signed) = match op {
        IntegerOp::Add => (a.wrapping_add(b), a.checked_add(b), signed_a.checked_add(signed_b)),
        IntegerOp::Sub => (a.wrapping_sub(b), a.checked_sub(b), signed_a.checked_sub(signed_b)),
        IntegerOp::Mul => (a.wrapping_mul(b), a.checked_mul(b), signed_a.checked_mul(signed_b)),
        _ => {
            let amount = b.min(u128::from(width) - 1) as u32;
            let bits = a << amount & mask(width);
            return (bits, [bits >> amount != a, signed(bits, width) >> amount != signed_a]);
        }
    };
    let bits = bits & mask(width);
    (bits, [as_unsigned != Some(bits), as_signed != Some(signed(bits, width))])
}

fn divide(op: IntegerOp, is_exact: bool, width: u32, [a, b]: [Scalar; 2]) -> Result<Scalar, Fault> {
    let is_signed = matches!(op, IntegerOp::SDiv | IntegerOp::SRem);
    Fault::undefined_if(b.bits & !b.open == 0, "a division by zero")?;
    let may_overflow = b.bits | b.open == mask(width) && (a.bits ^ 1 << (width - 1)) & !a.open == 0;
    Fault::undefined_if(is_signed && may_overflow, "a signed division overflows")?;
    let (dividend, divisor) = (signed(a.bits, width), signed(b.bits, width));
    let (quotient, remainder) = match is_signed {
        true => ((dividend / divisor) as u128, (dividend % divisor) as u128),
        false => (a.bits / b.bits, a.bits % b.bits),
    };
    let bits = if matches!(op, IntegerOp::UDiv | IntegerOp::SDiv) { quotient } else { remainder };
    let result = Scalar::from_all(bits & mask(width), width, &[a, b]);
    Ok(result.poisoned_if(is_exact && (remainder != 0 || result.open != 0), width))
}

pub fn binary(op: IntegerOp, flags: Flags, width: u32, [a, b]: [Scalar; 2]) -> Result<Scalar, Fault> {
    let (amount, is_open) = (b.bits.min(u128::from(width) - 1) as u32, a.open | b.open != 0);
    let is_too_far = b.bits | b.open >= width.into();
    let wraps = || {
        let (_, wraps) = overflowing(op, width, a.bits, b.bits);
        [Flag::Nuw, Flag::Nsw].into_iter().zip(wraps).any(|(flag, wraps)| flags.has(flag) && (wraps || is_open))
    };
    let shifted = |movement: &dyn Fn(u128) -> u128| {
        let result = a.moved(width, movement);
        if b.open == 0 { result } else { Scalar::any(result.bits, width) }
    };
    let loses_bits = || flags.has(Flag::Exact) && ((a.bits | a.open) & mask(amount) != 0 || b.open != 0);
    let with_open = |bits: u128, open: u128| Scalar { open: open & mask(width), ..Scalar::exact(bits) };
    let (result, is_poison) = match op {
        IntegerOp::Add | IntegerOp::Sub | IntegerOp::Mul => {
            // A carry takes what is open to every higher bit.
            let open = u128::MAX.unbounded_shl((a.open | b.open).trailing_zeros());
            let is_offset = op != IntegerOp::Mul && a.leeway == Leeway::Address && b.open == 0;
            let result = with_open(overflowing(op, width, a.bits, b.bits).0, open);
            (if is_offset { Scalar { leeway: Leeway::Address, ..result } } else { result }, wraps())
        }
        IntegerOp::UDiv | IntegerOp::SDiv | IntegerOp::URem | IntegerOp::SRem => {
            return divide(op, flags.has(Flag::Exact), width, [a, b]);
        }
        IntegerOp::Shl => (shifted(&|bits| bits << amount), is_too_far || wraps()),
        IntegerOp::LShr => (shifted(&|bits| bits >> amount), is_too_far || loses_bits()),
        IntegerOp::AShr => (shifted(&|bits| (signed(bits, width) >> amount) as u128), is_too_far || loses_bits()),
        IntegerOp::And => {
            (with_open(a.bits & b.bits, (a.open | b.open) & (a.bits | a.open) & (b.bits | b.open)), false)
        }
        IntegerOp::Or => {
            let open = (a.open | b.open) & (!a.bits | a.open) & (!b.bits | b.open);
            (with_open(a.bits | b.bits, open), flags.has(Flag::Disjoint) && (a.bits | a.open) & (b.bits | b.open) != 0)
        }
        IntegerOp::Xor => (with_open(a.bits ^ b.bits, a.open | b.open), false),
    };
    Ok(result.poisoned_if(is_poison || a.is_poison() || b.is_poison(), width))
}

pub fn compare(predicate: IntegerPredicate, flags: Flags, width: u32, [a, b]: [Scalar; 2]) -> Scalar {
    use IntegerPredicate::*;
    let order = match predicate {
        Sgt | Sge | Slt | Sle => signed(a.bits, width).cmp(&signed(b.bits, width)),
        _ => a.bits.cmp(&b.bits),
    };
    let holds = match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
    };
    // Wherever a compiler places two objects, they stay apart from each other and from null.
    let is_placed = |own: Scalar| own.leeway == Leeway::Address || own.known() == Some(0);
    let is_settled =
        matches!(predicate, Eq | Ne) && (is_placed(a) && is_placed(b) || (a.bits ^ b.bits) & !a.open & !b.open != 0);
    let result = if is_settled { Scalar::exact(holds) } else { Scalar::from_all(holds.into(), 1, &[a, b]) };
    result.poisoned_if(flags.has(Flag::SameSign) && (a.bits ^ b.bits | a.open | b.open) >> (width - 1) == 1, 1)
}

/// `trunc`, `zext` and `sext`.
pub fn resize(value: Scalar, flags: Flags, (from, to): (u32, u32), is_signed: bool) -> Scalar {
    if from == to {
        return value;
    }
    let result = value.moved(to, |bits| if is_signed { signed(bits, from) as u128 } else { bits });
    let is_broken = flags.has(Flag::NonNegative) && (value.bits | value.open) >> (from - 1) == 1
        || flags.has(Flag::Nuw) && (value.bits | value.open) & !mask(to) != 0
        || flags.has(Flag::Nsw) && (signed(result.bits, to) != signed(value.bits, from) || value.open >> (to - 1) != 0);
    result.poisoned_if(is_broken, to)
}

/// The same bits as `count` values of another width, as a `bitcast` has them. Any that are missing are zeros.
pub fn regroup(leaves: &[Scalar], (from, to): (u32, u32), count: usize) -> Vec<Scalar> {
    if from == to && leaves.len() == count {
        return leaves.into();
    }
    let gather = |index: usize| {
        let start = index * to as usize;
        let parts =
            leaves.iter().enumerate().take((start + to as usize).div_ceil(from as usize)).skip(start / from as usize);
        parts.fold(Scalar::default(), |whole, (position, part)| {
            let offset = (position * from as usize) as i64 - start as i64;
            let part = part.moved(to, |bits| if offset >= 0 { bits << offset } else { bits >> -offset });
            let joined = Scalar { open: whole.open | part.open, ..Scalar::exact(whole.bits | part.bits) };
            joined.poisoned_if(whole.is_poison() || part.is_poison(), to)
        })
    };
    (0..count).map(gather).collect()
}

pub fn select(condition: Scalar, width: u32, [a, b]: [Scalar; 2]) -> Scalar {
    let taken = if condition.bits == 1 { a } else { b };
    match condition.open {
        0 => taken,
        _ => Scalar { open: a.open | b.open | a.bits ^ b.bits, ..Scalar::exact(taken.bits) }
            .poisoned_if(condition.is_poison() || a.is_poison() || b.is_poison(), width),
    }
}
