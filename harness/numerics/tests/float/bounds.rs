//! The bounds of the approximate functions allow our results, and are no wider than the ISA's.

use crate::{CASES, operands};
use fastrand::Rng;
use nvconform_numerics::float::Function::{Cos, Div, DivFull, Ex2, Lg2, Rcp, Rsqrt, Sin, Sqrt, Tanh};
use nvconform_numerics::float::{Approximation, Format};

#[test]
fn our_results_are_allowed() {
    let singles = [Div, DivFull, Rcp, Sqrt, Rsqrt, Sin, Cos, Lg2, Ex2, Tanh].map(|function| (function, Format::F32));
    let halves = [(Ex2, Format::F16), (Ex2, Format::Bf16), (Tanh, Format::F16), (Tanh, Format::Bf16)];
    let doubles = [(Rcp, Format::F64Upper), (Rsqrt, Format::F64Upper), (Rsqrt, Format::F64)];
    let mut rng = Rng::with_seed(9);
    for (function, format) in singles.into_iter().chain(halves).chain(doubles) {
        for _ in 0..CASES {
            let (form, [a, b, _]) = (Approximation { function, format, flush: rng.bool() }, operands(&mut rng, format));
            assert!(form.allows([a, b], form.apply([a, b])), "{form:?} {a:x} {b:x}");
        }
    }
}

#[test]
fn each_bound_ends_where_the_isa_says() {
    // Each row has the last result that is allowed, counting up from the exact one.
    for (function, format, operands, last) in [
        (Rcp, Format::F32, [0x4000_0000, 0], 0x3F00_0001),
        (DivFull, Format::F32, [0x40C0_0000, 0x4000_0000], 0x4040_0002),
        (Sqrt, Format::F32, [0x4080_0000, 0], 0x4000_0001),
        (Rsqrt, Format::F32, [0x4080_0000, 0], 0x3F00_0001),
        (Ex2, Format::F32, [0x3F80_0000, 0], 0x4000_0002),
        (Ex2, Format::F16, [0x3C00, 0], 0x4001),
        (Ex2, Format::Bf16, [0x3F80, 0], 0x4001),
        (Lg2, Format::F32, [0x3F80_0000, 0], 0x3480_0000),
        (Lg2, Format::F32, [0x4080_0000, 0], 0x4000_0002),
        // cos(2^-64) is 1 to an f64, and 2^-20.4 is 6.06 times 2^-23.
        (Cos, Format::F32, [0x1F80_0000, 0], 0x3F80_0006),
        (Tanh, Format::F32, [0x4280_0000, 0], 0x3F80_1000),
        // The special cases are exact.
        (Sin, Format::F32, [0, 0], 0),
        (Ex2, Format::F32, [0x8000_0000, 0], 0x3F80_0000),
        (Div, Format::F32, [0x7F00_0000, 0x7F00_0000], 0),
    ] {
        let form = Approximation { function, format, flush: false };
        let results = [last, last + 1, format.sign_bit() | format.one(), format.canonical_nan()];
        assert_eq!(results.map(|result| form.allows(operands, result)), [true, false, false, false], "{form:?}");
    }
}

#[test]
fn a_flushing_form_may_not_give_a_subnormal() {
    let (form, minus_130) = (Approximation { function: Ex2, format: Format::F32, flush: true }, [0xC302_0000, 0]);
    assert_eq!([0, 0x8_0000].map(|result| form.allows(minus_130, result)), [true, false]);
    let form = Approximation { flush: false, ..form };
    assert_eq!([0, 0x8_0000].map(|result| form.allows(minus_130, result)), [false, true]);
}
