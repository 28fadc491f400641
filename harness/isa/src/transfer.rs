//! Moving the bytes of a bulk copy.
//!
//! A copy reads its source and writes its destination at different times, so it passes through a *payload*: its
//! rows back to back, packed as in global memory.

use crate::{Assumption, Assumptions, Element, Fault, Reduction, Swizzle, Trap};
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

    /// The size of the payload, which is what a load counts on its barrier.
    pub fn bytes(&self) -> u32 {
        self.rows.len() as u32 * self.row_bytes
    }

    /// The bytes of shared memory that the box spans. A swizzle can reach anywhere in the last 128-byte line.
    pub fn footprint(&self) -> u32 {
        (self.rows.len() as u32 * self.pitch).next_multiple_of(if self.swizzle == Swizzle::None { 1 } else { 128 })
    }

    /// The global bytes touched, with the index of their row.
    pub fn spans(&self) -> impl Iterator<Item = (usize, Range<u64>)> + Clone {
        let Range { start, end } = self.inside;
        let span = move |row: u64| row.wrapping_add(start.into())..row.wrapping_add(end.into());
        self.rows.iter().enumerate().filter(move |_| start < end).filter_map(move |(i, row)| Some((i, span((*row)?))))
    }

    /// Whether two rows share a byte, which makes a store race with itself.
    pub fn overlaps_itself(&self) -> bool {
        let spans = self.spans().map(|(_, span)| span);
        if spans.clone().zip(spans.clone().skip(1)).all(|(a, b)| a.end <= b.start) {
            return false;
        }
        let mut sorted: Vec<_> = spans.collect();
        sorted.sort_unstable_by_key(|span| span.start);
        sorted.windows(2).any(|pair| pair[0].end > pair[1].start)
    }

    /// Where the in-bounds bytes of a row lie in the payload.
    fn inside_of(&self, row: usize) -> Range<usize> {
        let start = row * self.row_bytes as usize;
        start + self.inside.start as usize..start + self.inside.end as usize
    }

    pub fn read_global(
        &self,
        memory: &mut (impl GlobalMemory + ?Sized),
        payload: &mut Vec<u8>,
        assumed: &mut Assumptions,
    ) -> Result<(), Fault> {
        payload.clear();
        payload.resize(self.bytes() as usize, 0);
        if self.nan_fill && (self.inside.len() < self.row_bytes as usize || self.rows.contains(&None)) {
            assumed.insert(Assumption::FillNan);
            payload.as_chunks_mut().0.fill(0x7FF7_u16.to_le_bytes());
        }
        assumed.insert_if(self.element.is_ftz(), Assumption::FtzCopy);
        assumed.insert_if(self.element.is_padded(), Assumption::PaddedLoad);
        for (row, span) in self.spans() {
            let bytes = &mut payload[self.inside_of(row)];
            bytes.copy_from_slice(memory.bytes(span.start, bytes.len())?);
            if self.element.is_tf32() {
                for word in bytes.as_chunks_mut().0 {
                    *word = round_to_tf32(u32::from_le_bytes(*word), assumed).to_le_bytes();
                }
            }
        }
        Ok(())
    }

    /// Bit `j` of `byte_mask` lets byte `j` of every 16 through.
    pub fn write_global(
        &self,
        memory: &mut (impl GlobalMemory + ?Sized),
        payload: &[u8],
        reduction: Option<Reduction>,
        byte_mask: u16,
        assumed: &mut Assumptions,
    ) -> Result<(), Fault> {
        assumed.insert_if(reduction.is_none() && self.element.is_ftz(), Assumption::FtzCopy);
        assumed.insert_if(reduction.is_none() && self.element.is_tf32(), Assumption::Tf32Store);
        assumed.insert_if(self.element == Element::B6x16, Assumption::SixBitOrder);
        for (row, span) in self.spans() {
            let source = &payload[self.inside_of(row)];
            let destination = memory.bytes(span.start, source.len())?;
            match reduction {
                Some(reduction) => reduction.combine(self.element, destination, source, assumed),
                None if byte_mask == u16::MAX => destination.copy_from_slice(source),
                None => (0..source.len())
                    .filter(|j| byte_mask >> (j % 16) & 1 == 1)
                    .for_each(|j| destination[j] = source[j]),
            }
        }
        Ok(())
    }

    /// Calls `visit(shared address, payload range)` for each run of bytes that the swizzle keeps together.
    #[inline]
    pub fn for_each_piece(&self, base: u32, mut visit: impl FnMut(usize, Range<usize>)) {
        let (packed, unpacked) = match self.swizzle {
            _ if self.element.is_padded() => (2 * self.element.bits(), 16),
            Swizzle::None => return visit(base as usize, 0..self.bytes() as usize),
            Swizzle::B128Atom32Flip8 => (8, 8),
            _ => (16, 16),
        };
        let mut position = 0;
        for row in 0..self.rows.len() as u32 {
            for piece in 0..self.row_bytes / packed {
                let address = self.swizzle.apply(base + row * self.pitch + piece * unpacked);
                visit(address as usize, position..position + packed as usize);
                position += packed as usize;
            }
        }
    }

    /// `shared` starts at shared address 0 and holds the whole footprint.
    pub fn read_shared(&self, shared: &[u8], base: u32, payload: &mut Vec<u8>) {
        payload.resize(self.bytes() as usize, 0);
        self.for_each_piece(base, |address, piece| {
            let piece = &mut payload[piece];
            if self.element == Element::B6x16 {
                let packed = shared[address..][..16].iter().rfold(0, |bits, byte| bits << 6 | u128::from(byte & 0x3F));
                piece.copy_from_slice(&packed.to_le_bytes()[..12]);
            } else {
                copy_piece(piece, &shared[address..][..piece.len()]);
            }
        });
    }

    pub fn write_shared(&self, shared: &mut [u8], base: u32, payload: &[u8]) {
        self.for_each_piece(base, |address, piece| copy_piece(&mut shared[address..][..piece.len()], &payload[piece]));
    }
}

/// Most pieces are 16 bytes, which one move copies several times faster than a call to `memcpy`.
#[inline]
fn copy_piece(to: &mut [u8], from: &[u8]) {
    match (<&mut [u8; 16]>::try_from(&mut *to), <&[u8; 16]>::try_from(from)) {
        (Ok(to), Ok(from)) => *to = *from,
        _ => to.copy_from_slice(from),
    }
}

fn round_to_tf32(bits: u32, assumed: &mut Assumptions) -> u32 {
    if f32::from_bits(bits).is_nan() {
        assumed.insert(Assumption::Tf32Nan);
        return 0x7FFF_E000;
    }
    assumed.insert(Assumption::Tf32Load);
    (bits + 0xFFF + (bits >> 13 & 1)) & 0xFFFF_E000
}
