//! The run-time rules of copies, and the row-wise engine against the ISA's formula for each element.

mod common;

use common::*;
use nvconform_isa::{
    Access, Assumption, Direction, Element, Fault, Geometry, Interleave, Mode, Reading, Reduction, Sizes, Swizzle,
    TensorMap, Transfer, Trap,
};

#[test]
fn tile_copies_follow_the_formula_for_each_element() {
    for seed in 0..1500 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (rank, element) =
            (rng.usize(1..=5), [Element::U8, Element::U16, Element::U32, Element::U64][rng.usize(..4)]);
        let (size, swizzle) =
            (element.bits() / 8, [Swizzle::None, Swizzle::B32, Swizzle::B64, Swizzle::B128][rng.usize(..4)]);
        let box_dim: Vec<_> =
            (0..rank).map(|i| if i == 0 { 16 / size * rng.u32(1..=2) } else { rng.u32(1..=4) }).collect();
        let dim: Vec<_> = (0..rank).map(|i| rng.u64(1..=if i == 0 { 40 } else { 4 })).collect();
        let map = TensorMap {
            swizzle,
            element_stride: std::array::from_fn(|_| rng.u32(1..=3)),
            ..TensorMap::tiled(element, &dim, &box_dim)
        };
        let start: Vec<_> = (0..rank).map(|i| rng.i32(-1..=2) * if i == 0 { 16 / size as i32 } else { 1 }).collect();
        let (global, base): (Vec<_>, _) =
            ((0..map.extent()).map(|_| rng.u8(1..UNTOUCHED)).collect(), 128 * rng.u32(..8));

        let counts: Vec<_> =
            (0..rank).map(|i| if i == 0 { box_dim[0] } else { box_dim[i].div_ceil(map.element_stride[i]) }).collect();
        let loaded = load(&map, &tile(Direction::Load, &start), &global, base);
        let (mut expected, mut stored) = (vec![UNTOUCHED; loaded.shared.len()], vec![0; global.len()]);
        for index in 0..counts.iter().product() {
            let k = |i: usize| index / counts[..i].iter().product::<u32>() % counts[i];
            let x = |i: usize| i64::from(start[i]) + i64::from(k(i) * if i == 0 { 1 } else { map.element_stride[i] });
            let inside = (0..rank).all(|i| (0..dim[i] as i64).contains(&x(i)));
            let from =
                (x(0) * i64::from(size) + (1..rank).map(|i| x(i) * map.stride[i - 1] as i64).sum::<i64>()) as usize;
            let to = swizzle.apply(base + index / counts[0] * swizzle.span().unwrap_or(box_dim[0] * size) + k(0) * size)
                as usize;
            for byte in 0..size as usize {
                expected[to + byte] = if inside { global[from + byte] } else { 0 };
                if inside {
                    stored[from + byte] = global[from + byte];
                }
            }
        }
        assert_eq!(loaded.shared, expected, "seed {seed}");
        assert_eq!(loaded.counted, size * counts.iter().product::<u32>(), "seed {seed}");

        // Storing what was loaded writes the same elements back, and zeros in the rest of their chunks.
        if start.iter().all(|&coordinate| coordinate >= 0) {
            let (access, mut memory) = (tile(Direction::Store, &start), vec![0; global.len()]);
            store(&map, &access, None, &load(&map, &tile(Direction::Load, &start), &global, 0).shared, &mut memory);
            assert_eq!(memory, stored, "seed {seed}");
        }
        assert_eq!(TensorMap::from_bytes(&map.to_bytes()).map(|read| read.to_bytes()), Ok(map.to_bytes()));
    }
}

fn four_rows(direction: Direction, coordinates: [i32; 5]) -> Access {
    Access::new(direction, Mode::FourRows, 2, &coordinates)
}

fn plan(map: &TensorMap, access: &Access) -> Transfer {
    access.plan(map, &mut Reading::default()).unwrap()
}

