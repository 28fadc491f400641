//! Whole copies on plain byte vectors.

use nvconform_isa::{Access, Direction, Fault, Mode, Reading, Reduction, Swizzle, TensorMap};

/// What shared memory holds where a load has not written.
pub const UNTOUCHED: u8 = 0xEE;

pub fn bytes(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

pub fn tile(direction: Direction, coordinates: &[i32]) -> Access {
    Access::new(direction, Mode::Tile, coordinates.len(), coordinates)
}

pub fn fault(map: &TensorMap, access: &Access) -> Option<Fault> {
    access.plan(map, &mut Reading::default()).err()
}

pub struct Loaded {
    pub shared: Vec<u8>,
    /// On the barrier.
    pub counted: u32,
}

impl Loaded {
    pub fn unswizzled(&self, swizzle: Swizzle) -> Vec<u32> {
        words(&(0..self.counted).map(|address| self.shared[swizzle.apply(address) as usize]).collect::<Vec<_>>())
    }
}

pub fn load(map: &TensorMap, access: &Access, global: &[u8], base: u32) -> Loaded {
    let reading = &mut Reading::default();
    let transfer = access.plan(map, reading).unwrap();
    let mut shared = vec![UNTOUCHED; (base + transfer.footprint()) as usize];
    transfer.load(&mut global.to_vec()[..], &mut shared, base, reading).unwrap();
    Loaded { shared, counted: transfer.bytes() }
}

/// From shared address 0.
pub fn store(map: &TensorMap, access: &Access, reduction: Option<Reduction>, shared: &[u8], global: &mut [u8]) {
    let reading = &mut Reading::default();
    let transfer = access.plan(map, reading).unwrap();
    transfer.store((shared, 0), global, reduction, u16::MAX, reading).unwrap();
}
