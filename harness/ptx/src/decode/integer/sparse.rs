//! `spcompress` and `spdecompress` (ISA 9.7.10).

use super::Decoder;
use crate::{
    Looseness,
    lane::{Input, Lane, Output},
    program::Op,
};
use nvconform_numerics::integer::{
    Computed,
    sparse::{Shape, spcompress, spdecompress},
};
use std::{collections::BTreeSet, sync::Arc};

/// The most registers that a dense vector may have. Neither instruction writes more than this.
const MAX_DENSE_WORDS: usize = 128;

/// The most registers that the three vectors of one instruction may have together.
const MAX_TOTAL_WORDS: usize = 253;

const REPEATS: [(&str, u32); 7] = [("x1", 1), ("x2", 2), ("x4", 4), ("x8", 8), ("x16", 16), ("x32", 32), ("x64", 64)];

/// How many elements are kept, and out of how many.
const FACTORS: [(&str, (u32, u32)); 9] = [
    ("sp::1:2", (1, 2)),
    ("sp::1:4", (1, 4)),
    ("sp::1:8", (1, 8)),
    ("sp::1:16", (1, 16)),
    ("sp::2:4", (2, 4)),
    ("sp::2:8", (2, 8)),
    ("sp::2:16", (2, 16)),
    ("sp::4:8", (4, 8)),
    ("sp::4:16", (4, 16)),
];

/// What an instruction computes in one lane: the words of its outputs in order.
type VectorFunction = Arc<dyn Fn(Lane) -> Computed<Vec<u32>> + Send + Sync>;

fn words(lane: Lane, vector: &[Input]) -> Vec<u32> {
    vector.iter().map(|&input| lane.u32(input)).collect()
}

impl Decoder<'_, '_, '_, '_> {
    /// The shape that the qualifiers give if `.num` counts groups.
    fn sparse_shape(&mut self) -> Option<Shape> {
        let (kept, group_size) = self.choose(&FACTORS)?;
        let element_bits = self.choose(&[("b8", 8), ("b16", 16)])?;
        let index_bits = self.choose(&[("b2", 2), ("b4", 4)])?;
        Some(Shape { element_bits, index_bits, kept, group_size, groups: self.choose(&REPEATS)? })
    }

    pub(super) fn spcompress(&mut self) -> Option<Op> {
        let mut shape = self.sparse_shape().filter(|shape| (shape.kept, shape.group_size) == (2, 4))?;
        // Here `.num` counts the words of the compressed vector, and a word holds what is kept of one or two groups.
        shape.groups *= 32 / (shape.kept * shape.element_bits);
        let outputs = [self.outputs(shape.metadata_words(), 32)?, self.outputs(shape.compressed_words(), 32)?].concat();
        let (dense, descriptor) = (self.inputs(shape.dense_words(), 32)?, self.input(32)?);
        let inputs = dense.clone();
        let compress = move |lane: Lane| match spcompress(shape, &words(lane, &dense), lane.u32(descriptor)) {
            Some(Computed { value, unspecified }) => {
                Computed { value: [value.metadata, value.elements].concat(), unspecified }
            }
            // The ISA promises a "runtime error" for a bad descriptor, without saying what becomes of the kernel.
            None => Computed { value: Vec::new(), unspecified: true },
        };
        self.compute_vectors(&outputs, &inputs, Arc::new(compress))
    }

    pub(super) fn spdecompress(&mut self) -> Option<Op> {
        let shape = self.sparse_shape().filter(|shape| {
            shape.kept * shape.element_bits <= 32
                && shape.group_size <= 1 << shape.index_bits
                && shape.groups * shape.group_size * shape.element_bits >= 32
                && shape.dense_words() <= MAX_DENSE_WORDS
                && shape.dense_words() + shape.metadata_words() + shape.compressed_words() <= MAX_TOTAL_WORDS
        })?;
        let dense = self.outputs(shape.dense_words(), 32)?;
        let (metadata, elements) =
            (self.inputs(shape.metadata_words(), 32)?, self.inputs(shape.compressed_words(), 32)?);
        let inputs = [&metadata[..], &elements].concat();
        let decompress = move |lane: Lane| spdecompress(shape, &words(lane, &metadata), &words(lane, &elements));
        self.compute_vectors(&dense, &inputs, Arc::new(decompress))
    }

    /// An instruction on vectors of registers. Outputs for which the function has no word become zero.
    fn compute_vectors(&mut self, outputs: &[Output], inputs: &[Input], function: VectorFunction) -> Option<Op> {
        let slots = outputs.iter().map(|output| output.slot).chain(inputs.iter().map(|input| input.low));
        // The ISA leaves the behaviour undefined if a register occurs twice among the vectors.
        if slots.collect::<BTreeSet<_>>().len() < outputs.len() + inputs.len() {
            self.mark(Looseness::Unspecified);
        } else {
            let function = Arc::clone(&function);
            self.mark_unspecified_if(move |lane| function(lane).unspecified);
        }
        self.compute(outputs, move |lane| {
            let (result, mut padded) = (function(lane).value, [0; MAX_DENSE_WORDS]);
            padded[..result.len()].copy_from_slice(&result);
            padded
        })
    }
}
