//! A tensor map as 128 bytes of the emulator's memory, and `tensormap.replace` on them.
//!
//! The first 60 bytes of a tiled map follow the layout that drivers were seen to write. What that layout leaves
//! unknown (im2col, the 96B swizzle) sits from byte 96 on, in a layout of our own. No GPU ever reads these bytes.

use crate::{Element, Geometry, Interleave, MapError, Named, Swizzle, TensorMap, named};

pub const MAP_BYTES: usize = 128;

named! {
    /// The fields of `tensormap.replace`.
    pub enum MapField {
        Address = "global_address",
        Rank = "rank",
        BoxDim = "box_dim",
        Dim = "global_dim",
        Stride = "global_stride",
        ElementStride = "element_stride",
        Element = "elemtype",
        Interleave = "interleave_layout",
        SwizzleMode = "swizzle_mode",
        SwizzleAtomicity = "swizzle_atomicity",
        Fill = "fill_mode",
    }
}

/// A bit field: its first bit and its width.
#[derive(Clone, Copy)]
struct Bits(usize, usize);

const ADDRESS: Bits = Bits(0, 64);
const RANK: Bits = Bits(68, 3);
const TYPE: Bits = Bits(71, 4);
const INTERLEAVE: Bits = Bits(75, 2);
const SWIZZLE: Bits = Bits(77, 2);
const NAN_FILL: Bits = Bits(79, 1);
const TF32: Bits = Bits(80, 1);
const ATOMICITY: Bits = Bits(83, 2);
const STRIDE_LOW: Bits = Bits(96, 32);
const STRIDE_HIGH: Bits = Bits(224, 4);
const DIM: Bits = Bits(256, 32);
const ELEMENT_STRIDE: Bits = Bits(416, 3);
const BOX: Bits = Bits(440, 8);
/// From 1: tiled, im2col, wide, wide with 128 pixels. A kernel may build a map by editing 128 zeros, so 0 is tiled too.
const KIND: Bits = Bits(768, 7);
const SWIZZLE_96: Bits = Bits(775, 1);
const PIXELS: Bits = Bits(776, 16);
const CORNER: Bits = Bits(792, 16);

impl Bits {
    /// The `index`th field of an array that starts with this one.
    fn nth(self, index: usize) -> Bits {
        Bits(self.0 + index * self.1, self.1)
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.1) << (self.0 % 8)
    }

    fn word(self, bytes: &[u8; MAP_BYTES]) -> u64 {
        u64::from_le_bytes(*bytes[self.0 / 8..].first_chunk().expect("fields end before the last word"))
    }

    fn get(self, bytes: &[u8; MAP_BYTES]) -> u64 {
        (self.word(bytes) & self.mask()) >> (self.0 % 8)
    }

    fn set(self, bytes: &mut [u8; MAP_BYTES], value: u64) {
        let word = self.word(bytes) & !self.mask() | value << (self.0 % 8) & self.mask();
        bytes[self.0 / 8..][..8].copy_from_slice(&word.to_le_bytes());
    }
}

impl MapField {
    pub fn has_ordinal(self) -> bool {
        matches!(self, Self::BoxDim | Self::Dim | Self::Stride | Self::ElementStride)
    }

    pub fn is_64_bit(self) -> bool {
        matches!(self, Self::Address | Self::Stride)
    }

    /// How many values the field has, if its value must be an immediate.
    pub fn immediates(self) -> Option<u32> {
        match self {
            Self::Element => Some(16),
            Self::Interleave => Some(3),
            Self::SwizzleMode => Some(5),
            Self::SwizzleAtomicity => Some(4),
            Self::Fill => Some(2),
            _ => None,
        }
    }

    /// Edits the field as `tensormap.replace` does: truncating, and without validation. `ordinal` is below 5.
    #[inline]
    pub fn replace(self, bytes: &mut [u8; MAP_BYTES], ordinal: usize, value: u64) {
        match self {
            Self::Address => ADDRESS.set(bytes, value),
            Self::Rank => RANK.set(bytes, value),
            Self::BoxDim => BOX.nth(ordinal).set(bytes, value.wrapping_sub(1)),
            Self::Dim => DIM.nth(ordinal).set(bytes, value.wrapping_sub(1)),
            Self::ElementStride => ELEMENT_STRIDE.nth(ordinal).set(bytes, value.wrapping_sub(1)),
            Self::Stride => {
                STRIDE_LOW.nth(ordinal).set(bytes, value >> 4);
                STRIDE_HIGH.nth(ordinal).set(bytes, value >> 36);
            }
            Self::Element => {
                let tf32 = matches!(value, 11 | 12);
                TYPE.set(bytes, if tf32 { value - 4 } else { value });
                TF32.set(bytes, tf32.into());
            }
            Self::Interleave => INTERLEAVE.set(bytes, value),
            Self::SwizzleMode => {
                SWIZZLE.set(bytes, value);
                SWIZZLE_96.set(bytes, value >> 2);
            }
            Self::SwizzleAtomicity => ATOMICITY.set(bytes, value),
            Self::Fill => NAN_FILL.set(bytes, value),
        }
    }
}

