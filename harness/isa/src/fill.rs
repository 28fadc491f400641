//! Memory contents from a seed.
//!
//! Recordings store the seed and not the bytes, so what a pattern generates must never change. That is why the
//! generator is written out here and is no library's.

use crate::{Element, named};
use serde::{Deserialize, Serialize};

named! {
    pub enum Pattern {
        /// 32-bit words that count up from the seed.
        Counting = "counting",
        Random = "random",
        /// Values from 0 to 7, on which `inc` and `dec` wrap.
        Small = "small",
        /// Zeros, extremes, subnormals, infinities and NaNs, mixed with random values.
        Edges = "edges",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fill {
    pub pattern: Pattern,
    pub element: Element,
    pub seed: u32,
}

/// The `index`th number of a stream, by one folded multiplication.
#[inline]
fn random(seed: u32, index: u64) -> u64 {
    let state = (u64::from(seed) << 32).wrapping_add(index).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let product = u128::from(state) * u128::from(state ^ 0xD6E8_FEB8_6659_FD93);
    (product >> 64) as u64 ^ product as u64
}

impl Fill {
    /// Writes the contents that start `offset` bytes into the buffer. Both ends are multiples of 8.
    pub fn write(self, offset: u64, bytes: &mut [u8]) {
        let words = bytes.as_chunks_mut::<8>().0.iter_mut().zip(offset / 8..);
        let bits = self.element.bits().max(16);
        let lanes = u64::MAX / (u64::MAX >> (64 - bits));
        match self.pattern {
            Pattern::Counting => words.for_each(|(word, i)| {
                let low = self.seed.wrapping_add((2 * i) as u32);
                *word = (u64::from(low.wrapping_add(1)) << 32 | u64::from(low)).to_le_bytes();
            }),
            Pattern::Random => words.for_each(|(word, i)| *word = random(self.seed, i).to_le_bytes()),
            Pattern::Small => words.for_each(|(word, i)| *word = (random(self.seed, i) & (7 * lanes)).to_le_bytes()),
            Pattern::Edges => {
                let (sign, infinity) = (1 << (bits - 1), self.element.format().infinity());
                let normal = infinity & infinity.wrapping_neg();
                let one = infinity >> 1 & infinity;
                let edges = [0, 1, normal - 1, normal, normal + 1, one, infinity - 1, infinity, infinity + 1, sign - 1];
                words.for_each(|(word, i)| {
                    let noise = random(self.seed, i);
                    let value = (0..64).step_by(bits as usize).fold(0, |value, shift| {
                        let lane = noise >> shift & u64::MAX >> (64 - bits);
                        value | edges.get(lane as usize >> 4 & 15).map_or(lane, |edge| edge | lane & sign) << shift
                    });
                    *word = value.to_le_bytes();
                });
            }
        }
    }
}
