//! Tensors, boxes and coordinates.
//!
//! Coordinates come first, since the kernel may have them as constants, and the tensor is then sized so that the
//! box lies in it, crosses its edge or, rarely, misses it.

use super::{Override, TensorCopy};
use crate::{draw::Span, setup::Setup};
use nvconform_isa::{
    Access, Direction, Element, Fill, Geometry, Interleave, Mode, Named, OVERRIDE_WINDOW, Reading, Swizzle, TensorMap,
    Transfer,
    launch::{Buffer, GUARD, Role, Slot},
    named,
};
use std::ops::Range;

/// A tensor that spans more than this gets contents only where the box touches it.
const DENSE_LIMIT: u64 = 1 << 18;

named! {
    /// The run-time rule to break, on request.
    enum Breach {
        MisalignedCoordinate = "misaligned-coordinate",
        MisalignedBox = "misaligned-box",
        NegativeCoordinate = "negative-coordinate",
        WrongType = "wrong-type",
    }
}

/// What a family fixes about the map.
#[derive(Clone, Copy)]
pub struct Wishes {
    pub elements: &'static [Element],
    pub swizzle: Option<Swizzle>,
    pub interleave: Option<Interleave>,
    pub nan_fill: Option<bool>,
    /// Boxes that follow one another along the last dimension.
    pub boxes: i64,
}

impl Wishes {
    pub const ANY: Wishes =
        Wishes { elements: Element::ALL, swizzle: None, interleave: None, nan_fill: None, boxes: 1 };
}

/// A drawn copy whose operands are set.
pub struct Placed {
    pub map: TensorMap,
    /// With addresses that count from the tensor's start.
    pub transfer: Transfer,
    pub fill: Fill,
    /// The box's offset in the arena.
    pub shared: u32,
}

impl Placed {
    /// The end of the box in the arena.
    pub fn end(&self) -> u32 {
        self.shared + self.transfer.footprint()
    }

    /// The padding that a load leaves undefined, by its offsets in the arena.
    pub fn padding(&self) -> Vec<Range<u32>> {
        let mut padding = Vec::new();
        if self.map.element.is_padded() {
            self.transfer.for_each_piece(self.shared, |piece| padding.push(piece.end as u32..piece.start as u32 + 16));
        }
        padding
    }

    /// A buffer that holds the tensor, with `window` bytes accessible.
    pub fn buffer(&self, role: Role, window: u64) -> Buffer {
        let mut buffer = Buffer::dense(role, self.map.extent(), self.fill);
        if self.map.extent() > DENSE_LIMIT {
            let mut rows: Vec<_> = self.transfer.spans().map(|(_, span)| span).chain(std::iter::once(0..16)).collect();
            rows.sort_unstable_by_key(|row| row.start);
            buffer.islands.clear();
            for island in rows.into_iter().map(|row| row.start..row.end.next_multiple_of(16) + 2 * GUARD) {
                match buffer.islands.last_mut() {
                    Some(last) if island.start <= last.end => last.end = last.end.max(island.end),
                    _ => buffer.islands.push(island),
                }
            }
        }
        buffer.size = buffer.size.max(GUARD + window);
        buffer
    }
}

impl TensorCopy {
    fn has_swizzle(&self, swizzle: Swizzle, element: Element, blackwell: bool) -> bool {
        let (load, wide) = (self.direction == Direction::Load, self.mode >= Mode::Wide);
        match swizzle {
            Swizzle::None => !wide,
            Swizzle::B32 => !wide && !element.is_padded(),
            Swizzle::B64 => !element.is_padded(),
            Swizzle::B128 => true,
            Swizzle::B128Atom32 => blackwell,
            Swizzle::B128Atom32Flip8 => blackwell && load && !wide && !element.is_padded(),
            Swizzle::B128Atom64 => blackwell && !load && !wide,
            Swizzle::B96 => false,
        }
    }

