//! The element types of a tensor map.

use crate::{Named, named};
use nvconform_numerics::float::Format;

named! {
    /// In the order of PTX's `.elemtype` numbers.
    pub enum Element {
        U8 = "u8",
        U16 = "u16",
        U32 = "u32",
        S32 = "s32",
        U64 = "u64",
        S64 = "s64",
        F16 = "f16",
        F32 = "f32",
        F32Ftz = "f32.ftz",
        F64 = "f64",
        Bf16 = "bf16",
        Tf32 = "tf32",
        Tf32Ftz = "tf32.ftz",
        B4x16 = "b4x16",
        B4x16P64 = "b4x16_p64",
        /// `.b6x16_p32` when loaded, `.b6p2x16` when stored.
        B6x16 = "b6x16_p32",
    }
}

use Element::*;

impl Element {
    /// The types that take whole bytes.
    pub const WHOLE_BYTES: &[Element] = Element::ALL.split_at(B4x16 as usize).0;

    pub fn bits(self) -> u32 {
        match self {
            B4x16 | B4x16P64 => 4,
            B6x16 => 6,
            U8 => 8,
            U16 | F16 | Bf16 => 16,
            U32 | S32 | F32 | F32Ftz | Tf32 | Tf32Ftz => 32,
            U64 | S64 | F64 => 64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, F16 | Bf16 | F32 | F32Ftz | F64 | Tf32 | Tf32Ftz)
    }

    pub fn is_tf32(self) -> bool {
        matches!(self, Tf32 | Tf32Ftz)
    }

    pub fn is_ftz(self) -> bool {
        matches!(self, F32Ftz | Tf32Ftz)
    }

    /// Whether 16 values, packed in global memory, take 16 bytes in shared memory.
    pub fn is_padded(self) -> bool {
        matches!(self, B4x16P64 | B6x16)
    }

    /// The step of coordinate 0 and of the box's width, in elements.
    pub fn granule(self) -> u32 {
        if self.is_padded() { 128 } else { 128 / self.bits() }
    }

    /// The bytes that `count` values take in global memory.
    pub fn packed_bytes(self, count: u64) -> u64 {
        count * u64::from(self.bits()) / 8
    }

    /// The bytes that `count` values take in shared memory.
    pub fn shared_bytes(self, count: u32) -> u64 {
        if self.is_padded() { count.into() } else { self.packed_bytes(count.into()) }
    }

    /// How a value is stored, which for tf32 is as an f32. Integer types answer as the float of their width.
    #[inline]
    pub(crate) fn format(self) -> Format {
        match (self, self.bits()) {
            (Bf16, _) => Format::Bf16,
            (_, 64) => Format::F64,
            (_, 32) => Format::F32,
            _ => Format::F16,
        }
    }

    pub(crate) fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }
}
