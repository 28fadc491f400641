//! The commonest operations on the host's own floats, rounded to nearest even.
//!
//! Each gives the same bits as its general counterpart. All are inlined and choose by selecting, not by branching, so
//! that a loop over the lanes of a warp can be vectorised. For that, a `format` or an `operation` must be a constant.

use super::{Comparison, Format, Operation};

macro_rules! native {
    ($(#[$doc:meta])* $module:ident, $format:expr, $float:ty, $bits:ty, $signed:ty) => {
        $(#[$doc])*
        pub mod $module {
            use super::*;

            const SIGN: $bits = $format.sign_bit() as $bits;

            #[inline(always)]
            fn is_nan(a: $bits) -> bool {
                <$float>::from_bits(a).is_nan()
            }

            #[inline(always)]
            fn propagate_nan(nan: $bits) -> $bits {
                $format.propagate_nan(nan.into()) as $bits
            }

            /// Like [`Arithmetic::apply`](crate::float::Arithmetic::apply) in the default mode.
            #[inline(always)]
            pub fn arithmetic(operation: Operation, operands: [$bits; 3]) -> $bits {
                let float = |index: usize| <$float>::from_bits(operands[index]);
                let result = match operation {
                    Operation::Add => float(0) + float(1),
                    Operation::Sub => float(0) - float(1),
                    Operation::Mul => float(0) * float(1),
                    Operation::Fma | Operation::FmaOutOfBounds => float(0).mul_add(float(1), float(2)),
                    Operation::Div => float(0) / float(1),
                    Operation::Rcp => 1.0 / float(0),
                    Operation::Sqrt => float(0).sqrt(),
                };
                // Hosts differ in which NaN they give, so theirs is never used.
                let mut nan = $format.invalid_nan() as $bits;
                if $format == Format::F64 {
                    for &index in operation.nan_precedence().iter().rev() {
                        nan = if is_nan(operands[index]) { propagate_nan(operands[index]) } else { nan };
                    }
                }
                if result.is_nan() { nan } else { result.to_bits() }
            }

            /// Like [`Extremum::apply`](crate::float::Extremum::apply) without options.
            #[inline(always)]
            pub fn extremum(max: bool, a: $bits, b: $bits) -> $bits {
                let order = |bits: $bits| (bits & !SIGN) as $signed ^ bits as $signed >> (<$bits>::BITS - 1);
                let takes_a = is_nan(b) | !is_nan(a) & ((order(a) > order(b)) == max);
                let number = if takes_a { a } else { b };
                if is_nan(a) & is_nan(b) { propagate_nan(b) } else { number }
            }

            #[inline(always)]
            pub fn compare(comparison: Comparison, a: $bits, b: $bits) -> bool {
                comparison.answer(<$float>::from_bits(a), <$float>::from_bits(b))
            }

            #[inline(always)]
            pub fn abs(a: $bits) -> $bits {
                if is_nan(a) { propagate_nan(a) } else { a & !SIGN }
            }

            #[inline(always)]
            pub fn neg(a: $bits) -> $bits {
                if is_nan(a) { propagate_nan(a) } else { a ^ SIGN }
            }
        }
    };
}

native!(
    /// Operations on f32.
    single, Format::F32, f32, u32, i32
);
native!(
    /// Operations on f64.
    double, Format::F64, f64, u64, i64
);

const F64_FRACTION_BITS: u32 = Format::F64.fraction_bits();

#[inline(always)]
pub(super) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + Format::F64.bias()) as u64) << F64_FRACTION_BITS)
}

/// The value of an f32, tf32, f16 or bf16. A NaN loses its payload.
#[inline(always)]
pub fn widen(format: Format, flush: bool, bits: u64) -> f64 {
    let magnitude = format.magnitude(format.read(bits, flush));
    let rebias = ((Format::F64.bias() - format.bias()) as u64) << F64_FRACTION_BITS;
    let normal = f64::from_bits((magnitude << (F64_FRACTION_BITS - format.exponent_shift())) + rebias);
    // Read as a normal number, a subnormal has gained a leading bit and has half its proper scale.
    let smallest_normal = power_of_two(format.min_exponent());
    let finite = if normal < smallest_normal { 2.0 * normal - smallest_normal } else { normal };
    let special = if format.is_nan(bits) { f64::NAN } else { f64::INFINITY };
    let magnitude = if format.is_finite(bits) { finite } else { special };
    if format.is_negative(bits) { -magnitude } else { magnitude }
}

/// The nearest f32, tf32, f16 or bf16. Every NaN becomes the canonical one.
#[inline(always)]
pub fn narrow(format: Format, flush: bool, value: f64) -> u64 {
    let (magnitude, width) = (value.abs(), format.fraction_bits());
    let (bits, lost) = (magnitude.to_bits(), F64_FRACTION_BITS - width);
    let rebias = i64::from(Format::F64.bias() - format.bias()) << width;
    let normal = ((bits + (1 << (lost - 1)) - 1 + (bits >> lost & 1)) >> lost) as i64 - rebias;
    // The last bit of this number is worth the smallest subnormal, so the host's addition rounds to a multiple of that.
    let aligner = power_of_two(format.min_exponent() + lost as i32);
    let subnormal = (magnitude + aligner).to_bits().wrapping_sub(aligner.to_bits());
    let tiny = if flush { 0 } else { subnormal };
    let infinity = (format.infinity() >> format.padding()) as i64;
    let code = if normal < 1 << width { tiny } else { normal.min(infinity) as u64 };
    let sign = if value.is_sign_negative() { format.sign_bit() } else { 0 };
    if value.is_nan() { format.canonical_nan() } else { sign | code << format.padding() }
}

/// An f32 as the nearest tf32 or bf16. These have its exponent, so this takes less work than [`narrow`].
#[inline(always)]
pub fn shorten(format: Format, a: u32) -> u32 {
    let lost = Format::F32.fraction_bits() - format.fraction_bits();
    let rounded = a.wrapping_add((1 << (lost - 1)) - 1 + (a >> lost & 1)) >> lost << format.padding();
    if f32::from_bits(a).is_nan() { format.canonical_nan() as u32 } else { rounded }
}

/// Arithmetic on f32, f16 or bf16, with or without flushing, by way of f64. It does not look for out-of-bounds NaNs.
///
/// An f64 has more than twice their precision, and then rounding twice is known to be harmless for all but `fma`.
#[inline(always)]
pub fn widened_arithmetic(operation: Operation, format: Format, flush: bool, operands: [u64; 3]) -> u64 {
    let value = |index: usize| widen(format, flush, operands[index]);
    let result = match operation {
        Operation::Fma | Operation::FmaOutOfBounds => sum_rounded_to_odd(value(0) * value(1), value(2)),
        _ => f64::from_bits(double::arithmetic(operation, [value(0).to_bits(), value(1).to_bits(), 0])),
    };
    narrow(format, flush, result)
}

/// If the sum is inexact, the neighbour whose last bit is set. Such a bit is sticky, so the sum can be rounded again.
#[inline(always)]
fn sum_rounded_to_odd(a: f64, b: f64) -> f64 {
    // This is Knuth's two-sum, which finds the error exactly. The error is NaN if the sum is not finite.
    let sum = a + b;
    let from_b = sum - a;
    let error = (a - (sum - from_b)) + (b - from_b);
    let inexact = error.abs() > 0.0;
    let rounded_away = inexact & (error.is_sign_negative() != sum.is_sign_negative());
    f64::from_bits((sum.to_bits() - u64::from(rounded_away)) | u64::from(inexact))
}
