//! Which rows of global memory a tensor copy touches, in the order that they lie in shared memory.

use crate::{
    Assumption, Element, Fault, Geometry, Interleave, Reading, Swizzle, TensorMap, Transfer, Trap::IllegalInstruction,
    named,
};

/// The bytes from an overriding address that must be accessible.
pub const OVERRIDE_WINDOW: u64 = 128 << 10;

/// No box that fits shared memory has more rows.
const MAX_ROWS: u64 = 1 << 14;

named! {
    pub enum Mode {
        Tile = "tile",
        Im2col = "im2col",
        /// gather4 when loading, scatter4 when storing.
        FourRows = "four-rows",
        Wide = "im2col-w",
        Wide128 = "im2col-w128",
    }
}

impl Mode {
    pub fn has_rank(self, rank: usize) -> bool {
        match self {
            Mode::Tile => (1..=5).contains(&rank),
            Mode::FourRows => rank == 2,
            _ => (3..=5).contains(&rank),
        }
    }

    pub fn coordinates(self, rank: usize) -> usize {
        if self == Mode::FourRows { 5 } else { rank }
    }

    /// The 16-bit operands of a load: im2col offsets, or the halo and the offset of the wide modes.
    pub fn offsets(self, rank: usize) -> usize {
        match self {
            Mode::Tile | Mode::FourRows => 0,
            Mode::Im2col => rank.saturating_sub(2),
            Mode::Wide | Mode::Wide128 => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Load,
    Store,
    Reduce,
}

/// The operands of `.override::global_dim` and `.override::global_dim_stride`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    pub sizes: [u16; 5],
    pub lower_strides: [u32; 4],
    pub upper_strides: u16,
}

/// The operands of one tensor instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub direction: Direction,
    pub mode: Mode,
    pub rank: usize,
    pub coordinates: [i32; 5],
    pub offsets: [u16; 3],
    pub address: Option<u64>,
    pub sizes: Option<Sizes>,
}

impl Access {
    /// A copy with no offsets and no overrides.
    pub fn new(direction: Direction, mode: Mode, rank: usize, coordinates: &[i32]) -> Access {
        let coordinates = std::array::from_fn(|i| coordinates.get(i).copied().unwrap_or(0));
        Access { direction, mode, rank, coordinates, offsets: [0; 3], address: None, sizes: None }
    }

    /// Checks the run-time rules and lists what moves.
    pub fn plan(&self, map: &TensorMap, reading: &mut Reading) -> Result<Transfer, Fault> {
        let map = &self.overridden(*map, reading)?;
        self.check(map)?;
        let mut transfer = self.row_shape(map, reading);
        match (self.mode, map.geometry) {
            (Mode::Tile, Geometry::Tiled { box_dim }) => self.tile(map, box_dim, &mut transfer.rows, reading)?,
            (Mode::FourRows, Geometry::Tiled { box_dim }) => {
                IllegalInstruction.raise_if(box_dim[1] != 1, "gather4 or scatter4 with a box of several rows")?;
                let [x, rows @ ..] = self.coordinates.map(i64::from);
                transfer.rows.extend(rows.map(|y| row_address(map, &[x, y, 0, 0, 0])));
            }
            (Mode::Im2col, Geometry::Im2col { mut lower, mut upper, pixels, .. }) => {
                let cornered = lower.iter().chain(&upper).any(|&corner| corner != 0);
                if reading.takes_rival_if(cornered, Assumption::Im2colCorners) {
                    [&mut lower, &mut upper].into_iter().for_each(|corners| corners[..map.rank - 2].reverse());
                }
                self.im2col(map, lower, upper, pixels, &mut transfer.rows, reading)?;
            }
            (Mode::Wide | Mode::Wide128, Geometry::Wide { lower, upper, pixels, w128, .. })
                if w128 == (self.mode == Mode::Wide128) =>
            {
                self.wide(map, lower, upper, pixels, &mut transfer.rows, reading)?
            }
            _ => return Err(Fault::Undefined("the instruction's mode differs from the map's")),
        }
        Ok(transfer)
    }

