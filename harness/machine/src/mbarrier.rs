//! mbarrier objects. Their bytes are opaque, so their state is kept apart from memory.

use crate::{
    Machine, Stop, Threads, lanes_of,
    memory::{as_shared, shared_place},
    order::{Channel, Clock, Manner, Stamp},
    perform::Outcome,
    request::{MbarrierOperation, Ordering, Phase},
    warp::Wait,
};
use nvconform_isa::{Fault, Trap};

#[derive(Debug, Default)]
pub struct Mbarrier {
    address: u32,
    is_valid: bool,
    init: Stamp,
    pub holds_reports: bool,
    expected: u32,
    pending: u32,
    bytes: i64,
    phase: u32,
    conditional_phase: u32,
    /// Whether a copy has reported in the present phase, and in the one before.
    pub is_reported: bool,
    was_reported: bool,
    /// The phases that have completed at this address, over all its initialisations.
    epoch: u32,
    /// What has been released to it so far, and what had been when its last phase completed.
    pub clock: Clock,
    completed: Clock,
}

/// An mbarrier that is known to be valid.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handle {
    block: usize,
    index: usize,
}

impl Machine {
    pub(crate) fn mbarrier_at(&mut self, place: u64) -> Result<Handle, Fault> {
        self.focus.place = Some(place);
        let (block, address) = as_shared(place).ok_or(Fault::Undefined("an mbarrier outside shared memory"))?;
        let index = self.blocks[block].mbarriers.iter().position(|own| own.address == address && own.is_valid);
        Ok(Handle { block, index: index.ok_or(Fault::Undefined("an mbarrier is not initialised"))? })
    }

    pub(crate) fn state(&mut self, handle: Handle) -> &mut Mbarrier {
        &mut self.blocks[handle.block].mbarriers[handle.index]
    }

    /// The stamp for work that the barrier's present phase tracks. Who sees that phase complete knows of the work.
    pub(crate) fn tracked_stamp(&mut self, handle: Handle, line: u32, manner: Manner) -> Stamp {
        let layout = self.order.layout;
        let (warp, lane) = layout.agent(self.blocks[handle.block].number, handle.index);
        let barrier = self.state(handle);
        let epoch = (barrier.epoch + 1).min(layout.last_epoch);
        let known = barrier.clock.child(Channel::Generic as usize).known(warp, layout.levels, epoch);
        if known >> lane & 1 == 0 {
            barrier.clock.child_mut(Channel::Generic as usize).raise(warp, layout.levels, 1 << lane, epoch);
        }
        layout.stamp((warp, lane), epoch, line, manner)
    }

    /// Changes the count of bytes that the barrier waits for, and completes its phase if nothing is left.
    pub(crate) fn add_bytes(&mut self, handle: Handle, bytes: i64) -> Result<(), Fault> {
        self.pace.progress += 1;
        let barrier = self.state(handle);
        barrier.bytes += bytes;
        Fault::undefined_if(barrier.bytes.abs() >= 1 << 20, "an mbarrier's byte count overflows")?;
        if barrier.pending == 0 && barrier.bytes == 0 {
            (barrier.pending, barrier.completed) = (barrier.expected, barrier.clock.clone());
            (barrier.phase, barrier.epoch) = (barrier.phase.wrapping_add(1), barrier.epoch.saturating_add(1));
            barrier.was_reported = std::mem::take(&mut barrier.is_reported);
            barrier.conditional_phase ^= u32::from(!barrier.was_reported);
            let place = shared_place(handle.block, barrier.address);
            self.wake_waiters(place);
        }
        Ok(())
    }

    /// Lets the threads that wait on an mbarrier look at it again.
    pub(crate) fn wake_waiters(&mut self, barrier: u64) {
        let Some((block, _)) = as_shared(barrier) else { return };
        let warps = self.warps_in(block..block + 1);
        self.warps[warps].iter_mut().for_each(|warp| warp.wake(Wait::Mbarrier(barrier), false));
    }

