//! `cvt`, for one value.

use super::value::{Magnitude, Value};
use super::{Clamp, Format, Mode, Rounding};

/// What `cvt` converts from and to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Float(Format),
    Integer {
        bits: u32,
        signed: bool,
    },
    /// A signed byte that counts sixty-fourths.
    S2f6,
}

const S2F6_FRACTION_BITS: i32 = 6;

impl Number {
    pub const fn bits(self) -> u32 {
        match self {
            Number::Float(format) => format.bits(),
            Number::Integer { bits, .. } => bits,
            Number::S2f6 => 8,
        }
    }
}

/// What a conversion does with its ue8m0 scale factor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Scaling {
    #[default]
    None,
    Multiply,
    Divide,
    /// `.scaled::n1::ue8m0`, which also flushes a subnormal operand.
    FlushAndDivide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conversion {
    pub to: Number,
    pub from: Number,
    /// Here flushing concerns only an operand or a result in f32.
    pub mode: Mode,
    /// Whether a float result is rounded to a whole number, as by `.rni`.
    pub integral: bool,
    pub scaling: Scaling,
}

use Format::{Bf16, F16, F32, F64, Tf32, Ue8m0};

impl Conversion {
    pub fn new(to: Number, from: Number, mode: Mode) -> Conversion {
        Conversion { to, from, mode, integral: false, scaling: Scaling::None }
    }

    /// A signed integer result is extended to 64 bits. `scale` is ignored if there is no scaling.
    pub fn apply(&self, operand: u64, scale: u8) -> u64 {
        let value = match self.from {
            Number::Float(format) => Value::decode(format, format.read(operand, self.flushes_operand())),
            Number::Integer { bits, signed } => from_integer(operand, bits, signed),
            Number::S2f6 => from_integer(operand, 8, true).scaled(-S2F6_FRACTION_BITS),
        };
        let value = match self.scaling {
            Scaling::None => value,
            Scaling::Multiply => value.times(Value::decode(Ue8m0, scale.into())),
            Scaling::Divide | Scaling::FlushAndDivide => value.divided_by(Value::decode(Ue8m0, scale.into())),
        };
        match self.to {
            Number::Float(format) => self.kept_nan(operand).unwrap_or_else(|| {
                let value = if self.integral { value.to_integral(self.mode.rounding) } else { value };
                value.encode(format, Mode { flush: self.mode.flush && format == F32, ..self.mode })
            }),
            Number::Integer { bits, signed } => self.to_integer(value, bits, signed).unwrap_or_else(|| {
                let top_bit = if signed { u64::MAX } else { 1 } << (bits - 1);
                if bits == 64 || self.from == Number::Float(F64) { top_bit } else { 0 }
            }),
            Number::S2f6 => self.to_integer(value.scaled(S2F6_FRACTION_BITS), 8, true).map_or(0x7F, |code| code & 0xFF),
        }
    }

    fn flushes_operand(&self) -> bool {
        // Against the ISA's text, GPUs are reported not to flush an f32 that they convert to f16.
        let by_ftz = self.mode.flush && self.from == Number::Float(F32) && self.to != Number::Float(F16);
        by_ftz || self.scaling == Scaling::FlushAndDivide
    }

    /// Rounds and saturates. A NaN gives `None`.
    fn to_integer(self, value: Value, bits: u32, signed: bool) -> Option<u64> {
        let magnitude = match value.magnitude {
            Magnitude::Nan => return None,
            Magnitude::Zero => 0,
            Magnitude::Finite(finite) => self.mode.rounding.to_units(value.negative, finite, 0),
            Magnitude::Infinite => u128::MAX,
        };
        let limit = 1 << (bits - u32::from(signed));
        Some(match value.negative {
            false => magnitude.min(limit - 1) as u64,
            true if signed && self.mode.clamp != Clamp::Relu => (magnitude.min(limit) as u64).wrapping_neg(),
            true => 0,
        })
    }

    /// The result, if the operand is a NaN and the conversion is one of the few that keep some of a NaN's bits.
    fn kept_nan(&self, operand: u64) -> Option<u64> {
        let (Number::Float(to), Number::Float(from)) = (self.to, self.from) else { return None };
        if !from.is_nan(operand) || self.mode.clamp != Clamp::None || self.mode.finite {
            return None;
        }
        // As recorded, flushing makes an f32 NaN canonical before it is converted.
        let nan = if self.flushes_operand() { from.canonical_nan() } else { from.read(operand, false) };
        let fraction = nan.unbounded_shl(64 - from.exponent_shift()) >> 1 >> (63 - to.exponent_shift());
        let moved = to.read(if from.is_negative(nan) { to.sign_bit() } else { 0 } | to.infinity() | fraction, false);
        let only_moves = !self.integral && !self.mode.flush;
        match (to, from) {
            // Recorded for f32, and inferred for f64. For the 16-bit formats ptxas emits an addition, and not a move.
            (F32, F32) | (F64, F64) if only_moves => Some(moved),
            // The ISA leaves this NaN unspecified. Ours is the operand with zeros appended, like every other result.
            (F32, Bf16) if only_moves => Some(moved),
            // Recorded. A NaN whose payload lies in the 13 low bits becomes infinity.
            (Tf32, F32) if self.mode.rounding == Rounding::NearestAway => Some(moved),
            // Recorded with f32 and f16 on the other side, and inferred for bf16.
            (F64, _) | (_, F64) => Some(moved | to.quiet_bit()),
            _ => None,
        }
    }
}

fn from_integer(operand: u64, bits: u32, signed: bool) -> Value {
    let (unused, raised) = (64 - bits, operand << (64 - bits));
    let integer = if signed { i128::from(raised as i64 >> unused) } else { i128::from(raised >> unused) };
    Value::new(integer < 0, integer.unsigned_abs(), 0)
}
