//! Arithmetic, carry chains, comparisons and conversions, against exact arithmetic.

use crate::{Exact, samples};
use nvconform_numerics::integer::*;

#[test]
fn sums_and_extremes_are_the_exact_result_wrapped_or_clamped() {
    fn check<T: Exact>() {
        for [a, b, c] in samples::<T, 3>() {
            let (x, y, z) = (a.exact(), b.exact(), c.exact());
            let wrapped = [x + y, x - y, -x, x.abs(), (x - y).abs() + z].map(T::wrapped);
            assert_eq!([add(a, b), sub(a, b), neg(a), abs(a), sad(a, b, c)], wrapped, "{x} {y} {z}");
            assert_eq!([add_sat(a, b), sub_sat(a, b)], [x + y, x - y].map(T::clamped), "{x} {y}");
            assert_eq!([min(a, b), max(a, b), relu(a)].map(T::exact), [x.min(y), x.max(y), x.max(0)]);
        }
    }
    for_every_type!(check);
}

#[test]
fn the_halves_of_a_product_make_up_the_whole() {
    fn check<T: Exact>() {
        for [a, b] in samples::<T, 2>() {
            let whole = a.exact().wrapping_mul(b.exact());
            assert_eq!([mul(Half::Low, a, b), mul(Half::High, a, b)], [whole, whole >> T::WIDTH].map(T::wrapped));
            assert_eq!(mul_wide::<T, u64>(a, b), u64::wrapped(whole));
        }
    }
    for_every_type!(check);
}

#[test]
fn mul24_ignores_the_top_byte() {
    for [a, b] in samples::<u32, 2>() {
        let unsigned = u64::from(a << 8) * u64::from(b << 8);
        assert_eq!([Half::Low, Half::High].map(|h| mul24(h, a, b)), [16, 32].map(|n| (unsigned >> n) as u32));
        let (a, b) = (a as i32, b as i32);
        let signed = i64::from(a << 8) * i64::from(b << 8);
        assert_eq!([Half::Low, Half::High].map(|h| mul24(h, a, b)), [16, 32].map(|n| (signed >> n) as i32));
    }
}

#[test]
fn a_carryless_product_has_the_parities_of_a_convolution() {
    for [a, b, c] in samples::<u64, 3>().take(200) {
        let coefficient = |k: u32| (0..=k).map(|i| a.unbounded_shr(i) & b.unbounded_shr(k - i) & 1).sum::<u64>() % 2;
        let half = |first: u32| (0..64).map(|k| coefficient(first + k) << k).sum::<u64>() ^ c;
        assert_eq!([clmad(Half::Low, a, b, c), clmad(Half::High, a, b, c)], [half(0), half(64)]);
    }
}

#[test]
fn division_truncates_and_is_unspecified_only_by_zero() {
    fn check<T: Exact>() {
        for [a, b] in samples::<T, 2>() {
            let (x, y) = (a.exact(), b.exact());
            let exact = if y == 0 { [-1, -1] } else { [x / y, x % y] };
            let expected = exact.map(|value| Computed { value: T::wrapped(value), unspecified: y == 0 });
            assert_eq!([div(a, b), rem(a, b)], expected, "{x} {y}");
        }
    }
    for_every_type!(check);
}

#[test]
fn carry_chains_add_and_subtract_numbers_of_two_words() {
    fn check<T: Exact>() {
        let join = |low: T, high: T| {
            let unsigned = |word: T| word.exact().rem_euclid(1 << T::WIDTH) as u128;
            (unsigned(high) << T::WIDTH | unsigned(low)) << (128 - 2 * T::WIDTH)
        };
        for [a0, a1, b0, b1] in samples::<T, 4>() {
            let (low, flag) = Link::Add.apply([a0, b0, T::ZERO], None);
            let (high, flag) = Link::Add.apply([a1, b1, T::ZERO], Some(flag));
            assert_eq!((join(low, high), flag), join(a0, a1).overflowing_add(join(b0, b1)));
            let (low, flag) = Link::Subtract.apply([a0, b0, T::ZERO], None);
            let (high, flag) = Link::Subtract.apply([a1, b1, T::ZERO], Some(flag));
            assert_eq!((join(low, high), !flag), join(a0, a1).overflowing_sub(join(b0, b1)));
        }
    }
    for_every_type!(check);
}

