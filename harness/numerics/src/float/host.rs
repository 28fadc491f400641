//! The commonest operations on the host's own floats, rounded to nearest even.
//!
//! Each gives the same bits as its general counterpart. All are inlined and choose by selecting, not by branching, so
//! that a loop over the lanes of a warp can be vectorised. For that, a `format` or an `operation` must be a constant.

use super::{Comparison, Format, Operation, Rounding};

macro_rules! native {
    ($(#[$doc:meta])* $module:ident, $format:expr, $float:ty, $bits:ty, $signed:ty) => {
        $(#[$doc])*
        pub mod $module {
            use super::*;

            const SIGN: $bits = $format.sign_bit() as $bits;
            const FRACTION_BITS: u32 = $format.fraction_bits();

            #[inline(always)]
            pub const fn power_of_two(exponent: i32) -> $float {
                <$float>::from_bits(((exponent + $format.bias()) as $bits) << FRACTION_BITS)
            }

            #[inline(always)]
            fn is_nan(a: $bits) -> bool {
                <$float>::from_bits(a).is_nan()
            }

            #[inline(always)]
            fn propagate_nan(nan: $bits) -> $bits {
                $format.propagate_nan(nan.into()) as $bits
            }

            /// Like [`Format::read`].
            #[inline(always)]
            pub fn read(flush: bool, a: $bits) -> $bits {
                let smallest_kept = if flush { <$float>::MIN_POSITIVE.to_bits() as $signed } else { 0 };
                if ((a & !SIGN) as $signed) < smallest_kept { a & SIGN } else { a }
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

            /// Like [`arithmetic`] with `.ftz`.
            #[inline(always)]
            pub fn flushing_arithmetic(operation: Operation, [a, b, c]: [$bits; 3]) -> $bits {
                let (a, b, c) = (read(true, a), read(true, b), read(true, c));
                let result = arithmetic(operation, [a, b, c]);
                // The host rounds a result just below the normal range as a subnormal, which can carry it into that range.
                // Twice the result is rounded to the full precision, as flushing demands. Doubling overflows only an
                // operand so large that the result is zero or far from tiny.
                let (a, b, c) = (<$float>::from_bits(a), <$float>::from_bits(b), <$float>::from_bits(c));
                let doubled = match operation {
                    Operation::Add | Operation::Sub | Operation::Sqrt => return read(true, result),
                    Operation::Mul => 2.0 * a * b,
                    Operation::Fma | Operation::FmaOutOfBounds => (2.0 * a).mul_add(b, 2.0 * c),
                    Operation::Div => 2.0 * a / b,
                    Operation::Rcp => 2.0 / a,
                };
                if doubled.abs() < 2.0 * <$float>::MIN_POSITIVE { result & SIGN } else { result }
            }

            /// Like [`Extremum::apply`](crate::float::Extremum::apply) on values that keep their signs.
            #[inline(always)]
            pub fn extremum(max: bool, nan_wins: bool, a: $bits, b: $bits) -> $bits {
                let (x, y) = (<$float>::from_bits(a), <$float>::from_bits(b));
                let (a_wins, of_equals) = if max { (x > y, a & b) } else { (x < y, a | b) };
                let unequal = if a_wins | is_nan(b) { a } else { b };
                // Equal values differ in nothing but the sign of a zero.
                let number = if x == y { of_equals } else { unequal };
                let gives_nan = if nan_wins { is_nan(a) | is_nan(b) } else { is_nan(unequal) };
                if gives_nan { propagate_nan(if is_nan(b) { b } else { a }) } else { number }
            }

            /// 1 if the comparison holds, and otherwise 0. A `bool` would make a vector loop narrow each of its masks.
            #[inline(always)]
            pub fn compare(comparison: Comparison, a: $bits, b: $bits) -> u32 {
                let (a, b) = (<$float>::from_bits(a), <$float>::from_bits(b));
                let Comparison { less, equal, greater, unordered } = comparison;
                let answers = u32::from_le_bytes([less, equal, greater, unordered].map(u8::from));
                let byte = if a < b { 0 } else if a == b { 1 } else if a > b { 2 } else { 3 };
                answers >> (8 * byte) & 1
            }

            #[inline(always)]
            pub fn abs(a: $bits) -> $bits {
                if is_nan(a) { propagate_nan(a) } else { a & !SIGN }
            }

            #[inline(always)]
            pub fn neg(a: $bits) -> $bits {
                if is_nan(a) { propagate_nan(a) } else { a ^ SIGN }
            }

            /// The value of a format of IEEE 754's kind that has fewer exponent bits. Every NaN becomes the canonical one.
            #[inline(always)]
            pub fn widen(format: Format, flush: bool, bits: $bits) -> $float {
                let magnitude = bits & format.magnitude(u64::MAX) as $bits;
                let rebias = (($format.bias() - format.bias()) as $bits) << FRACTION_BITS;
                let normal = <$float>::from_bits((magnitude << (FRACTION_BITS - format.exponent_shift())) + rebias);
                // Read as a normal number, a subnormal has gained a leading bit and has half its proper scale.
                let smallest_normal = power_of_two(format.min_exponent());
                let tiny = if flush { 0.0 } else { 2.0 * normal - smallest_normal };
                let finite = if normal < smallest_normal { tiny } else { normal };
                let infinity = format.infinity() as $bits;
                let number = if magnitude == infinity { <$float>::INFINITY } else { finite }.to_bits();
                let sign = (bits & format.sign_bit() as $bits) << (<$bits>::BITS - format.bits());
                <$float>::from_bits(if magnitude > infinity { !SIGN } else { sign | number })
            }

            /// The nearest value of a format that [`widen`] takes. Every NaN becomes the canonical one.
            #[inline(always)]
            pub fn narrow(format: Format, flush: bool, value: $float) -> $bits {
                let (magnitude, width) = (value.abs(), format.fraction_bits());
                let (bits, lost) = (magnitude.to_bits(), FRACTION_BITS - width);
                let rebias = <$signed>::from($format.bias() - format.bias()) << width;
                let normal = ((bits + (1 << (lost - 1)) - 1 + (bits >> lost & 1)) >> lost) as $signed - rebias;
                // The last bit of this number is worth the smallest subnormal, so the host's addition rounds to a multiple
                // of that.
                let aligner = power_of_two(format.min_exponent() + lost as i32);
                let subnormal = (magnitude + aligner).to_bits().wrapping_sub(aligner.to_bits());
                let tiny = if flush { 0 } else { subnormal };
                let infinity = (format.infinity() >> format.padding()) as $signed;
                let code = if normal < 1 << width { tiny } else { normal.min(infinity) as $bits };
                let sign = (value.to_bits() & SIGN) >> (<$bits>::BITS - format.bits());
                if value.is_nan() { format.canonical_nan() as $bits } else { sign | code << format.padding() }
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

/// An f32 as an f64. A NaN is quietened, and keeps its sign and its payload.
#[inline(always)]
pub fn single_to_double(a: u32) -> u64 {
    let nan = u64::from(a >> 31) << 63 | Format::F64.infinity() | u64::from(a & !(1 << 31)) << GAINED_BITS;
    if f32::from_bits(a).is_nan() { Format::F64.propagate_nan(nan) } else { f64::from(f32::from_bits(a)).to_bits() }
}

/// The nearest f32. A NaN is quietened, and keeps its sign and the upper part of its payload.
#[inline(always)]
pub fn double_to_single(a: u64) -> u32 {
    let nan = (a >> 63 << 31 | Format::F32.magnitude(a >> GAINED_BITS) | Format::F32.quiet_bit()) as u32;
    if f64::from_bits(a).is_nan() { nan } else { (f64::from_bits(a) as f32).to_bits() }
}

const GAINED_BITS: u32 = Format::F64.fraction_bits() - Format::F32.fraction_bits();

/// The whole number that `.rni`, `.rzi`, `.rmi` or `.rpi` makes of an f32. Every NaN becomes the canonical one.
#[inline(always)]
pub fn integral(rounding: Rounding, a: u32) -> u32 {
    let value = f32::from_bits(a);
    let whole = match rounding {
        Rounding::TowardZero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
        _ => value.round_ties_even(),
    };
    if value.is_nan() { Format::F32.canonical_nan() as u32 } else { whole.to_bits() }
}

/// An f32 cut toward zero and clamped to an s32 or a u32, with zero for NaN.
///
/// Rust's `as` means the same, but LLVM does not vectorise it on x86.
#[inline(always)]
pub fn truncate(signed: bool, a: u32) -> u32 {
    let (format, value) = (Format::F32, f32::from_bits(a));
    let exponent = (a << 1 >> (format.fraction_bits() + 1)) as i32 - format.bias();
    let significand = a << format.exponent_bits() | 1 << 31;
    let magnitude = if exponent > 31 { u32::MAX } else { significand.unbounded_shr((31 - exponent) as u32) };
    let (largest, most_negative) = if signed { (i32::MAX as u32, 1 << 31) } else { (u32::MAX, 0) };
    let number = if value < 0.0 { magnitude.min(most_negative).wrapping_neg() } else { magnitude.min(largest) };
    if value.is_nan() { 0 } else { number }
}

/// An f32 as the nearest tf32 or bf16. These have its exponent, so this takes less work than [`double::narrow`].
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
    let value = |index: usize| double::widen(format, flush, operands[index]);
    let result = match operation {
        Operation::Fma | Operation::FmaOutOfBounds => sum_rounded_to_odd(value(0) * value(1), value(2)),
        _ => f64::from_bits(double::arithmetic(operation, [value(0).to_bits(), value(1).to_bits(), 0])),
    };
    double::narrow(format, flush, result)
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
