//! Bit fields, logic, shifts and permutations, against definitions that handle one bit or byte at a time.

use crate::{Exact, samples};
use nvconform_numerics::integer::*;

/// A bit of the exact value, so that the sign repeats without end. Below bit 0 there are zeros.
fn bit<T: Exact>(value: T, position: i64) -> bool {
    position >= 0 && value.exact() >> position.min(127) & 1 == 1
}

fn from_bits<T: Exact>(bit: impl Fn(i64) -> bool) -> T {
    T::wrapped((0..T::WIDTH).map(|position| i128::from(bit(position.into())) << position).sum())
}

/// Counts of bits on both sides of each width, and of 256.
const COUNTS: [u32; 16] = [0, 1, 5, 8, 15, 16, 31, 32, 33, 63, 64, 65, 255, 256, 261, u32::MAX];

fn pairs_of_counts() -> impl Iterator<Item = (u32, u32)> {
    COUNTS.into_iter().flat_map(|first| COUNTS.map(|second| (first, second)))
}

#[test]
fn bits_are_counted_found_and_reversed() {
    fn check<T: Exact>() {
        let top = i64::from(T::WIDTH) - 1;
        for [a] in samples::<T, 1>() {
            let downward = || (0..=top).rev().map(|position| bit(a, position));
            assert_eq!(popc(a) as usize, downward().filter(|&set| set).count());
            assert_eq!(clz(a) as usize, downward().take_while(|&set| !set).count());
            assert_eq!(brev(a), from_bits(|position| bit(a, top - position)));
            let depth = downward().position(|set| set != (a.exact() < 0)).map(|depth| depth as u32);
            assert_eq!(bfind_shiftamt(a), depth.unwrap_or(u32::MAX));
            assert_eq!(bfind(a), depth.map_or(u32::MAX, |depth| top as u32 - depth));
            assert_eq!(cnot(a).exact(), i128::from(downward().all(|set| !set)));
        }
    }
    for_every_type!(check);
}

#[test]
fn fns_finds_the_bit_at_which_the_count_is_reached() {
    for [mask, base] in samples::<u32, 2>().take(300) {
        let base = base % 32;
        for offset in (-33..=33).chain([i32::MIN, i32::MAX]) {
            let reached = |&position: &u32| {
                let between = (position.min(base)..=position.max(base)).filter(|&i| bit(mask, i.into())).count();
                let on_its_side = position == base || (position as i32 - base as i32).signum() == offset.signum();
                bit(mask, position.into()) && on_its_side && between as u32 == offset.unsigned_abs().max(1)
            };
            assert_eq!(fns(mask, base, offset), Some((0..32).find(reached).unwrap_or(u32::MAX)));
        }
    }
    assert_eq!(fns(1, 32, -1), None);
}

#[test]
fn fields_are_extracted_and_inserted() {
    fn check<T: Exact>() {
        let read = |count: u32| i64::from(if T::WIDTH == 64 { count } else { count % 256 });
        for [a, b] in samples::<T, 2>().take(30) {
            for (position, length) in pairs_of_counts() {
                let field = read(position)..read(position) + read(length);
                let fill = T::fits(-1) && !field.is_empty() && bit(a, field.end - 1);
                let extracted = |i| if i < read(length) { bit(a, field.start + i) } else { fill };
                assert_eq!(bfe(a, position, length), from_bits(extracted), "{a:?} {position} {length}");
                let inserted = |i| if field.contains(&i) { bit(a, i - field.start) } else { bit(b, i) };
                assert_eq!(bfi(a, b, position, length), from_bits(inserted), "{a:?} {b:?} {position} {length}");
            }
        }
    }
    for_every_type!(check);
}

#[test]
fn counts_clamp_or_wrap_in_masks_extensions_and_funnel_shifts() {
    for excess in [Excess::Clamp, Excess::Wrap] {
        let read = |count: u32| i64::from(if excess == Excess::Wrap { count & 31 } else { count.min(32) });
        for ((count, length), [a, b]) in pairs_of_counts().zip(samples::<u32, 2>()) {
            let (n, kept) = (read(count), read(length));
            assert_eq!(bmsk(excess, count, length), from_bits(|i| n <= i && i < n + kept));
            assert_eq!(szext(excess, a, length), from_bits(|i| i < kept && bit(a, i)));
            assert_eq!(szext(excess, a as i32, length), from_bits(|i| bit(a, i.min(kept - 1))));
            let funnel = |i| bit(a, i) || bit(b, i - 32);
            assert_eq!(shf_l(excess, a, b, count), from_bits(|i| funnel(i + 32 - n)));
            assert_eq!(shf_r(excess, a, b, count), from_bits(|i| funnel(i + n)));
        }
    }
}

#[test]
fn shifts_never_wrap_their_amount() {
    fn check<T: Exact>() {
        for ([a], amount) in samples::<T, 1>().zip(COUNTS.into_iter().cycle()) {
            assert_eq!(shl(a, amount), from_bits(|i| bit(a, i - i64::from(amount))));
            assert_eq!(shr(a, amount), from_bits(|i| bit(a, i + i64::from(amount))));
        }
    }
    for_every_type!(check);
}

#[test]
fn lop3_looks_each_bit_up_in_its_table() {
    for ([a, b, c], table) in samples::<u32, 3>().zip((0..=255).cycle()) {
        let row = |i| 4 * i64::from(bit(a, i)) + 2 * i64::from(bit(b, i)) + i64::from(bit(c, i));
        assert_eq!(lop3(table, a, b, c), from_bits(|i| bit(table, row(i))));
        assert_eq!(lop3(table, 0xF0, 0xCC, 0xAA) as u8, table);
    }
}

#[test]
fn prmt_picks_bytes_by_nibble_or_by_mode() {
    use PermuteMode::*;
    for [a, b, selector] in samples::<u32, 3>() {
        let bytes = [a.to_le_bytes(), b.to_le_bytes()].concat();
        let signs = bytes.iter().map(|&byte| if byte < 0x80 { 0 } else { 0xFF });
        let choices: Vec<u8> = bytes.iter().copied().chain(signs).collect();
        let pick = |source: &dyn Fn(usize) -> usize| u32::from_le_bytes(std::array::from_fn(|i| choices[source(i)]));
        assert_eq!(prmt(a, b, selector), pick(&|i| (selector as usize >> (4 * i)) % 16));
        let s = selector as usize % 4;
        assert_eq!(prmt_mode(ForwardExtract, a, b, selector), pick(&|i| s + i));
        assert_eq!(prmt_mode(BackwardExtract, a, b, selector), pick(&|i| (s + 8 - i) % 8));
        assert_eq!(prmt_mode(ReplicateByte, a, b, selector), pick(&|_| s));
        assert_eq!(prmt_mode(EdgeClampLeft, a, b, selector), pick(&|i| i.max(s)));
        assert_eq!(prmt_mode(EdgeClampRight, a, b, selector), pick(&|i| i.min(s)));
        assert_eq!(prmt_mode(ReplicateHalf, a, b, selector), pick(&|i| s % 2 * 2 + i % 2));
    }
}
