//! One block's tensor memory, and the instructions on it.

use crate::{
    Machine, Threads,
    memory::overlap,
    order::Touch,
    perform::Outcome,
    request::{TensorMemoryAccess, TensorMemoryRequest},
    warp::Wait,
};
use nvconform_isa::{
    Assumption, Fault, Trap,
    tmem::{Allocations, COLUMNS, LANES, LoadReduction, Shape},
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
    pub(crate) fn tensor_memory(
        &mut self,
        threads: Threads,
        request: TensorMemoryRequest,
        registers: &mut [[u32; 32]],
    ) -> Result<Outcome, Fault> {
        Fault::undefined_if(threads.lanes != !0, "a tcgen05 instruction in a warp with exited threads")?;
        self.pace.progress += 1;
        let memory = &mut self.blocks[threads.block].tensor_memory;
        match request {
            TensorMemoryRequest::Allocate { pair: true, .. }
            | TensorMemoryRequest::Free { pair: true, .. }
            | TensorMemoryRequest::Relinquish { pair: true }
                if !self.cluster_blocks.is_multiple_of(2) =>
            {
                return Err(Fault::Undefined("cta_group::2 in a block that has no peer"));
            }
            TensorMemoryRequest::Allocate { destination, columns, exclusive, .. } => {
                let Some(start) = memory.allocations.allocate(columns, exclusive, &mut self.reading)? else {
                    self.block(threads, Wait::Columns);
                    return Ok(Outcome::Postponed);
                };
                let cells = (start * LANES) as usize..((start + columns) * LANES) as usize;
                memory.cells.resize(memory.cells.len().max(cells.end), None);
                memory.cells[cells].fill(None);
                // The warp writes the address as one, so each of its lanes may read it.
                self.synchronise_lanes(threads);
                self.plain(threads, (destination, 4), Touch::Write)?.overwrite()?.copy_from_slice(&start.to_le_bytes());
                self.synchronise_lanes(threads);
            }
            TensorMemoryRequest::Free { address, columns, exclusive, .. } => {
                memory.allocations.free(address, columns, exclusive)?;
                let busy = memory.pending.iter().any(|access| overlap(&access.columns, &(address..address + columns)));
                Fault::undefined_if(busy, "tensor memory is freed with no tcgen05.wait")?;
                let warps = self.warps_in(threads.block..threads.block + 1);
                self.warps[warps].iter_mut().for_each(|warp| warp.wake(Wait::Columns, false));
            }
            TensorMemoryRequest::Relinquish { .. } => memory.allocations.relinquish(),
            TensorMemoryRequest::Wait { store } => {
                memory.pending.retain(|access| (access.warp, access.store) != (threads.warp, store))
            }
            TensorMemoryRequest::Store(access) => self.store_cells(threads, access, registers)?,
            TensorMemoryRequest::Load(access, reduction) => self.load_cells(threads, access, reduction, registers)?,
        }
        Ok(Outcome::Done)
    }

    fn store_cells(&mut self, threads: Threads, access: TensorMemoryAccess, data: &[[u32; 32]]) -> Result<(), Fault> {
        let cell = self.locate(threads, access, true)?;
        let kept_bits = if self.reading.takes_rival_if(access.pack, Assumption::TmemUnpack) { 0xFFFF_0000 } else { 0 };
        let cells = &mut self.blocks[threads.block].tensor_memory.cells;
        for (register, q) in data.iter().zip(0..) {
            for (&value, t) in register.iter().zip(0..) {
                let at = cell(t, q);
                if access.pack {
                    for (at, half) in [(at, value & 0xFFFF), (at + LANES as usize, value >> 16)] {
                        cells[at] = Some(cells[at].unwrap_or(0) & kept_bits | half);
                    }
                } else {
                    cells[at] = Some(value);
                }
            }
        }
        Ok(())
    }

    /// The result of a reduction goes to the register after the data.
    fn load_cells(
        &mut self,
        threads: Threads,
        access: TensorMemoryAccess,
        reduction: Option<LoadReduction>,
        registers: &mut [[u32; 32]],
    ) -> Result<(), Fault> {
        let cell = self.locate(threads, access, false)?;
        let cells = &self.blocks[threads.block].tensor_memory.cells;
        let read = |at: usize| cells[at].ok_or(Fault::Undefined("a read of unwritten tensor memory"));
        let (data, result) = registers.split_at_mut((access.shape.registers() * access.repeat) as usize);
        for (register, q) in data.iter_mut().zip(0..) {
            for (value, t) in register.iter_mut().zip(0..) {
                let at = cell(t, q);
                *value = if access.pack { read(at)? & 0xFFFF | read(at + LANES as usize)? << 16 } else { read(at)? };
            }
        }
        if let (Some(reduction), [result]) = (reduction, result) {
            *result =
                std::array::from_fn(|t| reduction.fold(data.iter().map(|register| register[t]), &mut self.reading));
        }
        Ok(())
    }

    /// Checks an access, and returns the cell of each thread's register.
    fn locate(
        &mut self,
        threads: Threads,
        TensorMemoryAccess { shape, repeat, pack, address, split }: TensorMemoryAccess,
        store: bool,
    ) -> Result<impl Fn(u32, u32) -> usize + use<>, Fault> {
        let lane = shape.first_lane((threads.warp % self.block_warps) as u32, address)?;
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
            self.blocks[threads.block].tensor_memory.begin(access)?;
        }
        Ok(move |thread, register| {
            let (down, across) = shape.cell(thread, register);
            ((column + across * scale + thread / 16 * split.unwrap_or(0)) * LANES + lane + down) as usize
        })
    }
}
