//! Rounding: the one way from an exact value to the bits of a format.

use super::Format;
use super::format::Specials;
use super::value::{Finite, Magnitude, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// `.rn`
    #[default]
    NearestEven,
    /// `.rna`
    NearestAway,
    /// `.rz`
    TowardZero,
    /// `.rm`
    Down,
    /// `.rp`
    Up,
    /// `.rs`: away from zero if adding these random bits to the 16 highest discarded bits carries.
    Stochastic(u16),
}

/// A limit on the range of a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Clamp {
    #[default]
    None,
    /// `.sat`: from +0 to 1, and NaN gives +0.
    Unit,
    /// `.relu`: every negative result, -0 too, gives +0. NaN stays NaN.
    Relu,
}

/// How an exact result becomes bits. The default is that of IEEE 754.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode {
    pub rounding: Rounding,
    /// `.ftz`: subnormal operands and results are zeros of their sign.
    pub flush: bool,
    /// `.satfinite`: the largest number takes the place of infinity.
    pub finite: bool,
    pub clamp: Clamp,
    /// `.pzo`: a result of -0 becomes +0.
    pub positive_zero: bool,
}

impl From<Rounding> for Mode {
    fn from(rounding: Rounding) -> Mode {
        Mode { rounding, ..Mode::default() }
    }
}

impl Rounding {
    /// A magnitude as a whole number of units of `2^unit`. One too large for a `u128` gives the largest.
    #[inline]
    pub(super) fn to_units(self, negative: bool, Finite { significand, exponent }: Finite, unit: i32) -> u128 {
        let distance = exponent.abs_diff(unit);
        if exponent >= unit {
            return if distance > significand.leading_zeros() { u128::MAX } else { significand << distance };
        }
        let kept = significand.unbounded_shr(distance);
        // The discarded bits, as a fraction of 2^128. Of those further down it only matters that they are not zero.
        let discarded = match distance.checked_sub(u128::BITS) {
            None => significand << (u128::BITS - distance),
            Some(0) => significand,
            Some(further) => significand.unbounded_shr(further) | 1,
        };
        const HALF: u128 = 1 << 127;
        let away = match self {
            Rounding::NearestEven => discarded > HALF || discarded == HALF && kept & 1 == 1,
            Rounding::NearestAway => discarded >= HALF,
            Rounding::Stochastic(random) => random.checked_add((discarded >> 112) as u16).is_none(),
            Rounding::TowardZero | Rounding::Down | Rounding::Up => discarded != 0 && !self.truncates(negative),
        };
        kept + u128::from(away)
    }

    /// Whether no magnitude of this sign is ever rounded up.
    fn truncates(self, negative: bool) -> bool {
        self == Rounding::TowardZero || self == if negative { Rounding::Up } else { Rounding::Down }
    }
}

impl Value {
    /// The nearest whole number in the direction of `rounding`. A zero keeps the sign.
    pub(super) fn to_integral(self, rounding: Rounding) -> Value {
        match self.magnitude {
            Magnitude::Finite(finite) if finite.exponent < 0 => {
                Value::new(self.negative, rounding.to_units(self.negative, finite, 0), 0)
            }
            _ => self,
        }
    }

    /// An unsigned format takes the magnitude, as was recorded for ue8m0.
    #[inline]
    pub(super) fn encode(self, format: Format, mode: Mode) -> u64 {
        let negative = self.negative && format.is_signed();
        let overflow = if mode.finite { format.max_finite() } else { format.infinity() };
        let magnitude = match self.magnitude {
            Magnitude::Nan if mode.clamp == Clamp::Unit => return 0,
            Magnitude::Nan => return format.invalid_nan(),
            _ if negative && mode.clamp != Clamp::None => return 0,
            Magnitude::Zero => 0,
            Magnitude::Infinite => overflow,
            Magnitude::Finite(finite) => match round(negative, finite, format, mode) {
                Some(rounded) => rounded,
                None if mode.rounding.truncates(negative) => format.max_finite(),
                None => overflow,
            },
        };
        let overflowed_to_nan = format.specials() == Specials::OneNan && magnitude == format.canonical_nan();
        let keeps_sign = negative && !overflowed_to_nan && !(mode.positive_zero && magnitude == 0);
        let magnitude = if mode.clamp == Clamp::Unit { magnitude.min(format.one()) } else { magnitude };
        magnitude | if keeps_sign { format.sign_bit() } else { 0 }
    }
}

/// The bits of a rounded magnitude, or `None` if it overflows.
#[inline]
fn round(negative: bool, finite: Finite, format: Format, mode: Mode) -> Option<u64> {
    let (width, leading) = (format.fraction_bits(), finite.leading_exponent());
    // GPUs were recorded to flush a result that is below the normal range once it is rounded to the full precision, as if
    // the exponent had no lower limit. Rounding it as a subnormal could carry it into the normal range instead.
    let exponent = if mode.flush { leading } else { leading.max(format.min_exponent()) };
    let significand = mode.rounding.to_units(negative, finite, exponent - width as i32) as i128;
    // The significand's leading bit adds one to the exponent field. So does a carry out of it, and a subnormal lacks it.
    let code = (i128::from(exponent + format.bias() - 1) << width) + significand;
    let smallest = if mode.flush && format.has_subnormals() { 1 << width } else { 0 };
    let bits = if code < smallest { 0 } else { code << format.padding() };
    u64::try_from(bits).ok().filter(|&bits| bits <= format.max_finite())
}
