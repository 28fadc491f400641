//! Moving the bytes of a bulk copy.
//!
//! A copy goes row by row. A row is packed in global memory, and lies in shared memory as pieces that the swizzle and
//! the element's padding keep apart.

use crate::{Assumption, Element, Fault, Reading, Reduction, Swizzle, Trap};
use nvconform_numerics::float::{Format, OUT_OF_BOUNDS_NAN, host};
use std::ops::Range;

pub trait GlobalMemory {
    fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8], Fault>;
}

/// A slice is a memory that starts at address 0.
impl GlobalMemory for [u8] {
    fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8], Fault> {
        let tail = self.get_mut(address as usize..).and_then(|tail| tail.get_mut(..length));
        tail.ok_or(Fault::Trap(Trap::IllegalAddress, "an access outside every buffer"))
    }
}

/// The geometry of one copy between global and shared memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The global address of each row's first byte; `None` for a row out of bounds.
    pub rows: Vec<Option<u64>>,
    pub row_bytes: u32,
    /// The bytes of a row that are in bounds.
    pub inside: Range<u32>,
    /// The distance between rows in shared memory.
    pub pitch: u32,
    pub swizzle: Swizzle,
    pub element: Element,
    pub nan_fill: bool,
}

impl Transfer {
    pub(crate) fn empty(element: Element) -> Transfer {
        let swizzle = Swizzle::None;
        Transfer { rows: Vec::new(), row_bytes: 0, inside: 0..0, pitch: 0, swizzle, element, nan_fill: false }
    }

    /// A non-tensor copy.
    pub fn contiguous(address: u64, bytes: u32, element: Element) -> Transfer {
        Transfer { rows: vec![Some(address)], row_bytes: bytes, inside: 0..bytes, pitch: bytes, ..Self::empty(element) }
    }

    /// The size of all rows, which is what a load counts on its barrier.
    pub fn bytes(&self) -> u32 {
        self.rows.len() as u32 * self.row_bytes
    }

    /// The bytes of shared memory that the box spans. A swizzle can reach anywhere in the last 128-byte line.
    pub fn footprint(&self) -> u32 {
        (self.rows.len() as u32 * self.pitch).next_multiple_of(if self.swizzle == Swizzle::None { 1 } else { 128 })
    }

    /// The global bytes touched, with the index of their row.
    pub fn spans(&self) -> impl Iterator<Item = (usize, Range<u64>)> {
        let Range { start, end } = self.inside;
        let span = move |row: u64| row.wrapping_add(start.into())..row.wrapping_add(end.into());
        self.rows.iter().enumerate().filter(move |_| start < end).filter_map(move |(i, row)| Some((i, span((*row)?))))
    }

    /// Whether two rows share a byte, which makes a store race with itself.
    pub fn overlaps_itself(&self) -> bool {
        let spans = || self.spans().map(|(_, span)| span);
        if spans().try_fold(0, |end, span| (end <= span.start).then_some(span.end)).is_some() {
            return false;
        }
        let mut sorted: Vec<_> = spans().collect();
        sorted.sort_unstable_by_key(|span| span.start);
        sorted.windows(2).any(|pair| pair[0].end > pair[1].start)
    }

    fn inside(&self) -> Range<usize> {
        self.inside.start as usize..self.inside.end as usize
    }

    /// The shared address at which a row starts, before the swizzle.
    fn row_start(&self, base: u32, row: usize) -> u32 {
        base + row as u32 * self.pitch
    }

    /// `shared` starts at shared address 0 and holds the whole footprint.
    pub fn load(
        &self,
        memory: &mut (impl GlobalMemory + ?Sized),
        shared: &mut [u8],
        base: u32,
        reading: &mut Reading,
    ) -> Result<(), Fault> {
        let flush = reading.takes_rival_if(self.element.is_ftz(), Assumption::FtzCopy);
        reading.assumed.insert_if(self.element.is_padded(), Assumption::PaddedLoad);
        let (inside, mut patched) = (self.inside(), Vec::new());
        let as_it_is = inside.len() == self.row_bytes as usize && !self.element.is_tf32() && !flush;
        for (index, row) in self.rows.iter().enumerate() {
            let found = row.filter(|_| !inside.is_empty()).map(|row| row.wrapping_add(inside.start as u64));
            let row = match found.map(|address| memory.bytes(address, inside.len())).transpose()? {
                Some(found) if as_it_is => found,
                found => self.patch(found.as_deref(), &mut patched, reading),
            };
            if flush {
                change_words(row, flushed);
            }
            self.scatter(row, shared, self.row_start(base, index));
        }
        Ok(())
    }

