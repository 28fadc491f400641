//! Release and acquire patterns: how strong accesses and fences order threads.

use super::{Channel, Clock};
use crate::{
    Machine, Threads,
    memory::{Space, as_shared},
    request::{Fence, Ordering, Scope, Semantics},
};
use rustc_hash::FxHashMap;

/// What has been released at each place to the threads of one block, one cluster or the whole launch.
pub type Releases = FxHashMap<u64, Clock>;

impl Machine {
    fn releases(&mut self, block: usize, level: usize) -> &mut Releases {
        let seat = self.seat_of(block);
        match level {
            0 => &mut self.blocks[block].releases,
            1 => &mut self.seats[seat].releases,
            _ => &mut self.order.releases,
        }
    }

    /// The levels of scope that an access can synchronise at, less those that add no threads to the one before.
    fn levels(&self, place: u64, scope: Scope) -> impl Iterator<Item = usize> + use<> {
        let adds_threads = [true, self.cluster_blocks > 1, as_shared(place).is_none()];
        (0..=scope.level()).filter(move |&level| adds_threads[level])
    }

    /// The reading half of a strong access.
    pub(crate) fn observe(&mut self, threads: Threads, place: u64, ordering: Ordering) {
        for level in self.levels(place, ordering.scope) {
            if let Some(clock) = self.releases(threads.block, level).get(&place).cloned() {
                self.take_in(threads, &clock, level, ordering.semantics.acquires());
            }
        }
    }

    /// Makes a clock known to the threads: at once, or else at their next acquiring fence of at least this level.
    pub(crate) fn take_in(&mut self, threads: Threads, clock: &Clock, level: usize, at_once: bool) {
        let views = &mut self.warps[threads.warp].views;
        if at_once {
            views.acquire(threads.lanes, clock);
        } else {
            views.update(threads.lanes, |_, view| view.patterns_mut().observed[level].join(clock));
        }
    }

    /// Adds to a clock what the threads know: now, or else at their last releasing fence of at least this level.
    pub(crate) fn give_out(&mut self, threads: Threads, clock: &mut Clock, level: usize, at_once: bool) {
        let views = &mut self.warps[threads.warp].views;
        if at_once {
            views.release_into(clock, threads.lanes, &self.order.layout);
        } else {
            let patterns = views.of(threads.lanes).filter_map(|view| view.patterns.as_ref());
            patterns.for_each(|patterns| clock.join(&patterns.fenced[level]));
        }
    }

    /// The writing half of a strong access. An atomic `continues` the release sequence, and a store starts another.
    pub(crate) fn publish(&mut self, threads: Threads, place: u64, ordering: Ordering, continues: bool) {
        let (releases, mut clock) = (ordering.semantics.releases(), Clock::Empty);
        for level in self.levels(place, ordering.scope) {
            if !releases || level == 0 {
                clock = Clock::Empty;
                self.give_out(threads, &mut clock, level, releases);
            }
            let published = self.releases(threads.block, level);
            if !continues && !published.is_empty() {
                published.remove(&place);
            }
            if !clock.is_empty() {
                published.entry(place).or_default().join(&clock);
            }
        }
    }

    pub(crate) fn fence(&mut self, threads: Threads, fence: Fence) {
        let channels: &[Channel] = match fence {
            Fence::Thread { ordering, .. } => return self.thread_fence(threads, ordering),
            Fence::AsyncProxy(Space::Generic) => &[Channel::AsyncShared, Channel::AsyncGlobal],
            Fence::AsyncProxy(Space::Global) => &[Channel::AsyncGlobal],
            Fence::AsyncProxy(_) => &[Channel::AsyncShared],
            Fence::ToAsyncProxy(semantics) => {
                self.thread_fence(threads, Ordering { semantics: Semantics::Acquire, scope: Scope::Cluster });
                self.fence(threads, Fence::AsyncProxy(Space::Cluster));
                return self.thread_fence(threads, Ordering { semantics, scope: Scope::Cluster });
            }
            Fence::MapRelease(_) => &[Channel::TensorMap],
            Fence::BarrierInit => &[Channel::BarrierInit],
            Fence::Alias | Fence::TensorMemory { .. } => return,
        };
        let views = &mut self.warps[threads.warp].views;
        views.pass_on(threads.lanes, channels, &self.order.layout);
        if fence == Fence::BarrierInit {
            let channel = Channel::BarrierInit as usize;
            views.update(threads.lanes, |_, view| {
                let released = view.clock.child(channel).clone();
                let fenced = &mut view.patterns_mut().fenced[..=Scope::Cluster.level()];
                fenced.iter_mut().for_each(|clock| clock.child_mut(channel).join(&released));
            });
        }
    }

    /// The ISA also orders each `fence.sc` after the one before it. Another run may have them the other way round, so
    /// that order protects no access, and such a fence counts as `fence.acq_rel` here.
    fn thread_fence(&mut self, threads: Threads, ordering: Ordering) {
        let Ordering { semantics, scope } = ordering;
        if semantics.acquires() {
            self.warps[threads.warp].views.update(threads.lanes, |_, view| {
                let observed = view.patterns.iter().flat_map(|patterns| &patterns.observed[..=scope.level()]);
                observed.for_each(|clock| view.clock.join(clock));
            });
        }
        if semantics.releases() {
            let mut clock = Clock::Empty;
            self.give_out(threads, &mut clock, 0, true);
            let views = &mut self.warps[threads.warp].views;
            views.update(threads.lanes, |_, view| view.patterns_mut().fenced[..=scope.level()].fill(clock.clone()));
        }
    }
}
