//! Reductions on edge values, and tensor memory beyond the published vectors.

use nvconform_isa::{
    Assumption, Element,
    Element::*,
    Named, Reading, Reduction,
    Reduction::*,
    tmem::{Allocations, LoadReduction, Shape},
};
use std::collections::BTreeSet;

fn combine(reduction: Reduction, element: Element, old: u64, new: u64) -> (u64, Vec<Assumption>) {
    let (size, mut word, mut reading) = (element.bits() as usize / 8, old.to_le_bytes(), Reading::default());
    reduction.combine(element, &mut word[..size], &new.to_le_bytes()[..size], &mut reading);
    (u64::from_le_bytes(word), reading.assumed.iter().collect())
}

#[test]
fn integers_wrap_and_follow_their_sign() {
    let (minus_one, low) = (0xFFFF_FFFF, 1 << 63);
    for (reduction, element, old, new, expected) in [
        (Add, U32, minus_one, 2, 1),
        (Add, U64, minus_one, 2, 0x1_0000_0001),
        (Min, U32, minus_one, 1, 1),
        (Min, S32, minus_one, 1, minus_one),
        (Min, S32, 1, minus_one, minus_one),
        (Max, U32, minus_one, 1, minus_one),
        (Max, S32, minus_one, 1, 1),
        (Max, S32, 1, minus_one, 1),
        (Min, S64, low, 1, low),
        (Max, U64, low, 1, low),
        (Inc, U32, 4, 5, 5),
        (Inc, U32, 5, 5, 0),
        (Inc, U32, 6, 5, 0),
        (Dec, U32, 0, 5, 5),
        (Dec, U32, 5, 5, 4),
        (Dec, U32, 7, 5, 5),
        (And, U32, 0b1100, 0b1010, 0b1000),
        (Or, U32, 0b1100, 0b1010, 0b1110),
        (Xor, U64, 0b1100, 0b1010, 0b0110),
    ] {
        assert_eq!(combine(reduction, element, old, new), (expected, vec![]), "{old} {reduction} {new} in {element}");
    }
}

