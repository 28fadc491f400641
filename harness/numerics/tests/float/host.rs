//! Each host path against the general routine, bit for bit.

use crate::{CASES, edgy, operands, pattern};
use fastrand::Rng;
use nvconform_numerics::float::Operation::{Add, Div, Fma, Mul, Rcp, Sqrt, Sub};
use nvconform_numerics::float::{
    Arithmetic, Comparison, Conversion, Extremum, Format, Mode, Number, Rounding, abs, host, neg,
};

macro_rules! native_test {
    ($module:ident, $format:expr, $bits:ty) => {
        #[test]
        fn $module() {
            let mut rng = Rng::with_seed(5);
            for _ in 0..5 * CASES {
                let wide @ [a, b, _] = operands(&mut rng, $format);
                let native @ [x, y, _] = wide.map(|bits| bits as $bits);
                for operation in [Add, Sub, Mul, Fma, Div, Rcp, Sqrt] {
                    let general = Arithmetic::new(operation, $format, Mode::default()).apply(wide);
                    assert_eq!(
                        host::$module::arithmetic(operation, native),
                        general as $bits,
                        "{operation:?} {wide:x?}"
                    );
                    let general = Arithmetic::new(operation, $format, Mode { flush: true, ..Mode::default() });
                    let ours = host::$module::flushing_arithmetic(operation, native);
                    assert_eq!(ours, general.apply(wide) as $bits, "{general:?} {wide:x?}");
                }
                let [max, nan_wins, less, equal, greater, unordered] = [(); 6].map(|()| rng.bool());
                let general = Extremum { max, nan_wins, ..Extremum::default() }.apply($format, a, b);
                assert_eq!(host::$module::extremum(max, nan_wins, x, y), general as $bits, "{wide:x?}");
                let comparison = Comparison { less, equal, greater, unordered };
                assert_eq!(host::$module::compare(comparison, x, y) == 1, comparison.holds($format, false, a, b));
                assert_eq!(host::$module::abs(x), abs($format, false, a) as $bits);
                assert_eq!(host::$module::neg(x), neg($format, false, a) as $bits);
            }
        }
    };
}

native_test!(single, Format::F32, u32);
native_test!(double, Format::F64, u64);

#[test]
fn widened_arithmetic() {
    let mut rng = Rng::with_seed(6);
    for format in [Format::F32, Format::F16, Format::Bf16] {
        for _ in 0..10 * CASES {
            let (bits, flush) = (operands(&mut rng, format), rng.bool());
            for operation in [Add, Sub, Mul, Fma, Div, Rcp, Sqrt] {
                let general = Arithmetic::new(operation, format, Mode { flush, ..Mode::default() });
                let ours = host::widened_arithmetic(operation, format, flush, bits);
                assert_eq!(ours, general.apply(bits), "{general:?} {bits:x?}");
            }
        }
    }
}

#[test]
fn conversions() {
    let convert =
        |to, from, bits| Conversion::new(Number::Float(to), Number::Float(from), Mode::default()).apply(bits, 0);
    let mut rng = Rng::with_seed(7);
    for format in [Format::F32, Format::Tf32, Format::F16, Format::Bf16] {
        for _ in 0..5 * CASES {
            let bits = edgy(&mut rng, format);
            let (widened, general) = (host::double::widen(format, false, bits), convert(Format::F64, format, bits));
            assert!(widened.to_bits() == general || widened.is_nan() && format.is_nan(bits), "{format:?} {bits:x}");

            let near = general ^ pattern(&mut rng) >> 12;
            let wide = if rng.bool() { near } else { edgy(&mut rng, Format::F64) };
            let nan = Format::F64.is_nan(wide).then_some(format.canonical_nan());
            let expected = nan.unwrap_or(convert(format, Format::F64, wide));
            assert_eq!(host::double::narrow(format, false, f64::from_bits(wide)), expected, "{format:?} {wide:x}");
        }
    }
    for format in [Format::Tf32, Format::Bf16] {
        for bits in (0..5 * CASES).map(|_| edgy(&mut rng, Format::F32)) {
            assert_eq!(u64::from(host::shorten(format, bits as u32)), convert(format, Format::F32, bits), "{bits:x}");
        }
    }
}

#[test]
fn every_f16_widens_and_the_f32_around_it_narrow() {
    let [half, single] = [Format::F16, Format::F32].map(Number::Float);
    let [widen, narrow] = [(single, half), (half, single)].map(|(to, from)| Conversion::new(to, from, Mode::default()));
    for bits in 0..=u32::from(u16::MAX) {
        let wide = host::single::widen(Format::F16, false, bits);
        assert_eq!(u64::from(wide.to_bits()), widen.apply(bits.into(), 0), "{bits:x}");
        let tie = (f64::from(wide) + host::double::widen(Format::F16, false, (bits + 1).into())) / 2.0;
        for near in [-1, 0, 1].map(|step| (tie as f32).to_bits().wrapping_add_signed(step)) {
            let ours = host::single::narrow(Format::F16, false, f32::from_bits(near));
            assert_eq!(u64::from(ours), narrow.apply(near.into(), 0), "{near:x}");
        }
    }
}

#[test]
fn truncation_at_every_exponent() {
    let mut rng = Rng::with_seed(8);
    for (sign_and_exponent, signed) in (0..512).flat_map(|upper| [(upper, false), (upper, true)]) {
        let to = Number::Integer { bits: 32, signed };
        let general = Conversion::new(to, Number::Float(Format::F32), Rounding::TowardZero.into());
        for bits in [0, 1, !0, rng.u32(..)].map(|fraction| sign_and_exponent << 23 | fraction & 0x7F_FFFF) {
            assert_eq!(host::truncate(signed, bits), general.apply(bits.into(), 0) as u32, "{bits:x}");
        }
    }
}
