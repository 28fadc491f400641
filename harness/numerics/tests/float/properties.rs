//! What APFloat cannot check: square roots, stochastic rounding, and the smallest formats.

use crate::{CASES, ROUNDINGS, edgy};
use fastrand::Rng;
use nvconform_numerics::float::{Arithmetic, Conversion, Format, Mode, Number, Operation, Rounding};

fn convert(to: Format, from: Format, mode: Mode, bits: u64) -> u64 {
    Conversion::new(Number::Float(to), Number::Float(from), mode).apply(bits, 0)
}

fn value(format: Format, bits: u64) -> f64 {
    f64::from_bits(convert(Format::F64, format, Mode::default(), bits))
}

#[test]
fn directed_square_roots_enclose_the_root() {
    let mut rng = Rng::with_seed(8);
    for _ in 0..CASES {
        let square = Format::F32.magnitude(edgy(&mut rng, Format::F32)).min(Format::F32.max_finite());
        let [down, up] = [Rounding::Down, Rounding::Up]
            .map(|rounding| Arithmetic::new(Operation::Sqrt, Format::F32, rounding.into()).apply([square; 3]));
        // The square of an f32 is exact in f64.
        let (low, high, square) = (value(Format::F32, down), value(Format::F32, up), value(Format::F32, square));
        assert!(if down == up {
            low * low == square
        } else {
            up == down + 1 && low * low < square && square < high * high
        });
    }
}

#[test]
fn the_small_formats_have_their_known_ranges() {
    for (format, smallest, largest) in [
        (Format::E3m2, 0.0625, 28.0),
        (Format::E2m3, 0.125, 7.5),
        (Format::E2m1, 0.5, 6.0),
        (Format::Ue5m3, 0.5_f64.powi(17), 114_688.0),
        (Format::Ue8m0, 0.5_f64.powi(126), 2.0_f64.powi(127)),
    ] {
        assert_eq!([value(format, 1), value(format, format.max_finite())], [smallest, largest], "{format:?}");
    }
}

#[test]
fn every_small_value_survives_and_every_gap_rounds_to_one_of_its_ends() {
    for format in Format::ALL.into_iter().filter(|format| format.bits() <= 8) {
        for code in 0..format.max_finite() {
            let (low, high) = (value(format, code), value(format, code + 1));
            let round = |rounding: Rounding, value: f64| convert(format, Format::F64, rounding.into(), value.to_bits());
            assert!(ROUNDINGS.iter().all(|&rounding| round(rounding, low) == code), "{format:?} {code:x}");
            let middle = low.midpoint(high);
            assert_eq!(round(Rounding::NearestEven, middle.next_down()), code, "{format:?}");
            assert_eq!(round(Rounding::NearestAway, middle), code + 1, "{format:?}");
            assert_eq!(round(Rounding::Up, low.next_up()), code + 1, "{format:?}");
            assert_eq!(round(Rounding::TowardZero, high.next_down()), code, "{format:?}");
            let quarter = low.midpoint(middle);
            assert_eq!(round(Rounding::Stochastic(0xBFFF), quarter), code, "{format:?}");
            assert_eq!(round(Rounding::Stochastic(0xC000), quarter), code + 1, "{format:?}");
        }
    }
}

#[test]
fn a_nan_converts_to_a_nan_in_every_format_that_has_one() {
    let formats = || Format::ALL.into_iter().filter(|format| format.is_nan(format.canonical_nan()));
    for (to, from) in formats().flat_map(|to| formats().map(move |from| (to, from))) {
        let conversion = Conversion::new(Number::Float(to), Number::Float(from), Mode::default());
        assert!(to.is_nan(conversion.apply(from.canonical_nan(), 0)), "{conversion:?}");
    }
}