#[test]
fn floats_round_to_even_and_name_their_assumptions() {
    use Assumption::*;
    type Case = (Reduction, Element, u64, u64, u64, &'static [Assumption]);
    let cases: [Case; 22] = [
        (Add, F16, 0x3C00, 0x4000, 0x4200, &[]),
        (Add, F16, 0x6800, 0x3C00, 0x6800, &[]),
        (Add, F16, 0x6801, 0x3C00, 0x6802, &[]),
        (Add, F16, 1, 1, 2, &[]),
        (Add, F16, 0x7BFF, 0x7BFF, 0x7C00, &[]),
        (Add, F16, 0x7C00, 0xFC00, 0x7FFF, &[AddNan]),
        (Add, Bf16, 0x3F80, 0x4000, 0x4040, &[]),
        (Add, Bf16, 0x7D00, 0, 0x7D00, &[]),
        (Add, F32, 0x3F80_0000, 0x4000_0000, 0x4040_0000, &[]),
        (Add, F32, 0x8000_0000, 0x8000_0000, 0x8000_0000, &[]),
        (Add, F32, 1, 1, 2, &[AddSubnormal]),
        (Add, F32, 0xFFC1_2345, 0, 0x7FFF_FFFF, &[AddNan]),
        (Add, F32Ftz, 1, 1, 0, &[AddSubnormal]),
        (Add, F32Ftz, 0x8080_0001, 0x0080_0000, 0x8000_0000, &[AddSubnormal]),
        (Add, F64, 1.5_f64.to_bits(), 2.25_f64.to_bits(), 3.75_f64.to_bits(), &[]),
        (Min, F16, 0xC000, 0xBC00, 0xC000, &[]),
        (Max, F16, 0xC000, 0x3C00, 0x3C00, &[]),
        (Max, F16, 0x8000, 0x8000, 0x8000, &[]),
        (Min, F16, 0, 0x8000, 0x8000, &[ExtremeZero]),
        (Max, Bf16, 0x7FC1, 0xBF80, 0xBF80, &[ExtremeNan]),
        (Min, Bf16, 0x3F80, 0xFFC1, 0x3F80, &[ExtremeNan]),
        (Min, F16, 0x7E01, 0xFE02, 0x7FFF, &[ExtremeNan]),
    ];
    for (reduction, element, old, new, expected, reading) in cases {
        assert_eq!(
            combine(reduction, element, old, new),
            (expected, reading.to_vec()),
            "{old:#x} {reduction} {new:#x} in {element}"
        );
    }
}

#[test]
fn only_some_types_have_each_reduction() {
    assert!(
        Add.tensor_elements().contains(&F32)
            && !Add.tensor_elements().contains(&S64)
            && !Min.tensor_elements().contains(&F32)
    );
    assert_eq!(Inc.tensor_elements(), [U32]);
}

#[test]
fn a_reducing_load_folds_its_registers() {
    let fold = |max, element, abs, nan, values: [u32; 3]| {
        LoadReduction { max, element, abs, nan }.fold(values.into_iter(), &mut Reading::default())
    };
    let floats = |values: [f32; 3]| values.map(f32::to_bits);
    assert_eq!([U32, S32].map(|element| fold(false, element, false, false, [3, !0, 2])), [2, !0]);
    assert_eq!([U32, S32].map(|element| fold(true, element, false, false, [3, !0, 2])), [!0, 3]);
    assert_eq!(
        [false, true].map(|abs| fold(true, F32, abs, true, floats([-5.0, 1.0, 3.0]))),
        [3.0, 5.0].map(f32::to_bits)
    );
    for values in [[f32::NAN, 1.0, -2.0], [1.0, -2.0, -f32::NAN]] {
        assert_eq!(
            [false, true].map(|nan| fold(false, F32, false, nan, floats(values))),
            [(-2.0_f32).to_bits(), 0x7FFF_FFFF]
        );
    }
}

#[test]
fn every_shape_covers_its_lanes_and_columns_once() {
    for &shape in Shape::ALL {
        let (threads, repeat) = (if shape == Shape::S16x32bx2 { 16..32 } else { 0..32 }, 4);
        let cells: Vec<_> = threads
            .flat_map(|thread| (0..repeat * shape.registers()).map(move |register| shape.cell(thread, register)))
            .collect();
        let lanes = if shape == Shape::S32x32b { 32 } else { 16 };
        let all: BTreeSet<_> =
            (0..lanes).flat_map(|lane| (0..repeat * shape.columns()).map(move |column| (lane, column))).collect();
        assert_eq!((cells.len(), cells.into_iter().collect()), (all.len(), all), "{shape}");
    }
    // The repeats of a shape follow one another.
    assert_eq!(
        [Shape::S16x64b.cell(2, 3), Shape::S16x128b.cell(2, 3), Shape::S16x256b.cell(2, 7)],
        [(0, 7), (8, 6), (8, 13)]
    );
    assert_eq!(
        [(1, 0), (5, 96), (2, 48)].map(|(warp, lane)| Shape::S16x64b.first_lane(warp, lane << 16 | 7)),
        [Ok(32), Ok(32), Ok(80)]
    );
    assert!(Shape::S16x64b.first_lane(0, 128 << 16).is_err() && Shape::S16x64b.first_lane(0, 8 << 16).is_err());
}

#[test]
fn allocations_are_freed_as_they_were_made() {
    let (mut memory, reading) = (Allocations::default(), &mut Reading::default());
    assert_eq!(
        [256, 128, 128].map(|columns| memory.allocate(columns, false, reading)),
        [0, 256, 384].map(Some).map(Ok)
    );
    assert!(memory.contains(&(256..384)) && !memory.contains(&(255..257)) && !memory.contains(&(500..513)));
    assert!(
        memory.allocate(32, false, reading) == Ok(None)
            && memory.free(256, 64, false).is_err()
            && memory.free(256, 128, true).is_err()
    );
    assert_eq!((memory.free(256, 128, false), memory.allocate(128, false, reading)), (Ok(()), Ok(Some(256))));
    assert_eq!([(0, 256), (256, 128)].map(|(start, columns)| memory.free(start, columns, false)), [Ok(()); 2]);
    assert_eq!(memory.allocate(32, true, reading), Ok(None), "an exclusive allocation waits for all others");
    assert_eq!((memory.free(384, 128, false), memory.allocate(96, true, reading)), (Ok(()), Ok(Some(0))));
    assert_eq!(memory.allocate(32, false, reading), Ok(None), "an exclusive allocation keeps all others out");
    assert_eq!((memory.free(0, 96, true), memory.check_exit()), (Ok(()), Ok(())));
    memory.relinquish();
    assert!(memory.allocate(32, false, reading).is_err());
}
