//! Each rival reading gives what its sentence says. One that differed in some other way would let a GPU confirm an
//! assumption that it had not tested.

use nvconform_isa::{
    Access, Assumption, Assumption::*, Direction, Element::*, Geometry, Interleave, Mode, Reading, Reduction, Sizes,
    Swizzle, TensorMap, Transfer, tmem::Allocations, tmem::LoadReduction,
};

/// What `run` gives under the assumption, and then under its rival. Both must say that they rest on it.
fn both<T>(assumption: Assumption, run: impl Fn(&mut Reading) -> T) -> [T; 2] {
    [None, Some(assumption)].map(|rival| {
        let mut reading = Reading::with_rival(rival);
        let result = run(&mut reading);
        assert!(reading.assumed.iter().any(|assumed| assumed == assumption), "{assumption}");
        result
    })
}

fn plans(assumption: Assumption, map: TensorMap, access: Access) -> [Transfer; 2] {
    both(assumption, |reading| access.plan(&map, reading).unwrap())
}

fn rows(assumption: Assumption, map: TensorMap, access: Access) -> [Vec<Option<u64>>; 2] {
    plans(assumption, map, access).map(|transfer| transfer.rows)
}

fn rests_on_nothing(map: TensorMap, access: Access) -> bool {
    let mut reading = Reading::default();
    access.plan(&map, &mut reading).unwrap();
    reading.assumed.is_empty()
}

fn at_origin(direction: Direction, mode: Mode, rank: usize) -> Access {
    Access::new(direction, mode, rank, &[])
}

#[test]
fn rivals_of_arithmetic() {
    for (assumption, reduction, element, old, new, results) in [
        (ExtremeNan, Reduction::Min, F16, 0x7E01, 0x3C00, [0x3C00, 0x7E01]),
        (ExtremeNan, Reduction::Max, F16, 0x3C00, 0x7E02, [0x3C00, 0x7E02]),
        (ExtremeZero, Reduction::Min, F16, 0, 0x8000, [0x8000, 0]),
        (AddNan, Reduction::Add, F32, 0x3F80_0000, 0x7F80_0005, [0x7FFF_FFFF, 0x7FC0_0005]),
        (AddNan, Reduction::Add, F16, 0xFE05, 0x3C00, [0x7FFF, 0xFE05]),
        (AddNan, Reduction::Add, F32, 0x7F80_0000, 0xFF80_0000, [0x7FFF_FFFF, 0x7FC0_0000]),
        (AddSubnormal, Reduction::Add, F32, 1, 2, [3, 0]),
        (AddSubnormal, Reduction::Add, F32Ftz, 1, 2, [0, 3]),
        (AddTf32, Reduction::Add, Tf32, 0x3F80_0001, 0, [0x3F80_0001, 0x3F80_0000]),
    ] {
        assert_eq!(both(assumption, |reading| reduction.apply(element, old, new, reading)), results, "{assumption}");
    }
}

#[test]
fn rivals_of_what_a_copy_does_to_values() {
    let copy = |assumption, direction, element, word: u32| {
        both(assumption, |reading| {
            let transfer = Transfer::contiguous(0, 16, element);
            let (mut from, mut to) = (word.to_le_bytes().repeat(4), [0; 16]);
            match direction {
                Direction::Load => transfer.load(&mut from[..], &mut to, 0, reading).unwrap(),
                _ => transfer.store((&from, 0), &mut to[..], None, u16::MAX, reading).unwrap(),
            }
            assert_eq!(from, word.to_le_bytes().repeat(4), "the source stays as it was");
            u32::from_le_bytes(to.as_chunks().0[3])
        })
    };
    for direction in [Direction::Load, Direction::Store] {
        assert_eq!(copy(FtzCopy, direction, F32Ftz, 0x8000_0001), [0x8000_0001, 0x8000_0000]);
        assert_eq!(copy(FtzCopy, direction, F32Ftz, 0xBF80_0001), [0xBF80_0001; 2]);
    }
    assert_eq!(copy(Tf32Load, Direction::Load, Tf32, 0x3F80_1001), [0x3F80_2000, 0x3F80_1001]);
    assert_eq!(copy(Tf32Nan, Direction::Load, Tf32, 0xFF80_0001), [0x7FFF_E000, 0xFF80_0001]);
    assert_eq!(copy(Tf32Store, Direction::Store, Tf32, 0x3F80_1001), [0x3F80_1001, 0x3F80_2000]);

    let filled = both(FillNan, |reading| {
        let outside = Transfer { rows: vec![None], nan_fill: true, ..Transfer::contiguous(0, 16, F32) };
        let mut shared = [0; 16];
        outside.load(&mut [0; 16][..], &mut shared, 0, reading).unwrap();
        shared.to_vec()
    });
    assert_eq!(filled, [0x7FF7_7FF7_u32, 0x7FFF_FFFF].map(|nan| nan.to_le_bytes().repeat(4)));

    // The first of sixteen values is 1, and the rest are 0.
    let packed = both(SixBitOrder, |reading| {
        let (shared, mut global) = (1_u128.to_le_bytes(), [0; 12]);
        Transfer::contiguous(0, 12, B6x16).store((&shared, 0), &mut global[..], None, u16::MAX, reading).unwrap();
        global.iter().position(|&byte| byte != 0)
    });
    assert_eq!(packed, [Some(0), Some(11)]);
}

