//! The sixteen barriers of a block, and the barrier of a cluster.

use crate::{
    Machine, Threads,
    order::Clock,
    request::{Arrival, Barrier, BarrierReduction, Scope},
    warp::Wait,
};
use nvconform_isa::{Fault, Trap};

const BARRIERS: u32 = 16;

/// A barrier at which some threads have arrived.
#[derive(Debug)]
pub struct NamedBarrier {
    number: u32,
    /// The threads that it waits for, or `None` for all that have not exited.
    count: Option<u32>,
    reduction: Option<BarrierReduction>,
    /// The warps of the block that have arrived, and those of them that do not wait.
    warps: u32,
    passing: u32,
    voters: u32,
    votes: u32,
    clock: Clock,
}

#[derive(Debug, Default)]
pub struct ClusterBarrier {
    clock: Clock,
    /// What the last phase that is over released.
    completed: Clock,
    is_begun: bool,
    /// The phases that are over.
    pub phases: u64,
}

impl Machine {
    /// The lanes always block, if only until the rest of their warp has come.
    pub(crate) fn arrive_at_barrier(&mut self, threads: Threads, request: &Barrier) -> Result<(), Fault> {
        let &Barrier { number, count, arrival } = request;
        Trap::IllegalInstruction.raise_if(number >= BARRIERS, "a barrier's number is above 15")?;
        let is_whole = |count: u32| count.is_multiple_of(32) && count <= 32 * self.block_warps as u32;
        Fault::undefined_if(!count.is_none_or(is_whole), "a barrier's count is not whole warps of the block")?;
        let count = count.filter(|&count| count != 0);
        Fault::undefined_if(count.is_none() && arrival == Arrival::Arrive, "bar.arrive with no count of threads")?;
        let (reduction, vote) = match arrival {
            Arrival::Reduce(reduction, vote) => (Some(reduction), vote),
            _ => (None, false),
        };
        let own = 1 << (threads.warp % self.block_warps);
        let barriers = &mut self.blocks[threads.block].barriers;
        let index = barriers.iter().position(|barrier| barrier.number == number).unwrap_or_else(|| {
            let clock = Clock::Empty;
            barriers.push(NamedBarrier { number, count, reduction, warps: 0, passing: 0, voters: 0, votes: 0, clock });
            barriers.len() - 1
        });
        let barrier = &mut barriers[index];
        let all = 32 * self.block_warps as u32;
        let agrees = barrier.count.unwrap_or(all) == count.unwrap_or(all) && barrier.reduction == reduction;
        Fault::undefined_if(!agrees, "threads disagree on a barrier's count or reduction")?;
        Fault::undefined_if(barrier.warps & own != 0, "a warp arrives twice at a barrier before it completes")?;
        barrier.passing |= if arrival == Arrival::Arrive { own } else { 0 };
        barrier.voters += threads.lanes.count_ones();
        barrier.votes += if vote { threads.lanes.count_ones() } else { 0 };
        self.block(threads, Wait::BarrierWarp(number));
        self.gather_warp(threads, index);
        Ok(())
    }

    /// Counts the warp's arrival at a barrier if all its lanes are there.
    fn gather_warp(&mut self, threads: Threads, index: usize) {
        let (barrier, warp) = (&mut self.blocks[threads.block].barriers[index], &mut self.warps[threads.warp]);
        let (gathering, own) = (Wait::BarrierWarp(barrier.number), 1 << (threads.warp % self.block_warps));
        if warp.alive() != 0 && warp.waiting(gathering) == warp.alive() {
            warp.merge(gathering);
            warp.views.release_into(&mut barrier.clock, u32::MAX, &self.order.layout);
            barrier.warps |= own;
            if barrier.passing & own != 0 {
                self.pace.progress += 1;
                warp.wake(gathering, true);
            } else {
                let groups = warp.groups.iter_mut().filter(|group| group.wait == Some(gathering));
                groups.for_each(|group| group.wait = Some(Wait::Barrier(barrier.number)));
            }
        }
        self.complete_barrier(threads.block, index);
    }