#[test]
fn gather_and_scatter_take_four_rows() {
    let map = TensorMap::tiled(Element::U32, &[8, 4], &[4, 1]);
    let loaded = load(&map, &four_rows(Direction::Load, [4, 3, -1, 0, 3]), &bytes(0..32), 0);
    assert_eq!(loaded.unswizzled(Swizzle::None), [28, 29, 30, 31, 0, 0, 0, 0, 4, 5, 6, 7, 28, 29, 30, 31]);
    let overlaps = |rows: [i32; 4]| {
        plan(&map, &four_rows(Direction::Store, [0, rows[0], rows[1], rows[2], rows[3]])).overlaps_itself()
    };
    assert_eq!(
        [[0, 1, 2, 3], [3, 1, 2, 0], [3, 1, 3, 0], [0, 1, 1, 2], [9, 9, 1, 0]].map(overlaps),
        [false, false, true, true, false]
    );
    let dense = TensorMap::tiled(Element::U32, &[4, 4], &[4, 1]);
    assert!(!plan(&dense, &four_rows(Direction::Store, [0, 3, 2, 1, 0])).overlaps_itself());
}

fn im2col(rank: usize, lower: i32, upper: i32, pixels: u32) -> TensorMap {
    TensorMap {
        geometry: Geometry::Im2col { lower: [lower; 3], upper: [upper; 3], channels: 4, pixels },
        ..TensorMap::tiled(Element::U32, &[4, 4, 3, 3, 2][..rank], &[])
    }
}

fn wide(lower: i32, upper: i32, pixels: u32, w128: bool) -> TensorMap {
    TensorMap {
        geometry: Geometry::Wide { lower, upper, channels: 4, pixels, w128 },
        swizzle: Swizzle::B64,
        ..im2col(3, 0, 0, 1)
    }
}

/// The pixels that a copy visits, by their number in the tensor.
fn pixels(map: &TensorMap, access: &Access) -> Vec<Option<u64>> {
    plan(map, access).rows.into_iter().map(|row| Some(row? / 16)).collect()
}

#[test]
fn im2col_follows_corners_and_strides() {
    let at = |direction, mode, coordinates: &[i32]| Access::new(direction, mode, coordinates.len(), coordinates);
    let strided = TensorMap { element_stride: [1, 2, 2, 1, 1], ..im2col(3, 0, 0, 5) };
    assert_eq!(
        pixels(&strided, &at(Direction::Load, Mode::Im2col, &[0, 1, 0])),
        [Some(1), Some(3), Some(8), Some(10), None]
    );
    assert_eq!(
        pixels(&im2col(3, 1, -1, 4), &at(Direction::Store, Mode::Im2col, &[0, 2, 1])),
        [Some(6), Some(9), Some(10), None]
    );
    assert_eq!(pixels(&im2col(5, 0, 0, 2), &at(Direction::Load, Mode::Im2col, &[0, 3, 2, 2, 0])), [Some(35), Some(36)]);
    assert_eq!(
        pixels(&wide(1, 0, 4, false), &at(Direction::Store, Mode::Wide, &[0, 2, 2])),
        [Some(10), Some(11), None, None]
    );
    assert_eq!(
        pixels(&wide(-1, -1, 5, false), &at(Direction::Load, Mode::Wide, &[0, 1, 0])),
        [Some(1), Some(2), None, Some(4), Some(5)]
    );
}

