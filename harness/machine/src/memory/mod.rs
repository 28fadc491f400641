//! The state spaces, and the one address space in which the machine names them all.
//!
//! A *place* is a global address, or a window plus an address in another space. For shared memory it holds the
//! resident block too. Two pointers to one byte have the same place, whatever state space they came in.

mod bytes;
mod global;

pub(crate) use bytes::Bytes;
pub use global::{ALLOCATION_SPACING, Global};

use crate::{Location, Machine};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Generic,
    Global,
    Shared,
    /// The shared memory of any block of the cluster, whose rank plus one is in bits 24 and up.
    Cluster,
    Local,
    Constant,
    /// A kernel's parameters, or below [`PARAMETER_BASE`] a function's, which lie in local memory.
    Parameter,
}

/// Where the contents of each space start. Hopper reserves the first KiB of shared memory too. No two spaces start
/// alike and none at zero, so that a null pointer or a pointer into the wrong space most likely faults.
pub const SHARED_BASE: u32 = 1024;
pub const LOCAL_BASE: u32 = 256;
pub const PARAMETER_BASE: u32 = 1 << 20;
pub const CONSTANT_BASE: u32 = 2 << 20;

/// Function `i` has this address plus `16 i`. No memory lies there.
pub const FUNCTION_ADDRESSES: u64 = 0x3000 << 48;

/// The local memory of one thread, as on every GPU since Kepler.
pub const MAX_LOCAL_BYTES: u32 = 512 << 10;

/// The generic address of each space's address 0. The low half is not zero, so that a lost `cvta` shows.
const SHARED_WINDOW: u64 = 0x4000 << 48 | 0x7000_0000;
const LOCAL_WINDOW: u64 = 0x5000 << 48 | 0x6000_0000;
const CONSTANT_WINDOW: u64 = 0x6000 << 48 | 0x5000_0000;
const PARAMETER_WINDOW: u64 = 0x7000 << 48 | 0x4000_0000;

/// The places of addresses that are known to be bad keep the address, for the message.
const BAD_GLOBAL: u64 = 0x8000 << 48;
const BAD_SHARED: u64 = 0x3FFF << 48;

impl Space {
    /// What `cvta` adds to an address in this space.
    pub fn window(self) -> u64 {
        match self {
            Space::Generic | Space::Global => 0,
            Space::Shared | Space::Cluster => SHARED_WINDOW,
            Space::Local => LOCAL_WINDOW,
            Space::Constant => CONSTANT_WINDOW,
            Space::Parameter => PARAMETER_WINDOW,
        }
    }

    /// The space that a generic address points into, and the address there. All shared memory counts as `Cluster`.
    #[inline]
    pub fn of_generic(address: u64) -> (Space, u64) {
        let space = match address >> 48 {
            0x4000 => Space::Cluster,
            0x5000 => Space::Local,
            0x6000 => Space::Constant,
            0x7000 => Space::Parameter,
            _ => return (Space::Global, address),
        };
        let inner = address.wrapping_sub(space.window());
        if inner >> 32 == 0 { (space, inner) } else { (Space::Global, address) }
    }
}

impl Location {
    /// The generic address that an instruction with a state space was most likely given in place of one in that space.
    pub(crate) fn mistaken_generic(self) -> Option<u64> {
        let (space, narrow) = match self {
            Location::Global(address) => return (Space::of_generic(address).0 != Space::Global).then_some(address),
            Location::Shared(address, rank) => (Space::Shared, cluster_address(address, rank)),
            Location::Local(address) => (Space::Local, address),
            Location::Constant(address) => (Space::Constant, address),
            Location::Parameter(address) => (Space::Parameter, address),
        };
        // The narrow spaces have dropped the upper half, but the window shows in the lower half too.
        let inner = narrow.wrapping_sub(space.window() as u32);
        (inner >> 24 == 0).then(|| space.window() + u64::from(inner))
    }
}

/// The address that `mapa` gives: the same shared address in the block of that rank.
pub fn cluster_address(address: u32, rank: u32) -> u32 {
    address & 0xFF_FFFF | (rank.min(254) + 1) << 24
}

/// The rank of the block that a shared address points into, seen from the block of rank `own`.
pub fn rank_of(address: u32, own: u32) -> u32 {
    (address >> 24).checked_sub(1).unwrap_or(own)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Region {
    Global,
    Shared { block: usize, address: u32 },
    Local(u32),
    Constant(u32),
    Parameter(u32),
    Nowhere(Location),
}

pub(crate) fn shared_place(block: usize, address: u32) -> u64 {
    SHARED_WINDOW + ((block as u64 + 1) << 24) + u64::from(address)
}

#[inline]
pub(crate) fn region_of(place: u64) -> Region {
    match place >> 48 {
        ..0x3FFF => Region::Global,
        0x3FFF => Region::Nowhere(Location::Shared(place as u32 & 0xFF_FFFF, rank_of(place as u32, 0))),
        0x4000 => {
            let address = place.wrapping_sub(shared_place(0, 0));
            Region::Shared { block: (address >> 24) as usize, address: address as u32 & 0xFF_FFFF }
        }
        0x5000 => Region::Local(place.wrapping_sub(LOCAL_WINDOW) as u32),
        0x6000 => Region::Constant(place.wrapping_sub(CONSTANT_WINDOW) as u32),
        0x7000 => Region::Parameter(place.wrapping_sub(PARAMETER_WINDOW) as u32),
        _ => Region::Nowhere(Location::Global(place & !BAD_GLOBAL)),
    }
}

/// The block and the shared address of a place, if it is in shared memory.
#[inline]
pub(crate) fn as_shared(place: u64) -> Option<(usize, u32)> {
    let Region::Shared { block, address } = region_of(place) else { return None };
    Some((block, address))
}

#[inline]
pub(crate) fn overlap<T: Ord>(a: &Range<T>, b: &Range<T>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Machine {
    /// The place of an address in `space`, as a thread of `block` sees it.
    #[inline]
    pub fn place(&self, space: Space, address: u64, block: usize) -> u64 {
        if address < BAD_SHARED && matches!(space, Space::Generic | Space::Global) {
            return address;
        }
        let (space, address) = match (space, Space::of_generic(address)) {
            // The ISA puts the window of the kernel's parameters inside that of global memory.
            (Space::Generic, found) | (Space::Global, found @ (Space::Parameter, _)) => found,
            _ => (space, address),
        };
        // The narrow spaces ignore the upper half of an address, as the hardware does.
        let narrow = address as u32;
        match space {
            Space::Generic | Space::Global => BAD_GLOBAL | address,
            Space::Shared | Space::Cluster => match (narrow as usize >> 24).checked_sub(1) {
                None => shared_place(block, narrow),
                Some(rank) if rank >= self.cluster_blocks => BAD_SHARED | u64::from(narrow),
                Some(rank) => shared_place(self.blocks[block].first_of_cluster + rank, narrow & 0xFF_FFFF),
            },
            Space::Parameter if narrow < PARAMETER_BASE => LOCAL_WINDOW + u64::from(narrow),
            Space::Local | Space::Constant | Space::Parameter => space.window() + u64::from(narrow),
        }
    }
}