    /// The type and the layout, in a map whose sizes are still to be drawn.
    fn draw_layout(&self, s: &mut Setup, wishes: Wishes, wrong_type: bool) -> TensorMap {
        let blackwell = (100..120).contains(&s.target.chip());
        let first = s.draw.pinned(("coordinate", 0)).unwrap_or(0);
        let allowed = |element: Element| match element {
            _ if wishes.elements.len() == 1 => true,
            _ if wrong_type => element == Element::U8 || element == Element::U16,
            _ if !wishes.elements.contains(&element) || (wishes.nan_fill == Some(true) && !element.is_float()) => false,
            Element::B4x16P64 if self.direction != Direction::Load => false,
            _ => element.bits() >= 8 || (blackwell && self.overrides == Override::None && first % 128 == 0),
        };
        let element = s.draw.pick("element", 1, if wrong_type { Element::ALL } else { wishes.elements }, allowed);
        let sliced =
            self.rank >= 3 && self.mode <= Mode::Im2col && element.bits() >= 8 && self.overrides == Override::None;
        // Constants and breaches are chosen for coordinates that count elements.
        let sliced = sliced && !s.traps && s.draw.pinned(("coordinate", 0)).is_none();
        let interleave = wishes
            .interleave
            .unwrap_or_else(|| s.draw.pick("interleave", 8, Interleave::ALL, |i| sliced || i == Interleave::None));
        let swizzle = match interleave {
            Interleave::B16 => Swizzle::None,
            Interleave::B32 => Swizzle::B32,
            Interleave::None => wishes.swizzle.unwrap_or_else(|| {
                s.draw.pick("swizzle", 1, Swizzle::ALL, |swizzle| self.has_swizzle(swizzle, element, blackwell))
            }),
        };
        let fillable = self.direction == Direction::Load && element.is_float();
        let nan_fill = wishes.nan_fill.unwrap_or_else(|| fillable && s.draw.chance("nan-fill", 2));
        TensorMap { rank: self.rank, interleave, swizzle, nan_fill, ..TensorMap::tiled(element, &[1], &[1]) }
    }

    fn draw_coordinates(&self, s: &mut Setup, granule: i64) -> [i64; 5] {
        let mut coordinates = [0; 5];
        let low = -i64::from(self.direction == Direction::Load);
        for i in (0..self.mode.coordinates(self.rank)).filter(|_| self.overrides != Override::Sizes) {
            let span = match (i, self.mode) {
                (0, _) => Span::multiples(granule, low * granule..=2 * granule),
                // Drawn from separate ranges, a scatter's rows stay distinct while they shrink.
                (_, Mode::FourRows) if low == 0 => Span::multiples(4, [2, 0, 3, 1][i - 1]..=11),
                (_, Mode::FourRows) => (-1..=8).into(),
                _ => (low..=4).into(),
            };
            coordinates[i] = s.draw.distinct(("coordinate", i), span, &coordinates[..i]);
        }
        coordinates
    }

