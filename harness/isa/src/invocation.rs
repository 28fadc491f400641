//! One launch of any kernel: its shape, its arguments and the memory that it starts with.
//!
//! It names no address, so the same one serves every stage's form of a kernel.

use crate::{MAP_BYTES, TensorMap};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Invocation {
    /// `None` where the module has only one.
    pub kernel: Option<String>,
    /// Each is x, y, z. What is `None` comes from the kernel's directives.
    pub grid: [u32; 3],
    pub block: Option<[u32; 3]>,
    pub cluster: Option<[u32; 3]>,
    pub dynamic_shared_bytes: u32,
    pub arguments: Vec<Contents>,
    /// Allocations in global memory, by name.
    pub buffers: Vec<(String, Contents)>,
    /// What the host copies into variables of the module before the launch.
    pub variables: Vec<(String, Contents)>,
}

/// Bytes of which some depend on where the buffers lie.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Contents {
    #[serde(with = "digits_or_bytes")]
    pub bytes: Vec<u8>,
    pub references: Vec<Reference>,
}

/// Bytes are hexadecimal digits in a format that people read.
mod digits_or_bytes {
    use serde::{Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            hex::serialize(bytes, serializer)
        } else {
            serde_bytes::serialize(bytes, serializer)
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        if deserializer.is_human_readable() {
            hex::deserialize(deserializer)
        } else {
            serde_bytes::deserialize(deserializer)
        }
    }
}

/// A pointer into a buffer, or a tensor map of what lies there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reference {
    /// Where it lies among the bytes that hold it.
    pub at: usize,
    pub buffer: usize,
    pub offset: i64,
    pub map: Option<TensorMap>,
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Contents {
        Contents { bytes, references: Vec::new() }
    }
}

impl Contents {
    pub fn reference(buffer: usize, offset: i64, map: Option<TensorMap>) -> Contents {
        let bytes = vec![0; if map.is_some() { MAP_BYTES } else { 8 }];
        Contents { bytes, references: vec![Reference { at: 0, buffer, offset, map }] }
    }

    /// Whether each reference lies within the bytes, and is to one of so many buffers.
    pub fn is_whole(&self, buffers: usize) -> bool {
        let end = |own: &Reference| own.at.saturating_add(if own.map.is_some() { MAP_BYTES } else { 8 });
        self.references.iter().all(|own| own.buffer < buffers && end(own) <= self.bytes.len())
    }

    /// Adds a member at the next multiple of its alignment.
    pub fn append(&mut self, member: Contents, alignment: usize) {
        let start = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(start, 0);
        self.bytes.extend(member.bytes);
        self.references.extend(member.references.into_iter().map(|own| Reference { at: start + own.at, ..own }));
    }

    /// Fills the start of `memory`, given the address of each buffer.
    pub fn write(&self, memory: &mut [u8], address_of: impl Fn(usize) -> u64) {
        memory[..self.bytes.len()].copy_from_slice(&self.bytes);
        for &Reference { at, buffer, offset, map } in &self.references {
            let address = address_of(buffer).wrapping_add_signed(offset);
            match map {
                Some(map) => memory[at..][..MAP_BYTES].copy_from_slice(&TensorMap { address, ..map }.to_bytes()),
                None => memory[at..][..8].copy_from_slice(&address.to_le_bytes()),
            }
        }
    }
}
