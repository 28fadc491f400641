//! Global and shared memory, and the one address space in which the machine names both.
//!
//! A *place* is a global address, or [`SHARED_WINDOW`] plus a shared address with its block's number plus one in
//! bits 24 and up. Two pointers to one byte have the same place, whatever state space they came in.

use super::{ARENA_ADDRESS, SHARED_BASE, SHARED_WINDOW};
use crate::program::Space;
use nvconform_isa::{
    Fault, GlobalMemory, Launch, TensorMap, Trap,
    launch::{Island, RECORD_BYTES},
};
use std::ops::Range;

const OUTSIDE: Fault = Fault::Trap(Trap::IllegalAddress, "an access outside every buffer");

/// The place of an address in `space`, as seen from `block`.
#[inline]
pub fn place(space: Space, address: u64, block: usize) -> u64 {
    let shared = match space {
        Space::Generic if address >= SHARED_WINDOW => address - SHARED_WINDOW,
        Space::Generic => return address,
        // Nothing lies here, so a shared pointer that is used as a global one faults.
        Space::Global => return if address >= SHARED_WINDOW { 0 } else { address },
        Space::Shared | Space::Cluster => address & 0xFFFF_FFFF,
    };
    if shared >> 24 == 0 { shared_place(block, shared as u32) } else { SHARED_WINDOW + shared }
}

pub fn shared_place(block: usize, address: u32) -> u64 {
    SHARED_WINDOW + ((block as u64 + 1) << 24) + u64::from(address)
}

/// The block and the shared address of a place, if it is in shared memory.
#[inline]
pub fn as_shared(place: u64) -> Option<(usize, u32)> {
    let address = place.checked_sub(SHARED_WINDOW + (1 << 24))?;
    Some(((address >> 24) as usize, address as u32 & 0xFF_FFFF))
}

/// The records lie at [`ARENA_ADDRESS`], and buffer `i` at `i + 2` times that.
#[derive(Default)]
pub struct Global {
    pub records: Vec<u8>,
    pub image: Vec<u8>,
    islands: Vec<(u64, Range<usize>)>,
    /// The island of the last access, which most likely has the next one too.
    recent: (u64, Range<usize>),
    sizes: Vec<u64>,
}

fn buffer_address(index: usize) -> u64 {
    (index as u64 + 2) * ARENA_ADDRESS
}

impl Global {
    pub fn flat(records: Vec<u8>) -> Global {
        Global { records, ..Global::default() }
    }

    pub fn load(&mut self, launch: &Launch, initial: &[u8]) {
        initial.clone_into(&mut self.image);
        self.recent = Default::default();
        self.islands.clear();
        self.islands
            .extend(launch.islands().map(|Island { buffer, offset, image }| (buffer_address(buffer) + offset, image)));
        self.sizes.clear();
        self.sizes.extend(launch.buffers.iter().map(|buffer| buffer.size));
        self.records.clear();
        self.records.resize(RECORD_BYTES, 0);
        let encode = |map: &TensorMap| Ok::<_, std::convert::Infallible>(map.to_bytes());
        let Ok(()) = launch.write_record((&mut self.records, ARENA_ADDRESS), buffer_address, encode);
    }

    /// Whether the bytes belong to one allocation, with contents or not.
    pub fn is_accessible(&self, address: u64, length: u64) -> bool {
        let size = match address / ARENA_ADDRESS {
            1 => Some(self.records.len() as u64),
            region => self.sizes.get((region as usize).wrapping_sub(2)).copied(),
        };
        size.is_some_and(|size| address % ARENA_ADDRESS + length <= size)
    }
}

impl GlobalMemory for Global {
    #[inline]
    fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8], Fault> {
        if address / ARENA_ADDRESS == 1 {
            return self.records.bytes(address - ARENA_ADDRESS, length);
        }
        if address.wrapping_sub(self.recent.0) >= self.recent.1.len() as u64 {
            let index = self.islands.partition_point(|(start, _)| *start <= address).checked_sub(1).ok_or(OUTSIDE)?;
            self.recent = self.islands[index].clone();
        }
        let (start, image) = &self.recent;
        self.image[image.clone()].bytes(address - start, length)
    }
}

/// One block's shared memory, indexed by shared address.
#[derive(Default)]
pub struct Shared {
    pub bytes: Vec<u8>,
    /// Ascending, with a gap between any two.
    written: Vec<Range<usize>>,
}

impl Shared {
    pub fn reset(&mut self, size: u32) {
        self.bytes.resize((SHARED_BASE + size) as usize, 0);
        self.written.clear();
    }

    #[inline]
    pub fn range(&self, address: u32, length: usize) -> Result<Range<usize>, Fault> {
        let range = address as usize..address as usize + length;
        let outside = address < SHARED_BASE || range.end > self.bytes.len();
        Trap::IllegalAddress.raise_if(outside, "an access outside shared memory").map(|()| range)
    }

    #[inline]
    pub fn mark_written(&mut self, range: Range<usize>) {
        let first = self.written.partition_point(|run| run.end < range.start);
        let touching = self.written[first..].iter().take_while(|run| run.start <= range.end).count();
        match &mut self.written[first..first + touching] {
            [] => self.written.insert(first, range),
            runs => {
                runs[0] = runs[0].start.min(range.start)..runs[touching - 1].end.max(range.end);
                self.written.drain(first + 1..first + touching);
            }
        }
    }

    #[inline]
    pub fn check_written(&self, range: Range<usize>) -> Result<(), Fault> {
        let first = self.written.partition_point(|run| run.end <= range.start);
        let written = range.is_empty()
            || self.written.get(first).is_some_and(|run| run.start <= range.start && range.end <= run.end);
        Fault::undefined_if(!written, "a read of unwritten shared memory")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_written_exactly_if_each_of_its_bytes_is() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut range = |longest| {
            let start = rng.usize(..200);
            start..start + rng.usize(..longest)
        };
        for _ in 0..100 {
            let (mut shared, mut bytes) = (Shared::default(), [false; 256]);
            for longest in (2..40).step_by(2) {
                let written = range(longest);
                bytes[written.clone()].fill(true);
                shared.mark_written(written);
                for read in [4, 16, 50].map(&mut range) {
                    assert_eq!(shared.check_written(read.clone()).is_ok(), !bytes[read].contains(&false));
                }
            }
        }
    }
}
