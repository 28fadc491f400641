//! The general routine against `rustc_apfloat`, in every format and rounding that both have.

use crate::{CASES, ROUNDINGS, edgy, operands, pattern};
use fastrand::Rng;
use nvconform_numerics::float::{Arithmetic, Comparison, Conversion, Format, Number, Operation, Rounding};
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

fn round(rounding: Rounding) -> Round {
    match rounding {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::NearestAway => Round::NearestTiesToAway,
        Rounding::TowardZero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
        Rounding::Stochastic(_) => unreachable!("APFloat has no stochastic rounding"),
    }
}

/// In e4m3, APFloat confuses up and down when a negative number overflows. No instruction rounds to e4m3 in those ways.
fn roundings(format: Format) -> &'static [Rounding] {
    if format == Format::E4m3 { &ROUNDINGS[..3] } else { &ROUNDINGS }
}

/// NVIDIA's NaNs are not APFloat's, so they are compared by class.
fn agree(format: Format, ours: u64, theirs: impl Float) -> bool {
    if theirs.is_nan() { format.is_nan(ours) } else { u128::from(ours) == theirs.to_bits() }
}

/// Calls a function for each format, with APFloat's type for it after the given ones.
macro_rules! for_each_format {
    ($check:ident $(::<$first:ty>)? ($($argument:expr)?)) => {
        $check::<$($first,)? Double>($($argument,)? Format::F64);
        $check::<$($first,)? Single>($($argument,)? Format::F32);
        $check::<$($first,)? Half>($($argument,)? Format::F16);
        $check::<$($first,)? BFloat>($($argument,)? Format::Bf16);
        $check::<$($first,)? Float8E5M2>($($argument,)? Format::E5m2);
        $check::<$($first,)? Float8E4M3FN>($($argument,)? Format::E4m3);
    };
}

#[test]
fn arithmetic_agrees() {
    fn check<F: Float>(format: Format) {
        let mut rng = Rng::with_seed(1);
        for _ in 0..CASES {
            let mut bits = operands(&mut rng, format);
            if rng.u32(..4) == 0 {
                // An addend that is minus the rounded product leaves only the product's lowest bits.
                bits[2] = Arithmetic::new(Operation::Mul, format, Default::default()).apply(bits) ^ format.sign_bit();
            }
            let [a, b, c] = bits.map(|bits| F::from_bits(bits.into()));
            for &rounding in roundings(format) {
                let round = round(rounding);
                for (operation, theirs) in [
                    (Operation::Add, a.add_r(b, round)),
                    (Operation::Sub, a.sub_r(b, round)),
                    (Operation::Mul, a.mul_r(b, round)),
                    (Operation::Fma, a.mul_add_r(b, c, round)),
                    (Operation::Div, a.div_r(b, round)),
                    (Operation::Rcp, F::from_u128(1).value.div_r(a, round)),
                ] {
                    let ours = Arithmetic::new(operation, format, rounding.into()).apply(bits);
                    let theirs = theirs.value;
                    assert!(agree(format, ours, theirs), "{operation:?} {format:?} {rounding:?} {bits:x?}: {ours:x}");
                }
            }
        }
    }
    for_each_format!(check());
}

#[test]
fn conversions_between_floats_agree() {
    fn check<From: FloatConvert<To>, To: Float>(from: Format, to: Format) {
        let mut rng = Rng::with_seed(2);
        for _ in 0..CASES {
            let widen = Conversion::new(Number::Float(from), Number::Float(to), Default::default());
            // Every other operand lies close to one of the edges of the result's format.
            let near = widen.apply(edgy(&mut rng, to), 0) ^ pattern(&mut rng) & (from.quiet_bit() - 1);
            let bits = if rng.bool() { near } else { edgy(&mut rng, from) };
            for &rounding in roundings(to) {
                let ours = Conversion::new(Number::Float(to), Number::Float(from), rounding.into()).apply(bits, 0);
                let theirs = From::from_bits(bits.into()).convert_r(round(rounding), &mut false).value;
                assert!(agree(to, ours, theirs), "{to:?} from {from:?} {rounding:?} {bits:x}: {ours:x}");
            }
        }
    }
    for_each_format!(check::<Double>(Format::F64));
    for_each_format!(check::<Single>(Format::F32));
    for_each_format!(check::<Half>(Format::F16));
    for_each_format!(check::<BFloat>(Format::Bf16));
}

#[test]
fn conversions_with_integers_agree() {
    fn check<F: Float>(format: Format) {
        let mut rng = Rng::with_seed(3);
        for _ in 0..CASES {
            let (bits, signed, rounding) = (8 << rng.u32(..4), rng.bool(), ROUNDINGS[rng.usize(..5)]);
            let (integer, float, round) = (Number::Integer { bits, signed }, Number::Float(format), round(rounding));
            let whole = pattern(&mut rng) as i64 >> (64 - bits);
            let exact = if signed { whole.into() } else { i128::from(whole) & ((1 << bits) - 1) };
            let rounded = Conversion::new(float, integer, rounding.into()).apply(whole as u64, 0);
            assert!(agree(format, rounded, F::from_i128_r(exact, round).value), "{format:?} {rounding:?} {exact}");

            let operand = if rng.bool() { rounded } else { edgy(&mut rng, format) };
            let theirs = F::from_bits(operand.into());
            let integral = Conversion { integral: true, ..Conversion::new(float, float, rounding.into()) };
            let expected = theirs.round_to_integral(round).value;
            assert!(agree(format, integral.apply(operand, 0), expected), "{integral:?} {operand:x}");
            if !theirs.is_nan() {
                let saturated = match signed {
                    true => theirs.to_i128_r(bits as usize, round, &mut false).value as u64,
                    false => theirs.to_u128_r(bits as usize, round, &mut false).value as u64,
                };
                let conversion = Conversion::new(integer, float, rounding.into());
                assert_eq!(conversion.apply(operand, 0), saturated, "{conversion:?} {operand:x}");
            }
        }
    }
    check::<Double>(Format::F64);
    check::<Single>(Format::F32);
    check::<Half>(Format::F16);
    check::<BFloat>(Format::Bf16);
}

#[test]
fn comparisons_and_classes_agree() {
    fn check<F: Float>(format: Format) {
        let mut rng = Rng::with_seed(4);
        for _ in 0..CASES {
            let [a, b, _] = operands(&mut rng, format);
            let (x, y) = (F::from_bits(a.into()), F::from_bits(b.into()));
            for (comparison, expected) in [
                (Comparison::LESS, x < y),
                (Comparison::EQUAL, x == y),
                (Comparison::GREATER_OR_EQUAL, x >= y),
                (Comparison::NOT_EQUAL.or_unordered(), x != y),
                (Comparison::NAN, x.partial_cmp(&y).is_none()),
            ] {
                assert_eq!(comparison.holds(format, false, a, b), expected, "{comparison:?} {format:?} {a:x} {b:x}");
            }
            let ours = [format.is_nan(a), format.is_infinite(a), format.is_subnormal(a)];
            assert_eq!(ours, [x.is_nan(), x.is_infinite(), x.is_denormal()], "{format:?} {a:x}");
        }
    }
    for_each_format!(check());
}
