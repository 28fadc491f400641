//! Several values in one register.

use super::Format;

/// The layout of a packed type, such as `.f16x2`. Element 0 is in the lowest bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Packing {
    pub count: u32,
    /// The bits from one element to the next. The 6-bit formats take a byte each.
    pub stride: u32,
}

impl Packing {
    pub const fn bits(self) -> u32 {
        self.count * self.stride
    }

    /// The element in the low bits. Those above it are not cleared, because operations ignore them.
    #[inline(always)]
    pub fn element(self, packed: u64, index: u32) -> u64 {
        packed >> (index * self.stride)
    }

    #[inline(always)]
    pub fn pack(self, element: impl Fn(u32) -> u64) -> u64 {
        (0..self.count).fold(0, |packed, index| packed | element(index) << (index * self.stride))
    }
}

/// The random bits with which `cvt.rs` to `format` rounds the result's element `index`.
///
/// Below 16 bits, two neighbours share 16 bits of `rbits`. The ISA says which, and a GB300 was recorded to use them as
/// they are for the lower neighbour and in reverse for the upper one.
pub fn random_bits(format: Format, rbits: u32, index: u32) -> u16 {
    let half = |index: u32| (rbits >> (16 * index)) as u16;
    let shared = match format {
        // An f32 has only 13 bits more than an f16.
        Format::F16 => return half(index) << 3,
        Format::Bf16 => return half(index),
        Format::E2m1 => u16::from_le_bytes([half(0), half(1)].map(|half| (half >> (index / 2 * 8)) as u8)),
        _ => half(index / 2),
    };
    if index.is_multiple_of(2) { shared } else { shared.reverse_bits() }
}
