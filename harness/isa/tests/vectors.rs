//! Results that others published from real GPUs, and tables of the ISA. Each test names its source.
//!
//! The reference and the compiled kernel run on the same semantics, so only outside evidence can show those wrong.

mod common;

use common::*;
use nvconform_isa::{
    Access, Direction, Element, Fault, Geometry, Mode, Reading, Reduction, Sizes, Swizzle, TensorMap, Trap,
    tmem::{Allocations, Shape},
};

/// Knarf04/warplens, measured/b200/tma/oob_complete_tx.txt (B200).
#[test]
fn a_load_across_the_edge_is_filled() {
    let values: Vec<u32> = (0..48).map(|i| 100 * (i / 8) + i % 8 + 1).collect();
    let (map, access) = (TensorMap::tiled(Element::U32, &[8, 6], &[8, 4]), tile(Direction::Load, &[0, 4]));
    let loaded = load(&map, &access, &bytes(values.clone()), 0);
    assert_eq!(words(&loaded.shared[..128]), (401..=408).chain(501..=508).chain([0; 16]).collect::<Vec<_>>());
    assert_eq!(loaded.counted, 128);

    let floats = bytes(values.iter().map(|&value| (value as f32).to_bits()));
    let loaded =
        words(&load(&TensorMap { element: Element::F32, nan_fill: true, ..map }, &access, &floats, 0).shared[..128]);
    assert_eq!(
        loaded[..8],
        [0x43c88000, 0x43c90000, 0x43c98000, 0x43ca0000, 0x43ca8000, 0x43cb0000, 0x43cb8000, 0x43cc0000]
    );
    assert_eq!(
        loaded[8..16],
        [0x43fa8000, 0x43fb0000, 0x43fb8000, 0x43fc0000, 0x43fc8000, 0x43fd0000, 0x43fd8000, 0x43fe0000]
    );
    assert_eq!(loaded[16..], [0x7ff77ff7; 16]);
}

/// The source chunk that lands in each 16 bytes from the destination on, for a box of 16 rows as wide as the span.
fn chunks(swizzle: Swizzle, offset: usize, count: usize) -> Vec<u32> {
    let width = swizzle.span().unwrap() / 4;
    let map = TensorMap { swizzle, ..TensorMap::tiled(Element::U32, &[width.into(), 16], &[width, 16]) };
    let mut source = bytes((0..16 * width).map(|word| word / 4));
    let mut shared = vec![0; 8192];
    // The 64-byte atom is for stores only, so the pattern is taken from the rows alone.
    let transfer = tile(Direction::Load, &[0, 0])
        .plan(&TensorMap { swizzle: Swizzle::B128, ..map }, &mut Reading::default())
        .unwrap();
    let transfer = nvconform_isa::Transfer { swizzle, pitch: 4 * width, ..transfer };
    transfer.load(&mut source[..], &mut shared, offset as u32, &mut Reading::default()).unwrap();
    words(&shared[offset..]).into_iter().step_by(4).take(count).collect()
}

/// Knarf04/warplens, predicted/tma/swizzle_misaligned.txt (matched on B200).
#[test]
fn a_swizzle_off_its_period_starts_mid_pattern() {
    let lines = |text: &str| text.split([' ', '|']).filter_map(|word| word.parse().ok()).collect::<Vec<u32>>();
    for (swizzle, offset, expected) in [
        (Swizzle::B32, 128, "1 0 3 2 5 4 7 6|8 9 10 11 12 13 14 15|17 16 19 18 21 20 23 22|24 25 26 27 28 29 30 31"),
        (Swizzle::B64, 256, "2 3 0 1 6 7 4 5|11 10 9 8 15 14 13 12|16 17 18 19 20 21 22 23|25 24 27 26 29 28 31 30"),
        (Swizzle::B128, 128, "1 0 3 2 5 4 7 6|10 11 8 9 14 15 12 13|19 18 17 16 23 22 21 20|28 29 30 31 24 25 26 27"),
        (
            Swizzle::B128,
            512,
            "4 5 6 7 0 1 2 3|13 12 15 14 9 8 11 10|22 23 20 21 18 19 16 17|31 30 29 28 27 26 25 24|32 33 34 35 36 37 38 39",
        ),
    ] {
        assert_eq!(chunks(swizzle, offset, lines(expected).len()), lines(expected), "{swizzle} at {offset}");
    }
}

