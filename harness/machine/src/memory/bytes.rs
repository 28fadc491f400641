//! Memory that starts out unwritten: a block's shared memory, or a thread's local memory.

use std::ops::Range;

#[derive(Debug, Default)]
pub struct Bytes {
    /// Indexed by address. It may be longer than what is accessible.
    pub data: Vec<u8>,
    /// A bit for each byte that holds a defined value.
    defined: Vec<u64>,
    accessible: Range<usize>,
}

impl Bytes {
    pub fn reset(&mut self, start: u32, end: u32) {
        self.accessible = start as usize..start as usize;
        self.set_end(end);
    }

    pub fn end(&self) -> u32 {
        self.accessible.end as u32
    }

    /// Moves the end of what is accessible. Bytes that this adds are undefined.
    pub fn set_end(&mut self, end: u32) {
        let old = std::mem::replace(&mut self.accessible.end, end as usize);
        if self.data.len() < end as usize {
            self.data.resize(end as usize, 0);
            self.defined.resize(self.data.len().div_ceil(64), 0);
        }
        self.set_defined(old..end as usize, false);
    }

    /// The indices of these bytes, if all are accessible.
    #[inline]
    pub fn range(&self, address: u32, length: usize) -> Option<Range<usize>> {
        let range = address as usize..(address as usize).checked_add(length)?;
        (self.accessible.start <= range.start && range.end <= self.accessible.end).then_some(range)
    }

    /// The words of `defined` that a range touches, and its bits in the first and in the last.
    #[inline]
    fn words(range: &Range<usize>) -> (usize, usize, u64, u64) {
        let last = range.end - 1;
        (range.start / 64, last / 64, u64::MAX << (range.start % 64), u64::MAX >> (63 - last % 64))
    }

    #[inline]
    pub fn set_defined(&mut self, range: Range<usize>, defined: bool) {
        if range.is_empty() {
            return;
        }
        let (first, last, head, tail) = Bytes::words(&range);
        let set = |word: &mut u64, bits: u64| *word = if defined { *word | bits } else { *word & !bits };
        if first == last {
            return set(&mut self.defined[first], head & tail);
        }
        set(&mut self.defined[first], head);
        self.defined[first + 1..last].fill(if defined { u64::MAX } else { 0 });
        set(&mut self.defined[last], tail);
    }

    #[inline]
    pub fn is_defined(&self, range: Range<usize>) -> bool {
        if range.is_empty() {
            return true;
        }
        let (first, last, head, tail) = Bytes::words(&range);
        if first == last {
            return !self.defined[first] & head & tail == 0;
        }
        let middle = self.defined[first + 1..last].iter().fold(u64::MAX, |all, word| all & word);
        !self.defined[first] & head | !middle | !self.defined[last] & tail == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_defined_exactly_if_each_of_its_bytes_is() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut range = |longest| {
            let start = rng.usize(..300);
            start..start + rng.usize(..longest)
        };
        for _ in 0..100 {
            let (mut memory, mut bytes) = (Bytes::default(), [false; 512]);
            memory.reset(0, 512);
            for (step, longest) in (2..200).step_by(9).enumerate() {
                let (changed, defined) = (range(longest), step % 4 != 0);
                bytes[changed.clone()].fill(defined);
                memory.set_defined(changed, defined);
                for read in [4, 16, 200].map(&mut range) {
                    assert_eq!(memory.is_defined(read.clone()), !bytes[read].contains(&false));
                }
            }
        }
    }
}
