//! The encoder's rules at their limits, and `tensormap.replace`.

use nvconform_isa::{Element, Geometry, Interleave, MapField, Named, Swizzle, TensorMap};

fn tiled(element: Element, size: u64, width: u32) -> TensorMap {
    TensorMap::tiled(element, &[size, 8, 4], &[width, 2, 2])
}

fn im2col(rank: usize, lower: i32, upper: i32, pixels: u32) -> TensorMap {
    let geometry = Geometry::Im2col {
        lower: [0, lower, 0].map(|corner| if rank == 3 { lower } else { corner }),
        upper: [upper; 3],
        channels: 4,
        pixels,
    };
    TensorMap { geometry, ..TensorMap::tiled(Element::U32, &[4, 20, 30, 40, 2][..rank], &[]) }
}

fn wide(lower: i32, pixels: u32, w128: bool, swizzle: Swizzle) -> TensorMap {
    TensorMap {
        geometry: Geometry::Wide { lower, upper: -1, channels: 4, pixels, w128 },
        swizzle,
        ..im2col(3, 0, 0, 1)
    }
}

#[test]
fn each_rule_refuses_just_past_its_limit() {
    let (plain, padded, six) =
        (tiled(Element::U32, 64, 8), tiled(Element::B4x16P64, 128, 128), tiled(Element::B6x16, 128, 128));
    let sliced = TensorMap { interleave: Interleave::B32, swizzle: Swizzle::B32, ..tiled(Element::U32, 64, 9) };
    let with = |map: TensorMap, swizzle| TensorMap { swizzle, ..map };
    let pairs = [
        (TensorMap { address: 16, ..plain }, TensorMap { address: 8, ..plain }),
        (TensorMap { address: 32, ..sliced }, TensorMap { address: 16, ..sliced }),
        (TensorMap { address: 32, ..padded }, TensorMap { address: 16, ..padded }),
        (with(sliced, Swizzle::None), with(sliced, Swizzle::B96)),
        (sliced, TensorMap { rank: 2, ..sliced }),
        (TensorMap { rank: 1, ..plain }, TensorMap { rank: 2, ..im2col(3, 0, 0, 1) }),
        (tiled(Element::U32, 1, 256), tiled(Element::U32, 1, 260)),
        (tiled(Element::U32, 1, 4), tiled(Element::U32, 0, 4)),
        (TensorMap::tiled(Element::U32, &[4, 4], &[4, 256]), TensorMap::tiled(Element::U32, &[4, 4], &[4, 257])),
        (tiled(Element::B4x16, 2, 32), tiled(Element::B4x16, 3, 32)),
        (padded, tiled(Element::B4x16P64, 192, 128)),
        (six, tiled(Element::B6x16, 256, 256)),
        (TensorMap { interleave: Interleave::B16, ..padded }, TensorMap { interleave: Interleave::B16, ..six }),
        (with(padded, Swizzle::B128Atom32), with(padded, Swizzle::B128Atom32Flip8)),
        (with(six, Swizzle::B128Atom64), with(padded, Swizzle::B128Atom64)),
        (with(six, Swizzle::B128), with(six, Swizzle::B128Atom32Flip8)),
        (with(plain, Swizzle::B32), with(tiled(Element::U32, 64, 12), Swizzle::B32)),
        (with(plain, Swizzle::B128), with(plain, Swizzle::B96)),
        (TensorMap { nan_fill: true, element: Element::Tf32, ..plain }, TensorMap { nan_fill: true, ..plain }),
        (im2col(3, 0, 0, 1024), im2col(3, 0, 0, 1025)),
        (im2col(3, -32768, 0, 1), im2col(3, -32769, 0, 1)),
        (im2col(4, 0, 127, 1), im2col(4, 0, 128, 1)),
        (im2col(5, -16, 0, 1), im2col(5, -17, 0, 1)),
        (im2col(3, 15, -4, 1), im2col(3, 15, -5, 1)),
        (im2col(4, 29, 0, 1), im2col(4, 30, 0, 1)),
        (wide(18, 1, false, Swizzle::B64), wide(19, 1, false, Swizzle::B64)),
        (wide(-32768, 1, false, Swizzle::B64), wide(-32769, 1, false, Swizzle::B64)),
        (wide(0, 0, true, Swizzle::B128), wide(0, 0, false, Swizzle::B128)),
        (wide(0, 1, false, Swizzle::B128Atom32), wide(0, 1, false, Swizzle::B32)),
        (wide(0, 1, false, Swizzle::B64), TensorMap { interleave: Interleave::B16, ..wide(0, 1, false, Swizzle::B64) }),
    ];
    for (valid, invalid) in pairs {
        assert_eq!(valid.validate(), Ok(()), "{valid:?}");
        assert!(invalid.validate().is_err(), "{invalid:?}");
    }
}

#[test]
fn every_kind_of_map_reads_back_from_its_bytes() {
    let far = TensorMap {
        address: 0xFEDC_BA98_7654_3210,
        stride: [16, 0xA << 36, (1 << 40) - 16, 5 << 36],
        nan_fill: true,
        ..im2col(5, -3, 7, 1024)
    };
    let typed = Element::ALL.iter().map(|&element| TensorMap { element, ..far });
    let swizzled = Swizzle::ALL.iter().map(|&swizzle| TensorMap { swizzle, interleave: Interleave::B32, ..far });
    for map in typed.chain(swizzled).chain([false, true].map(|w128| wide(-5, 9, w128, Swizzle::B64))) {
        assert_eq!(TensorMap::from_bytes(&map.to_bytes()), Ok(map));
    }
    assert_eq!(TensorMap::from_bytes(&[0; 128]).unwrap_err().0, "the tensor map is all zeros");
}

#[test]
fn replace_changes_one_field_and_truncates() {
    let map = TensorMap::tiled(Element::Tf32, &[64, 8, 4, 2, 2], &[16, 2, 2, 1, 1]);
    let edit = |field: MapField, ordinal, value| {
        let mut bytes = map.to_bytes();
        field.replace(&mut bytes, ordinal, value);
        TensorMap::from_bytes(&bytes).ok()
    };
    assert_eq!(edit(MapField::Rank, 0, 1), Some(TensorMap { rank: 2, ..map }));
    assert_eq!(edit(MapField::Rank, 0, 5), None);
    assert_eq!(edit(MapField::Element, 0, 9), Some(TensorMap { element: Element::F64, ..map }));
    assert_eq!(edit(MapField::Dim, 4, 7), Some(TensorMap { dim: [64, 8, 4, 2, 7], ..map }));
    assert_eq!(
        edit(MapField::Stride, 1, 0x12_3456_789F),
        Some(TensorMap { stride: [256, 0x12_3456_7890, 8192, 16384], ..map })
    );
    assert_eq!(edit(MapField::ElementStride, 2, 11), Some(TensorMap { element_stride: [1, 1, 3, 1, 1], ..map }));
    assert_eq!(
        edit(MapField::BoxDim, 1, 257),
        Some(TensorMap { geometry: Geometry::Tiled { box_dim: [16, 1, 2, 1, 1] }, ..map })
    );
    assert_eq!(edit(MapField::SwizzleMode, 0, 2), Some(TensorMap { swizzle: Swizzle::B64, ..map }));
    assert_eq!(edit(MapField::SwizzleAtomicity, 0, 1), None, "atoms need the 128B swizzle");
}
