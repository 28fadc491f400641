//! Numbers apart from any format, and arithmetic on them that does not round.

use super::{Format, Rounding};

#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    pub negative: bool,
    pub magnitude: Magnitude,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Magnitude {
    Zero,
    Finite(Finite),
    Infinite,
    Nan,
}

/// `significand * 2^exponent`, which is not zero.
///
/// A result that does not fit keeps at least 60 bits and has its lowest bit set. That sticky bit stands for all that was
/// lost, so the result still rounds correctly to any format, but it must not be the operand of another operation.
#[derive(Clone, Copy, Debug)]
pub(super) struct Finite {
    pub significand: u128,
    pub exponent: i32,
}

impl Finite {
    /// The exponent of the leading bit.
    pub fn leading_exponent(self) -> i32 {
        self.exponent + self.significand.ilog2() as i32
    }

    /// The same number as a multiple of `2^exponent`, with a sticky bit if it is not one.
    fn in_units_of(self, exponent: i32) -> u128 {
        let Ok(lost) = u32::try_from(exponent - self.exponent) else {
            return self.significand << (self.exponent - exponent);
        };
        let kept = self.significand.unbounded_shr(lost);
        kept | u128::from(kept.unbounded_shl(lost) != self.significand)
    }
}

/// Where operands have their leading bit during an operation. Above it there is room for a carry, and below it for the
/// 106 bits of an f64 product.
const LEADING_BIT: i32 = 125;

use Magnitude::{Infinite, Nan, Zero};

impl Value {
    pub const NAN: Value = Value { negative: false, magnitude: Nan };
    pub const ONE: Value = Value::new(false, 1, 0);

    pub const fn new(negative: bool, significand: u128, exponent: i32) -> Value {
        let magnitude = if significand == 0 { Zero } else { Magnitude::Finite(Finite { significand, exponent }) };
        Value { negative, magnitude }
    }

    #[inline]
    pub fn decode(format: Format, bits: u64) -> Value {
        let negative = format.is_negative(bits);
        if !format.is_finite(bits) {
            return Value { negative, magnitude: if format.is_nan(bits) { Nan } else { Infinite } };
        }
        let (code, width) = (format.magnitude(bits) >> format.padding(), format.fraction_bits());
        let exponent = (code >> width) as i32 - format.bias();
        let leading = u64::from(exponent >= format.min_exponent());
        let significand = leading << width | code & ((1 << width) - 1);
        Value::new(negative, significand.into(), exponent.max(format.min_exponent()) - width as i32)
    }

    pub fn is_nan(self) -> bool {
        matches!(self.magnitude, Nan)
    }

    pub fn negated(self) -> Value {
        Value { negative: !self.negative, ..self }
    }

    /// The product with `2^power`.
    pub fn scaled(mut self, power: i32) -> Value {
        if let Magnitude::Finite(finite) = &mut self.magnitude {
            finite.exponent += power;
        }
        self
    }

    /// The rounding decides nothing but the sign of a sum that cancels.
    pub fn plus(self, other: Value, rounding: Rounding) -> Value {
        let opposed = self.negative != other.negative;
        let cancelled = Value { negative: rounding == Rounding::Down, magnitude: Zero };
        match (self.magnitude, other.magnitude) {
            (Nan, _) | (_, Nan) => Value::NAN,
            (Infinite, Infinite) if opposed => Value::NAN,
            (Zero, Zero) if opposed => cancelled,
            (Infinite, _) | (_, Zero) => self,
            (_, Infinite) | (Zero, _) => other,
            (Magnitude::Finite(a), Magnitude::Finite(b)) => {
                let exponent = a.leading_exponent().max(b.leading_exponent()) - LEADING_BIT;
                let (a, b) = (a.in_units_of(exponent), b.in_units_of(exponent));
                let sum = if opposed { a.abs_diff(b) } else { a + b };
                let larger = if a > b { self } else { other };
                if sum == 0 { cancelled } else { Value::new(larger.negative, sum, exponent) }
            }
        }
    }

    /// Exact, for operands of up to 64 bits.
    pub fn times(self, other: Value) -> Value {
        let negative = self.negative != other.negative;
        match (self.magnitude, other.magnitude) {
            (Nan, _) | (_, Nan) | (Zero, Infinite) | (Infinite, Zero) => Value::NAN,
            (Infinite, _) | (_, Infinite) => Value { negative, magnitude: Infinite },
            (Zero, _) | (_, Zero) => Value { negative, magnitude: Zero },
            (Magnitude::Finite(a), Magnitude::Finite(b)) => {
                Value::new(negative, a.significand * b.significand, a.exponent + b.exponent)
            }
        }
    }

    pub fn divided_by(self, other: Value) -> Value {
        let negative = self.negative != other.negative;
        match (self.magnitude, other.magnitude) {
            (Nan, _) | (_, Nan) | (Zero, Zero) | (Infinite, Infinite) => Value::NAN,
            (Infinite, _) | (_, Zero) => Value { negative, magnitude: Infinite },
            (Zero, _) | (_, Infinite) => Value { negative, magnitude: Zero },
            (Magnitude::Finite(a), Magnitude::Finite(b)) => {
                let exponent = a.leading_exponent() - LEADING_BIT;
                let dividend = a.in_units_of(exponent);
                let quotient = dividend / b.significand;
                let sticky = u128::from(quotient * b.significand != dividend);
                Value::new(negative, quotient | sticky, exponent - b.exponent)
            }
        }
    }

    pub fn square_root(self) -> Value {
        match self.magnitude {
            Zero => self,
            _ if self.negative => Value::NAN,
            Infinite | Nan => self,
            Magnitude::Finite(finite) => {
                let even_exponent = (finite.leading_exponent() - LEADING_BIT) & !1;
                let square = finite.in_units_of(even_exponent);
                let root = square.isqrt();
                Value::new(false, root | u128::from(root * root != square), even_exponent / 2)
            }
        }
    }
}
