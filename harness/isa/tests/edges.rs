//! Small facts that no whole copy shows.

use nvconform_isa::{
    Access, Direction, Element, Geometry, Interleave, Mode, OVERRIDE_WINDOW, Reading, Reduction, TensorMap, Transfer,
};

fn rows(map: &TensorMap, access: Access) -> Vec<Option<u64>> {
    access.plan(map, &mut Reading::default()).unwrap().rows
}

#[test]
fn signed_values_are_ordered_without_any_assumption() {
    let (one, minus_one, minus_two) = (0x3C00, 0xBC00, 0xC000);
    for (element, low, high) in [
        (Element::F16, minus_two, minus_one),
        (Element::F16, minus_one, one),
        (Element::S32, 0xFFFF_FFFD, 5),
        (Element::S32, 3, 5),
    ] {
        for (old, new) in [(low, high), (high, low)] {
            let reading = &mut Reading::default();
            assert_eq!(Reduction::Min.apply(element, old, new, reading), low);
            assert_eq!(Reduction::Max.apply(element, old, new, reading), high);
            assert_eq!(*reading, Reading::default());
        }
    }
}

#[test]
fn each_mode_has_its_ranks_and_operands() {
    for (mode, ranks, coordinates, offsets) in [
        (Mode::Tile, 1..=5, 5, 0),
        (Mode::FourRows, 2..=2, 5, 0),
        (Mode::Im2col, 3..=5, 5, 3),
        (Mode::Wide, 3..=5, 5, 2),
        (Mode::Wide128, 3..=5, 5, 2),
    ] {
        assert!((0..8).filter(|&rank| mode.has_rank(rank)).eq(ranks.clone()), "{mode}");
        assert_eq!((mode.coordinates(*ranks.end()), mode.offsets(*ranks.end())), (coordinates, offsets), "{mode}");
    }
    assert_eq!(Mode::Tile.coordinates(2), 2);
    assert_eq!(OVERRIDE_WINDOW, 131_072);
}

#[test]
fn a_plain_copy_is_one_row_and_a_repeated_row_overlaps() {
    let plain = Transfer::contiguous(64, 48, Element::U8);
    assert_eq!((plain.bytes(), plain.footprint(), plain.overlaps_itself()), (48, 48, false));
    assert!(Transfer { rows: vec![Some(64); 4], ..plain }.overlaps_itself());
}

#[test]
fn bytes_can_be_interleaved_and_w128_needs_no_halo() {
    let map = TensorMap::tiled(Element::U8, &[16, 200, 1], &[16, 1, 1]);
    let load = |mode| Access::new(Direction::Load, mode, 3, &[]);
    assert_eq!(rows(&TensorMap { interleave: Interleave::B16, ..map }, load(Mode::Tile)).len(), 16);
    let geometry = Geometry::Wide { lower: 0, upper: 0, channels: 16, pixels: 128, w128: true };
    assert!(rows(&TensorMap { geometry, ..map }, load(Mode::Wide128)).into_iter().eq((0..128).map(|w| Some(16 * w))));
}
