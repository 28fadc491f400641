//! Each host path against the general routine, bit for bit.

use crate::{CASES, edgy, operands, pattern};
use fastrand::Rng;
use nvconform_numerics::float::Operation::{Add, Div, Fma, Mul, Rcp, Sqrt, Sub};
use nvconform_numerics::float::{Arithmetic, Comparison, Conversion, Extremum, Format, Mode, Number, abs, host, neg};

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
                }
                let [max, less, equal, greater, unordered] = [(); 5].map(|()| rng.bool());
                let general = Extremum { max, ..Extremum::default() }.apply($format, a, b);
                assert_eq!(host::$module::extremum(max, x, y), general as $bits, "{wide:x?}");
                let comparison = Comparison { less, equal, greater, unordered };
                assert_eq!(host::$module::compare(comparison, x, y), comparison.holds($format, false, a, b));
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
            let (widened, general) = (host::widen(format, false, bits), convert(Format::F64, format, bits));
            assert!(widened.to_bits() == general || widened.is_nan() && format.is_nan(bits), "{format:?} {bits:x}");

            let near = general ^ pattern(&mut rng) >> 12;
            let wide = if rng.bool() { near } else { edgy(&mut rng, Format::F64) };
            let nan = Format::F64.is_nan(wide).then_some(format.canonical_nan());
            let expected = nan.unwrap_or(convert(format, Format::F64, wide));
            assert_eq!(host::narrow(format, false, f64::from_bits(wide)), expected, "{format:?} {wide:x}");
        }
    }
    for format in [Format::Tf32, Format::Bf16] {
        for bits in (0..5 * CASES).map(|_| edgy(&mut rng, Format::F32)) {
            assert_eq!(u64::from(host::shorten(format, bits as u32)), convert(format, Format::F32, bits), "{bits:x}");
        }
    }
}