    /// Fills in the box and the element strides. Returns how far past its coordinate the copy reaches in each dimension.
    fn draw_box(&self, s: &mut Setup, map: &mut TensorMap, coordinates: &[i64; 5], large: bool) -> [i64; 5] {
        let (granule, sliced) = (i64::from(map.element.granule()), map.interleave != Interleave::None);
        let room = i64::from(map.swizzle.span().unwrap_or(if large { 2048 } else { 128 })) / 16;
        let widest = if map.element.is_padded() { granule } else { (granule * room).min(256) };
        let width = match sliced {
            true if self.mode == Mode::Tile => s.draw.number(("box", 0), 1..=4),
            true => granule,
            false => s.draw.number(("box", 0), Span::multiples(granule, granule..=widest)),
        };
        for i in (0..self.rank).filter(|_| self.mode != Mode::FourRows) {
            map.element_stride[i] = s.draw.number(("step", i), Span::one_in(if i == 0 { 24 } else { 6 }, 1..=8)) as u32;
        }
        let (mut reach, channels) = ([width, 3, 2, 2, 2], width as u32);
        let first = usize::from(!sliced);
        let outward = self.direction == Direction::Load;
        let mut corners = |axis: usize| {
            let lower = s.draw.number(("lower", axis), if outward { -2 } else { 0 }..=coordinates[first + axis].min(1));
            (lower as i32, s.draw.number(("upper", axis), -1..=i64::from(outward)) as i32)
        };
        map.geometry = match self.mode {
            Mode::Tile | Mode::FourRows => {
                let most = if large { [64, 8, 4, 3] } else { [8, 4, 3, 2] }[self.rank.max(2) - 2];
                for (i, size) in reach.iter_mut().enumerate().skip(1) {
                    *size =
                        if i < self.rank && self.mode == Mode::Tile { s.draw.number(("box", i), 1..=most) } else { 1 };
                }
                Geometry::Tiled { box_dim: reach.map(|size| size as u32) }
            }
            Mode::Im2col => {
                let pairs: [_; 3] =
                    std::array::from_fn(|axis| if axis + 2 < self.rank { corners(axis) } else { (0, 0) });
                let pixels = s.draw.number("pixels", 1..=if large { 48 } else { 12 }) as u32;
                Geometry::Im2col { lower: pairs.map(|pair| pair.0), upper: pairs.map(|pair| pair.1), channels, pixels }
            }
            Mode::Wide | Mode::Wide128 => {
                let ((lower, upper), w128) = (corners(0), self.mode == Mode::Wide128);
                let pixels = if w128 { 128 } else { s.draw.number("pixels", 1..=12) as u32 };
                Geometry::Wide { lower, upper, channels, pixels, w128 }
            }
        };
        reach
    }

    fn draw_sizes(&self, s: &mut Setup, map: &mut TensorMap, coordinates: &[i64; 5], reach: &[i64; 5]) {
        let sliced = map.interleave != Interleave::None;
        let missed = s.draw.number("miss", Span::one_in(24, 0..=self.rank as i64)) as usize;
        for i in 0..self.rank {
            // An im2col copy must start inside its corners.
            let corner = match (map.geometry, i.checked_sub(usize::from(!sliced))) {
                (Geometry::Im2col { lower, upper, .. }, Some(axis)) if axis + 2 < self.rank => {
                    Some((lower[axis], upper[axis]))
                }
                (Geometry::Wide { lower, upper, .. }, Some(0)) => Some((lower, upper)),
                _ => None,
            };
            let (start, reach) = match self.mode {
                Mode::FourRows if i == 1 => (coordinates[1..].iter().fold(i64::MAX, |low, &row| row.clamp(0, low)), 12),
                _ => (coordinates[i].max(0), reach[i]),
            };
            let (low, high) = match corner {
                Some((lower, upper)) => (start.max(lower.into()) + 1 - i64::from(upper.min(0)), start + reach + 1),
                None if missed == i + 1 && start > 0 => (1, start),
                None => (start + 1, start + reach + if self.rank > 3 { 0 } else { 2 }),
            };
            let step = match (i, map.element) {
                (0, Element::B4x16) => 2,
                (0, element) if element.is_padded() => 128,
                _ => 1,
            };
            let low = (low as u64).next_multiple_of(step) as i64;
            map.dim[i] = match self.overrides {
                Override::Sizes => s.operand(("size", i), 0..=high.min(256) - 1) + 1,
                _ => s.draw.number(("dim", i), Span::multiples(step as i64, low..=high)),
            } as u64;
        }
    }

