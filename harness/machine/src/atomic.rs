//! `atom` and `red`.

use crate::{
    Data, Machine, MemoryAccess, Threads,
    memory::{Region, region_of},
    order::{Manner, Touch},
    request::StrongAccess,
};
use nvconform_isa::{Element, Fault, Reading, Reduction, Trap};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// Element by element. `F32Ftz` flushes subnormals in global memory only, as `atom.add.f32` does.
    Reduce(Reduction, Element),
    Exchange,
    CompareAndSwap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atomic {
    pub access: MemoryAccess,
    pub update: Update,
    /// False for `red`, whose read is no part of an acquire pattern.
    pub returns: bool,
}

impl Update {
    pub(crate) fn apply(self, memory: &mut [u8], operand: &[u8], expected: &[u8], is_global: bool) {
        match self {
            Update::Reduce(reduction, element) => {
                let element = if element == Element::F32Ftz && !is_global { Element::F32 } else { element };
                // The assumptions are about reductions by copies. For these instructions the ISA is explicit.
                reduction.combine(element, memory, operand, &mut Reading::default());
            }
            Update::CompareAndSwap if memory != expected => {}
            Update::Exchange | Update::CompareAndSwap => memory.copy_from_slice(operand),
        }
    }
}

impl Machine {
    /// Lane after lane, updates memory with `data` and leaves there what memory held. `expected` is for a swap.
    pub fn atomic(
        &mut self,
        threads: Threads,
        atomic: &Atomic,
        addresses: &[u64; 32],
        data: &mut Data,
        expected: &Data,
    ) -> Result<(), Fault> {
        let MemoryAccess { space, size, strength } = atomic.access;
        let ordering = strength.ordering().expect("an atomic is a strong access");
        for thread in self.in_some_order(threads) {
            let own = thread.first_lane() * size..(thread.first_lane() + 1) * size;
            let place = self.place(space, addresses[thread.first_lane()], thread.block);
            (self.focus.threads, self.focus.place) = (thread, Some(place));
            let is_global = region_of(place) == Region::Global;
            Trap::MisalignedAddress.raise_if(!place.is_multiple_of(size as u64), "a misaligned atomic")?;
            Trap::IllegalAddress
                .raise_if(matches!(region_of(place), Region::Local(_)), "an atomic on a thread's local memory")?;
            self.global.require_defined(place..place + size as u64)?;
            let mut old = [0; 16];
            old[..size].copy_from_slice(self.find(thread, place, size)?.defined()?);
            let fails = atomic.update == Update::CompareAndSwap && old[..size] != expected.bytes[own.clone()];

            // What the atomic acquires is ordered before its own write.
            if atomic.returns {
                self.observe(thread, place, ordering);
            }
            let stamp = self.stamp(thread, Manner { scope: Some(ordering.scope), ..Manner::default() });
            let mut found =
                self.checked(thread, (place, size), stamp, if fails { Touch::Read } else { Touch::Write })?;
            let memory = found.overwrite()?;
            atomic.update.apply(memory, &data.bytes[own.clone()], &expected.bytes[own.clone()], is_global);
            if *memory != old[..size] {
                self.pace.progress += 1;
            } else if atomic.returns {
                self.note_poll();
            }
            if !fails {
                self.publish(thread, place, ordering, true);
            }
            data.bytes[own].copy_from_slice(&old[..size]);
            self.note_strong(thread, StrongAccess { place, size, writes: true, strength });
        }
        data.undefined_lanes = 0;
        Ok(())
    }
}
