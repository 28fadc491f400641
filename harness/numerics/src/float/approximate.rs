//! The `.approx` and `.full` instructions, for which the ISA gives only a bound on the error.
//!
//! Our result is the function's value in f64, rounded to nearest. It comes from the `libm` crate, so it is the same on
//! every host. It is not what a GPU gives: judge that with [`Approximation::allows`].

use super::host::double::{narrow, power_of_two, widen};
use super::value::Value;
use super::{Format, Mode};
use std::f64::consts::PI;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// `div.approx`, which multiplies by a reciprocal.
    Div,
    /// `div.full`
    DivFull,
    Rcp,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    Lg2,
    Ex2,
    Tanh,
}

impl Function {
    /// The function of an opcode that takes `.approx`.
    pub fn from_opcode(opcode: &str) -> Option<Function> {
        Some(match opcode {
            "div" => Function::Div,
            "rcp" => Function::Rcp,
            "sqrt" => Function::Sqrt,
            "rsqrt" => Function::Rsqrt,
            "sin" => Function::Sin,
            "cos" => Function::Cos,
            "lg2" => Function::Lg2,
            "ex2" => Function::Ex2,
            "tanh" => Function::Tanh,
            _ => return None,
        })
    }
}

/// How far a result may lie from the function's exact value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    /// A special case, whose result the ISA states. Any NaN will do for a NaN.
    Exact,
    /// In units of the last place.
    Ulps(u32),
    /// In steps from the correctly rounded result.
    UlpsFromRounded(u32),
    /// At most 2 to this power, times the exact value.
    Relative(f64),
    /// At most 2 to this power.
    Absolute(f64),
    /// The ISA promises nothing.
    Unspecified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Approximation {
    pub function: Function,
    /// Of the operands and the result: f32, f16, bf16, f64 or the upper word of an f64.
    pub format: Format,
    pub flush: bool,
}

impl Approximation {
    /// Only a division uses the second operand.
    #[inline(always)]
    pub fn apply(self, operands: [u64; 2]) -> u64 {
        if self.format.is_nan(operands[0]) {
            return self.format.propagate_nan(operands[0]);
        }
        self.round(self.exact(operands))
    }

    /// The bound that the ISA states for these operands.
    pub fn bound(self, operands: [u64; 2]) -> Bound {
        let [a, b] = operands.map(|operand| self.value(operand).abs());
        let is_special = |value: f64| value == 0.0 || !value.is_finite();
        let divides = matches!(self.function, Function::Div | Function::DivFull);
        if is_special(a) || divides && is_special(b) || self.exact(operands).is_nan() {
            return Bound::Exact;
        }
        match (self.function, self.format) {
            (_, Format::F64 | Format::F64Upper) => Bound::Unspecified,
            (Function::Div, _) if b > LARGEST_FAST_DIVISOR => Bound::Exact,
            (Function::Div, _) if b < 1.0 / LARGEST_FAST_DIVISOR => Bound::Unspecified,
            (Function::Div | Function::DivFull, _) => Bound::Ulps(2),
            (Function::Rcp, _) => Bound::Ulps(1),
            (Function::Sqrt, _) => Bound::Relative(-23.0),
            (Function::Rsqrt, _) => Bound::Relative(-22.9),
            (Function::Sin, _) if a <= 2.0 * PI => Bound::Absolute(-20.5),
            (Function::Cos, _) if a <= 2.0 * PI => Bound::Absolute(-20.4),
            (Function::Sin | Function::Cos, _) if a <= 100.0 * PI => Bound::Absolute(-14.7),
            (Function::Sin | Function::Cos, _) => Bound::Unspecified,
            (Function::Lg2, _) if 0.5 < a && a < 2.0 => Bound::Absolute(-22.0),
            (Function::Lg2, _) => Bound::Relative(-22.0),
            (Function::Ex2, Format::F16) => Bound::Relative(-9.9),
            (Function::Ex2, Format::Bf16) => Bound::Relative(-7.0),
            (Function::Ex2, _) => Bound::UlpsFromRounded(2),
            (Function::Tanh, Format::F16) => Bound::Absolute(-10.987),
            (Function::Tanh, Format::Bf16) => Bound::Absolute(-8.0),
            (Function::Tanh, _) => Bound::Relative(-11.0),
        }
    }