#[test]
fn rivals_of_the_shape_of_a_row() {
    let ragged = TensorMap::tiled(U32, &[5], &[8]);
    for (assumption, direction) in [(StoreClip, Direction::Store), (ReduceClip, Direction::Reduce)] {
        let clipped = plans(assumption, ragged, at_origin(direction, Mode::Tile, 1));
        assert_eq!(clipped.map(|transfer| transfer.inside), [0..32, 0..20]);
    }

    let load = at_origin(Direction::Load, Mode::Tile, 2);
    let swizzled = |swizzle, width| TensorMap { swizzle, ..TensorMap::tiled(U32, &[32, 4], &[width, 4]) };
    assert_eq!(plans(NarrowRow, swizzled(Swizzle::B64, 8), load).map(|transfer| transfer.pitch), [64, 32]);
    assert!(rests_on_nothing(swizzled(Swizzle::B64, 16), load));
    assert_eq!(plans(Swizzle96, swizzled(Swizzle::B96, 24), load).map(|transfer| transfer.pitch), [96, 128]);
    let flipped = plans(SwizzleFlip, swizzled(Swizzle::B128Atom32Flip8, 32), load);
    assert_eq!(flipped.map(|transfer| transfer.swizzle), [Swizzle::B128Atom32Flip8, Swizzle::B128Atom32]);
    let strided = TensorMap { element_stride: [3, 1, 1, 1, 1], ..swizzled(Swizzle::None, 16) };
    assert_eq!(plans(InnerStride, strided, load).map(|transfer| transfer.row_bytes), [64, 32]);

    let sized = Access { sizes: Some(Sizes { sizes: [3, 0, 0, 0, 0], ..Sizes::default() }), rank: 1, ..load };
    assert_eq!(plans(OverrideSize, ragged, sized).map(|transfer| transfer.inside), [0..16, 0..12]);
}

#[test]
fn rivals_of_interleave() {
    let load = at_origin(Direction::Load, Mode::Tile, 3);
    let map = |box_dim: [u32; 3], element_stride| TensorMap {
        interleave: Interleave::B16,
        element_stride,
        ..TensorMap::tiled(U32, &[4, 2, 1], &box_dim)
    };
    let counts = |assumption, map| rows(assumption, map, load).map(|rows| rows.len());
    assert_eq!(counts(Assumption::Interleave, map([4, 1, 1], [2, 1, 1, 1, 1])), [2, 4]);
    assert_eq!(counts(InterleaveBox, map([4, 2, 1], [1; 5])), [4, 8]);

    // A box that takes one position anyway says nothing of the others.
    let mut reading = Reading::default();
    load.plan(&map([4, 2, 1], [1, 2, 1, 1, 1]), &mut reading).unwrap();
    assert!(reading.assumed.iter().eq([Assumption::Interleave]));
}

#[test]
fn rivals_of_the_im2col_walks() {
    // One image of 3 by 2 pixels, each of 16 bytes.
    let image = |geometry| TensorMap { geometry, ..TensorMap::tiled(U32, &[4, 3, 2, 1], &[]) };
    let im2col = |upper, pixels| image(Geometry::Im2col { lower: [0; 3], upper, channels: 4, pixels });
    let pixels = |numbers: &[u64]| numbers.iter().map(|number| Some(16 * number)).collect::<Vec<_>>();
    let (load, store) = (at_origin(Direction::Load, Mode::Im2col, 4), at_origin(Direction::Store, Mode::Im2col, 4));

    assert_eq!(rows(Im2colCorners, im2col([-1, 0, 0], 3), load), [pixels(&[0, 1, 3]), pixels(&[0, 1, 2])]);
    let volume = TensorMap { geometry: im2col([-1, 0, 0], 3).geometry, ..TensorMap::tiled(U32, &[4, 3, 1, 2, 1], &[]) };
    assert_eq!(rows(Im2colCorners, volume, Access { rank: 5, ..load }), [pixels(&[0, 1, 3]), pixels(&[0, 1, 2])]);
    let strided = TensorMap { element_stride: [1, 2, 1, 1, 1], ..im2col([0; 3], 3) };
    assert_eq!(rows(Im2colWalk, strided, load), [pixels(&[0, 2, 3]), pixels(&[0, 1, 2])]);
    assert!(rests_on_nothing(im2col([0; 3], 7), load) && rests_on_nothing(im2col([0; 3], 6), store));
    assert!(!rests_on_nothing(im2col([0; 3], 7), store));

    let geometry = Geometry::Wide { lower: 0, upper: 0, channels: 4, pixels: 128, w128: true };
    let line = TensorMap { geometry, ..TensorMap::tiled(U32, &[4, 200, 1], &[]) };
    let [behind, inline] =
        rows(WideWalk, line, Access { offsets: [2, 0, 0], ..at_origin(Direction::Load, Mode::Wide128, 3) });
    assert_eq!((&behind[31..36], behind.len()), (&pixels(&[31, 32, 33, 34, 35])[..], 136));
    assert_eq!((&inline[31..36], inline.len()), (&pixels(&[31, 32, 33, 32, 33])[..], 136));
}

#[test]
fn rivals_of_tensor_memory() {
    assert_eq!(
        both(TmemPlacement, |reading| Allocations::default().allocate(64, false, reading).unwrap()),
        [0, 448].map(Some)
    );
    let largest = |values: [f32; 2]| {
        let reduction = LoadReduction { max: true, element: F32, abs: true, nan: false };
        both(TmemReduce, |reading| reduction.fold(values.map(f32::to_bits).into_iter(), reading))
    };
    assert_eq!(largest([-5.0, 3.0]), [5.0, 3.0].map(f32::to_bits));
    assert_eq!(largest([f32::NAN, 3.0]), [3.0_f32.to_bits(), 0x7FFF_FFFF]);
}