    /// A row as a load delivers it: what was `found` in bounds, rounded if it is tf32, and the fill around it.
    fn patch<'a>(&self, found: Option<&[u8]>, row: &'a mut Vec<u8>, reading: &mut Reading) -> &'a mut [u8] {
        row.clear();
        row.resize(self.row_bytes as usize, 0);
        if self.nan_fill && found.is_none_or(|found| found.len() < row.len()) {
            row.as_chunks_mut().0.fill(OUT_OF_BOUNDS_NAN.to_le_bytes());
            if reading.takes_rival(Assumption::FillNan) {
                let (nan, size) =
                    ((self.element.sign_bit() - 1).to_le_bytes(), self.element.bits().div_ceil(8) as usize);
                row.chunks_exact_mut(size).for_each(|element| element.copy_from_slice(&nan[..size]));
            }
        }
        if let Some(found) = found {
            row[self.inside()].copy_from_slice(found);
            if self.element.is_tf32() {
                change_words(&mut row[self.inside()], |word| loaded_as_tf32(word, reading));
            }
        }
        row
    }

    /// `shared` is as for a load. Bit `j` of `byte_mask` lets byte `j` of every 16 through.
    pub fn store(
        &self,
        (shared, base): (&[u8], u32),
        memory: &mut (impl GlobalMemory + ?Sized),
        reduction: Option<Reduction>,
        byte_mask: u16,
        reading: &mut Reading,
    ) -> Result<(), Fault> {
        let flush = reading.takes_rival_if(reduction.is_none() && self.element.is_ftz(), Assumption::FtzCopy);
        let round = reading.takes_rival_if(reduction.is_none() && self.element.is_tf32(), Assumption::Tf32Store);
        let big_endian = reading.takes_rival_if(self.element == Element::B6x16, Assumption::SixBitOrder);
        let as_it_is = self.inside.len() == self.row_bytes as usize && reduction.is_none() && byte_mask == u16::MAX;
        let mut row = vec![0; if as_it_is { 0 } else { self.row_bytes as usize }];
        for (index, span) in self.spans() {
            let destination = memory.bytes(span.start, self.inside.len())?;
            self.gather(shared, self.row_start(base, index), if as_it_is { destination } else { &mut row });
            match reduction {
                _ if as_it_is => {}
                Some(reduction) => reduction.combine(self.element, destination, &row[self.inside()], reading),
                None => (destination.iter_mut().zip(&row[self.inside()]).enumerate())
                    .filter(|(j, _)| byte_mask >> (j % 16) & 1 == 1)
                    .for_each(|(_, (to, from))| *to = *from),
            }
            match () {
                _ if flush => change_words(destination, flushed),
                _ if round => change_words(destination, round_to_tf32),
                _ if big_endian => destination.chunks_mut(12).for_each(<[u8]>::reverse),
                _ => {}
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn scatter(&self, row: &[u8], shared: &mut [u8], start: u32) {
        match self.piece_bytes() {
            None => shared[start as usize..][..row.len()].copy_from_slice(row),
            Some((16, _)) => {
                let shared = shared.as_chunks_mut::<16>().0;
                row.as_chunks().0.iter().zip(self.pieces(start, 16)).for_each(|(piece, at)| shared[at / 16] = *piece);
            }
            Some((packed, step)) => (row.chunks_exact(packed).zip(self.pieces(start, step)))
                .for_each(|(piece, at)| shared[at..][..packed].copy_from_slice(piece)),
        }
    }

    #[inline(always)]
    fn gather(&self, shared: &[u8], start: u32, row: &mut [u8]) {
        match self.piece_bytes() {
            None => row.copy_from_slice(&shared[start as usize..][..row.len()]),
            Some((16, _)) => {
                let shared = shared.as_chunks::<16>().0;
                row.as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(self.pieces(start, 16))
                    .for_each(|(piece, at)| *piece = shared[at / 16]);
            }
            Some((packed, step)) => {
                for (piece, at) in row.chunks_exact_mut(packed).zip(self.pieces(start, step)) {
                    let six_bits = |bits, byte: &u8| bits << 6 | u128::from(byte & 0x3F);
                    match self.element {
                        Element::B6x16 => {
                            piece.copy_from_slice(&shared[at..][..16].iter().rfold(0u128, six_bits).to_le_bytes()[..12])
                        }
                        _ => piece.copy_from_slice(&shared[at..][..packed]),
                    }
                }
            }
        }
    }

    /// The bytes of a piece, and the room that it takes in shared memory; `None` if a row is one piece.
    /// Most are 16 bytes, which one move copies several times faster than a call to `memcpy`.
    fn piece_bytes(&self) -> Option<(usize, u32)> {
        match self.swizzle {
            _ if self.element.is_padded() => Some((2 * self.element.bits() as usize, 16)),
            Swizzle::None => None,
            Swizzle::B128Atom32Flip8 => Some((8, 8)),
            _ => Some((16, 16)),
        }
    }

    /// The shared addresses of the pieces from `start` on.
    #[inline(always)]
    fn pieces(&self, start: u32, step: u32) -> impl Iterator<Item = usize> {
        let swizzle = self.swizzle.mapping();
        (0..u32::MAX).map(move |piece| swizzle(start + piece * step) as usize)
    }

    /// Calls `visit` with each run of shared bytes that the copy reads or writes.
    pub fn for_each_piece(&self, base: u32, mut visit: impl FnMut(Range<usize>)) {
        // Without holes, a swizzle only permutes the box.
        let Some((packed, step)) = self.piece_bytes().filter(|_| self.bytes() != self.footprint()) else {
            return visit(base as usize..(base + self.bytes()) as usize);
        };
        for row in 0..self.rows.len() {
            let pieces = self.pieces(self.row_start(base, row), step).take(self.row_bytes as usize / packed);
            pieces.for_each(|at| visit(at..at + packed));
        }
    }
}

fn change_words(bytes: &mut [u8], mut change: impl FnMut(u32) -> u32) {
    bytes.as_chunks_mut().0.iter_mut().for_each(|word| *word = change(u32::from_le_bytes(*word)).to_le_bytes());
}

fn flushed(bits: u32) -> u32 {
    Format::F32.read(bits.into(), true) as u32
}

/// To nearest, ties to even. A NaN keeps its bits.
#[inline]
pub(crate) fn round_to_tf32(bits: u32) -> u32 {
    if Format::F32.is_nan(bits.into()) { bits } else { host::shorten(Format::Tf32, bits) }
}

fn loaded_as_tf32(bits: u32, reading: &mut Reading) -> u32 {
    let is_nan = Format::F32.is_nan(bits.into());
    let as_it_is = reading.takes_rival(if is_nan { Assumption::Tf32Nan } else { Assumption::Tf32Load });
    if as_it_is { bits } else { host::shorten(Format::Tf32, bits) }
}
