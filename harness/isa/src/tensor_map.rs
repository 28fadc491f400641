//! Tensor maps, and the rules by which the driver encodes them.

use crate::{Element, Swizzle, named};
use serde::{Deserialize, Serialize};

named! {
    pub enum Interleave {
        None = "none",
        B16 = "16B",
        B32 = "32B",
    }
}

impl Interleave {
    pub fn slice_bytes(self) -> Option<u32> {
        match self {
            Interleave::None => None,
            Interleave::B16 => Some(16),
            Interleave::B32 => Some(32),
        }
    }
}

/// What one copy moves: the part of a map in which the driver's three encoders differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Geometry {
    Tiled {
        box_dim: [u32; 5],
    },
    /// Corners are in the order W, H, D.
    Im2col {
        lower: [i32; 3],
        upper: [i32; 3],
        channels: u32,
        pixels: u32,
    },
    Wide {
        lower: i32,
        upper: i32,
        channels: u32,
        pixels: u32,
        w128: bool,
    },
}

/// Dimension 0 is innermost. Entries at and past `rank` are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TensorMap {
    pub address: u64,
    pub element: Element,
    pub rank: usize,
    pub dim: [u64; 5],
    /// `stride[i]` is the byte stride of dimension `i + 1`.
    pub stride: [u64; 4],
    pub element_stride: [u32; 5],
    pub geometry: Geometry,
    pub interleave: Interleave,
    pub swizzle: Swizzle,
    pub nan_fill: bool,
}

/// The encoding rule that a map breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct MapError(pub &'static str);

fn require(holds: bool, rule: &'static str) -> Result<(), MapError> {
    if holds { Ok(()) } else { Err(MapError(rule)) }
}

impl TensorMap {
    /// A plain tiled map at address 0 whose rows are as dense as the 16-byte rule allows.
    pub fn tiled(element: Element, dim: &[u64], box_dim: &[u32]) -> TensorMap {
        let mut map = TensorMap {
            address: 0,
            element,
            rank: dim.len(),
            dim: std::array::from_fn(|i| dim.get(i).copied().unwrap_or(1)),
            stride: [0; 4],
            element_stride: [1; 5],
            geometry: Geometry::Tiled { box_dim: std::array::from_fn(|i| box_dim.get(i).copied().unwrap_or(1)) },
            interleave: Interleave::None,
            swizzle: Swizzle::None,
            nan_fill: false,
        };
        let mut extent = map.row_bytes();
        for (stride, size) in map.stride.iter_mut().zip(dim.iter().skip(1)) {
            *stride = extent;
            extent *= size;
        }
        map
    }

    /// What the address and the strides must be multiples of.
    pub fn alignment(&self) -> u64 {
        if self.interleave == Interleave::B32 || self.element.is_padded() { 32 } else { 16 }
    }

    /// The bytes of dimension 0, rounded up to the alignment.
    pub fn row_bytes(&self) -> u64 {
        match self.interleave.slice_bytes() {
            Some(slice) => self.dim[0] * u64::from(slice),
            None => self.element.packed_bytes(self.dim[0]).next_multiple_of(self.alignment()),
        }
    }

    /// The bytes from the address to the end of the last row.
    pub fn extent(&self) -> u64 {
        (1..self.rank).map(|i| (self.dim[i] - 1) * self.stride[i - 1]).sum::<u64>() + self.row_bytes()
    }

    /// The elements in one row of the box.
    pub fn width(&self) -> u32 {
        match self.geometry {
            Geometry::Tiled { box_dim } => box_dim[0],
            Geometry::Im2col { channels, .. } | Geometry::Wide { channels, .. } => channels,
        }
    }

    /// Whether it has a type, a swizzle or a geometry that Hopper's driver cannot encode.
    pub fn needs_blackwell(&self) -> bool {
        self.element.bits() < 8 || self.swizzle > Swizzle::B128 || matches!(self.geometry, Geometry::Wide { .. })
    }

