//! Plain loads and stores.

use super::{
    Machine, Threads, lanes_of,
    memory::{as_shared, place},
};
use crate::program::{Address, Int, Output, Reg};
use nvconform_isa::{Fault, GlobalMemory, Trap};

/// Neighbouring lanes whose addresses are `stride` apart, so that one lookup and one check serve them all.
struct Stretch {
    first: usize,
    count: usize,
    place: u64,
    stride: usize,
}

impl Machine {
    /// The bytes at a place, after the checks of an access in the generic proxy.
    #[inline]
    pub(super) fn generic(
        &mut self,
        threads: Threads,
        place: u64,
        length: usize,
        write: bool,
    ) -> Result<&mut [u8], Fault> {
        let range = place..place.saturating_add(length as u64);
        self.check_in_flight(&range, write)?;
        if write {
            self.proxies.write(threads, range);
        }
        let Some((block, address)) = as_shared(place) else { return self.global.bytes(place, length) };
        let shared =
            self.shared.get_mut(block).ok_or(Fault::Trap(Trap::IllegalAddress, "a block outside the cluster"))?;
        let range = shared.range(address, length)?;
        if write {
            shared.mark_written(range.clone());
        } else {
            shared.check_written(range.clone())?;
        }
        Ok(&mut shared.bytes[range])
    }

    /// Takes the first stretch off `threads`: lanes at consecutive addresses, or for a load at one address.
    #[inline]
    fn stretch(&self, threads: &mut Threads, address: Address, size: usize, load: bool) -> Result<Stretch, Fault> {
        let bases = &self.warps[threads.warp].registers[address.base];
        let first = threads.lanes.trailing_zeros() as usize;
        let bases = &bases[first..first + (threads.lanes >> first).trailing_ones() as usize];
        let stride = if load && bases.get(1) == Some(&bases[0]) { 0 } else { size };
        let count =
            bases.iter().zip(0..).take_while(|&(&base, i)| base == bases[0].wrapping_add(i * stride as u64)).count();
        threads.lanes &= u32::MAX.unbounded_shl((first + count) as u32);
        let place = place(address.space, bases[0].wrapping_add(address.offset), threads.block);
        Trap::MisalignedAddress.raise_if(place & (size as u64 - 1) != 0, "a misaligned load or store")?;
        Ok(Stretch { first, count, place, stride })
    }

    pub(super) fn load(
        &mut self,
        mut threads: Threads,
        int: Int,
        outputs: &[Output],
        address: Address,
    ) -> Result<(), Fault> {
        let width = int.bits as usize / 8;
        let size = width * outputs.len();
        while threads.lanes != 0 {
            let Stretch { first, count, place, stride } = self.stretch(&mut threads, address, size, true)?;
            let mut registers = std::mem::take(&mut self.warps[threads.warp].registers);
            let bytes = self.generic(threads, place, (count - 1) * stride + size, false)?;
            for (i, output) in outputs.iter().enumerate() {
                let lanes = &mut registers[output.register][first..first + count];
                let value = |lane: usize| int.extend(read(&bytes[lane * stride + i * width..], width)) & output.mask;
                match stride {
                    0 => lanes.fill(value(0)),
                    _ => lanes.iter_mut().enumerate().for_each(|(lane, register)| *register = value(lane)),
                }
            }
            self.warps[threads.warp].registers = registers;
        }
        Ok(())
    }

    pub(super) fn store(
        &mut self,
        mut threads: Threads,
        int: Int,
        inputs: &[Reg],
        address: Address,
    ) -> Result<(), Fault> {
        let width = int.bits as usize / 8;
        let size = width * inputs.len();
        while threads.lanes != 0 {
            let before = threads.lanes;
            let Stretch { first, place, count, .. } = self.stretch(&mut threads, address, size, false)?;
            let writers = Threads { lanes: before & !threads.lanes, ..threads };
            let registers = std::mem::take(&mut self.warps[threads.warp].registers);
            let bytes = self.generic(writers, place, count * size, true)?;
            for (i, &input) in inputs.iter().enumerate() {
                for lane in lanes_of(writers.lanes) {
                    write(&mut bytes[(lane - first) * size + i * width..], width, registers[input][lane]);
                }
            }
            self.warps[threads.warp].registers = registers;
        }
        Ok(())
    }
}

// Each width has its own arm, so that none is a call to `memcpy`.
#[inline]
fn read(bytes: &[u8], width: usize) -> u64 {
    let mut word = [0; 8];
    match width {
        8 => word.copy_from_slice(&bytes[..8]),
        4 => word[..4].copy_from_slice(&bytes[..4]),
        2 => word[..2].copy_from_slice(&bytes[..2]),
        _ => word[0] = bytes[0],
    }
    u64::from_le_bytes(word)
}

#[inline]
fn write(bytes: &mut [u8], width: usize, value: u64) {
    let word = value.to_le_bytes();
    match width {
        8 => bytes[..8].copy_from_slice(&word),
        4 => bytes[..4].copy_from_slice(&word[..4]),
        2 => bytes[..2].copy_from_slice(&word[..2]),
        _ => bytes[0] = word[0],
    }
}