#[test]
fn interleave_counts_slices() {
    let map = TensorMap {
        interleave: Interleave::B16,
        stride: [64, 128, 0, 0],
        element_stride: [2, 1, 1, 1, 1],
        ..TensorMap::tiled(Element::U16, &[4, 2, 1], &[4, 2, 1])
    };
    assert_eq!((map.row_bytes(), map.extent()), (64, 128));
    assert_eq!(pixels(&map, &tile(Direction::Load, &[1, 0, 0])), [Some(1), Some(3)]);
    assert_eq!(pixels(&map, &tile(Direction::Load, &[2, 1, 0])), [Some(6), None]);
    let loaded = load(&map, &tile(Direction::Load, &[1, 0, 0]), &bytes((0..32).map(|word| word / 4)), 0);
    assert_eq!(loaded.unswizzled(Swizzle::None), [[1; 4], [3; 4]].concat());
    // The Ventus project's TMA cycle comparison moved this box in and out as 4,096 bytes, on an H100 and a B200.
    let probed = TensorMap {
        interleave: Interleave::B16,
        stride: [16, 128, 0, 0],
        ..TensorMap::tiled(Element::U16, &[8, 8, 32], &[8, 8, 32])
    };
    let bytes_of =
        |rival| tile(Direction::Load, &[0, 0, 0]).plan(&probed, &mut Reading::with_rival(rival)).unwrap().bytes();
    assert_eq!([None, Some(Assumption::InterleaveBox)].map(bytes_of), [4096, 32768]);
    let columns = TensorMap {
        geometry: Geometry::Im2col { lower: [0; 3], upper: [0; 3], channels: 8, pixels: 2 },
        element_stride: [1; 5],
        ..map
    };
    assert_eq!(pixels(&columns, &Access::new(Direction::Load, Mode::Im2col, 3, &[2, 1, 0])), [Some(6), Some(7)]);
}

#[test]
fn sub_byte_types_are_padded_in_shared_memory() {
    let source: Vec<u8> = (1..=192).collect();
    let loaded =
        |element, width| load(&TensorMap::tiled(element, &[256], &[width]), &tile(Direction::Load, &[128]), &source, 0);
    assert_eq!(loaded(Element::B4x16, 32).shared, source[64..80]);
    for (element, packed) in [(Element::B4x16P64, 8), (Element::B6x16, 12)] {
        let expected: Vec<_> = source[8 * packed..16 * packed]
            .chunks(packed)
            .flat_map(|group| [group, &[UNTOUCHED; 8][..16 - packed]].concat())
            .collect();
        assert_eq!((loaded(element, 128).shared, loaded(element, 128).counted), (expected, 8 * packed as u32));
    }
    let mut memory = vec![0; 96];
    store(
        &TensorMap::tiled(Element::B6x16, &[128], &[128]),
        &tile(Direction::Store, &[0]),
        None,
        &[0xC1, 0x02, 0x43, 0x3F].repeat(32),
        &mut memory,
    );
    assert_eq!(memory, [0x81, 0x30, 0xFC].repeat(32));
}

#[test]
fn the_flip_and_the_96_byte_swizzle_act_on_odd_lines() {
    assert_eq!(
        [0, 8, 128, 136, 256, 384].map(|address| Swizzle::B128Atom32Flip8.apply(address)),
        [0, 8, 168, 160, 320, 488]
    );
    assert_eq!([16, 128, 256].map(|address| Swizzle::B96.apply(address)), [16, 144, 256]);
    let map = TensorMap { swizzle: Swizzle::B128Atom32Flip8, ..TensorMap::tiled(Element::U32, &[32, 2], &[32, 2]) };
    assert_eq!(
        load(&map, &tile(Direction::Load, &[0, 0]), &bytes(0..64), 0).unswizzled(map.swizzle),
        (0..64).collect::<Vec<_>>()
    );
    assert_eq!(
        plan(
            &TensorMap { swizzle: Swizzle::B96, ..TensorMap::tiled(Element::U32, &[4, 2], &[4, 2]) },
            &tile(Direction::Load, &[0, 0])
        )
        .pitch,
        96
    );
}

