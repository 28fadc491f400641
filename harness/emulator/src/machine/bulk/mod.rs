//! Bulk copies from issue to completion.
//!
//! Nothing moves at issue. A store reads its source at the wait that promises so, and writes at the full wait or
//! at exit; a load lands when a thread waits on its barrier. Touching those bytes in between is a race.

mod completion;

use super::{
    Machine, Threads, lanes_of,
    memory::{as_shared, shared_place},
    overlap,
};
use crate::program::{Bulk, Flow, Tensor};
use nvconform_isa::{
    Access, Fault, GlobalMemory, MAP_BYTES, OVERRIDE_WINDOW, Reduction, Sizes, TensorMap, Transfer, Trap,
};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Completion {
    /// The number of commits since its own, or `None` before that.
    Group(Option<u64>),
    Barrier(u64),
}

#[derive(Debug)]
pub struct InFlight {
    thread: Threads,
    transfer: Transfer,
    /// For a copy between blocks, the place of the source.
    source: Option<u64>,
    /// The places of the box in shared memory.
    shared: Range<u64>,
    reduction: Option<Reduction>,
    byte_mask: u16,
    completion: Completion,
    /// Shared memory as a store has read it, if it has yet to write.
    read: Option<Vec<u8>>,
}

impl InFlight {
    /// The box's block and shared address.
    fn place(&self) -> (usize, u32) {
        as_shared(self.shared.start).expect("a box lies in shared memory")
    }

    fn is_store(&self) -> bool {
        matches!(self.completion, Completion::Group(_))
    }

    /// Whether it has yet to write (or, unless `writes_only`, to read) any of these bytes.
    fn touches(&self, range: &Range<u64>, writes_only: bool) -> bool {
        let in_box = self.read.is_none() && overlap(&self.shared, range);
        let in_rows = || self.transfer.spans().any(|(_, span)| overlap(&span, range));
        match (self.is_store(), writes_only) {
            (true, true) => in_rows(),
            (false, true) => in_box,
            (_, false) => in_box || in_rows(),
        }
    }

    fn races_with(&self, other: &InFlight) -> bool {
        // The same copy twice has one possible result.
        let same = (&self.transfer, &self.shared, self.reduction) == (&other.transfer, &other.shared, other.reduction);
        if same && self.is_store() == other.is_store() {
            return false;
        }
        other.touches(&self.shared, self.is_store())
            || self.transfer.spans().any(|(_, span)| other.touches(&span, !self.is_store()))
    }
}

/// Reads an instruction's operands in order.
struct Operands<'a>(std::slice::Iter<'a, u64>);

impl Operands<'_> {
    fn next(&mut self) -> u64 {
        *self.0.next().expect("the decoder gives every operand")
    }

    fn next_if(&mut self, present: bool) -> Option<u64> {
        present.then(|| self.next())
    }

    fn array<const N: usize>(&mut self, count: usize) -> [u64; N] {
        std::array::from_fn(|i| self.next_if(i < count).unwrap_or(0))
    }

    /// What stands in the brackets after the map.
    fn access(&mut self, bulk: &Bulk, Tensor { mode, rank, address, sizes }: Tensor) -> Access {
        let address = self.next_if(address);
        let sizes = sizes.then(|| Sizes {
            sizes: self.array(rank).map(|size| size as u16),
            lower_strides: self.array(rank - 1).map(|stride| stride as u32),
            upper_strides: self.next_if(rank > 1).unwrap_or(0) as u16,
        });
        let coordinates = self.array(mode.coordinates(rank)).map(|coordinate| coordinate as i32);
        Access { direction: bulk.direction(), mode, rank, coordinates, offsets: [0; 3], address, sizes }
    }
}