    fn complete_barrier(&mut self, block: usize, index: usize) {
        let warps = self.warps_in(block..block + 1);
        let (block, warps) = (&mut self.blocks[block], &mut self.warps[warps]);
        let barrier = &block.barriers[index];
        // A barrier that names every warp of the block stops waiting for those that exit, as one with no count does.
        let count = barrier.count.filter(|&count| count < 32 * warps.len() as u32);
        let is_missing = |(own, warp): (usize, &crate::Warp)| warp.alive() != 0 && barrier.warps >> own & 1 == 0;
        let is_complete = match count {
            Some(count) => 32 * barrier.warps.count_ones() >= count,
            None => barrier.warps != 0 && !warps.iter().enumerate().any(is_missing),
        };
        if !is_complete {
            return;
        }
        let NamedBarrier { number, reduction, voters, votes, mut clock, .. } = block.barriers.swap_remove(index);
        for warp in warps.iter_mut().filter(|warp| warp.alive() == 0 && count.is_none()) {
            warp.views.release_into(&mut clock, u32::MAX, &self.order.layout);
        }
        for warp in warps.iter_mut().filter(|warp| warp.waiting(Wait::Barrier(number)) != 0) {
            warp.views.acquire(u32::MAX, &clock);
            if let Some(reduction) = reduction {
                let flag = if reduction == BarrierReduction::And { votes == voters } else { votes > 0 };
                warp.answers.give(u32::MAX, votes.into(), flag);
            }
            warp.wake(Wait::Barrier(number), true);
        }
    }

    /// Completes the barriers that only waited for threads which have now exited.
    pub(crate) fn reconsider_barriers(&mut self, threads: Threads) -> Result<(), Fault> {
        (0..self.blocks[threads.block].barriers.len()).rev().for_each(|index| self.gather_warp(threads, index));
        self.complete_cluster_barrier(self.seat_of(threads.block));
        Ok(())
    }

    pub(crate) fn arrive_at_cluster(&mut self, threads: Threads, releases: bool) -> Result<(), Fault> {
        let (seat, warp) = (self.seat_of(threads.block), &mut self.warps[threads.warp]);
        Fault::undefined_if(warp.arrived & threads.lanes != 0, "a second arrival at the cluster barrier")?;
        warp.arrived |= threads.lanes;
        let threads = threads.with(threads.lanes | !warp.alive());
        let mut clock = std::mem::take(&mut self.seats[seat].barrier.clock);
        self.give_out(threads, &mut clock, Scope::Cluster.level(), releases);
        (self.seats[seat].barrier.clock, self.seats[seat].barrier.is_begun) = (clock, true);
        self.complete_cluster_barrier(seat);
        Ok(())
    }

    fn complete_cluster_barrier(&mut self, seat: usize) {
        let warps = self.warps_in(self.blocks_in(seat));
        let (barrier, warps) = (&mut self.seats[seat].barrier, &mut self.warps[warps]);
        if !barrier.is_begun || warps.iter().any(|warp| warp.alive() & !(warp.arrived & !warp.passed) != 0) {
            return;
        }
        for warp in warps {
            if warp.alive() == 0 {
                warp.views.release_into(&mut barrier.clock, u32::MAX, &self.order.layout);
            }
            warp.passed = warp.arrived;
            warp.wake(Wait::ClusterBarrier, false);
        }
        *barrier = ClusterBarrier {
            completed: std::mem::take(&mut barrier.clock),
            phases: barrier.phases + 1,
            ..ClusterBarrier::default()
        };
    }

    /// Returns whether the lanes block.
    pub(crate) fn wait_for_cluster(&mut self, threads: Threads) -> Result<bool, Fault> {
        let (seat, warp) = (self.seat_of(threads.block), &mut self.warps[threads.warp]);
        Fault::undefined_if(threads.lanes & !warp.arrived != 0, "deadlock: a cluster wait with no arrival")?;
        if threads.lanes & !warp.passed != 0 {
            self.block(threads, Wait::ClusterBarrier);
            return Ok(true);
        }
        (warp.arrived, warp.passed) = (warp.arrived & !threads.lanes, warp.passed & !threads.lanes);
        warp.views.acquire(threads.lanes | !warp.alive(), &self.seats[seat].barrier.completed);
        self.blocks[threads.block].awaited_phases = self.seats[seat].barrier.phases;
        Ok(false)
    }
}
