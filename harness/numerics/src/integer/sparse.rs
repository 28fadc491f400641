//! Structured sparsity within one thread's registers (PTX ISA, `spcompress` and `spdecompress`).
//!
//! A dense vector is a run of groups of elements. Its compressed form keeps a few elements of each group, and its
//! metadata holds each kept element's index within its group. All three are packed into words from the low bits up.

use super::{Computed, Int, Sign, Type};
use std::cmp::Reverse;

/// The layout of a dense vector and of its compressed form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// 8 or 16.
    pub element_bits: u32,
    /// 2 or 4.
    pub index_bits: u32,
    /// How many elements of each group the compressed form keeps.
    pub kept: u32,
    /// How many elements a group of the dense vector has.
    pub group_size: u32,
    pub groups: u32,
}

impl Shape {
    pub fn dense_words(self) -> usize {
        words(self.groups * self.group_size * self.element_bits)
    }

    pub fn compressed_words(self) -> usize {
        words(self.groups * self.kept * self.element_bits)
    }

    pub fn metadata_words(self) -> usize {
        words(self.groups * self.kept * self.index_bits)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compressed {
    pub metadata: Vec<u32>,
    pub elements: Vec<u32>,
}

/// Keeps the elements of each group that `descriptor` prefers, in the order of their indices.
///
/// Where a kept element ties with a dropped one the choice is unspecified, and the lower index wins here. Returns
/// `None` for a descriptor that sets a reserved bit or names no type of the shape's element size.
pub fn spcompress(shape: Shape, dense: &[u32], descriptor: u32) -> Option<Computed<Compressed>> {
    let selection = Selection::decode(descriptor, shape.element_bits)?;
    let mut value =
        Compressed { metadata: vec![0; shape.metadata_words()], elements: vec![0; shape.compressed_words()] };
    let (mut unspecified, kept) = (false, shape.kept as usize);
    for group in 0..shape.groups {
        let element = |index: u32| read(dense, shape.element_bits, group * shape.group_size + index);
        let rank = |index: u32| selection.rank(element(index));
        let mut indices: Vec<u32> = (0..shape.group_size).collect();
        indices.sort_by_key(|&index| Reverse(rank(index)));
        unspecified |= rank(indices[kept - 1]) == rank(indices[kept]);
        indices[..kept].sort_unstable();
        for (slot, &index) in (group * shape.kept..).zip(&indices[..kept]) {
            write(&mut value.metadata, shape.index_bits, slot, index);
            write(&mut value.elements, shape.element_bits, slot, element(index));
        }
    }
    Some(Computed { value, unspecified })
}

/// Puts each kept element at its index, and zeros everywhere else. Of two elements with one index, the later stays.
///
/// An index beyond its group makes the result unspecified, and its element is dropped here.
pub fn spdecompress(shape: Shape, metadata: &[u32], elements: &[u32]) -> Computed<Vec<u32>> {
    let (mut value, mut unspecified) = (vec![0; shape.dense_words()], false);
    for slot in 0..shape.groups * shape.kept {
        let index = read(metadata, shape.index_bits, slot);
        if index < shape.group_size {
            let position = slot / shape.kept * shape.group_size + index;
            write(&mut value, shape.element_bits, position, read(elements, shape.element_bits, slot));
        } else {
            unspecified = true;
        }
    }
    Computed { value, unspecified }
}

/// As much of an element's type as ordering it takes.
#[derive(Clone, Copy)]
enum Encoding {
    Integer(Type),
    /// A sign above a magnitude. A magnitude above `largest` is a NaN.
    Float {
        magnitude_bits: u32,
        largest: u32,
    },
}

/// What a sparsity descriptor asks for.
#[derive(Clone, Copy)]
struct Selection {
    encoding: Encoding,
    by_magnitude: bool,
    smallest: bool,
}

impl Selection {
    fn decode(descriptor: u32, element_bits: u32) -> Option<Self> {
        let float = |magnitude_bits, largest| Encoding::Float { magnitude_bits, largest };
        let encoding = match (element_bits, descriptor >> 2) {
            (16, 0) => float(15, 0x7C00), // f16
            (16, 1) => float(15, 0x7F80), // bf16
            (8, 0) => Encoding::Integer(u8::TYPE),
            (8, 1) => Encoding::Integer(i8::TYPE),
            (8, 2) => float(7, 0x7C), // e5m2
            (8, 3) => float(7, 0x7E), // e4m3
            // e3m2 and e2m3 have no NaN. We take them to lie in the low six bits of a byte, where `cvt` puts them.
            (8, 4 | 5) => float(5, 0x1F),
            _ => return None,
        };
        Some(Self { encoding, by_magnitude: descriptor & 1 != 0, smallest: descriptor & 2 != 0 })
    }

    /// A number that is greater for an element that is preferred. A NaN is preferred to everything else.
    fn rank(self, element: u32) -> i128 {
        let order = match self.encoding {
            Encoding::Integer(integer) if self.by_magnitude => integer.value(element.into()).abs(),
            Encoding::Integer(integer) => integer.value(element.into()),
            Encoding::Float { magnitude_bits, largest } => {
                let magnitude = element % (1 << magnitude_bits);
                if magnitude > largest {
                    return i128::MAX;
                }
                // Complementing, unlike negating, puts -0 below +0.
                let negative = !self.by_magnitude && element >> magnitude_bits & 1 == 1;
                if negative { !i128::from(magnitude) } else { magnitude.into() }
            }
        };
        if self.smallest { -order } else { order }
    }
}

fn words(bits: u32) -> usize {
    bits.div_ceil(32) as usize
}

fn read(vector: &[u32], bits: u32, index: u32) -> u32 {
    let per_word = 32 / bits;
    Type::new(Sign::Unsigned, bits).element(vector[(index / per_word) as usize].into(), index % per_word) as u32
}

fn write(vector: &mut [u32], bits: u32, index: u32, value: u32) {
    let per_word = 32 / bits;
    let word = &mut vector[(index / per_word) as usize];
    *word = Type::new(Sign::Unsigned, bits).with_element(*word, index % per_word, value.into());
}
