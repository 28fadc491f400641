//! One block's tensor memory, and the instructions on it.

use super::{Machine, Threads, overlap};
use crate::program::{Action, Effect};
use nvconform_isa::{
    Assumption, Fault, Trap,
    tmem::{Allocations, COLUMNS, LANES, Shape},
};
use std::ops::Range;

/// A load or store that its warp has not waited for.
#[derive(Debug)]
struct Pending {
    warp: usize,
    store: bool,
    lanes: Range<u32>,
    columns: Range<u32>,
}

#[derive(Debug, Default)]
pub struct TensorMemory {
    allocations: Allocations,
    /// Column after column, up to the last one allocated. `None` is unwritten.
    cells: Vec<Option<u32>>,
    pending: Vec<Pending>,
}

impl TensorMemory {
    pub fn reset(&mut self) {
        self.allocations = Allocations::default();
        self.cells.clear();
        self.pending.clear();
    }

    pub fn check_exit(&self) -> Result<(), Fault> {
        self.allocations.check_exit()
    }

    fn begin(&mut self, access: Pending) -> Result<(), Fault> {
        Fault::undefined_if(!self.allocations.contains(&access.columns), "an access to unallocated tensor memory")?;
        let conflicts = |other: &Pending| {
            other.store != access.store
                && overlap(&other.lanes, &access.lanes)
                && overlap(&other.columns, &access.columns)
        };
        Fault::undefined_if(self.pending.iter().any(conflicts), "tensor memory is reused with no tcgen05.wait")?;
        match self.pending.last_mut() {
            Some(last)
                if (last.warp, last.store, &last.lanes, last.columns.end)
                    == (access.warp, access.store, &access.lanes, access.columns.start) =>
            {
                last.columns.end = access.columns.end
            }
            _ => self.pending.push(access),
        }
        Ok(())
    }
}

impl Machine {
    pub(super) fn tcgen05(&mut self, threads: Threads, effect: &Effect, values: &[u64]) -> Result<(), Fault> {
        Fault::undefined_if(threads.lanes != !0, "a tcgen05 instruction in a warp with exited threads")?;
        let paired = self.shared.len().is_multiple_of(2);
        let memory = &mut self.tensor_memory[threads.block];
        match effect.action {
            Action::Allocate { pair: true, .. }
            | Action::Free { pair: true, .. }
            | Action::Relinquish { pair: true }
                if !paired =>
            {
                return Err(Fault::Undefined("cta_group::2 in a block that has no peer"));
            }
            Action::Allocate { exclusive, .. } => {
                let columns = values[1] as u32;
                let start = memory.allocations.allocate(columns, exclusive, &mut self.reading)?;
                let cells = (start * LANES) as usize..((start + columns) * LANES) as usize;
                memory.cells.resize(memory.cells.len().max(cells.end), None);
                memory.cells[cells].fill(None);
                self.generic(threads, values[0], 4, true)?.copy_from_slice(&start.to_le_bytes());
            }
            Action::Free { exclusive, .. } => {
                let (start, columns) = (values[0] as u32, values[1] as u32);
                memory.allocations.free(start, columns, exclusive)?;
                let busy = memory.pending.iter().any(|access| overlap(&access.columns, &(start..start + columns)));
                Fault::undefined_if(busy, "tensor memory is freed with no tcgen05.wait")?;
            }
            Action::Relinquish { .. } => memory.allocations.relinquish(),
            Action::TensorWait { store } => {
                memory.pending.retain(|access| (access.warp, access.store) != (threads.warp, store))
            }
            Action::TensorStore { shape, repeat, pack } => {
                let cell = self.locate(threads, shape, repeat, pack, true, values)?;
                let kept_bits = if self.reading.takes_rival_if(pack, Assumption::TmemUnpack) { 0xFFFF_0000 } else { 0 };
                let cells = &mut self.tensor_memory[threads.block].cells;
                for (&register, q) in effect.data.iter().zip(0..) {
                    for (&value, t) in self.warps[threads.warp].registers[register].iter().zip(0..) {
                        let (at, value) = (cell(t, q), value as u32);
                        if pack {
                            for (at, half) in [(at, value & 0xFFFF), (at + LANES as usize, value >> 16)] {
                                cells[at] = Some(cells[at].unwrap_or(0) & kept_bits | half);
                            }
                        } else {
                            cells[at] = Some(value);
                        }
                    }
                }
            }
            Action::TensorLoad { shape, repeat, pack, reduction } => {
                let cell = self.locate(threads, shape, repeat, pack, false, values)?;
                let (cells, registers) =
                    (&self.tensor_memory[threads.block].cells, &mut self.warps[threads.warp].registers);
                let read = |at: usize| cells[at].ok_or(Fault::Undefined("a read of unwritten tensor memory"));
                let (data, result) = effect.data.split_at((shape.registers() * repeat) as usize);
                for (&register, q) in data.iter().zip(0..) {
                    for (value, t) in registers[register].iter_mut().zip(0..) {
                        let at = cell(t, q);
                        *value =
                            if pack { read(at)? & 0xFFFF | read(at + LANES as usize)? << 16 } else { read(at)? }.into();
                    }
                }
                if let (Some(reduction), &[result]) = (reduction, result) {
                    registers[result] = std::array::from_fn(|t| {
                        reduction
                            .fold(data.iter().map(|&register| registers[register][t] as u32), &mut self.reading)
                            .into()
                    });
                }
            }
            _ => unreachable!("no tensor-memory action"),
        }
        Ok(())
    }

    /// Checks an access, and returns the cell of each thread's register.
    fn locate(
        &mut self,
        threads: Threads,
        shape: Shape,
        repeat: u32,
        pack: bool,
        store: bool,
        values: &[u64],
    ) -> Result<impl Fn(u32, u32) -> usize + use<>, Fault> {
        let (address, split) = (values[0] as u32, values.get(1).map(|&split| split as u32));
        let lane = shape.first_lane((threads.warp % self.warps_per_block) as u32, address)?;
        let lanes = lane..lane + if shape == Shape::S32x32b { 32 } else { 16 };
        let (column, scale) = (address & 0xFFFF, 1 + u32::from(pack));
        let width = shape.columns() * repeat * scale;
        let doubled = self.reading.takes_rival_if(split.is_some(), Assumption::TmemSplit);
        let split = split.map(|split| if doubled { split.saturating_mul(scale) } else { split });
        Fault::undefined_if(split.is_some_and(|split| split >= COLUMNS), "a half-split offset past the last column")?;
        Fault::undefined_if(store && split.is_some_and(|split| split < width), "the halves of a store overlap")?;
        for start in [Some(0), split].into_iter().flatten().map(|offset| column + offset) {
            Trap::MisalignedAddress.raise_if(start % scale != 0, "a packed access at an odd column")?;
            let access = Pending { warp: threads.warp, store, lanes: lanes.clone(), columns: start..start + width };
            self.tensor_memory[threads.block].begin(access)?;
        }
        Ok(move |thread, register| {
            let (down, across) = shape.cell(thread, register);
            ((column + across * scale + thread / 16 * split.unwrap_or(0)) * LANES + lane + down) as usize
        })
    }
}