/// PTX ISA, section 5.5.7.
#[test]
fn wider_atoms_follow_the_isa() {
    let within_lines =
        |swizzle, count| chunks(swizzle, 0, count).iter().map(|chunk| (chunk % 8).to_string()).collect::<String>();
    assert_eq!(within_lines(Swizzle::B128Atom32, 64), "01234567230167454567012367452301".repeat(2));
    assert_eq!(within_lines(Swizzle::B128Atom64, 32), "0123456745670123".repeat(2));
}

/// Knarf04/warplens, measured/b200/tma/store_wait_group.edge.txt (B200).
#[test]
fn a_store_skips_rows_past_the_edge_and_traps_before_it() {
    let (map, mut memory) = (TensorMap::tiled(Element::U32, &[32, 6], &[32, 4]), bytes([9999; 320]));
    store(&map, &tile(Direction::Store, &[0, 4]), None, &bytes(0..128), &mut memory);
    assert_eq!(words(&memory), [9999; 128].into_iter().chain(0..64).chain([9999; 128]).collect::<Vec<_>>());
    assert!(matches!(fault(&map, &tile(Direction::Store, &[0, -2])), Some(Fault::Trap(Trap::IllegalInstruction, _))));
}

/// triton-lang/triton, issue 11583 (H100).
#[test]
fn a_store_spills_to_the_next_16_bytes() {
    for (element, size, end) in [
        (Element::U8, 466, 480),
        (Element::U8, 464, 464),
        (Element::U16, 470, 472),
        (Element::U32, 466, 468),
        (Element::U32, 468, 468),
    ] {
        let width = element.bits() as usize / 8;
        let map =
            TensorMap { stride: [512 * width as u64, 0, 0, 0], ..TensorMap::tiled(element, &[size, 32], &[128, 32]) };
        let mut memory = vec![0; 512 * width * 32];
        [0, 128, 256, 384]
            .into_iter()
            .for_each(|x| store(&map, &tile(Direction::Store, &[x, 0]), None, &[1; 16384], &mut memory));
        let row = [vec![1; end * width], vec![0; (512 - end) * width]].concat();
        assert_eq!(memory, row.repeat(32), "{size} elements of {element}");
    }
}

/// triton-lang/triton, python/tutorials/gluon/13-conv-im2col.py (Hopper or later).
#[test]
fn im2col_walks_the_pixels() {
    let range = |low: u32, high: u32| (low..=high).collect::<Vec<_>>();
    for (images, corner, coordinates, offset, expected) in [
        (1, 0, [0, 0, 0, 0], 0, range(1, 16)),
        (1, -1, [0, -1, -1, 0], 0, vec![0, 0, 0, 0, 0, 1, 2, 3, 0, 5, 6, 7, 0, 9, 10, 11]),
        (1, -1, [0, -1, -1, 0], 1, range(1, 16)),
        (2, 0, [0, 3, 1, 0], 0, range(8, 23)),
        (2, -1, [0, 2, 1, 0], 0, vec![7, 0, 9, 10, 11, 0, 0, 0, 0, 0, 17, 18, 19, 0, 21, 22]),
    ] {
        let geometry =
            Geometry::Im2col { lower: [corner, corner, 0], upper: [corner, corner, 0], channels: 32, pixels: 16 };
        let map =
            TensorMap { geometry, swizzle: Swizzle::B128, ..TensorMap::tiled(Element::F32, &[32, 4, 4, images], &[]) };
        let access =
            Access { offsets: [offset, offset, 0], ..Access::new(Direction::Load, Mode::Im2col, 4, &coordinates) };
        let loaded = load(&map, &access, &bytes((0..32 * 16 * images as u32).map(|word| word / 32 + 1)), 0);
        assert_eq!(loaded.unswizzled(map.swizzle), expected.iter().flat_map(|&pixel| [pixel; 32]).collect::<Vec<_>>());
    }
}