    /// The map as this copy sees it.
    fn overridden(&self, mut map: TensorMap, reading: &mut Reading) -> Result<TensorMap, Fault> {
        if let Some(address) = self.address {
            IllegalInstruction.raise_if(!address.is_multiple_of(16), "an overriding address is not 16-byte aligned")?;
            map.address = address;
        }
        if let Some(Sizes { sizes, lower_strides, upper_strides }) = self.sizes {
            Fault::undefined_if(self.coordinates != [0; 5], "sizes are overridden and a coordinate is not zero")?;
            let unused = u32::from(upper_strides) >> (4 * (self.rank - 1));
            Fault::undefined_if(unused != 0, "an unused upper-stride nibble is set")?;
            let less = u64::from(!reading.takes_rival(Assumption::OverrideSize));
            map.dim = sizes.map(|size| u64::from(size & 0xFF) + less);
            map.stride = std::array::from_fn(|i| {
                (u64::from(lower_strides[i]) + (u64::from(upper_strides >> (4 * i) & 15) << 32)) << 4
            });
        }
        if reading.takes_rival_if(map.interleave != Interleave::None, Assumption::Interleave) {
            map.element_stride[0] = 1;
        }
        let strided = map.element_stride.iter().take(map.rank).skip(1).any(|&step| step != 1);
        if reading.takes_rival_if(strided && self.mode == Mode::Im2col, Assumption::Im2colWalk) {
            map.element_stride[1..].fill(1);
        }
        Ok(map)
    }

    fn check(&self, map: &TensorMap) -> Result<(), Fault> {
        let (element, load) = (map.element, self.direction == Direction::Load);
        Fault::undefined_if(map.rank != self.rank, "the instruction's rank differs from the map's")?;
        if map.interleave == Interleave::None {
            let granule = element.granule();
            let misaligned = self.coordinates[0] % granule as i32 != 0;
            IllegalInstruction.raise_if(misaligned, "coordinate 0 is not on a 16-byte boundary")?;
            let wide = map.swizzle.span().is_some_and(|span| element.shared_bytes(map.width()) > span.into());
            Fault::undefined_if(wide || !map.width().is_multiple_of(granule), "the box's width does not fit the map")?;
        } else {
            Fault::undefined_if(self.mode > Mode::Im2col || element.bits() < 8, "this copy has no interleave")?;
        }
        let negative = self.coordinates.iter().any(|&coordinate| coordinate < 0);
        IllegalInstruction.raise_if(!load && negative, "a store starts at a negative coordinate")?;
        IllegalInstruction.raise_if(load && map.swizzle == Swizzle::B128Atom64, "a load with 64-byte swizzle atoms")?;
        let load_only = map.swizzle == Swizzle::B128Atom32Flip8 || element == Element::B4x16P64;
        Fault::undefined_if(!load && load_only, "a store through a map that is for loads only")
    }

    /// Everything but the list of rows: dimension 0 is clipped alike in each of them.
    fn row_shape(&self, map: &TensorMap, reading: &mut Reading) -> Transfer {
        let mut transfer = Transfer { swizzle: map.swizzle, nan_fill: map.nan_fill, ..Transfer::empty(map.element) };
        if reading.takes_rival_if(map.swizzle == Swizzle::B128Atom32Flip8, Assumption::SwizzleFlip) {
            transfer.swizzle = Swizzle::B128Atom32;
        }
        if let Some(slice) = map.interleave.slice_bytes() {
            return Transfer { row_bytes: slice, pitch: slice, inside: 0..slice, ..transfer };
        }
        let shared_row = map.element.shared_bytes(map.width()) as u32;
        transfer.row_bytes = map.element.packed_bytes(map.width().into()) as u32;
        transfer.pitch = map.swizzle.span().unwrap_or(shared_row);
        if reading.takes_rival_if(transfer.pitch > shared_row, Assumption::NarrowRow) {
            transfer.pitch = shared_row;
        }
        if reading.takes_rival_if(map.swizzle == Swizzle::B96, Assumption::Swizzle96) {
            transfer.pitch = 128;
        }
        if reading.takes_rival_if(map.element_stride[0] != 1, Assumption::InnerStride) {
            let width = map.width().div_ceil(map.element_stride[0]).next_multiple_of(map.element.granule());
            transfer.row_bytes = map.element.packed_bytes(width.into()) as u32;
        }

        let start = i64::from(self.coordinates[0]) * i64::from(map.element.bits()) / 8;
        let clip = |position: i64| (position - start).clamp(0, transfer.row_bytes.into()) as u32;
        let size = map.element.packed_bytes(map.dim[0]);
        let mut end = clip(size as i64);
        if self.direction != Direction::Load && !end.is_multiple_of(16) {
            let store = self.direction == Direction::Store;
            if !reading.takes_rival(if store { Assumption::StoreClip } else { Assumption::ReduceClip }) {
                end = end.next_multiple_of(16);
            }
        }
        transfer.inside = clip(0)..end;
        transfer
    }

