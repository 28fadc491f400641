//! A warp's lanes, in groups that run, wait and meet again on their own.
//!
//! A divergent branch or a call names a *join*: the instruction at which its lanes should meet again. Lanes that get
//! there first are parked. As on hardware since Volta this is only a preference: parked lanes go on alone as soon as
//! the others block or spin, so that lanes of one warp can wait for each other.

use crate::{
    Threads,
    collective::{Collective, CollectiveOperands},
    copy::SmallCopy,
    memory::{Bytes, LOCAL_BASE},
    order::Views,
};
use std::hash::{Hash, Hasher};

/// The join of lanes that never meet again.
pub const NO_JOIN: u32 = u32::MAX;

/// What a group of lanes waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wait {
    /// The rest of the warp, at the same `.aligned` instruction.
    Convergence,
    /// The other members of a warp-wide operation.
    Members(Collective, u32),
    /// The rest of the warp at a barrier of this number, and then the other warps.
    BarrierWarp(u32),
    Barrier(u32),
    ClusterBarrier,
    /// Any change of the mbarrier at this place.
    Mbarrier(u64),
    /// Any tensor memory to be freed.
    Columns,
}

#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Group {
    pub pc: u32,
    pub lanes: u32,
    pub wait: Option<Wait>,
    pub is_answered: bool,
    /// The line of the instruction that it waits at.
    pub line: u32,
}

#[derive(Clone, Copy, Debug, Hash)]
struct Join {
    pc: u32,
    lanes: u32,
    parked: u32,
}

/// A group that a core is to run. The core gives every lane back, with [`Warp::resume_at`] or by making a request
/// that blocks it or ends it.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub threads: Threads,
    pub pc: u32,
    /// The core must give the lanes back when they get here.
    pub join: u32,
    /// The request at `pc` has blocked and is now done. Only its [`Answers`] remain to be taken.
    pub is_answered: bool,
}

/// The results of the last request of each lane.
#[derive(Clone, Debug, Default)]
pub struct Answers {
    pub values: [u64; 32],
    pub flags: u32,
    /// The lanes for which an mbarrier's phase came with a report.
    pub reports: u32,
    /// The lanes whose value the ISA leaves undefined.
    pub undefined: u32,
}

impl Answers {
    pub(crate) fn give(&mut self, lanes: u32, value: u64, flag: bool) {
        match lanes {
            u32::MAX => self.values = [value; 32],
            _ => crate::lanes_of(lanes).for_each(|lane| self.values[lane] = value),
        }
        self.flags = self.flags & !lanes | if flag { lanes } else { 0 };
        (self.reports, self.undefined) = (self.reports & !lanes, self.undefined & !lanes);
    }
}

#[derive(Debug, Default)]
pub struct Warp {
    pub answers: Answers,
    alive: u32,
    /// The last one that is ready runs next.
    pub(crate) groups: Vec<Group>,
    /// The sets of lanes nest, and an inner join comes after an outer one.
    joins: Vec<Join>,
    /// The instruction of the request in hand, at which its lanes wait if it blocks.
    pub(crate) pc: u32,
    pub(crate) views: Views,
    /// Each lane's local memory, once any has some.
    pub(crate) locals: Vec<Bytes>,
    /// What the lanes that wait in a warp-wide operation have brought to it.
    pub(crate) operands: Option<Box<CollectiveOperands>>,
    pub(crate) small_copies: Vec<SmallCopy>,
    /// The lanes that have arrived at the cluster barrier and not yet waited, and those of them whose phase is over.
    pub(crate) arrived: u32,
    pub(crate) passed: u32,
    /// The lanes whose last wait on an mbarrier failed.
    pub(crate) retrying: u32,
    /// The turns in a row in which it has only polled.
    pub(crate) spins: u32,
}

impl Warp {
    pub(crate) fn reset(&mut self, lanes: u32, id: u64) {
        self.groups.clear();
        self.joins.clear();
        self.small_copies.clear();
        self.views.reset(id);
        self.locals.iter_mut().for_each(|local| local.reset(LOCAL_BASE, LOCAL_BASE));
        (self.alive, self.arrived, self.passed, self.retrying, self.spins) = (lanes, 0, 0, 0, 0);
    }

    #[inline]
    pub fn alive(&self) -> u32 {
        self.alive
    }

    #[inline]
    fn innermost_join(&self, lanes: u32) -> Option<usize> {
        self.joins.iter().rposition(|join| join.lanes & lanes != 0)
    }

