//! Asynchronous accesses of a few bytes: `cp.async`, `st.async`, `red.async` and the answer to a cancellation.
//!
//! There are too many of these to check each access against a list. They move their bytes at once, and leave a stamp
//! that nothing is ordered after until the wait that completes them. A program that looks earlier is reported, so it
//! makes no difference that the bytes were there already.

use crate::{
    Machine, Threads, Update,
    mbarrier::Handle,
    memory::{Region, as_shared, region_of, shared_place},
    order::{Channel, Clock, Manner, Stamp, Touch, restamp},
    request::{Scope, ThreadCopy, TrackedStore},
};
use nvconform_isa::{Fault, Trap};
use std::ops::Range;

/// A `cp.async` that its thread has not waited for.
#[derive(Debug)]
pub struct SmallCopy {
    /// The source and the destination.
    ranges: [Range<u64>; 2],
    lane: usize,
    stamp: Stamp,
    /// The number of commits since its own, or `None` before that.
    age: Option<u32>,
}

/// The copies that a warp remembers. A thread that only ever waits through mbarriers never retires any.
const KEPT_COPIES: usize = 1 << 12;

impl Machine {
    pub(crate) fn issue_small(&mut self, thread: Threads, copy: &ThreadCopy) -> Result<(), Fault> {
        let &ThreadCopy { destination, source, size, source_size, .. } = copy;
        Fault::undefined_if(source_size > size, "cp.async reads more bytes than it copies")?;
        let stamp = self.stamp(thread, Manner { pending: true, ..Manner::default() });
        let (mut bytes, size, source_size) = ([0; 16], size as usize, source_size as usize);
        for place in [destination, source].into_iter().take(1 + usize::from(source_size > 0)) {
            (self.focus.threads, self.focus.place) = (thread, Some(place));
            Trap::MisalignedAddress.raise_if(!place.is_multiple_of(size as u64), "a misaligned cp.async")?;
        }
        if source_size > 0 {
            self.global.require_defined(source..source + source_size as u64)?;
            let found = self.checked(thread, (source, source_size), stamp, Touch::Read)?;
            bytes[..source_size].copy_from_slice(found.bytes());
        }
        let is_same = self.find(thread, destination, size).is_ok_and(|found| found.defined() == Ok(&bytes[..size]));
        let touch = if is_same { Touch::Rewrite } else { Touch::Write };
        self.checked(thread, (destination, size), stamp, touch)?.overwrite()?.copy_from_slice(&bytes[..size]);
        let source = if region_of(source) == Region::Global { source..source + source_size as u64 } else { 0..0 };
        let ranges = [source, destination..destination + size as u64];
        self.warp(thread).small_copies.push(SmallCopy { ranges, lane: thread.first_lane(), stamp, age: None });
        self.pace.progress += 1;
        Ok(())
    }

    pub(crate) fn commit_small(&mut self, threads: Threads) {
        for copy in self.warp(threads).small_copies.iter_mut().filter(|copy| threads.lanes >> copy.lane & 1 == 1) {
            copy.age = Some(copy.age.map_or(0, |age| age.saturating_add(1)));
        }
    }

    fn restamp_small(&mut self, warp: usize, copy: &mut SmallCopy, stamp: Stamp) {
        for range in &copy.ranges {
            restamp(self.shadow_of(range.start, warp).0, range.clone(), copy.stamp, stamp);
        }
        copy.stamp = stamp;
    }

    pub(crate) fn wait_small(&mut self, threads: Threads, newest: u32) {
        let (mut copies, layout) = (std::mem::take(&mut self.warp(threads).small_copies), self.order.layout);
        let is_due = |copy: &mut SmallCopy| threads.lanes >> copy.lane & 1 == 1 && copy.age >= Some(newest);
        for mut copy in copies.extract_if(.., is_due) {
            let views = &mut self.warps[threads.warp].views;
            if layout.manner(copy.stamp).pending {
                let line = layout.line(copy.stamp);
                let stamp = layout.stamp((views.id, copy.lane), views.epoch, line, Manner::default());
                self.restamp_small(threads.warp, &mut copy, stamp);
            } else {
                // An mbarrier tracks it already, and now its own thread knows of it too.
                let (mut clock, agent, epoch) = (Clock::Empty, 1 << copy.stamp.lane(), layout.epoch(copy.stamp));
                clock.child_mut(Channel::Generic as usize).raise(layout.warp(copy.stamp), layout.levels, agent, epoch);
                views.acquire(1 << copy.lane, &clock);
            }
        }
        self.warp(threads).small_copies = copies;
    }