#[test]
fn upper_stride_nibbles_extend_each_stride() {
    let sizes = Sizes { sizes: [3, 0x101, 1, 0, 0], lower_strides: [1, 2, 0, 0], upper_strides: 0x53 };
    let access = Access { address: Some(32), sizes: Some(sizes), ..tile(Direction::Store, &[0, 0, 0]) };
    let (first, second) = ((3 << 36) + 16, (5 << 36) + 32);
    let rows = [Some(32), Some(32 + first), None, Some(32 + second), Some(32 + first + second), None];
    assert_eq!(plan(&TensorMap::tiled(Element::U32, &[1, 1, 1], &[4, 3, 2]), &access).rows, rows);
}

#[test]
fn a_byte_mask_repeats_every_16_bytes() {
    let mut memory = [0; 48];
    Transfer::contiguous(16, 32, Element::U8)
        .store((&[7; 32], 0), &mut memory[..], None, 0x8002, &mut Reading::default())
        .unwrap();
    assert_eq!((0..48).filter(|&i| memory[i] == 7).collect::<Vec<_>>(), [17, 31, 33, 47]);
    assert!(
        Transfer::contiguous(32, 32, Element::U8)
            .store((&[7; 32], 0), &mut memory[..], None, !0, &mut Reading::default())
            .is_err()
    );
}

#[test]
fn broken_rules_trap_or_are_undefined() {
    use Direction::{Load, Store};
    let map = TensorMap::tiled(Element::U32, &[64, 8], &[16, 2]);
    let swizzled = |swizzle| TensorMap { swizzle, ..map };
    let sized = |upper_strides, coordinates| Access {
        address: Some(0),
        sizes: Some(Sizes { upper_strides, ..Sizes::default() }),
        ..tile(Load, coordinates)
    };
    let offsets = |mode, rank, offsets| Access { offsets, ..Access::new(Load, mode, rank, &[]) };
    let illegal = [
        (map, tile(Load, &[2, 0])),
        (map, tile(Load, &[-2, 0])),
        (map, tile(Direction::Reduce, &[-4, 0])),
        (map, four_rows(Load, [0; 5])),
        (map, Access { address: Some(8), ..tile(Store, &[0, 0]) }),
        (swizzled(Swizzle::B128Atom64), tile(Load, &[0, 0])),
        (TensorMap::tiled(Element::B4x16, &[64], &[32]), tile(Load, &[16])),
    ];
    illegal.iter().for_each(|(map, access)| {
        assert!(matches!(fault(map, access), Some(Fault::Trap(Trap::IllegalInstruction, _))), "{access:?}")
    });
    let interleaved = TensorMap { interleave: Interleave::B16, ..im2col(3, 0, 0, 1) };
    let undefined = [
        (map, tile(Load, &[0])),
        (map, sized(0, &[0, 1])),
        (map, sized(0x10, &[0, 0])),
        (swizzled(Swizzle::B32), tile(Load, &[0, 0])),
        (swizzled(Swizzle::B128Atom32Flip8), tile(Store, &[0, 0])),
        (TensorMap::tiled(Element::U32, &[64], &[6]), tile(Load, &[0])),
        (TensorMap::tiled(Element::B4x16P64, &[128], &[128]), tile(Store, &[0])),
        (TensorMap::tiled(Element::U32, &[4, 1, 1], &[4, 129, 128]), tile(Load, &[0, 0, 0])),
        (im2col(3, 0, 0, 1), tile(Load, &[0, 0, 0])),
        (im2col(3, 1, 0, 1), offsets(Mode::Im2col, 3, [0; 3])),
        (im2col(3, -1, 0, 1), Access::new(Store, Mode::Im2col, 3, &[])),
        (im2col(3, 0, 1, 1), Access::new(Store, Mode::Im2col, 3, &[])),
        (im2col(4, 0, 0, 1), offsets(Mode::Im2col, 4, [0, 256, 0])),
        (im2col(5, 0, 0, 1), offsets(Mode::Im2col, 5, [0, 0, 32])),
        (TensorMap { element: Element::B4x16, ..interleaved }, offsets(Mode::Im2col, 3, [0; 3])),
        (TensorMap { interleave: Interleave::B16, ..wide(0, 0, 1, false) }, offsets(Mode::Wide, 3, [0; 3])),
        (wide(0, 0, 1, true), offsets(Mode::Wide, 3, [0; 3])),
        (wide(0, 0, 1, true), offsets(Mode::Wide128, 3, [32, 0, 0])),
        (wide(0, 0, 1, false), offsets(Mode::Wide, 3, [512, 0, 0])),
        (wide(0, 0, 1, false), offsets(Mode::Wide, 3, [0, 32, 0])),
        (wide(0, -1, 1, false), Access::new(Load, Mode::Wide, 3, &[0, 3, 0])),
    ];
    undefined.iter().for_each(|(map, access)| {
        assert!(matches!(fault(map, access), Some(Fault::Undefined(_))), "{access:?} on {map:?}")
    });
    let allowed = [
        (map, sized(0xF, &[0, 0])),
        (swizzled(Swizzle::B64), tile(Load, &[-4, -1])),
        (swizzled(Swizzle::B128Atom64), tile(Store, &[0, 0])),
        (TensorMap::tiled(Element::U32, &[4, 1, 1], &[4, 128, 128]), tile(Load, &[0, 0, 0])),
        (im2col(3, 0, 0, 1), offsets(Mode::Im2col, 3, [u16::MAX, 0, 0])),
        (im2col(4, 0, 0, 1), offsets(Mode::Im2col, 4, [255, 255, 0])),
        (im2col(5, 0, 0, 1), offsets(Mode::Im2col, 5, [31; 3])),
        (wide(0, 0, 1, false), offsets(Mode::Wide, 3, [511, 31, 0])),
        (wide(0, -1, 1, false), Access::new(Load, Mode::Wide, 3, &[0, 2, 0])),
    ];
    allowed.iter().for_each(|(map, access)| assert_eq!(fault(map, access), None, "{access:?}"));
}

