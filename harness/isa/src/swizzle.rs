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
        self.mapping()(address)
    }

    /// [`Swizzle::apply`] for a loop, in which it has no branch.
    #[inline]
    pub fn mapping(self) -> impl Fn(u32) -> u32 {
        // Some low bits of the 128-byte line's number flip bits of the address in the line.
        let (lines, shift, flips) = match self {
            Swizzle::None => (0, 0, 0),
            Swizzle::B32 | Swizzle::B96 => (1, 4, 0),
            Swizzle::B64 => (3, 4, 0),
            Swizzle::B128 => (7, 4, 0),
            Swizzle::B128Atom32 => (3, 5, 0),
            Swizzle::B128Atom32Flip8 => (3, 5, 1),
            Swizzle::B128Atom64 => (1, 6, 0),
        };
        move |address| address ^ (address >> 7 & lines) << shift ^ (address >> 7 & flips) << 3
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