/// mlc-ai/TIRx-harness, its multi-issuer im2col test (sm_100; no raw output is published).
#[test]
fn wide_im2col_adds_its_halos() {
    let rows = |mode, coordinates: [i32; 4], offsets| {
        let geometry = Geometry::Wide { lower: 0, upper: 0, channels: 16, pixels: 5, w128: mode == Mode::Wide128 };
        let map =
            TensorMap { geometry, swizzle: Swizzle::B64, ..TensorMap::tiled(Element::U32, &[16, 4, 2, 160], &[]) };
        let loaded = load(
            &map,
            &Access { offsets, ..Access::new(Direction::Load, mode, 4, &coordinates) },
            &bytes(100..20580),
            0,
        );
        (loaded.unswizzled(map.swizzle).into_iter().step_by(16).collect::<Vec<_>>(), loaded.counted)
    };
    assert_eq!(rows(Mode::Wide, [0, 0, 1, 40], [1, 1, 0]), (vec![5300, 5316, 5332, 0, 5428, 5444], 384));
    let main = (0..128).map(|j| 10340 + 128 * (j / 4) + 16 * (j % 4));
    assert_eq!(
        rows(Mode::Wide128, [0, 0, 0, 80], [2, 0, 0]),
        (main.chain([11364, 12388, 13412, 14436, 11380, 12404, 13428, 14452]).collect(), 8704)
    );
}

/// mlc-ai/TIRx-harness, test_tma_overrides.py (matched on VR200).
#[test]
fn a_size_override_is_the_size_minus_one() {
    let map = TensorMap { address: 1 << 30, ..TensorMap::tiled(Element::F32, &[1, 1], &[16, 8]) };
    let float = |value: u32| (value as f32).to_bits();
    for (sizes, fetched, touched) in [
        ([0, 7], [1, 8], 4),
        ([3, 7], [4, 8], 4),
        ([4, 7], [5, 8], 8),
        ([8, 2], [9, 3], 12),
        ([5, 4], [6, 5], 8),
        ([15, 4], [16, 5], 16),
        ([31, 255], [16, 8], 16),
    ] {
        let sizes = Some(Sizes { sizes: [sizes[0], sizes[1], 0, 0, 0], lower_strides: [8, 0, 0, 0], upper_strides: 0 });
        let access = |direction| Access { address: Some(0), sizes, ..tile(direction, &[0, 0]) };
        let global = bytes((1000..1512).map(float));
        let expected = (0..128)
            .map(|k| if k % 16 < fetched[0] && k / 16 < fetched[1] { float(1000 + 32 * (k / 16) + k % 16) } else { 0 });
        assert_eq!(
            words(&load(&map, &access(Direction::Load), &global, 0).shared[..512]),
            expected.collect::<Vec<_>>()
        );

        for (direction, reduction, kept) in [(Direction::Store, None, 0), (Direction::Reduce, Some(Reduction::Add), 1)]
        {
            let mut memory = global.clone();
            store(&map, &access(direction), reduction, &bytes((1..=128).map(float)), &mut memory);
            let value = |i: u32| {
                if i % 32 < touched && i / 32 < fetched[1] {
                    kept * (1000 + i) + 16 * (i / 32) + i % 32 + 1
                } else {
                    1000 + i
                }
            };
            assert_eq!(words(&memory), (0..512).map(value).map(float).collect::<Vec<_>>());
        }
    }
}

/// The rule is from triton-lang/triton, pull request 11751 (RTX PRO 6000), and the NaN from mlc-ai/TIRx-harness.
#[test]
fn a_tf32_load_rounds() {
    let source = bytes([0x3f800fff, 0x3f801000, 0x3f801001, 0x3f803000, 0xbf803000, 0x7f800000, 0x7fc12345, 0]);
    let loaded = load(&TensorMap::tiled(Element::Tf32, &[8], &[8]), &tile(Direction::Load, &[0]), &source, 0);
    assert_eq!(
        words(&loaded.shared[..32]),
        [0x3f800000, 0x3f800000, 0x3f802000, 0x3f804000, 0xbf804000, 0x7f800000, 0x7fffe000, 0]
    );
}