impl Machine {
    pub(super) fn issue(&mut self, thread: Threads, bulk: &Bulk, values: &[u64]) -> Result<(), Fault> {
        let operands = &mut Operands(values.iter());
        let incoming = !matches!(bulk.flow, Flow::ToGlobal | Flow::Prefetch);
        let destination = operands.next_if(incoming);
        let far = operands.next();
        let mut access = bulk.tensor.map(|tensor| operands.access(bulk, tensor));
        let source = operands.next_if(bulk.flow == Flow::ToGlobal);
        let size = operands.next_if(access.is_none()).unwrap_or(0);
        let barrier = operands.next_if(incoming);
        if let Some(access) = access.as_mut().filter(|_| bulk.flow != Flow::ToGlobal) {
            access.offsets = operands.array(access.mode.offsets(access.rank)).map(|offset| offset as u16);
        }
        let multicast = operands.next_if(bulk.multicast);
        operands.next_if(bulk.hint);
        let byte_mask = operands.next_if(bulk.byte_mask).map_or(u16::MAX, |mask| mask as u16);

        let transfer = match access {
            Some(access) => self.plan(thread, far, &access, bulk.reduction)?,
            None => {
                Fault::undefined_if(
                    !(far | size).is_multiple_of(16),
                    "a bulk copy's address or size is no multiple of 16",
                )?;
                Transfer::contiguous(far, size as u32, bulk.element)
            }
        };
        let Some(near) = destination.or(source) else { return Ok(()) };
        let (block, address) = as_shared(near).expect("the operand is a shared pointer");
        Fault::undefined_if(
            bulk.flow != Flow::Across && bulk.flow != Flow::ToCluster && block != thread.block,
            "a shared::cta pointer into another block",
        )?;
        Trap::MisalignedAddress.raise_if(access.is_some() && address % 128 != 0, "a box is not 128-byte aligned")?;
        Fault::undefined_if(address % 16 != 0, "a bulk copy's shared address is no multiple of 16")?;
        Fault::undefined_if(!incoming && transfer.overlaps_itself(), "a store's rows overlap")?;
        Fault::undefined_if(multicast == Some(0), "a multicast to no block")?;

        let mut transfer = Some(transfer);
        let mut receivers =
            lanes_of(multicast.map_or(1_u32.unbounded_shl(block as u32), |mask| mask as u32)).peekable();
        while let Some(receiver) = receivers.next() {
            let transfer = if receivers.peek().is_some() { transfer.clone() } else { transfer.take() };
            let transfer = transfer.expect("only the last receiver takes it");
            Trap::LaunchFailure.raise_if(receiver >= self.shared.len(), "a copy to a block outside the cluster")?;
            let length = self.shared[receiver].range(address, transfer.footprint() as usize)?.len() as u64;
            let completion = match barrier {
                Some(barrier) => Completion::Barrier(signalled(barrier, receiver, bulk)?),
                None => Completion::Group(None),
            };
            let start = shared_place(receiver, address);
            let (shared, reduction) = (start..start + length, bulk.reduction);
            let source = (bulk.flow == Flow::Across).then_some(far);
            let copy = InFlight { thread, transfer, source, shared, reduction, byte_mask, completion, read: None };
            self.proxies.check_copy(thread, |range| copy.touches(range, false))?;
            Fault::undefined_if(
                self.in_flight.iter().any(|other| copy.races_with(other)),
                "two copies in flight overlap",
            )?;
            self.in_flight.push(copy);
        }
        Ok(())
    }

    fn plan(
        &mut self,
        thread: Threads,
        map: u64,
        access: &Access,
        reduction: Option<Reduction>,
    ) -> Result<Transfer, Fault> {
        self.proxies.check_map(map, thread.block)?;
        Fault::undefined_if(!map.is_multiple_of(64), "a misaligned tensor map")?;
        let bytes = self.global.bytes(map, MAP_BYTES)?.first_chunk().and_then(TensorMap::from_bytes);
        let map = bytes.ok_or(Fault::Undefined("the tensor map is inconsistent"))?;
        let unsupported = reduction.is_some_and(|reduction| !reduction.tensor_elements().contains(&map.element));
        Trap::IllegalInstruction.raise_if(unsupported, "a reduction on a type that lacks it")?;
        let cramped = access.address.is_some_and(|address| !self.global.is_accessible(address, OVERRIDE_WINDOW));
        Fault::undefined_if(cramped, "128 KiB from an overriding address are not accessible")?;
        access.plan(&map, &mut self.reading)
    }

    /// Checks a plain access against the copies in flight.
    #[inline]
    pub(super) fn check_in_flight(&self, range: &Range<u64>, write: bool) -> Result<(), Fault> {
        let racing = self.in_flight.iter().any(|copy| copy.touches(range, !write));
        Fault::undefined_if(racing, "a plain access races with a copy that was not waited for")
    }
}

/// The barrier that counts the bytes which land in `receiver`.
fn signalled(barrier: u64, receiver: usize, bulk: &Bulk) -> Result<u64, Fault> {
    let (owner, address) = as_shared(barrier).expect("the operand is a shared pointer");
    let block = if bulk.pair { receiver & !1 | owner & 1 } else { receiver };
    Fault::undefined_if(!bulk.multicast && block != owner, "a copy's barrier is not in its destination's block")?;
    Ok(shared_place(block, address))
}
