//! Between registers and the machine's loads, stores and atomics.

use super::{
    Step,
    registers::Registers,
    undefined::{Origin, Undefined, Use},
};
use crate::{
    lane::{Input, Lane, Output, Row, Target},
    program::{Address, AtomicOp, Instruction, Load, Store},
    syntax::Type,
};
use multiversion::multiversion;
use nvconform_isa::Fault;
use nvconform_machine::{Data, MemoryAccess, Threads, lanes_of, memory::Space};

#[multiversion(targets("x86_64+avx2"))]
fn compute_addresses(rows: &[Row], address: Address, addresses: &mut [u64; 32]) {
    for (index, own) in addresses.iter_mut().enumerate() {
        *own = Lane { rows, index }.u64(address.base).wrapping_add(address.offset);
    }
}

/// Calls a generic function with the size of a lane's data as a constant, so that its loop has a fixed stride.
macro_rules! with_size {
    ($size:expr, $function:ident($($argument:expr),*)) => {
        match $size {
            1 => $function::<1>($($argument),*),
            2 => $function::<2>($($argument),*),
            4 => $function::<4>($($argument),*),
            8 => $function::<8>($($argument),*),
            16 => $function::<16>($($argument),*),
            _ => $function::<32>($($argument),*),
        }
    };
}

/// The `width` bytes at `offset` in each lane's data, which lie within one word.
#[inline(always)]
fn column<const SIZE: usize>(data: &Data, offset: usize, width: usize) -> [u32; 32] {
    let (lanes, start, unused) = (data.bytes.as_chunks::<SIZE>().0, offset % SIZE / 4 * 4, 32 - 8 * width);
    // A plain loop is inlined into its caller, and so gets that one's vector instructions.
    let mut row = [0; 32];
    for lane in 0..32 {
        let mut word = [0; 4];
        word[..SIZE.min(4)].copy_from_slice(&lanes[lane][start..][..SIZE.min(4)]);
        row[lane] = u32::from_le_bytes(word) >> (offset % 4 * 8) << unused >> unused;
    }
    row
}

#[inline(always)]
fn set_column<const SIZE: usize>(data: &mut Data, offset: usize, width: usize, row: &[u32; 32]) {
    let lanes = data.bytes.as_chunks_mut::<SIZE>().0.iter_mut().zip(row);
    match width {
        4 if SIZE >= 4 => {
            lanes.for_each(|(bytes, word)| bytes[offset % SIZE / 4 * 4..][..4].copy_from_slice(&word.to_le_bytes()))
        }
        2 if SIZE >= 2 => lanes
            .for_each(|(bytes, word)| bytes[offset % SIZE / 2 * 2..][..2].copy_from_slice(&word.to_le_bytes()[..2])),
        _ => lanes.for_each(|(bytes, word)| bytes[offset % SIZE] = *word as u8),
    }
}

/// The bits of a word whose bytes are set in the low four bits of a mask.
pub fn bits_of_bytes(mask: u32) -> u32 {
    lanes_of(mask & 0xF).fold(0, |bits, byte| bits | 0xFF << (8 * byte))
}

/// Puts loaded values into registers, extending them to each register's width.
#[multiversion(targets("x86_64+avx2"))]
fn scatter(registers: &mut Registers, data: &Data, (ty, outputs): (Type, &[Output]), lanes: u32, line: u32) {
    let (bytes, width) = (ty.bytes() as usize, ty.bytes().min(4) as usize);
    let (size, unused) = (bytes * outputs.len(), 32 - 8 * width);
    if let ([output @ Output { bits: 32, .. }], 4, 0) = (outputs, size, data.undefined_lanes) {
        let (target, words) = (Target { slot: output.slot, mask: u32::MAX }, data.bytes.as_chunks().0);
        return registers.write(target, lanes, |lane| u32::from_le_bytes(words[lane]));
    }
    for (output, start) in outputs.iter().zip((0..).step_by(bytes)) {
        let mut row = [0; 32];
        for (target, offset) in output.targets().zip((start..).step_by(4)) {
            let is_loaded = offset < start + bytes;
            let extend = |word: u32| match (is_loaded, ty.is_signed) {
                (true, true) => ((word << unused) as i32 >> unused) as u32,
                (true, false) => word,
                (false, true) => (word as i32 >> 31) as u32,
                (false, false) => 0,
            };
            if is_loaded {
                row = with_size!(size, column(data, offset, width));
            }
            if ty.is_signed && unused > 0 || !is_loaded {
                row = row.map(extend);
            }
            registers.write(target, lanes, |lane| row[lane]);
            for lane in lanes_of(data.undefined_lanes & lanes) {
                let own = data.undefined[lane] >> offset.min(start + bytes - width) & ((1 << width) - 1);
                let origin = match data.source {
                    Space::Shared => Origin::Shared,
                    Space::Global => Origin::Global,
                    _ => Origin::Local,
                };
                registers.set_undefined(
                    target,
                    lane,
                    Undefined { bits: extend(bits_of_bytes(own)), origin, line: Some(line) },
                );
            }
        }
    }
}