/// Knarf04/warplens, measured/b200/tma/tensormap_encode_sweep.txt (B200, driver 610.57.04).
#[test]
fn the_encoder_agrees_with_the_driver() {
    let base = TensorMap::tiled(Element::F32, &[64, 32, 4], &[16, 8, 2]);
    let encoded: Vec<_> = base.to_bytes().as_chunks().0[1..8].iter().map(|word| u64::from_le_bytes(*word)).collect();
    assert_eq!(encoded, [0x00000010000003a0, 0x200, 0, 0x0000001f0000003f, 3, 0x0f00000000000000, 0x107]);

    let strided = |[a, b]: [u64; 2]| TensorMap { stride: [a, b, 0, 0], ..base }.validate().is_ok();
    assert_eq!([[16, 8192], [272, 8704], [256, 256], [256, (1 << 40) - 16]].map(strided), [true; 4]);
    assert_eq!([[264, 8448], [256, 1 << 40]].map(strided), [false; 2]);
    let stepped = |[a, b, c]: [u32; 3]| TensorMap { element_stride: [a, b, c, 1, 1], ..base }.validate().is_ok();
    assert_eq!([[8, 1, 1], [1, 1, 8], [9, 1, 1], [1, 0, 1], [1, 9, 1]].map(stepped), [true, true, false, false, false]);
    assert_eq!([0, 6].map(|rank| TensorMap { rank, ..base }.validate().is_ok()), [false; 2]);
    let of_bytes = |size, width| TensorMap::tiled(Element::U8, &[size], &[width]).validate().is_ok();
    assert_eq!([1 << 32, (1 << 32) + 1].map(|size| of_bytes(size, 16)), [true, false]);
    assert_eq!(
        [16, 32, 48, 1, 8, 15, 17].map(|width| of_bytes(64, width)),
        [true, true, true, false, false, false, false]
    );
}

/// Knarf04/warplens, docs/validation-matrix.md, row TM-05 (matched on B200).
#[test]
fn tensor_memory_shapes_map_registers_to_cells() {
    let cells =
        |shape: Shape, thread| (0..shape.registers()).map(|register| shape.cell(thread, register)).collect::<Vec<_>>();
    assert_eq!([5, 30].map(|thread| cells(Shape::S32x32b, thread)), [[(5, 0)], [(30, 0)]]);
    assert_eq!([5, 30].map(|thread| cells(Shape::S16x64b, thread)), [[(9, 0)], [(7, 1)]]);
    assert_eq!([5, 30].map(|thread| cells(Shape::S16x128b, thread)), [[(1, 1), (9, 1)], [(7, 2), (15, 2)]]);
    assert_eq!(
        [5, 30].map(|thread| cells(Shape::S16x256b, thread)),
        [[(1, 2), (1, 3), (9, 2), (9, 3)], [(7, 4), (7, 5), (15, 4), (15, 5)]]
    );
}

/// Knarf04/warplens, docs/b200-rental-1.md (B200).
#[test]
fn tensor_memory_allocates_and_faults() {
    let (mut memory, reading) = (Allocations::default(), &mut Reading::default());
    assert_eq!([32, 64].map(|columns| memory.allocate(columns, false, reading)), [Ok(Some(0)), Ok(Some(64))]);
    assert!(matches!(memory.check_exit(), Err(Fault::Trap(Trap::TensorMemoryLeak, _))));
    assert_eq!(Allocations::default().allocate(48, false, reading), Ok(Some(0)));
    for columns in [0, 16, 1024] {
        assert!(matches!(
            Allocations::default().allocate(columns, false, reading),
            Err(Fault::Trap(Trap::IllegalInstruction, _))
        ));
    }
    for lane in [1, 16, 48] {
        assert!(matches!(Shape::S32x32b.first_lane(0, lane << 16), Err(Fault::Trap(Trap::MisalignedAddress, _))));
    }
}