impl TensorMap {
    /// The bytes of a map of rank 1 to 5.
    pub fn to_bytes(&self) -> [u8; MAP_BYTES] {
        let mut map = [0; MAP_BYTES];
        let bytes = &mut map;
        let (mode, atomicity) = self.swizzle.fields();
        MapField::Address.replace(bytes, 0, self.address);
        MapField::Rank.replace(bytes, 0, self.rank as u64 - 1);
        MapField::Element.replace(bytes, 0, self.element as u64);
        MapField::Interleave.replace(bytes, 0, self.interleave as u64);
        MapField::SwizzleMode.replace(bytes, 0, mode.into());
        MapField::SwizzleAtomicity.replace(bytes, 0, atomicity.into());
        MapField::Fill.replace(bytes, 0, self.nan_fill.into());
        MapField::BoxDim.replace(bytes, 0, self.width().into());
        for i in 0..self.rank {
            MapField::Dim.replace(bytes, i, self.dim[i]);
            MapField::ElementStride.replace(bytes, i, self.element_stride[i].into());
        }
        for i in 0..self.rank - 1 {
            MapField::Stride.replace(bytes, i, self.stride[i]);
        }
        let (kind, pixels, lower, upper) = match self.geometry {
            Geometry::Tiled { box_dim } => {
                (1..self.rank).for_each(|i| MapField::BoxDim.replace(bytes, i, box_dim[i].into()));
                KIND.set(bytes, 1);
                return map;
            }
            Geometry::Im2col { lower, upper, pixels, .. } => (2, pixels, lower, upper),
            Geometry::Wide { lower, upper, pixels, w128, .. } => (3 + u64::from(w128), pixels, [lower; 3], [upper; 3]),
        };
        KIND.set(bytes, kind);
        PIXELS.set(bytes, pixels.into());
        for (i, corner) in lower.into_iter().chain(upper).enumerate() {
            CORNER.nth(i).set(bytes, corner as u64);
        }
        map
    }

    /// Fails if the bytes hold no map, or a field has a value that means nothing.
    pub fn from_bytes(bytes: &[u8; MAP_BYTES]) -> Result<TensorMap, MapError> {
        use std::array::from_fn;
        if *bytes == [0; MAP_BYTES] {
            return Err(MapError("the tensor map is all zeros"));
        }
        let get = |bits: Bits| bits.get(bytes);
        let corner = |i: usize| i32::from(get(CORNER.nth(i)) as i16);
        let (channels, pixels) = (get(BOX) as u32 + 1, get(PIXELS) as u32);
        let swizzle = ((get(SWIZZLE) | get(SWIZZLE_96) << 2) as u32, get(ATOMICITY) as u32);
        Ok(TensorMap {
            address: get(ADDRESS),
            element: *Element::ALL
                .get((get(TYPE) + 4 * get(TF32)) as usize)
                .ok_or(MapError("the tensor map's elemtype names no type"))?,
            rank: Some(get(RANK) as usize + 1)
                .filter(|&rank| rank <= 5)
                .ok_or(MapError("the tensor map's rank is above 5"))?,
            dim: from_fn(|i| get(DIM.nth(i)) + 1),
            stride: from_fn(|i| get(STRIDE_LOW.nth(i)) << 4 | get(STRIDE_HIGH.nth(i)) << 36),
            element_stride: from_fn(|i| get(ELEMENT_STRIDE.nth(i)) as u32 + 1),
            geometry: match get(KIND) {
                0 | 1 => Geometry::Tiled { box_dim: from_fn(|i| get(BOX.nth(i)) as u32 + 1) },
                2 => Geometry::Im2col { lower: from_fn(corner), upper: from_fn(|i| corner(3 + i)), channels, pixels },
                kind @ (3 | 4) => {
                    Geometry::Wide { lower: corner(0), upper: corner(3), channels, pixels, w128: kind == 4 }
                }
                _ => return Err(MapError("the tensor map is neither tiled nor im2col")),
            },
            interleave: *Interleave::ALL
                .get(get(INTERLEAVE) as usize)
                .ok_or(MapError("the tensor map's interleave_layout names no layout"))?,
            swizzle: *Swizzle::ALL
                .iter()
                .find(|candidate| candidate.fields() == swizzle)
                .ok_or(MapError("the tensor map's swizzle_mode and swizzle_atomicity do not go together"))?,
            nan_fill: get(NAN_FILL) == 1,
        })
    }
}
