//! The video instructions, against the ordinary instructions that they generalise and against each other.

use crate::{Exact, samples};
use nvconform_numerics::{
    integer::{Sign::*, *},
    video::{Operation, scalar::*, simd::*},
};

fn word(sign: Sign) -> Field {
    Field { sign, part: Part::Word }
}

fn on_words(operation: Operation, sign: Sign, saturate: bool, secondary: Option<Secondary>) -> Scalar {
    Scalar { operation, d: word(sign), a: word(sign), b: word(sign), saturate, secondary }
}

#[test]
fn scalar_forms_on_words_match_the_ordinary_instructions() {
    fn check<T: Exact>() {
        use Operation::*;
        for [a, b, c] in samples::<T, 3>() {
            let video = |operation, saturate, secondary| -> T {
                on_words(operation, T::TYPE.sign, saturate, secondary).apply(a.cast(), b.cast(), c.cast()).cast()
            };
            assert_eq!(video(Add, false, None), add(a, b));
            assert_eq!(video(Add, true, Some(Secondary::Add)), add(add_sat(a, b), c));
            assert_eq!(video(Subtract, true, Some(Secondary::Min)), min(sub_sat(a, b), c));
            assert_eq!(video(AbsoluteDifference, false, Some(Secondary::Add)), sad(a, b, c));
            assert_eq!(video(Min, false, Some(Secondary::Max)), max(min(a, b), c));
            assert_eq!(video(Max, false, None), max(a, b));
            assert_eq!(video(ShiftLeft(Excess::Clamp), false, None), shl(a, b.cast()));
            assert_eq!(video(ShiftRight(Excess::Wrap), true, None), shr(a, b.cast::<u32>() % 32));
            assert_eq!(video(Set(Comparison::Less), false, None), neg(set(Comparison::Less, a, b)));
        }
    }
    check::<u32>();
    check::<i32>();
}

#[test]
fn intermediate_results_have_the_widths_of_the_pseudocode() {
    let shift = on_words(Operation::ShiftLeft(Excess::Clamp), Unsigned, true, None);
    assert_eq!([1, 2, 4].map(|a| shift.apply(a, 32, 0)), [u32::MAX, 0, 0]);
    let difference = on_words(Operation::Subtract, Unsigned, false, Some(Secondary::Max));
    assert_eq!(difference.apply(1, 2, 7), 7);
    let sum = on_words(Operation::Add, Unsigned, false, Some(Secondary::Max));
    assert_eq!(sum.apply(u32::MAX, 2, 7), 7);
}

#[test]
fn vmad_matches_a_wide_multiplication() {
    for ([a, b, c], scale) in samples::<u32, 3>().zip([0, 7, 15].into_iter().cycle()) {
        let (x, y, z) = ((a as i32).exact(), (b as i32).exact(), (c as i32).exact());
        let (u, v, w) = (a.exact(), b.exact(), c.exact());
        for (signs, sum, exact, signed) in [
            ([Unsigned, Unsigned], Sum::Plain, u * v + w, false),
            ([Unsigned, Unsigned], Sum::PlusOne, u * v + w + 1, false),
            ([Unsigned, Unsigned], Sum::NegatedProduct, !(u * v) + z + 1, true),
            ([Unsigned, Unsigned], Sum::NegatedAddend, u * v + !z + 1, true),
            ([Unsigned, Signed], Sum::Plain, u * y + z, true),
            ([Signed, Unsigned], Sum::PlusOne, x * v + z + 1, true),
            ([Signed, Signed], Sum::NegatedAddend, x * y + !z + 1, true),
        ] {
            let vmad = |saturate| MultiplyAdd { a: word(signs[0]), b: word(signs[1]), sum, scale, saturate };
            let scaled = exact.div_euclid(1 << scale);
            assert_eq!(vmad(false).apply(a, b, c), u32::wrapped(scaled));
            let clamped = if signed { i32::clamped(scaled) as u32 } else { u32::clamped(scaled) };
            assert_eq!(vmad(true).apply(a, b, c), clamped, "{signs:?} {sum:?} {a} {b} {c}");
        }
    }
}

#[test]
fn a_simd_form_is_one_scalar_form_for_each_selected_element() {
    fn check<const N: usize>(part: fn(u32) -> Part) {
        use Operation::*;
        let mut rng = fastrand::Rng::with_seed(N as u64);
        let operations = [Add, Subtract, AbsoluteDifference, Min, Max, Set(Comparison::GreaterOrEqual)];
        for ([a, b, c], operation) in samples::<u32, 3>().zip(operations.into_iter().cycle()) {
            let [d_sign, a_sign, b_sign] = [(); 3].map(|()| if rng.bool() { Signed } else { Unsigned });
            let sources =
                [a_sign, b_sign].map(|sign| Source { sign, indices: [(); N].map(|()| rng.u32(..2 * N as u32)) });
            let combine = [Combine::Merge, Combine::SaturateAndMerge(d_sign), Combine::Accumulate][rng.usize(..3)];
            let simd = Simd { operation, a: sources[0], b: sources[1], mask: [(); N].map(|()| rng.bool()), combine };
            let mut d = c;
            for i in (0..N).filter(|&i| simd.mask[i]) {
                let fields = sources.map(|from| Field { sign: from.sign, part: part(from.indices[i] % N as u32) });
                let [x, y] = sources.map(|from| if from.indices[i] < N as u32 { a } else { b });
                let mut scalar = Scalar { a: fields[0], b: fields[1], ..on_words(operation, d_sign, false, None) };
                if combine == Combine::Accumulate {
                    scalar.secondary = Some(Secondary::Add);
                } else {
                    (scalar.d.part, scalar.saturate) = (part(i as u32), combine != Combine::Merge);
                }
                d = scalar.apply(x, y, d);
            }
            assert_eq!(simd.apply(a, b, c), d, "{simd:?} {a:x} {b:x} {c:x}");
        }
    }
    check::<2>(Part::Half);
    check::<4>(Part::Byte);
}

#[test]
fn an_average_rounds_halves_away_from_zero() {
    let (a, b) = (Source { sign: Signed, indices: [0, 1, 2, 3] }, Source { sign: Signed, indices: [4, 5, 6, 7] });
    let average = Simd { operation: Operation::Average, a, b, mask: [true; 4], combine: Combine::Merge };
    for [a, b] in samples::<u32, 2>() {
        let expected = packed(a, b, |a: i8, b: i8| ((f32::from(a) + f32::from(b)) / 2.0).round() as i8);
        assert_eq!(average.apply(a, b, 0), expected);
    }
}