/// A case can only confirm an assumption that it names, and a finding must name none that it does not need.
#[test]
fn a_copy_names_exactly_the_assumptions_that_it_rests_on() {
    use {Assumption::*, Direction::*};
    let rests_on = |map: TensorMap, access: Access| {
        let (mut reading, mut shared, mut memory) = (Reading::default(), vec![0; 1 << 15], vec![0; 1 << 14]);
        let transfer = access.plan(&map, &mut reading).unwrap();
        let reduction = (access.direction == Reduce).then_some(Reduction::Add);
        match access.direction {
            Load => transfer.load(&mut memory[..], &mut shared, 0, &mut reading).unwrap(),
            _ => transfer.store((&shared, 0), &mut memory[..], reduction, !0, &mut reading).unwrap(),
        }
        reading.assumed.iter().collect::<Vec<_>>()
    };
    let line = |element, size| TensorMap::tiled(element, &[size], &[element.granule()]);
    let filled = |dim: &[u64]| TensorMap { nan_fill: true, ..TensorMap::tiled(Element::F32, dim, &[4, 2]) };
    let columns = |direction, mode| Access::new(direction, mode, 3, &[0, 0, 2]);
    let cases: [(TensorMap, Access, &[Assumption]); 26] = [
        (TensorMap { nan_fill: true, ..line(Element::Tf32, 4) }, tile(Load, &[0]), &[Tf32Load]),
        (line(Element::U32, 4), tile(Store, &[0]), &[]),
        (line(Element::U32, 3), tile(Load, &[0]), &[]),
        (line(Element::U32, 3), tile(Store, &[0]), &[StoreClip]),
        (line(Element::U32, 3), tile(Reduce, &[0]), &[ReduceClip]),
        (line(Element::F32Ftz, 4), tile(Store, &[0]), &[FtzCopy]),
        (line(Element::F32Ftz, 4), tile(Reduce, &[0]), &[]),
        (line(Element::Tf32, 4), tile(Store, &[0]), &[Tf32Store]),
        (line(Element::Tf32, 4), tile(Reduce, &[0]), &[AddTf32]),
        (line(Element::Tf32Ftz, 4), tile(Load, &[0]), &[FtzCopy, Tf32Load]),
        (line(Element::B6x16, 128), tile(Store, &[0]), &[SixBitOrder]),
        (line(Element::B6x16, 128), tile(Load, &[0]), &[PaddedLoad]),
        (filled(&[4, 2]), tile(Load, &[0, 0]), &[]),
        (filled(&[3, 2]), tile(Load, &[0, 0]), &[FillNan]),
        (filled(&[4, 1]), tile(Load, &[0, 0]), &[FillNan]),
        (TensorMap { swizzle: Swizzle::B32, ..line(Element::U8, 16) }, tile(Load, &[0]), &[NarrowRow]),
        (TensorMap { swizzle: Swizzle::B96, ..line(Element::U8, 16) }, tile(Load, &[0]), &[NarrowRow, Swizzle96]),
        (
            TensorMap { swizzle: Swizzle::B128Atom32Flip8, ..line(Element::U8, 16) },
            tile(Load, &[0]),
            &[NarrowRow, SwizzleFlip],
        ),
        (TensorMap { element_stride: [2; 5], ..line(Element::U8, 16) }, tile(Load, &[0]), &[InnerStride]),
        (im2col(3, 0, 0, 8), columns(Load, Mode::Im2col), &[]),
        (im2col(3, 0, 0, 4), columns(Store, Mode::Im2col), &[]),
        (im2col(3, 0, 0, 8), columns(Store, Mode::Im2col), &[Im2colWalk]),
        (
            TensorMap { element_stride: [1, 2, 1, 1, 1], ..im2col(3, 0, 0, 1) },
            columns(Load, Mode::Im2col),
            &[Im2colWalk],
        ),
        (im2col(3, 0, -1, 1), columns(Load, Mode::Im2col), &[Im2colCorners]),
        (wide(0, 0, 8, false), columns(Load, Mode::Wide), &[NarrowRow, WideWalk]),
        (wide(0, 0, 8, false), columns(Store, Mode::Wide), &[NarrowRow, WideWalk, WideStop]),
    ];
    cases
        .into_iter()
        .for_each(|(map, access, expected)| assert_eq!(rests_on(map, access), expected, "{access:?} on {map:?}"));
}

