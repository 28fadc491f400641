//! The video instructions that compute one value (PTX ISA, "Scalar Video Instructions").

use super::Operation;
use crate::integer::{Sign, Type};

/// A part of a 32-bit register. Index 0 is the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Byte(u32),
    Half(u32),
    Word,
}

/// A part of a register, read as a signed or an unsigned number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub sign: Sign,
    pub part: Part,
}

impl Field {
    /// The field's type, and its index among the register's elements of that type.
    fn element(self) -> (Type, u32) {
        match self.part {
            Part::Byte(index) => (Type::new(self.sign, 8), index),
            Part::Half(index) => (Type::new(self.sign, 16), index),
            Part::Word => (Type::new(self.sign, 32), 0),
        }
    }

    fn read(self, register: u32) -> i128 {
        let (element, index) = self.element();
        element.element(register.into(), index)
    }
}

/// The operation that combines the primary result with `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secondary {
    Add,
    Min,
    Max,
}

/// `vadd`, `vsub`, `vabsdiff`, `vmin`, `vmax`, `vshl`, `vshr` or `vset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub operation: Operation,
    /// Where the result goes. The rest of the register comes from `c`, which also has this field's sign.
    pub d: Field,
    pub a: Field,
    pub b: Field,
    /// Whether the primary result is clamped to the range of `d`.
    pub saturate: bool,
    pub secondary: Option<Secondary>,
}

/// The type that the ISA gives to the primary result. Only a left shift can overflow it.
const PRIMARY_RESULT: Type = Type::new(Sign::Signed, 34);

/// The type that the ISA's pseudocode gives to the inputs of the secondary operation.
const SECONDARY_INPUT: Type = Type::new(Sign::Signed, 33);

impl Scalar {
    pub fn apply(self, a: u32, b: u32, c: u32) -> u32 {
        let (destination, index) = self.d.element();
        let primary = PRIMARY_RESULT.value(self.operation.apply(self.a.read(a), self.b.read(b)) as u64);
        let first = if self.saturate { destination.saturate(primary) } else { SECONDARY_INPUT.value(primary as u64) };
        let second = Type::new(self.d.sign, 32).value(c.into());
        let result = match self.secondary {
            None => first,
            Some(Secondary::Add) => first + second,
            Some(Secondary::Min) => first.min(second),
            Some(Secondary::Max) => first.max(second),
        };
        destination.with_element(c, index, result)
    }
}

/// How `vmad` combines the product with `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sum {
    Plain,
    /// `.po`
    PlusOne,
    NegatedProduct,
    NegatedAddend,
}

/// `vmad`. Its destination type has no effect: the operands' signs and negations decide whether the result is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MultiplyAdd {
    pub a: Field,
    pub b: Field,
    pub sum: Sum,
    /// How far the sum is shifted to the right: 0, 7 or 15 bits.
    pub scale: u32,
    pub saturate: bool,
}

impl MultiplyAdd {
    pub fn apply(self, a: u32, b: u32, c: u32) -> u32 {
        let negated = matches!(self.sum, Sum::NegatedProduct | Sum::NegatedAddend);
        let signed = negated || self.a.sign == Sign::Signed || self.b.sign == Sign::Signed;
        let result = Type::new(if signed { Sign::Signed } else { Sign::Unsigned }, 32);
        // The pseudocode reads `c` with the result's sign, even where the ISA's table lists `(u32 * u32) - u32`.
        let (product, addend) = (self.a.read(a) * self.b.read(b), result.value(c.into()));
        let sum = match self.sum {
            Sum::Plain => product + addend,
            Sum::PlusOne => product + addend + 1,
            Sum::NegatedProduct => addend - product,
            Sum::NegatedAddend => product - addend,
        };
        let scaled = sum >> self.scale;
        (if self.saturate { result.saturate(scaled) } else { scaled }) as u32
    }
}
