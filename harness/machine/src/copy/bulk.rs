//! Issuing a bulk copy: its geometry, and the rules that hold at that moment.

use super::{Completion, InFlight};
use crate::{
    Machine, Threads,
    access::OUTSIDE_SHARED,
    lanes_of,
    memory::{Region, as_shared, region_of, shared_place},
    order::{Channel, Clock, Manner, Stamp, find},
    request::{BulkCopy, Flow, Scope, Tensor},
};
use nvconform_isa::{Access, Fault, OVERRIDE_WINDOW, Reduction, Transfer, Trap};
use std::ops::Range;

impl BulkCopy {
    /// The scope in which its writes are atomic. A reduction's are everywhere, unless it says otherwise.
    pub(super) fn atomicity(&self) -> Option<Scope> {
        self.scope.or(self.reduction.map(|_| Scope::Sys))
    }

    pub(super) fn manner(&self) -> Manner {
        Manner { scope: self.atomicity(), async_proxy: true, pending: false }
    }
}

impl Machine {
    pub(crate) fn issue(&mut self, thread: Threads, request: &BulkCopy) -> Result<(), Fault> {
        self.focus.threads = thread;
        let transfer = self.plan(thread, request)?;
        let Some(near) = request.near else { return Ok(()) };
        self.focus.place = Some(near);
        let outside = Fault::Trap(Trap::LaunchFailure, "a copy to a block outside the cluster");
        let (block, address) = as_shared(near).ok_or(outside)?;
        let is_remote = matches!(request.flow, Flow::Across | Flow::ToCluster);
        Fault::undefined_if(!is_remote && block != thread.block, "a shared::cta pointer into another block")?;
        let is_tensor = matches!(request.tensor, Tensor::Mapped(_));
        Trap::MisalignedAddress.raise_if(is_tensor && address % 128 != 0, "a box is not 128-byte aligned")?;
        Fault::undefined_if(address % 16 != 0, "a bulk copy's shared address is no multiple of 16")?;
        Fault::undefined_if(request.flow == Flow::ToGlobal && transfer.overlaps_itself(), "a store's rows overlap")?;
        Fault::undefined_if(request.multicast == Some(0), "a multicast to no block")?;

        let stamp = self.stamp(thread, request.manner());
        let mut clock = Clock::Empty;
        if request.barrier.is_some() {
            self.give_out(thread, &mut clock, 0, true);
        }
        let bounds = transfer.spans().map(|(_, span)| span).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let (first, bounds) = (self.blocks[thread.block].first_of_cluster, bounds.unwrap_or_default());
        let mut transfer = Some(transfer);
        let mut ranks = lanes_of(request.multicast.unwrap_or(1 << (block - first))).peekable();
        while let Some(rank) = ranks.next() {
            let transfer = if ranks.peek().is_some() { transfer.clone() } else { transfer.take() };
            let transfer = transfer.expect("only the last receiver takes it");
            let receiver = self.blocks_in(self.seat_of(block)).nth(rank).ok_or(outside)?;
            let footprint = transfer.footprint();
            self.blocks[receiver].shared.range(address, footprint as usize).ok_or(OUTSIDE_SHARED)?;
            let completion = match request.barrier {
                Some(barrier) => Completion::Barrier(self.signalled(barrier, receiver, request)?),
                None => Completion::Group(None),
            };
            let shared = shared_place(receiver, address)..shared_place(receiver, address) + u64::from(footprint);
            let (request, bounds, clock) = (*request, bounds.clone(), clock.clone());
            self.launch_copy(InFlight {
                thread,
                stamp,
                request,
                transfer,
                bounds,
                shared,
                completion,
                clock,
                has_read: false,
            })?;
        }
        Ok(())
    }

    fn plan(&mut self, thread: Threads, request: &BulkCopy) -> Result<Transfer, Fault> {
        let (size, element) = match request.tensor {
            Tensor::Mapped(access) => return self.plan_tensor(thread, request.far, &access, request.reduction),
            Tensor::None { size, element } => (size, element),
        };
        self.focus.place = Some(request.far);
        let is_aligned = (request.far | u64::from(size)).is_multiple_of(16);
        Fault::undefined_if(!is_aligned, "a bulk copy's address or size is no multiple of 16")?;
        let mut transfer = Transfer::contiguous(request.far, size, element);
        if let Some((left, right)) = request.ignored {
            Fault::undefined_if(left.max(right) > 15, "a bulk copy ignores more than 15 bytes at an end")?;
            transfer.inside = left.min(size)..size.saturating_sub(right).max(left.min(size));
        }
        if request.flow == Flow::Across {
            let is_own = as_shared(request.far).is_some_and(|(block, _)| block == thread.block);
            Fault::undefined_if(!is_own, "a shared::cta pointer into another block")?;
            self.find(thread, request.far, size as usize)?;
        }
        Ok(transfer)
    }