    /// Makes the present phase of an mbarrier stand for the completion of the thread's copies so far.
    pub(crate) fn track_small_copies(&mut self, thread: Threads, barrier: Handle) {
        let (mut copies, layout) = (std::mem::take(&mut self.warp(thread).small_copies), self.order.layout);
        let is_pending = |copy: &SmallCopy| layout.manner(copy.stamp).pending;
        for copy in copies.iter_mut().filter(|copy| copy.lane == thread.first_lane() && is_pending(copy)) {
            let stamp = self.tracked_stamp(barrier, layout.line(copy.stamp), Manner::default());
            self.restamp_small(thread.warp, copy, stamp);
        }
        if copies.len() > KEPT_COPIES {
            copies.extract_if(..KEPT_COPIES / 2, |copy| !is_pending(copy)).for_each(drop);
        }
        self.warp(thread).small_copies = copies;
        self.release_to(thread, barrier);
    }

    fn release_to(&mut self, thread: Threads, barrier: Handle) {
        let mut clock = std::mem::take(&mut self.state(barrier).clock);
        self.give_out(thread, &mut clock, 0, true);
        self.state(barrier).clock = clock;
    }

    pub(crate) fn store_tracked(&mut self, thread: Threads, store: &TrackedStore) -> Result<(), Fault> {
        let &TrackedStore { destination, barrier, ref bytes, size, update } = store;
        (self.focus.threads, self.focus.place) = (thread, Some(destination));
        let [own, other] = [destination, barrier].map(|place| as_shared(place).map(|(block, _)| block));
        Fault::undefined_if(
            own.is_none() || own != other,
            "an asynchronous store and its barrier are not in one block",
        )?;
        Trap::MisalignedAddress.raise_if(!destination.is_multiple_of(size as u64), "a misaligned load or store")?;
        let handle = self.initialised_for(thread, barrier)?;
        let manner = Manner { scope: (update != Update::Exchange).then_some(Scope::Cluster), ..Manner::default() };
        let (pending, tracked) = (
            self.stamp(thread, Manner { pending: true, ..manner }),
            self.tracked_stamp(handle, self.focus.line, manner),
        );
        let mut found = self.checked(thread, (destination, size), pending, Touch::Write)?;
        if update != Update::Exchange {
            found.defined()?;
        }
        update.apply(found.overwrite()?, &bytes[..size], &[], false);
        restamp(self.shadow_of(destination, thread.warp).0, destination..destination + size as u64, pending, tracked);
        self.release_to(thread, handle);
        self.add_bytes(handle, -(size as i64))
    }

    /// Takes the next cluster that has not started, if there is one, and tells the block or its whole cluster which.
    pub(crate) fn cancel_cluster(
        &mut self,
        thread: Threads,
        response: u64,
        barrier: u64,
        all: bool,
    ) -> Result<(), Fault> {
        let own = |place| as_shared(place).filter(|&(block, _)| block == thread.block).map(|(_, address)| address);
        let outside = Fault::Undefined("a cancellation's response or barrier is outside the block's shared memory");
        let (response, barrier) = own(response).zip(own(barrier)).ok_or(outside)?;
        let mut words = [0; 4];
        if self.pace.next_cluster < self.grid.cluster_count() {
            let [x, y, z] = self.grid.block_index(self.pace.next_cluster, 0);
            (words, self.pace.next_cluster) = ([x, y, z, 1], self.pace.next_cluster + 1);
        }
        let bytes = words.map(u32::to_le_bytes).as_flattened().try_into().expect("four words are 16 bytes");
        let mut blocks = if all { self.blocks_in(self.seat_of(thread.block)) } else { thread.block..thread.block + 1 };
        blocks.try_for_each(|block| {
            let (destination, barrier) = (shared_place(block, response), shared_place(block, barrier));
            self.store_tracked(
                thread,
                &TrackedStore { destination, barrier, bytes, size: 16, update: Update::Exchange },
            )
        })
    }
}
