//! The calling convention of every kernel, on the emulator and on a GPU.
//!
//! A kernel's first parameter is the address of an array of records. Cluster `i` reads record `i`, so one launch
//! runs many cases. A record holds [`SLOTS`] 64-bit operands and then up to four tensor maps.
//!
//! A kernel may take its maps from another [`MapSpace`]. The executor then copies them there from the record. A grid
//! has only one set of parameters and one constant memory, so such a case has a launch to itself.

use crate::{Fill, MAP_BYTES, TensorMap, Trap, named};
use serde::{Deserialize, Serialize};
use std::ops::Range;

pub const SLOTS: usize = 64;
const MAPS: usize = 4;
pub const RECORD_BYTES: usize = 8 * SLOTS + MAPS * MAP_BYTES;

/// The bytes before and after a buffer's contents that are compared too.
pub const GUARD: u64 = 64;

/// The most shared memory that a block can have.
const MAX_SHARED_BYTES: u32 = 227 << 10;

/// The most bytes that one launch's buffers hold.
const MAX_IMAGE_BYTES: u64 = 16 << 20;

/// Where the `index`th tensor map lies in a record.
pub const fn map_offset(index: usize) -> usize {
    8 * SLOTS + index * MAP_BYTES
}

/// The variable in constant memory that holds the maps of [`MapSpace::Constant`], back to back.
pub const CONSTANT_MAPS: &str = "maps";
pub const CONSTANT_MAPS_BYTES: usize = MAPS * MAP_BYTES;

/// The alignment of a map that is a kernel parameter, as Triton declares it.
pub const MAP_PARAMETER_ALIGNMENT: usize = 64;

/// The state space in which a kernel finds its tensor maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MapSpace {
    /// In the record.
    Global,
    /// Each map is a further kernel parameter, passed by value.
    Param,
    /// In the variable [`CONSTANT_MAPS`], which a module lacks if no kernel in it uses a map.
    Constant,
}

named! {
    /// What a buffer is for, as messages name it.
    pub enum Role {
        Tensor = "tensor",
        Staging = "staging",
        Output = "output",
        Decoy = "decoy",
        Scratch = "scratch",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buffer {
    pub role: Role,
    /// The accessible bytes, guards included.
    pub size: u64,
    /// The ascending parts that have contents. Strides of 2^36 bytes leave gaps between them.
    pub islands: Vec<Range<u64>>,
    pub fill: Fill,
    /// Bytes that the ISA leaves undefined after the kernel, and that a GPU need not agree on.
    pub unspecified: Vec<Range<u64>>,
}

impl Buffer {
    /// `bytes` of contents, which start at offset [`GUARD`].
    pub fn dense(role: Role, bytes: u64, fill: Fill) -> Buffer {
        let size = bytes.next_multiple_of(16) + 2 * GUARD;
        Buffer { role, size, islands: std::iter::once(0..size).collect(), fill, unspecified: Vec::new() }
    }
}

/// An address that the executor relocates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Slot {
    Value(u64),
    Buffer {
        index: usize,
        offset: i64,
    },
    Record {
        offset: i64,
    },
    /// No operand: it says that the maps are not in global memory. Recordings store a launch's fields by position, so
    /// this cannot be a field of [`Launch`].
    MapsIn(MapSpace),
}

impl Slot {
    pub fn offset_by(self, bytes: i64) -> Slot {
        match self {
            Slot::Value(value) => Slot::Value(value.wrapping_add_signed(bytes)),
            Slot::Buffer { index, offset } => Slot::Buffer { index, offset: offset.wrapping_add(bytes) },
            Slot::Record { offset } => Slot::Record { offset: offset.wrapping_add(bytes) },
            Slot::MapsIn(_) => self,
        }
    }

    pub fn relocate(self, record: u64, buffer: impl Fn(usize) -> u64) -> u64 {
        match self {
            Slot::Value(value) => value,
            Slot::Buffer { index, offset } => buffer(index).wrapping_add_signed(offset),
            Slot::Record { offset } => record.wrapping_add_signed(offset),
            Slot::MapsIn(_) => 0,
        }
    }
}

/// The threads of one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub threads: u32,
    /// Blocks in the cluster.
    pub blocks: u32,
    pub shared_bytes: u32,
}

/// One case as an executor sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub shape: Shape,
    pub slots: Vec<Slot>,
    /// Each map with the address that replaces its own.
    pub maps: Vec<(TensorMap, Slot)>,
    pub buffers: Vec<Buffer>,
}

/// A run of bytes in the memory image: all islands of all buffers, back to back.
#[derive(Clone, Debug)]
pub struct Island {
    pub buffer: usize,
    pub offset: u64,
    pub image: Range<usize>,
}