    fn tile(
        &self,
        map: &TensorMap,
        mut box_dim: [u32; 5],
        rows: &mut Vec<Option<u64>>,
        reading: &mut Reading,
    ) -> Result<(), Fault> {
        // An interleaved tensor has its channels in slices, and this dimension numbers them. A copy takes one slice.
        if let Some(slices) = map.rank.checked_sub(2).filter(|_| map.interleave != Interleave::None) {
            let several = box_dim[slices] > map.element_stride[slices];
            if !reading.takes_rival_if(several, Assumption::InterleaveBox) {
                box_dim[slices] = 1;
            }
        }
        // With interleave every slice is a row of its own, so dimension 0 is walked too.
        let walked = usize::from(map.interleave == Interleave::None)..map.rank;
        let count: u64 = walked.clone().map(|i| u64::from(box_dim[i].div_ceil(map.element_stride[i]))).product();
        Fault::undefined_if(count > MAX_ROWS, "the box is larger than shared memory")?;
        let start = self.coordinates.map(i64::from);
        let fixed = if walked.start == 0 { Some(0) } else { distance(map, 0, start[0]) };
        rows.reserve_exact(count as usize);
        rows.push(moved(Some(map.address), fixed));
        // Each dimension repeats the rows of those before it, once for each of its positions.
        for i in walked {
            let inner = rows.len();
            for step in (0..box_dim[i]).step_by(map.element_stride[i] as usize).skip(1) {
                let distance = distance(map, i, start[i] + i64::from(step));
                rows.extend_from_within(..inner);
                rows.iter_mut().rev().take(inner).for_each(|row| *row = moved(*row, distance));
            }
            let distance = distance(map, i, start[i]);
            rows[..inner].iter_mut().for_each(|row| *row = moved(*row, distance));
        }
        Ok(())
    }

    fn im2col(
        &self,
        map: &TensorMap,
        lower: [i32; 3],
        upper: [i32; 3],
        pixels: u32,
        rows: &mut Vec<Option<u64>>,
        reading: &mut Reading,
    ) -> Result<(), Fault> {
        let first = usize::from(map.interleave == Interleave::None);
        let mut walk = PixelWalk::new(self, map);
        for axis in 0..map.rank - 2 {
            let bounds = walk.add_axis(first + axis, lower[axis], upper[axis], 0)?;
            Fault::undefined_if(!bounds.contains(&walk.position[first + axis]), "im2col starts outside its corners")?;
            let limit = [u16::MAX, 255, 31][map.rank - 3];
            Fault::undefined_if(self.offsets[axis] > limit, "an im2col offset is too large")?;
            walk.offset[first + axis] = self.offsets[axis].into();
        }
        rows.extend(walk.take(pixels as usize));
        reading.assumed.insert_if(self.direction != Direction::Load && rows.contains(&None), Assumption::Im2colWalk);
        Ok(())
    }

