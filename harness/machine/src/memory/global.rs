//! Global memory: allocations that lie far apart, so that no overrun of one lands in another.

use nvconform_isa::{Fault, GlobalMemory, Trap};
use rustc_hash::FxHashSet;
use std::ops::Range;

/// The distance between allocations. A tensor's strides reach 2^40 bytes, and it may have many rows.
pub const ALLOCATION_SPACING: u64 = 1 << 48;

const OUTSIDE: Fault = Fault::Trap(Trap::IllegalAddress, "an access outside every buffer");

#[derive(Default)]
pub struct Global {
    /// The contents of all allocations, back to back.
    pub image: Vec<u8>,
    /// Runs of addresses that have contents, ascending, each with its part of the image.
    islands: Vec<(u64, Range<usize>)>,
    /// The island of the last access, which most likely has the next one too.
    recent: (u64, Range<usize>),
    extents: Vec<Range<u64>>,
    /// Whether a kernel may leave undefined bytes here, as one may whose source has undefined values.
    pub takes_undefined: bool,
    /// The addresses of those bytes.
    pub undefined: FxHashSet<u64>,
}

impl Global {
    pub fn clear(&mut self) {
        self.image.clear();
        self.islands.clear();
        self.extents.clear();
        self.undefined.clear();
        self.recent = Default::default();
    }

    /// Adds an allocation of zeros at the end of the image, and returns where it lies there.
    pub fn allocate(&mut self, address: u64, size: usize) -> Range<usize> {
        let image = self.image.len()..self.image.len() + size;
        self.image.resize(image.end, 0);
        self.reserve(address, size as u64);
        self.map(address, image.clone());
        image
    }

    /// Adds an allocation that has contents only where [`Global::map`] puts them.
    pub fn reserve(&mut self, address: u64, size: u64) {
        self.extents.push(address..address + size);
    }

    pub fn map(&mut self, address: u64, image: Range<usize>) {
        let index = self.islands.partition_point(|(start, _)| *start <= address);
        self.islands.insert(index, (address, image));
    }

    /// The allocation that an address lies in or just after.
    pub fn extent_of(&self, address: u64) -> Option<Range<u64>> {
        self.extents.iter().find(|extent| (extent.start..=extent.end).contains(&address)).cloned()
    }

    /// Whether any defined byte differs from an earlier image.
    pub fn has_changed_defined(&self, earlier: &[u8]) -> bool {
        let mut bytes = self.islands.iter().flat_map(|(start, image)| (*start..).zip(image.clone()));
        bytes.any(|(address, at)| earlier.get(at) != Some(&self.image[at]) && !self.undefined.contains(&address))
    }

    /// Notes that a range was written, and which of its bytes are now undefined.
    #[inline]
    pub(crate) fn redefine(&mut self, range: Range<u64>, undefined: impl Iterator<Item = u64>) {
        if !self.undefined.is_empty() {
            range.for_each(|address| _ = self.undefined.remove(&address));
        }
        self.undefined.extend(undefined);
    }

    /// For an operation that cannot pass undefined bytes on.
    #[inline]
    pub(crate) fn require_defined(&self, mut range: Range<u64>) -> Result<(), Fault> {
        let is_undefined = !self.undefined.is_empty() && range.any(|address| self.undefined.contains(&address));
        Fault::undefined_if(is_undefined, "a copy or an atomic meets global memory that holds an unwritten value")
    }

    /// Whether the bytes belong to one allocation, with contents or not.
    pub(crate) fn is_accessible(&self, address: u64, length: u64) -> bool {
        self.extents.iter().any(|extent| extent.contains(&address) && length <= extent.end - address)
    }
}

impl GlobalMemory for Global {
    #[inline]
    fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8], Fault> {
        if address.wrapping_sub(self.recent.0) >= self.recent.1.len() as u64 {
            let index = self.islands.partition_point(|(start, _)| *start <= address).checked_sub(1).ok_or(OUTSIDE)?;
            self.recent = self.islands[index].clone();
        }
        let (start, image) = &self.recent;
        self.image[image.clone()].bytes(address - start, length)
    }
}
