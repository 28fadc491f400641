//! Comparing and classifying: `setp`, `testp`, `min` and `max`.

use super::Format;

/// A comparison, as its answer to each of the four ways in which two floats can be related.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Comparison {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    /// The answer if either operand is NaN.
    pub unordered: bool,
}

impl Comparison {
    pub const EQUAL: Comparison = Comparison::ordered(false, true, false);
    pub const NOT_EQUAL: Comparison = Comparison::ordered(true, false, true);
    pub const LESS: Comparison = Comparison::ordered(true, false, false);
    pub const LESS_OR_EQUAL: Comparison = Comparison::ordered(true, true, false);
    pub const GREATER: Comparison = Comparison::ordered(false, false, true);
    pub const GREATER_OR_EQUAL: Comparison = Comparison::ordered(false, true, true);
    pub const NUMBERS: Comparison = Comparison::ordered(true, true, true);
    pub const NAN: Comparison = Comparison::ordered(false, false, false).or_unordered();

    const fn ordered(less: bool, equal: bool, greater: bool) -> Comparison {
        Comparison { less, equal, greater, unordered: false }
    }

    pub const fn or_unordered(self) -> Comparison {
        Comparison { unordered: true, ..self }
    }

    #[inline(always)]
    pub fn holds(self, format: Format, flush: bool, a: u64, b: u64) -> bool {
        // The two zeros are equal, so the order is that of sign and magnitude.
        let order = |bits: u64| {
            let magnitude = format.magnitude(format.read(bits, flush)) as i64;
            if format.is_negative(bits) { -magnitude } else { magnitude }
        };
        if format.is_nan(a) | format.is_nan(b) { self.unordered } else { self.answer(order(a), order(b)) }
    }

    /// The answer for two values of any type that the host can compare, without a branch.
    #[inline(always)]
    pub fn answer<T: PartialOrd>(self, a: T, b: T) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        self.less & less | self.equal & equal | self.greater & greater | self.unordered & !(less | equal | greater)
    }
}

/// What `testp` tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Property {
    Finite,
    Infinite,
    Number,
    NotANumber,
    /// The ISA counts the zeros as normal.
    Normal,
    Subnormal,
}

impl Property {
    #[inline(always)]
    pub fn holds(self, format: Format, a: u64) -> bool {
        match self {
            Property::Finite => format.is_finite(a),
            Property::Infinite => format.is_infinite(a),
            Property::Number => !format.is_nan(a),
            Property::NotANumber => format.is_nan(a),
            Property::Normal => format.is_finite(a) && !format.is_subnormal(a),
            Property::Subnormal => format.is_subnormal(a),
        }
    }
}

/// Whether `min` and `max` compare magnitudes, and which sign the result then has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Magnitudes {
    #[default]
    No,
    /// `.abs`
    Positive,
    /// `.xorsign.abs`
    XorSign,
}

/// `min` or `max`. A lone NaN loses, even a signalling one, and -0 is less than +0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Extremum {
    pub max: bool,
    pub flush: bool,
    /// `.NaN`: a lone NaN wins.
    pub nan_wins: bool,
    pub magnitudes: Magnitudes,
}

impl Extremum {
    /// With three operands, apply it to the first two, and then to that result and the third.
    #[inline(always)]
    pub fn apply(self, format: Format, a: u64, b: u64) -> u64 {
        let sign = if self.magnitudes == Magnitudes::XorSign { (a ^ b) & format.sign_bit() } else { 0 };
        let dropped = if self.magnitudes == Magnitudes::No { 0 } else { format.sign_bit() };
        let (a, b) = (format.read(a, self.flush) & !dropped, format.read(b, self.flush) & !dropped);
        let order = |bits: u64| format.magnitude(bits) as i64 ^ -i64::from(format.is_negative(bits));
        let (a_is_nan, b_is_nan) = (format.is_nan(a), format.is_nan(b));
        let takes_a = b_is_nan | !a_is_nan & ((order(a) > order(b)) == self.max);
        let is_nan = a_is_nan & b_is_nan | self.nan_wins & (a_is_nan | b_is_nan);
        let number = sign | if takes_a { a } else { b };
        if is_nan { format.propagate_nan(if b_is_nan { b } else { a }) } else { number }
    }
}