#[test]
fn comparisons_follow_the_sign_of_the_exact_difference() {
    fn check<T: Exact>() {
        use Comparison::*;
        let accepted: [(_, &[i128]); 6] = [
            (Equal, &[0]),
            (NotEqual, &[-1, 1]),
            (Less, &[-1]),
            (LessOrEqual, &[-1, 0]),
            (Greater, &[1]),
            (GreaterOrEqual, &[0, 1]),
        ];
        for [a, b] in samples::<T, 2>() {
            for (comparison, signs) in accepted {
                let holds = signs.contains(&(a.exact() - b.exact()).signum());
                assert_eq!(set(comparison, a, b), T::wrapped(-i128::from(holds)), "{a:?} {comparison:?} {b:?}");
            }
        }
    }
    for_every_type!(check);
    assert_eq!([i32::MIN, -1, 0, 1].map(|c| slct('a', 'b', c)), ['b', 'b', 'a', 'a']);
}

#[test]
fn packed_elements_do_not_disturb_each_other() {
    for [a, b] in samples::<u32, 2>() {
        let (x, y) = (a.to_le_bytes(), b.to_le_bytes());
        let bytes = std::array::from_fn(|i| (x[i] as i8).saturating_sub(y[i] as i8) as u8);
        assert_eq!(packed(a, b, sub_sat::<i8>), u32::from_le_bytes(bytes));
        let lost_carry = ((a & 0xFFFF) + (b & 0xFFFF)) & 0x1_0000;
        assert_eq!(packed(a, b, add::<i16>), a.wrapping_add(b).wrapping_sub(lost_carry));
    }
}

#[test]
fn dot_products_extend_each_operand_by_its_own_sign() {
    fn check<A: Exact, WideA: Exact, B: Exact>() {
        let signs = [A::TYPE.sign, B::TYPE.sign];
        for [a, b, c] in samples::<u32, 3>() {
            let byte = |i: u32| B::wrapped((b >> (8 * i)).into()).exact();
            let four: i128 = (0..4).map(|i| A::wrapped((a >> (8 * i)).into()).exact() * byte(i)).sum();
            assert_eq!(dp4a(signs, a, b, c), u32::wrapped(four + c.exact()));
            for (half, first) in [(Half::Low, 0), (Half::High, 2)] {
                let term = |i: u32| WideA::wrapped((a >> (16 * i)).into()).exact() * byte(first + i);
                assert_eq!(dp2a(half, signs, a, b, c), u32::wrapped(term(0) + term(1) + c.exact()));
            }
        }
    }
    check::<u8, u16, u8>();
    check::<u8, u16, i8>();
    check::<i8, i16, u8>();
    check::<i8, i16, i8>();
}

#[test]
fn conversions_wrap_or_clamp_and_extend_by_the_sign_of_the_result() {
    fn check<From: Exact, To: Exact>() {
        let mut all_fit = true;
        for [bits] in samples::<u64, 1>() {
            let value = From::wrapped(bits.into()).exact();
            assert_eq!(cvt(To::TYPE, From::TYPE, bits), To::wrapped(value).exact() as u64);
            assert_eq!(cvt_sat(To::TYPE, From::TYPE, bits), To::clamped(value).exact() as u64);
            all_fit &= To::fits(value);
        }
        assert_eq!(To::TYPE.contains(From::TYPE), all_fit);
    }
    fn from<From: Exact>() {
        for check in [check::<From, u8>, check::<From, i16>, check::<From, u32>, check::<From, i64>, check::<From, u64>]
        {
            check();
        }
    }
    for_every_type!(from);
}

#[test]
fn cvt_pack_puts_a_above_b_and_c_above_both() {
    let (signed, unsigned) = (|bits| Type::new(Sign::Signed, bits), |bits| Type::new(Sign::Unsigned, bits));
    assert_eq!(cvt_pack(signed(16), -40_000, 40_000, 0x1234), 0x8000_7FFF);
    assert_eq!(cvt_pack(unsigned(8), 256, -1, 0xABCD_1234), 0x1234_FF00);
    assert_eq!(cvt_pack(signed(4), -3, 9, 0xAB12_3456), 0x1234_56D7);
    assert_eq!(cvt_pack(signed(2), -3, 2, 0xA123_4567), 0x1234_5679);
    assert_eq!(cvt_pack(unsigned(2), 2, 4, 0), 0b10_11);
}