    pub(crate) fn mbarrier(
        &mut self,
        threads: Threads,
        place: u64,
        operation: MbarrierOperation,
        multicast: Option<u32>,
    ) -> Result<Outcome, Stop> {
        self.focus.place = Some(place);
        let (block, address) = as_shared(place).unwrap_or((usize::MAX, 0));
        if let Some(mask) = multicast.filter(|_| block != usize::MAX) {
            Fault::undefined_if(u64::from(mask) >> self.cluster_blocks != 0, "a multicast outside the cluster")?;
            for rank in lanes_of(mask) {
                let place = shared_place(self.blocks[block].first_of_cluster + rank, address);
                self.mbarrier(threads, place, operation, None)?;
            }
            return Ok(Outcome::Done);
        }
        let may_be_remote = matches!(
            operation,
            MbarrierOperation::Arrive { .. }
                | MbarrierOperation::ExpectBytes(..)
                | MbarrierOperation::CompleteBytes(..)
        );
        Fault::undefined_if(block != threads.block && !may_be_remote, "an mbarrier outside the block's shared memory")?;
        self.find(threads, place, 8)?;
        if let MbarrierOperation::Init { count, holds_reports } = operation {
            return Ok(self.init(threads, address, count, holds_reports).map(|()| Outcome::Done)?);
        }
        let handle = self.initialised_for(threads, place)?;
        match operation {
            MbarrierOperation::Init { .. } => unreachable!("it was handled above"),
            MbarrierOperation::Wait { phase, suspends, ordering } => {
                return self.wait((threads, place, handle), phase, suspends, ordering);
            }
            MbarrierOperation::Invalidate => self.state(handle).is_valid = false,
            MbarrierOperation::CheckLayout { holds_reports } => {
                let matches = self.state(handle).holds_reports == holds_reports;
                self.warp(threads).answers.give(threads.lanes, 0, matches);
            }
            MbarrierOperation::ExpectBytes(bytes, _) => {
                threads.each().try_for_each(|_| self.add_bytes(handle, bytes.into()))?
            }
            MbarrierOperation::CompleteBytes(bytes, _) => {
                threads.each().try_for_each(|_| self.add_bytes(handle, -i64::from(bytes)))?
            }
            MbarrierOperation::Arrive { count, bytes, drops, may_complete, ordering } => {
                let mut clock = std::mem::take(&mut self.state(handle).clock);
                self.give_out(threads, &mut clock, ordering.scope.level(), ordering.semantics.releases());
                self.state(handle).clock = clock;
                for thread in threads.each() {
                    let state = self.arrive((place, handle), count, bytes.unwrap_or(0), drops)?;
                    let has_completed = u64::from(self.state(handle).phase) != state >> 32;
                    Fault::undefined_if(has_completed && !may_complete, "a .noComplete arrival completes the phase")?;
                    self.warp(thread).answers.give(thread.lanes, state, false);
                }
            }
            MbarrierOperation::ArriveAfterCopies { increments } => {
                for thread in threads.each() {
                    self.track_small_copies(thread, handle);
                    if !increments {
                        self.arrive((place, handle), 1, 0, false)?;
                    }
                }
            }
        }
        Ok(Outcome::Done)
    }

    /// The mbarrier at a place, if its initialisation is ordered before these threads.
    pub(crate) fn initialised_for(&mut self, threads: Threads, place: u64) -> Result<Handle, Fault> {
        let handle = self.mbarrier_at(place)?;
        let init = self.state(handle).init;
        let (views, layout) = (&self.warps[threads.warp].views, &self.order.layout);
        if views.known(threads.lanes, Channel::Generic, init, layout) >> init.lane() & 1 == 1 {
            return Ok(handle);
        }
        let knows =
            |lane| [Channel::Generic, Channel::BarrierInit].iter().any(|&by| views.knows(lane, by, init, layout));
        let Some(lane) = lanes_of(threads.lanes).find(|&lane| !knows(lane)) else { return Ok(handle) };
        (self.focus.threads, self.focus.other) = (threads.with(1 << lane), Some((init, true)));
        Err(Fault::Undefined("a data race: an mbarrier is used with nothing to order its initialisation before that"))
    }