    /// Takes the next group that can run.
    #[inline]
    pub(crate) fn next_turn(&mut self, threads: Threads) -> Option<Turn> {
        loop {
            if let Some(index) = self.groups.iter().rposition(|group| group.wait.is_none()) {
                let Group { pc, lanes, is_answered, .. } = self.groups.remove(index);
                let join = self.innermost_join(lanes).map_or(NO_JOIN, |index| self.joins[index].pc);
                return Some(Turn { threads: threads.with(lanes), pc, join, is_answered });
            }
            if !self.release_parked() {
                return None;
            }
        }
    }

    /// Says that these lanes, which are about to part, should meet again at `pc`.
    pub fn expect_join(&mut self, pc: u32, lanes: u32) {
        // Each round of a loop that lanes leave one by one names the same join again.
        if pc != NO_JOIN && self.innermost_join(lanes).is_none_or(|index| self.joins[index].pc != pc) {
            self.expect_return(pc, lanes);
        }
    }

    /// As [`Warp::expect_join`] for a call, whose join is always its own since a function may call itself.
    pub fn expect_return(&mut self, pc: u32, lanes: u32) {
        self.joins.push(Join { pc, lanes, parked: 0 });
    }

    /// Gives lanes back to go on at `pc`. Those that are given back last run first.
    #[inline]
    pub fn resume_at(&mut self, pc: u32, lanes: u32) {
        match self.innermost_join(lanes).filter(|&index| self.joins[index].pc == pc) {
            _ if lanes == 0 => {}
            Some(index) => {
                self.joins[index].parked |= lanes;
                self.complete_join(index);
            }
            None => self.groups.push(Group { pc, lanes, wait: None, is_answered: false, line: 0 }),
        }
    }

    fn complete_join(&mut self, index: usize) {
        if self.joins[index].lanes == self.joins[index].parked {
            let Join { pc, lanes, .. } = self.joins.remove(index);
            self.resume_at(pc, lanes);
        }
    }

    /// Stops waiting for these lanes at each join for which `leaves` holds.
    fn leave_joins(&mut self, lanes: u32, leaves: impl Fn(u32) -> bool) {
        self.joins.iter_mut().filter(|join| leaves(join.lanes)).for_each(|join| join.lanes &= !lanes);
        while let Some(index) = self.joins.iter().rposition(|join| join.lanes == join.parked) {
            self.complete_join(index);
        }
    }

    /// Lets the lanes at the innermost join that has any go on without the rest, and says if there were any.
    pub(crate) fn release_parked(&mut self) -> bool {
        let Some(join) = self.joins.iter_mut().rfind(|join| join.parked != 0) else { return false };
        let (pc, lanes) = (join.pc, std::mem::take(&mut join.parked));
        join.lanes &= !lanes;
        self.resume_at(pc, lanes);
        true
    }

    /// Lets the group that was given back last run last, since its time is up.
    pub(crate) fn rotate(&mut self) {
        if !self.groups.is_empty() {
            self.groups.rotate_right(1);
        }
    }

    pub(crate) fn exit(&mut self, lanes: u32) {
        self.alive &= !lanes;
        self.leave_joins(lanes, |_| true);
    }

    pub(crate) fn block(&mut self, lanes: u32, wait: Wait, line: u32) {
        self.groups.push(Group { pc: self.pc, lanes, wait: Some(wait), is_answered: false, line });
    }

    /// The lanes that wait for this.
    pub(crate) fn waiting(&self, wait: Wait) -> u32 {
        self.groups.iter().filter(|group| group.wait == Some(wait)).fold(0, |lanes, group| lanes | group.lanes)
    }

    /// Ends a wait. The groups take their answers if `is_answered`, and otherwise make their request again.
    pub(crate) fn wake(&mut self, wait: Wait, is_answered: bool) {
        for group in self.groups.iter_mut().filter(|group| group.wait == Some(wait)) {
            (group.wait, group.is_answered) = (None, is_answered);
        }
    }

    /// Makes one group of those that have this wait at one instruction.
    pub(crate) fn merge(&mut self, wait: Wait) {
        let mut index = 0;
        while let Some(&Group { pc, wait: own, .. }) = self.groups.get(index) {
            let is_alike = |other: &Group| own == Some(wait) && (other.pc, other.wait) == (pc, own);
            match self.groups[..index].iter().position(is_alike) {
                Some(first) => {
                    self.groups[first].lanes |= self.groups.remove(index).lanes;
                    let lanes = self.groups[first].lanes;
                    self.leave_joins(lanes, |expected| lanes & !expected != 0);
                }
                None => index += 1,
            }
        }
    }

    pub(crate) fn hash_control(&self, hasher: &mut impl Hasher) {
        // The order of the groups changes from turn to turn, and changes nothing that they do.
        let mut groups = self.groups.clone();
        groups.sort_unstable_by_key(|group| group.lanes);
        (groups, &self.joins, self.arrived, self.passed, self.retrying).hash(hasher);
    }
}
