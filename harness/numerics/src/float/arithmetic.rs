//! The correctly rounded operations, on any mix of formats.

use super::value::Value;
use super::{Format, Mode};

/// What a tensor copy puts in every 16 bits that are out of bounds, and what `fma.oob` looks for.
pub const OUT_OF_BOUNDS_NAN: u16 = 0x7FF7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Fma,
    /// `fma.oob`: +0 if a factor is [`OUT_OF_BOUNDS_NAN`]. The ISA says "either of the operands", from which it is
    /// inferred that the addend does not count.
    FmaOutOfBounds,
    Div,
    Rcp,
    Sqrt,
}

impl Operation {
    /// The operands, in the order in which GPUs were recorded to prefer them when several are f64 NaNs.
    #[inline(always)]
    pub(super) const fn nan_precedence(self) -> &'static [usize] {
        match self {
            Operation::Add | Operation::Sub | Operation::Mul => &[1, 0],
            Operation::Fma | Operation::FmaOutOfBounds => &[1, 2, 0],
            Operation::Div => &[0, 1],
            Operation::Rcp | Operation::Sqrt => &[0],
        }
    }

    pub const fn operands(self) -> usize {
        self.nan_precedence().len()
    }
}

/// An operation that is computed exactly and rounded once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arithmetic {
    pub operation: Operation,
    pub result: Format,
    pub operands: [Format; 3],
    pub mode: Mode,
}

impl Arithmetic {
    /// An operation whose operands have the format of its result.
    pub fn new(operation: Operation, format: Format, mode: Mode) -> Arithmetic {
        Arithmetic { operation, result: format, operands: [format; 3], mode }
    }

    /// Operands that the operation does not have are ignored.
    pub fn apply(&self, operands: [u64; 3]) -> u64 {
        let read = |index: usize| self.operands[index].read(operands[index], self.mode.flush);
        let value = |index: usize| Value::decode(self.operands[index], read(index));
        let rounding = self.mode.rounding;
        let exact = match self.operation {
            Operation::Add => value(0).plus(value(1), rounding),
            Operation::Sub => value(0).plus(value(1).negated(), rounding),
            Operation::Mul => value(0).times(value(1)),
            Operation::FmaOutOfBounds if [read(0), read(1)].contains(&OUT_OF_BOUNDS_NAN.into()) => return 0,
            Operation::Fma | Operation::FmaOutOfBounds => value(0).times(value(1)).plus(value(2), rounding),
            Operation::Div => value(0).divided_by(value(1)),
            Operation::Rcp => Value::ONE.divided_by(value(0)),
            Operation::Sqrt => value(0).square_root(),
        };
        let rounded = exact.encode(self.result, self.mode);
        if !self.result.is_nan(rounded) {
            return rounded;
        }
        let passed_on = self.operation.nan_precedence().iter().find(|&&index| value(index).is_nan());
        passed_on.map_or(rounded, |&index| self.result.propagate_nan(read(index)))
    }
}