    /// Whether the ISA lets the instruction give `result` for these operands.
    pub fn allows(self, operands: [u64; 2], result: u64) -> bool {
        let (format, exact, ours) = (self.format, self.exact(operands), self.apply(operands));
        if result != format.read(result, self.flush) {
            return false;
        }
        let tolerance = match self.bound(operands) {
            Bound::Unspecified => return true,
            _ if exact.is_nan() || format.is_nan(result) => return exact.is_nan() && format.is_nan(result),
            Bound::Exact => return result == ours,
            // No exponential is negative, so the bits are in the order of the values.
            Bound::UlpsFromRounded(steps) => {
                let unflushed = Approximation { flush: false, ..self }.round(exact);
                let allowed = unflushed.saturating_sub(steps.into())..=unflushed + u64::from(steps);
                return allowed.map(|bits| format.read(bits, self.flush)).any(|bits| bits == result);
            }
            Bound::Ulps(count) => f64::from(count) * self.ulp(exact),
            // No relative bound can hold among the subnormals, so there we accept either neighbour of the exact value.
            Bound::Relative(power) => (libm::exp2(power) * exact.abs()).max(self.ulp(0.0)),
            Bound::Absolute(power) => libm::exp2(power),
        };
        // An allowed value may overflow, or be flushed.
        let limits = [exact - tolerance, exact, exact + tolerance];
        let is_extreme = format.is_infinite(result) || self.flush && format.magnitude(result) == 0;
        (limits[0]..=limits[2]).contains(&self.value(result))
            || is_extreme && limits.iter().any(|&limit| self.round(limit) == result)
    }

    /// The function's value, to the precision of an f64.
    #[inline(always)]
    fn exact(self, [a, b]: [u64; 2]) -> f64 {
        let (a, b) = (self.value(a), self.value(b));
        match self.function {
            // The reciprocal of so large a divisor is flushed, so the ISA gives zero, or NaN for an infinite dividend.
            Function::Div if b.abs() > LARGEST_FAST_DIVISOR => a * 0.0_f64.copysign(b),
            Function::Div | Function::DivFull => a / b,
            Function::Rcp => 1.0 / a,
            Function::Sqrt => a.sqrt(),
            Function::Rsqrt => 1.0 / a.sqrt(),
            Function::Sin => libm::sin(a),
            Function::Cos => libm::cos(a),
            Function::Lg2 => libm::log2(a),
            Function::Ex2 => libm::exp2(a),
            Function::Tanh => libm::tanh(a),
        }
    }

    #[inline(always)]
    fn value(self, bits: u64) -> f64 {
        match self.format {
            Format::F64 | Format::F64Upper => f64::from_bits(self.format.read(bits, self.flush)),
            _ => widen(self.format, self.flush, bits),
        }
    }

    #[inline(always)]
    fn round(self, value: f64) -> u64 {
        match self.format {
            Format::F64 | Format::F64Upper => Value::decode(Format::F64, value.to_bits())
                .encode(self.format, Mode { flush: self.flush, ..Mode::default() }),
            _ => narrow(self.format, self.flush, value),
        }
    }

    /// The distance between the format's numbers around `value`.
    fn ulp(self, value: f64) -> f64 {
        let exponent = libm::ilogb(value).clamp(self.format.min_exponent(), self.format.bias());
        power_of_two(exponent - self.format.fraction_bits() as i32)
    }
}

const LARGEST_FAST_DIVISOR: f64 = power_of_two(126);
