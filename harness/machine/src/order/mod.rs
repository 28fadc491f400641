//! Happens-before, after the PTX memory model (ISA chapter 8) and FastTrack (Flanagan and Freund, PLDI 2009).
//!
//! Two accesses race if they overlap, one writes, they are not morally strong, and neither happens before the other.
//! Order comes from program order, barriers, mbarriers, and release and acquire patterns whose scopes include both
//! threads. A copy in the async proxy also needs a proxy fence after each plain write that it follows. The order is
//! that of the run, so a race between accesses that ran is found whether or not the schedule made it matter. An order
//! that the run had by luck, such as who took a lock first, hides it.
//!
//! What is reported is a race. What can be missed:
//!
//! - Each byte remembers two writes and two reads: the last, and one from as distant a thread as there was.
//! - Threads of a block may store equal bytes with one instruction, which compilers do for replicated values.
//! - The scope of an mbarrier operation and the `.sync_restrict` of a fence do not narrow what they order.
//! - A thread that has exited counts as having arrived at its block's barriers.
//! - Memory is sequentially consistent, so relaxed atomics never show a weaker outcome.

mod clock;
mod pattern;
mod peer;
mod race;
mod shadow;
mod stamp;
mod view;

pub use clock::Clock;
pub use pattern::Releases;
pub use peer::Visit;
pub use race::{Conflict, Sweep, Touch, find, record, restamp};
pub use shadow::Shadow;
pub use stamp::{Layout, Manner, Stamp};
pub use view::{Channel, Views};

use crate::{Machine, Threads, memory::as_shared};
use nvconform_isa::Fault;

/// The state of the order that belongs to no block.
#[derive(Default)]
pub struct Order {
    pub layout: Layout,
    /// The shadow of global memory.
    pub shadow: Shadow,
    pub releases: Releases,
}

impl Machine {
    /// An access by the first of these threads, now, from the line in focus.
    #[inline]
    pub(crate) fn stamp(&self, threads: Threads, manner: Manner) -> Stamp {
        let views = &self.warps[threads.warp].views;
        self.order.layout.stamp((views.id, threads.first_lane()), views.epoch, self.focus.line, manner)
    }

    /// The shadow that holds a place in shared or global memory, with what is needed to judge a warp's access to it.
    #[inline]
    pub(crate) fn shadow_of(&mut self, place: u64, warp: usize) -> (&mut Shadow, &Views, &Layout) {
        let shadow = match as_shared(place) {
            Some((block, _)) => &mut self.blocks[block].shadow,
            None => &mut self.order.shadow,
        };
        (shadow, &self.warps[warp].views, &self.order.layout)
    }

    /// Checks and records an access in the generic proxy.
    #[inline]
    pub(crate) fn check_order(&mut self, warp: usize, sweep: &Sweep) -> Result<(), Conflict> {
        self.record_settled(&sweep.range);
        let (shadow, views, layout) = self.shadow_of(sweep.range.start, warp);
        race::check_and_record(shadow, sweep, views, layout)
    }

    /// The fault for a conflict, with both accesses in focus.
    #[cold]
    pub(crate) fn race(&mut self, threads: Threads, conflict: Conflict, touch: Touch) -> Fault {
        let Conflict { earlier, earlier_writes, lane, place } = conflict;
        (self.focus.threads, self.focus.place) = (threads.with(1 << lane), Some(place));
        self.focus.other = Some((earlier, earlier_writes));
        let layout = &self.order.layout;
        Fault::Undefined(match (touch, earlier_writes) {
            _ if layout.manner(earlier).pending || layout.thread_of(earlier).is_none() => {
                "a plain access races with a copy that was not waited for"
            }
            (Touch::Read, _) => "a data race: a read follows another thread's write with nothing to order them",
            (_, true) => "a data race: a write follows another thread's write with nothing to order them",
            (_, false) => "a data race: a write follows another thread's read with nothing to order them",
        })
    }
}