    fn wide(
        &self,
        map: &TensorMap,
        lower: i32,
        upper: i32,
        pixels: u32,
        rows: &mut Vec<Option<u64>>,
        reading: &mut Reading,
    ) -> Result<(), Fault> {
        let halos_inline = reading.takes_rival(Assumption::WideWalk);
        let [halo, offset, _] = self.offsets.map(usize::from);
        let halo_limit = if self.mode == Mode::Wide { 512 } else { 32 };
        Fault::undefined_if(halo >= halo_limit || offset >= 32, "wHalo or wOffset is too large")?;
        let mut walk = PixelWalk::new(self, map);
        walk.position[1] += offset as i64;
        let bounds = walk.add_axis(1, lower, upper, offset as i64)?;
        Fault::undefined_if(walk.position[1] > *bounds.end(), "im2col::w starts right of its corners")?;
        if self.mode == Mode::Wide128 {
            let pixels: Vec<_> = walk.take(128 + halo).collect();
            if halos_inline {
                rows.extend([0, 32, 64, 96].into_iter().flat_map(|group| &pixels[group..group + 32 + halo]));
            } else {
                rows.extend(&pixels[..128]);
                rows.extend((0..halo).flat_map(|h| [32, 64, 96, 128].map(|group| pixels[group + h])));
            }
        } else {
            rows.extend(walk.take(pixels as usize + halo));
        }
        if let Some(stop) = rows.iter().position(Option::is_none).filter(|_| self.direction != Direction::Load)
            && !reading.takes_rival(Assumption::WideStop)
        {
            rows[stop..].fill(None);
        }
        Ok(())
    }
}

/// How far position `x` of dimension `i` is from the tensor's start, unless it is walked and out of bounds.
#[inline]
fn distance(map: &TensorMap, i: usize, x: i64) -> Option<u64> {
    let stride = match (i, map.interleave.slice_bytes()) {
        (0, None) => return Some((x * i64::from(map.element.bits()) / 8) as u64),
        (0, Some(slice)) => slice.into(),
        _ => map.stride[i - 1],
    };
    u64::try_from(x).ok().filter(|&x| x < map.dim[i]).map(|x| x.wrapping_mul(stride))
}

#[inline]
fn moved(row: Option<u64>, distance: Option<u64>) -> Option<u64> {
    Some(row?.wrapping_add(distance?))
}

/// The address of the box row at `position`, if it is in bounds.
#[inline]
fn row_address(map: &TensorMap, position: &[i64; 5]) -> Option<u64> {
    (0..map.rank).try_fold(map.address, |row, i| moved(Some(row), distance(map, i, position[i])))
}

/// The endless im2col walk: the bounded axes wrap like an odometer, and carry into the image number.
struct PixelWalk<'a> {
    access: &'a Access,
    map: &'a TensorMap,
    position: [i64; 5],
    offset: [i64; 5],
    bounds: [Option<(i64, i64)>; 5],
}

impl<'a> PixelWalk<'a> {
    fn new(access: &'a Access, map: &'a TensorMap) -> Self {
        PixelWalk { access, map, position: access.coordinates.map(i64::from), offset: [0; 5], bounds: [None; 5] }
    }

    fn add_axis(
        &mut self,
        i: usize,
        lower: i32,
        upper: i32,
        shift: i64,
    ) -> Result<std::ops::RangeInclusive<i64>, Fault> {
        let outward = self.access.direction != Direction::Load && (lower < 0 || upper > 0);
        Fault::undefined_if(outward, "an im2col store has corners outside the tensor")?;
        let (low, high) = (i64::from(lower) + shift, self.map.dim[i] as i64 - 1 + i64::from(upper) + shift);
        self.bounds[i] = Some((low, high));
        Ok(low..=high)
    }
}

impl Iterator for PixelWalk<'_> {
    type Item = Option<u64>;

    fn next(&mut self) -> Option<Option<u64>> {
        let row = row_address(self.map, &std::array::from_fn(|i| self.position[i] + self.offset[i]));
        for (i, bounds) in self.bounds.iter().enumerate() {
            let Some((low, high)) = *bounds else { continue };
            self.position[i] += i64::from(self.map.element_stride[i]);
            if self.position[i] <= high {
                return Some(row);
            }
            self.position[i] = low;
        }
        let image = self.map.rank - 1;
        self.position[image] += i64::from(self.map.element_stride[image]);
        Some(row)
    }
}