    fn draw_strides(&self, s: &mut Setup, map: &mut TensorMap) {
        let (mut extent, mut nibbles) = (map.row_bytes(), 0);
        for i in 0..self.rank - 1 {
            map.stride[i] = match s.draw.pinned(("stride", i)) {
                Some(lower) => u64::from(lower as u32) << 4,
                None => extent + map.alignment() * s.draw.number(("padding", i), Span::one_in(3, 0..=3)) as u64,
            };
            extent = map.stride[i] * map.dim[i + 1];
            if self.overrides == Override::Sizes {
                s.set(("stride", i), (map.stride[i] >> 4) as i64);
                let pinned = s.draw.pinned("upper").map(|upper| upper >> (4 * i) & 15);
                let nibble = pinned.unwrap_or_else(|| s.draw.number(("nibble", i), Span::one_in(3, 0..=15)));
                map.stride[i] += (nibble as u64) << 36;
                nibbles |= nibble << (4 * i);
            }
        }
        s.set("upper", nibbles);
    }

    /// Draws a copy and sets every operand but the map and the overriding address.
    pub fn draw(&self, s: &mut Setup, wishes: Wishes) -> Placed {
        let possible = |breach| match breach {
            Breach::NegativeCoordinate => self.direction != Direction::Load,
            Breach::WrongType => self.direction == Direction::Reduce,
            _ => true,
        };
        let breach = s.traps.then(|| s.draw.pick("trap", 1, Breach::ALL, possible));
        let mut map = self.draw_layout(s, wishes, breach == Some(Breach::WrongType));
        let granule = if map.interleave == Interleave::None { map.element.granule().into() } else { 1 };
        let mut coordinates = self.draw_coordinates(s, granule);
        let large = self.mode < Mode::Wide && wishes.boxes == 1 && s.draw.chance("large", 64);
        let mut reach = self.draw_box(s, &mut map, &coordinates, large);
        reach[self.rank - 1] *= wishes.boxes;
        self.draw_sizes(s, &mut map, &coordinates, &reach);
        self.draw_strides(s, &mut map);

        let mut access =
            Access::new(self.direction, self.mode, self.rank, &coordinates.map(|coordinate| coordinate as i32));
        for i in 0..self.offsets() {
            access.offsets[i] = s.operand(("offset", i), 0..=2) as u16;
        }
        let transfer = access.plan(&map, &mut Reading::default());
        let transfer =
            transfer.unwrap_or_else(|fault| panic!("the generator breaks a rule: {fault}, in {access:?} on {map:?}"));
        let shared = s.operand("shared", Span::multiples(128, 0..=896)) as u32;
        match breach {
            Some(Breach::MisalignedCoordinate) => coordinates[0] += 1,
            Some(Breach::NegativeCoordinate) => coordinates[0] = -granule,
            Some(Breach::MisalignedBox) => s.set("shared", shared + 16),
            Some(Breach::WrongType) | None => {}
        }
        coordinates.into_iter().enumerate().for_each(|(i, coordinate)| s.set(("coordinate", i), coordinate));
        s.hint(self.hint);
        Placed { map, transfer, fill: s.fill(map.element), shared }
    }

    /// Draws a copy and adds its tensor and its map. With overrides, the map describes a decoy.
    pub fn place(&self, s: &mut Setup, wishes: Wishes) -> Placed {
        let placed = self.draw(s, wishes);
        let overridden = self.carried() != Override::None;
        let tensor = s.buffer(placed.buffer(Role::Tensor, if overridden { OVERRIDE_WINDOW } else { 0 }));
        s.point("address", tensor);
        s.point("touched", tensor.offset_by(placed.transfer.spans().next().map_or(0, |(_, span)| span.start) as i64));
        let (mut map, mut address): (TensorMap, Slot) = (placed.map, tensor);
        if self.overrides != Override::None {
            let decoy = s.buffer(Buffer::dense(Role::Decoy, 16, placed.fill));
            address = if overridden { decoy } else { tensor };
        }
        if self.carried() == Override::Sizes {
            (map.dim, map.stride) = ([1; 5], [16; 4]);
        }
        s.map(map, address);
        placed
    }
}