    fn init(&mut self, threads: Threads, address: u32, count: u32, holds_reports: bool) -> Result<(), Fault> {
        let limit = if holds_reports { 1 << 9 } else { 1 << 20 };
        Trap::LaunchFailure.raise_if(!(1..limit).contains(&count), "an mbarrier's arrival count is out of range")?;
        Trap::MisalignedAddress.raise_if(!address.is_multiple_of(8), "a misaligned mbarrier")?;
        let init = self.stamp(threads, Manner::default());
        let barriers = &mut self.blocks[threads.block].mbarriers;
        let index = barriers.iter().position(|barrier| barrier.address == address).unwrap_or(barriers.len());
        barriers.resize_with(barriers.len().max(index + 1), Mbarrier::default);
        let (epoch, expected, pending) = (barriers[index].epoch + 1, count, count);
        barriers[index] =
            Mbarrier { address, is_valid: true, init, holds_reports, expected, pending, epoch, ..Mbarrier::default() };
        self.pace.progress += 1;
        Ok(())
    }

    /// One thread's arrival. Returns the state before it.
    fn arrive(&mut self, (place, handle): (u64, Handle), count: u32, bytes: u32, drops: bool) -> Result<u64, Fault> {
        if self.state(handle).pending == 0 {
            // The phase only waits for copies, so they may have landed by now.
            self.deliver(place)?;
        }
        let barrier = self.state(handle);
        Trap::LaunchFailure.raise_if(barrier.pending < count, "too many arrivals on an mbarrier")?;
        Fault::undefined_if(count == 0, "an arrival with a count of zero")?;
        let state = u64::from(barrier.phase) << 32 | u64::from(barrier.pending);
        barrier.pending -= count;
        barrier.expected -= if drops { count.min(barrier.expected) } else { 0 };
        self.add_bytes(handle, bytes.into())?;
        self.wake_waiters(place);
        Ok(state)
    }

    fn has_completed(&mut self, handle: Handle, phase: Phase) -> Result<bool, Fault> {
        let barrier = self.state(handle);
        match phase {
            Phase::Parity(odd) => Ok(barrier.phase % 2 != u32::from(odd)),
            Phase::ConditionalParity(odd) => Ok(barrier.conditional_phase != u32::from(odd)),
            Phase::State(state) => match barrier.phase.wrapping_sub((state >> 32) as u32) {
                age @ (0 | 1) => Ok(age == 1),
                _ => Err(Fault::Undefined("a wait for an mbarrier's phase that is neither the present nor the last")),
            },
        }
    }

    /// Whether all that went into the barrier's last complete phase happens before some thread of the warp.
    fn is_sure_of_phase(&self, threads: Threads, handle: Handle) -> bool {
        let completed = &self.blocks[handle.block].mbarriers[handle.index].completed;
        self.warps[threads.warp].views.all_heard(&self.order.layout).covers(completed.child(Channel::Generic as usize))
    }

    fn wait(
        &mut self,
        (threads, place, handle): (Threads, u64, Handle),
        phase: Phase,
        suspends: bool,
        ordering: Ordering,
    ) -> Result<Outcome, Stop> {
        // In another run the phase may end later, and a wait may give up at any time. So the first look fails unless
        // the warp can be sure of the phase already, and a program that does not look again goes on unordered.
        let is_retry = threads.lanes & !self.warp(threads).retrying == 0;
        // Copies land once all arrivals are in, so that too low a count of bytes is a deadlock as too high a one is.
        if is_retry && !self.has_completed(handle, phase)? && self.state(handle).pending == 0 {
            self.deliver(place)?;
        }
        if self.has_completed(handle, phase)? && (is_retry || self.is_sure_of_phase(threads, handle)) {
            let barrier = self.state(handle);
            let (clock, was_reported) = (barrier.completed.clone(), barrier.was_reported);
            self.take_in(threads, &clock, ordering.scope.level(), ordering.semantics.acquires());
            self.warp(threads).retrying &= !threads.lanes;
            let answers = &mut self.warp(threads).answers;
            answers.give(threads.lanes, 0, true);
            answers.reports |= if was_reported { threads.lanes } else { 0 };
            return Ok(Outcome::Done);
        }
        if suspends && is_retry {
            self.block(threads, Wait::Mbarrier(place));
            return Ok(Outcome::Postponed);
        }
        self.warp(threads).answers.give(threads.lanes, 0, false);
        self.warp(threads).retrying |= threads.lanes;
        if is_retry {
            self.note_poll();
        }
        Ok(Outcome::NotYet)
    }
}