/// Puts the low bytes of registers into the data of a store.
#[multiversion(targets("x86_64+avx2"))]
fn gather(registers: &Registers, data: &mut Data, (ty, inputs): (Type, &[Option<Input>]), lanes: u32) {
    let (bytes, width) = (ty.bytes() as usize, ty.bytes().min(4) as usize);
    data.undefined_lanes = 0;
    for (input, start) in inputs.iter().zip((0..).step_by(bytes)) {
        for (slot, offset) in input.iter().flat_map(|input| input.slots()).zip((start..start + bytes).step_by(4)) {
            with_size!(bytes * inputs.len(), set_column(data, offset, width, registers.row(slot)));
            for lane in lanes_of(registers.undefined_among(&[slot]) & lanes) {
                let bits = registers.undefined_in(slot, lane).map_or(0, |undefined| undefined.bits).to_le_bytes();
                let own = (0..width).fold(0, |own, byte| own | u32::from(bits[byte] != 0) << (offset + byte));
                data.undefined[lane] =
                    own | if data.undefined_lanes >> lane & 1 == 1 { data.undefined[lane] } else { 0 };
                data.undefined_lanes |= u32::from(own != 0) << lane;
            }
        }
    }
}

impl Step<'_> {
    #[inline]
    fn prepare(&mut self, instruction: &Instruction, address: Address, threads: Threads) -> Result<(), Fault> {
        compute_addresses(self.registers.rows(), address, &mut self.buffers.addresses);
        self.require_defined(&instruction.reads, threads.lanes, Use::Operand)
    }

    pub(super) fn load(&mut self, instruction: &Instruction, load: &Load, threads: Threads) -> Result<(), Fault> {
        self.prepare(instruction, load.address, threads)?;
        self.machine.load(threads, &load.access, &self.buffers.addresses, &mut self.buffers.data)?;
        scatter(self.registers, &self.buffers.data, (load.ty, &load.outputs), threads.lanes, instruction.line);
        Ok(())
    }

    pub(super) fn store(&mut self, instruction: &Instruction, store: &Store, threads: Threads) -> Result<(), Fault> {
        self.prepare(instruction, store.address, threads)?;
        if !store.inputs.contains(&None) {
            return self.store_values(&store.access, (store.ty, &store.inputs), threads);
        }
        // The gaps must keep their bytes, so each value is a store of its own.
        let access = MemoryAccess { size: store.ty.bytes() as usize, ..store.access };
        for input in &store.inputs {
            if input.is_some() {
                self.store_values(&access, (store.ty, &[*input]), threads)?;
            }
            self.buffers.addresses.iter_mut().for_each(|address| *address = address.wrapping_add(access.size as u64));
        }
        Ok(())
    }

    #[inline]
    fn store_values(
        &mut self,
        access: &MemoryAccess,
        values: (Type, &[Option<Input>]),
        threads: Threads,
    ) -> Result<(), Fault> {
        gather(self.registers, &mut self.buffers.data, values, threads.lanes);
        match self.machine.store(threads, access, &self.buffers.addresses, &self.buffers.data)? {
            0 => Ok(()),
            refused => {
                let slots: Vec<_> = values.1.iter().flatten().flat_map(|input| input.slots()).collect();
                Err(self.undefined_use(&slots, refused.trailing_zeros() as usize, Use::Stored))
            }
        }
    }

    pub(super) fn atomic(&mut self, instruction: &Instruction, op: &AtomicOp, threads: Threads) -> Result<(), Fault> {
        self.prepare(instruction, op.address, threads)?;
        let super::Buffers { addresses, data, expected, .. } = &mut *self.buffers;
        gather(self.registers, data, (op.ty, &op.inputs), threads.lanes);
        gather(self.registers, expected, (op.ty, &[op.expected]), threads.lanes);
        self.machine.atomic(threads, &op.atomic, addresses, data, expected)?;
        scatter(self.registers, data, (op.ty, &op.outputs), threads.lanes, instruction.line);
        Ok(())
    }
}