    /// Whether `cuTensorMapEncode*` accepts the map, on a GPU that has all its features.
    pub fn validate(&self) -> Result<(), MapError> {
        let (rank, element) = (self.rank, self.element);
        let interleaved = self.interleave != Interleave::None;
        let tiled = matches!(self.geometry, Geometry::Tiled { .. });
        require((1..=5).contains(&rank), "the rank is 1 to 5")?;
        require(rank >= 3 || (tiled && !interleaved), "im2col and interleave need rank 3 or more")?;
        require(self.address.is_multiple_of(self.alignment()), "the address is aligned")?;
        require(self.dim[..rank].iter().all(|dim| (1..=1 << 32).contains(dim)), "a size is 1 to 2^32")?;
        require(element != Element::B4x16 || self.dim[0].is_multiple_of(2), "a 4-bit row has an even size")?;
        require(!element.is_padded() || self.dim[0].is_multiple_of(128), "a padded row is a multiple of 128")?;
        let strides = &self.stride[..rank - 1];
        require(strides.iter().all(|stride| stride.is_multiple_of(self.alignment())), "a stride is aligned")?;
        require(strides.iter().all(|&stride| stride < 1 << 40), "a stride is below 2^40")?;
        require(self.element_stride[..rank].iter().all(|step| (1..=8).contains(step)), "an element stride is 1 to 8")?;
        require(!self.nan_fill || element.is_float(), "NaN fill needs a floating type")?;
        require(!interleaved || element != Element::B6x16, "6-bit types have no interleave")?;
        // cuda.h says that 32B interleave needs the 32B swizzle, but drivers encode it with the others too.
        require(self.swizzle != Swizzle::B96, "the driver has no 96B swizzle")?;
        let padded_swizzle = match self.swizzle {
            Swizzle::None | Swizzle::B128 | Swizzle::B128Atom32 => true,
            swizzle => swizzle == Swizzle::B128Atom64 && element == Element::B6x16,
        };
        require(!element.is_padded() || padded_swizzle, "the padded type lacks this swizzle")?;

        let row = element.shared_bytes(self.width());
        require((1..=256).contains(&self.width()), "a box is 1 to 256 wide")?;
        require(!element.is_padded() || self.width() == 128, "a padded box is 128 wide")?;
        require(interleaved || self.width().is_multiple_of(element.granule()), "a box row is a multiple of 16 bytes")?;
        require(interleaved || self.swizzle.span().is_none_or(|span| row <= span.into()), "a row fits the swizzle")?;
        self.validate_geometry()
    }

    fn validate_geometry(&self) -> Result<(), MapError> {
        let first_spatial = usize::from(self.interleave == Interleave::None);
        let corners = |axis: usize, lower: i32, upper: i32, limit: i32| {
            require([lower, upper].iter().all(|corner| (-limit..limit).contains(corner)), "a corner fits its field")?;
            let size = self.dim[first_spatial + axis] as i64 + i64::from(upper) - i64::from(lower);
            require(size > 0, "the corners span a box")
        };
        match self.geometry {
            Geometry::Tiled { box_dim } => {
                require(box_dim[..self.rank].iter().all(|size| (1..=256).contains(size)), "a box size is 1 to 256")
            }
            Geometry::Im2col { lower, upper, pixels, .. } => {
                require((1..=1024).contains(&pixels), "a column has 1 to 1024 pixels")?;
                let limit = [1 << 15, 1 << 7, 1 << 4][self.rank - 3];
                (0..self.rank - 2).try_for_each(|axis| corners(axis, lower[axis], upper[axis], limit))
            }
            Geometry::Wide { lower, upper, pixels, w128, .. } => {
                require(w128 || (1..=1024).contains(&pixels), "a column has 1 to 1024 pixels")?;
                require(self.interleave == Interleave::None, "wide im2col has no interleave")?;
                let swizzled = matches!(self.swizzle, Swizzle::B64 | Swizzle::B128 | Swizzle::B128Atom32);
                require(swizzled, "wide im2col needs a 64B or 128B swizzle")?;
                corners(0, lower, upper, 1 << 15)
            }
        }
    }
}