impl Launch {
    pub fn map_space(&self) -> MapSpace {
        match self.slots.last() {
            Some(&Slot::MapsIn(space)) => space,
            _ => MapSpace::Global,
        }
    }

    /// The encoded maps, back to back, in a record that [`Launch::write_record`] wrote.
    pub fn encoded_maps<'a>(&self, record: &'a [u8]) -> &'a [u8] {
        &record[map_offset(0)..map_offset(self.maps.len())]
    }

    pub fn islands(&self) -> impl Iterator<Item = Island> {
        let all =
            self.buffers.iter().enumerate().flat_map(|(i, buffer)| buffer.islands.iter().map(move |range| (i, range)));
        all.scan(0, |end, (buffer, range)| {
            let start = std::mem::replace(end, *end + (range.end - range.start) as usize);
            Some(Island { buffer, offset: range.start, image: start..*end })
        })
    }

    /// Writes the record that lies at `address`. `buffer` gives each buffer's address, and `encode` a map's bytes.
    pub fn write_record<E>(
        &self,
        (record, address): (&mut [u8], u64),
        buffer: impl Fn(usize) -> u64,
        mut encode: impl FnMut(&TensorMap) -> Result<[u8; MAP_BYTES], E>,
    ) -> Result<(), E> {
        for (bytes, slot) in record.as_chunks_mut().0.iter_mut().zip(&self.slots) {
            *bytes = slot.relocate(address, &buffer).to_le_bytes();
        }
        for (index, &(map, tensor)) in self.maps.iter().enumerate() {
            let encoded = encode(&TensorMap { address: tensor.relocate(address, &buffer), ..map })?;
            record[map_offset(index)..][..MAP_BYTES].copy_from_slice(&encoded);
        }
        Ok(())
    }

    /// Replaces `image` by the memory image before the kernel.
    pub fn write_initial(&self, image: &mut Vec<u8>) {
        image.resize(self.islands().last().map_or(0, |island| island.image.end), 0);
        for island in self.islands() {
            self.buffers[island.buffer].fill.write(island.offset, &mut image[island.image]);
        }
    }

    /// The bytes in which two memory images differ, as (buffer, offset, index in the image), less unspecified ones.
    pub fn differences<'a>(&'a self, a: &'a [u8], b: &'a [u8]) -> impl Iterator<Item = (usize, u64, usize)> + 'a {
        self.islands()
            .filter(|island| a[island.image.clone()] != b[island.image.clone()])
            .flat_map(|island| island.image.zip(island.offset..).map(move |(i, offset)| (island.buffer, offset, i)))
            .filter(|&(_, _, i)| a[i] != b[i])
            .filter(|(buffer, offset, _)| !self.buffers[*buffer].unspecified.iter().any(|range| range.contains(offset)))
    }

    /// Checks a launch that was read from a file, so that executors can trust it.
    pub fn validate(&self) -> Result<(), &'static str> {
        let require = |holds: bool, rule| if holds { Ok(()) } else { Err(rule) };
        let Shape { threads, blocks, shared_bytes } = self.shape;
        require((1..=1024).contains(&threads) && threads.is_multiple_of(32), "a block is not 1 to 32 whole warps")?;
        require((1..=8).contains(&blocks) && shared_bytes <= MAX_SHARED_BYTES, "a cluster is too large")?;
        require(
            self.slots.len() <= SLOTS && self.maps.len() <= MAPS && self.buffers.len() <= 64,
            "a record is too large",
        )?;
        require(self.maps.iter().all(|(map, _)| map.validate().is_ok()), "a tensor map is invalid")?;
        let mut slots = self.slots.iter().chain(self.maps.iter().map(|(_, address)| address));
        require(
            slots.all(|slot| !matches!(slot, Slot::Buffer { index, .. } if *index >= self.buffers.len())),
            "no such buffer",
        )?;
        let mut total = 0;
        for buffer in &self.buffers {
            let mut end = 0;
            for island in &buffer.islands {
                let ordered = end <= island.start && island.start <= island.end && island.end <= buffer.size;
                require(
                    ordered && buffer.size < 1 << 47 && (island.start | island.end) % 8 == 0,
                    "a buffer is malformed",
                )?;
                total += island.end - island.start;
                require(total <= MAX_IMAGE_BYTES, "the buffers are too large")?;
                end = island.end;
            }
        }
        Ok(())
    }
}

/// How a launch ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The memory image after the kernel.
    Finished(#[serde(with = "serde_bytes")] Vec<u8>),
    Trapped(Trap),
}
