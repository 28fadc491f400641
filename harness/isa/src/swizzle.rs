//! Swizzles of shared memory.

use crate::named;

named! {
    /// The first seven are in the order of the driver's enum.
    pub enum Swizzle {
        None = "none",
        B32 = "32B",
        B64 = "64B",
        B128 = "128B",
        B128Atom32 = "128B-atom32",
        B128Atom32Flip8 = "128B-atom32-flip8",
        B128Atom64 = "128B-atom64",
        B96 = "96B",
    }
}

impl Swizzle {
    /// Maps an absolute shared address. Every swizzle is its own inverse.
    #[inline]
    pub fn apply(self, address: u32) -> u32 {
        let line = address >> 7;
        address
            ^ match self {
                Swizzle::None => 0,
                Swizzle::B32 | Swizzle::B96 => (line & 1) << 4,
                Swizzle::B64 => (line & 3) << 4,
                Swizzle::B128 => (line & 7) << 4,
                Swizzle::B128Atom32 => (line & 3) << 5,
                Swizzle::B128Atom32Flip8 => (line & 3) << 5 ^ (line & 1) << 3,
                Swizzle::B128Atom64 => (line & 1) << 6,
            }
    }

    /// The bytes that each row of a box occupies.
    pub fn span(self) -> Option<u32> {
        match self {
            Swizzle::None => None,
            Swizzle::B32 => Some(32),
            Swizzle::B64 => Some(64),
            Swizzle::B96 => Some(96),
            _ => Some(128),
        }
    }

    /// The values of `tensormap.replace`'s `swizzle_mode` and `swizzle_atomicity`.
    pub fn fields(self) -> (u32, u32) {
        match self {
            Swizzle::B128Atom32 => (3, 1),
            Swizzle::B128Atom32Flip8 => (3, 2),
            Swizzle::B128Atom64 => (3, 3),
            Swizzle::B96 => (4, 0),
            plain => (plain as u32, 0),
        }
    }
}
