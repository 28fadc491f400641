//! The shared memory of another block of the cluster, which exists only from that block's start to its exit.
//!
//! The blocks of a cluster start together here, and which exits first is the schedule's choice. So what is checked is
//! that the program makes sure of both. A cluster barrier does that even if it is relaxed, and so does happens-before.

use super::{Manner, Stamp, Sweep};
use crate::{Machine, Threads};
use nvconform_isa::Fault;

/// The last weak access by some lanes to the shared memory of another block.
#[derive(Debug)]
pub struct Visit {
    threads: Threads,
    stamp: Stamp,
    place: u64,
    /// The phase of the cluster barrier that cannot end before the access has.
    phase: u64,
}

impl Machine {
    /// Checks that the block `peer` is sure to have started, and keeps the access for the check at its exit.
    pub(crate) fn visit(&mut self, threads: Threads, peer: usize, sweep: &Sweep) -> Result<(), Fault> {
        let (warp, layout) = (&self.warps[threads.warp], &self.order.layout);
        let has_heard_of =
            |other: usize| warp.views.all_heard(layout).known(self.warps[other].views.id, layout.levels, 1) != 0;
        Fault::undefined_if(
            self.blocks[threads.block].awaited_phases == 0 && !self.warps_in(peer..peer + 1).any(has_heard_of),
            "an access to the shared memory of a block that may not have started",
        )?;
        // The peer may wait for a strong or an asynchronous access itself, which leaves no trace in the order.
        if layout.manner(sweep.stamp) == Manner::default() {
            let has_arrived = sweep.lanes & warp.arrived & !warp.passed != 0;
            let phase = self.seats[self.seat_of(peer)].barrier.phases + u64::from(has_arrived);
            let (visits, threads) = (&mut self.blocks[peer].visits, threads.with(sweep.lanes));
            visits.retain_mut(|visit| {
                visit.threads.lanes &= if visit.threads.warp == threads.warp { !threads.lanes } else { u32::MAX };
                visit.threads.lanes != 0
            });
            visits.push(Visit { threads, stamp: sweep.stamp, place: sweep.range.start, phase });
        }
        Ok(())
    }

    /// The block has exited. Some thread of it must have waited for each access that other blocks made to its memory.
    pub(crate) fn check_visits_are_over(&mut self, block: usize) -> Result<(), Fault> {
        let (warps, block, layout) =
            (&self.warps[self.warps_in(block..block + 1)], &self.blocks[block], self.order.layout);
        let unawaited = block.visits.iter().filter(|visit| visit.phase >= block.awaited_phases).find_map(|visit| {
            let (visitor, epoch) = (layout.warp(visit.stamp), layout.epoch(visit.stamp));
            let known = warps.iter().map(|warp| warp.views.all_heard(&layout).known(visitor, layout.levels, epoch));
            let lanes = known.fold(visit.threads.lanes, |unknown, known| unknown & !known);
            (lanes != 0).then_some((visit.threads.with(lanes), visit.stamp, visit.place))
        });
        let Some((threads, stamp, place)) = unawaited else { return Ok(()) };
        self.focus_on(layout.line(stamp), threads);
        self.focus.place = Some(place);
        Err(Fault::Undefined("an access to the shared memory of a block that may have exited"))
    }
}