    fn plan_tensor(
        &mut self,
        thread: Threads,
        map: u64,
        access: &Access,
        reduction: Option<Reduction>,
    ) -> Result<Transfer, Fault> {
        let map = self.map_for_copy(thread, map)?;
        let unsupported = reduction.is_some_and(|reduction| !reduction.tensor_elements().contains(&map.element));
        Trap::IllegalInstruction.raise_if(unsupported, "a reduction on a type that lacks it")?;
        let cramped = access.address.is_some_and(|address| !self.global.is_accessible(address, OVERRIDE_WINDOW));
        Fault::undefined_if(cramped, "128 KiB from an overriding address are not accessible")?;
        access.plan(&map, &mut self.reading)
    }

    /// The barrier that counts the bytes which land in `receiver`.
    fn signalled(&self, barrier: u64, receiver: usize, request: &BulkCopy) -> Result<u64, Fault> {
        let elsewhere = Fault::Undefined("a copy's barrier is not in its destination's block");
        let (owner, address) = as_shared(barrier).ok_or(elsewhere)?;
        let first = self.blocks[receiver].first_of_cluster;
        let rank = if request.pair { (receiver - first) & !1 | (owner - first) & 1 } else { receiver - first };
        let is_in_place = (request.multicast.is_some() || first + rank == owner) && rank < self.cluster_blocks;
        if is_in_place { Ok(shared_place(first + rank, address)) } else { Err(elsewhere) }
    }

    /// Checks that a copy is ordered after all that touched its bytes, and sets it in flight.
    fn launch_copy(&mut self, copy: InFlight) -> Result<(), Fault> {
        self.check_copy(&copy, copy.shared.clone(), !copy.is_store())?;
        copy.transfer
            .spans()
            .take_while(|_| self.global.takes_undefined)
            .try_for_each(|(_, span)| self.global.require_defined(span))?;
        self.record_settled(&copy.bounds);
        let is_known = match region_of(copy.bounds.start) {
            Region::Global => self.order.shadow.may_know(&copy.bounds),
            _ => copy.request.flow == Flow::Across,
        };
        if is_known {
            copy.transfer.spans().try_for_each(|(_, span)| self.check_copy(&copy, span, copy.is_store()))?;
        }
        if let Some((other, (place, writes))) =
            self.in_flight.iter().find_map(|other| Some((other.stamp, copy.race_with(other)?)))
        {
            (self.focus.place, self.focus.other) = (Some(place), Some((other, writes)));
            return Err(Fault::Undefined("two copies in flight overlap"));
        }
        if let Completion::Barrier(barrier) = copy.completion {
            self.wake_waiters(barrier);
        }
        self.pace.progress += 1;
        self.in_flight.push(copy);
        Ok(())
    }

    fn check_copy(&mut self, copy: &InFlight, range: Range<u64>, writes: bool) -> Result<(), Fault> {
        let is_shared = matches!(copy.request.flow, Flow::Across) || range == copy.shared;
        let channel = if is_shared { Channel::AsyncShared } else { Channel::AsyncGlobal };
        let (shadow, views, layout) = self.shadow_of(if is_shared { range.start } else { 0 }, copy.thread.warp);
        let lane = copy.thread.first_lane();
        let broken_rule = |earlier: Stamp, earlier_writes: bool| {
            let is_atomic = layout.are_morally_strong(earlier, copy.stamp) && (writes || copy.request.scope.is_some());
            if !writes && !earlier_writes || is_atomic {
                None
            } else if !views.knows(lane, Channel::Generic, earlier, layout) {
                Some(match earlier_writes {
                    true => "a copy follows another thread's write with no barrier",
                    false => "a copy overwrites what another thread reads with no barrier",
                })
            } else {
                let is_plain_write = earlier_writes && !layout.manner(earlier).async_proxy;
                let is_unfenced = is_plain_write && !views.knows(lane, channel, earlier, layout);
                is_unfenced.then_some("a copy follows a plain write with no fence.proxy.async")
            }
        };
        // Most stamps come in runs from one instruction of one warp, and one look at the clocks clears a whole run.
        let (mut instruction, mut cleared) = (Stamp(0), 0);
        let conflict = find(shadow, range, |earlier, earlier_writes| {
            if earlier.in_lane(0) != instruction {
                let known = |channel| views.known(copy.thread.lanes, channel, earlier, layout);
                (instruction, cleared) = (earlier.in_lane(0), known(Channel::Generic) & known(channel));
            }
            cleared >> earlier.lane() & 1 == 0 && broken_rule(earlier, earlier_writes).is_some()
        });
        let Some(conflict) = conflict else { return Ok(()) };
        let rule = broken_rule(conflict.earlier, conflict.earlier_writes).expect("the search stopped for a rule");
        (self.focus.place, self.focus.other) =
            (Some(conflict.place), Some((conflict.earlier, conflict.earlier_writes)));
        Err(Fault::Undefined(rule))
    }
}