#[test]
fn the_pieces_of_a_box_are_the_bytes_that_its_load_writes() {
    let plain = [Swizzle::None, Swizzle::B32, Swizzle::B128, Swizzle::B128Atom32Flip8]
        .into_iter()
        .flat_map(|swizzle| [4, 8].map(|width| (Element::U32, swizzle, width)));
    let padded = [(Element::B4x16P64, Swizzle::None, 128), (Element::B6x16, Swizzle::B128, 128)];
    for (element, swizzle, width) in plain.chain(padded) {
        for rows in [3, 4] {
            let map = TensorMap { swizzle, ..TensorMap::tiled(element, &[128, 4], &[width, rows]) };
            let (access, base) = (tile(Direction::Load, &[0, 0]), 384);
            let shared = load(&map, &access, &[0; 2048], base).shared;
            let mut listed = vec![UNTOUCHED; shared.len()];
            plan(&map, &access).for_each_piece(base, |piece| listed[piece].fill(0));
            assert_eq!(listed, shared, "{map:?}");
        }
    }
}

#[test]
fn a_store_takes_the_part_of_a_row_that_is_in_bounds() {
    let (shared, mut memory): (Vec<u8>, _) = ((0..48).collect(), [0xFF; 48]);
    let transfer = Transfer { inside: 16..32, ..Transfer::contiguous(0, 48, Element::U8) };
    transfer.store((&shared, 0), &mut memory[..], None, !0, &mut Reading::default()).unwrap();
    assert_eq!(memory[..], [&[0xFF; 16], &shared[16..32], &[0xFF; 16]].concat());
}
