//! Asynchronous copies from issue to completion.
//!
//! Nothing moves when a bulk copy is issued. A store moves its bytes at the first wait that covers it, and counts as
//! writing until a full wait; a load lands when a thread waits on its barrier. Touching those bytes in between is a race.

mod bulk;
mod completion;
mod small;

pub use small::SmallCopy;

use crate::{
    Machine, Threads,
    memory::{as_shared, overlap},
    order::{Clock, Stamp, Sweep, Touch, record},
    request::BulkCopy,
};
use nvconform_isa::{Fault, Transfer};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Completion {
    /// The number of commits since its own, or `None` before that.
    Group(Option<u32>),
    Barrier(u64),
}

#[derive(Debug)]
pub struct InFlight {
    thread: Threads,
    /// Its issue, for messages.
    stamp: Stamp,
    request: BulkCopy,
    transfer: Transfer,
    /// The places from the first to the last byte of the rows.
    bounds: Range<u64>,
    /// The places of the box in shared memory.
    shared: Range<u64>,
    completion: Completion,
    /// What its thread knew at the issue, which a load hands on to its barrier.
    clock: Clock,
    /// Whether a store is done with its source.
    has_read: bool,
}

/// The rows of a copy that has completed. Most are never touched again, so they enter the shadow only on demand.
#[derive(Debug)]
pub struct Settled {
    transfer: Transfer,
    bounds: Range<u64>,
    stamp: Stamp,
    touch: Touch,
}

impl InFlight {
    /// The box's block and shared address.
    fn place(&self) -> (usize, u32) {
        as_shared(self.shared.start).expect("a box lies in shared memory")
    }

    fn is_store(&self) -> bool {
        matches!(self.completion, Completion::Group(_))
    }

    /// The first of these places that it has yet to write (or, unless `writes_only`, to read), and whether it writes.
    fn touches(&self, range: &Range<u64>, writes_only: bool) -> Option<(u64, bool)> {
        if !self.has_read && overlap(&self.shared, range) && !(self.is_store() && writes_only) {
            return Some((self.shared.start.max(range.start), !self.is_store()));
        }
        if !overlap(&self.bounds, range) || !self.is_store() && writes_only {
            return None;
        }
        let (_, span) = self.transfer.spans().find(|(_, span)| overlap(span, range))?;
        Some((span.start.max(range.start), self.is_store()))
    }

    /// A place at which it races with another copy, and whether that one writes there.
    fn race_with(&self, other: &InFlight) -> Option<(u64, bool)> {
        let what = |copy: &InFlight| (copy.shared.clone(), copy.request.reduction, copy.is_store());
        // The same copy twice has one possible result.
        if what(self) == what(other) && self.transfer == other.transfer && !other.has_read {
            return None;
        }
        let are_atomic = self.request.atomicity().is_some() && other.request.atomicity().is_some();
        let in_box = other.touches(&self.shared, self.is_store()).filter(|_| self.is_store() || !are_atomic);
        let may_meet = overlap(&self.bounds, &other.bounds) && !are_atomic || overlap(&self.bounds, &other.shared);
        let mut spans = self.transfer.spans().take_while(|_| may_meet);
        in_box.or_else(|| spans.find_map(|(_, span)| other.touches(&span, !self.is_store())))
    }
}

impl Machine {
    /// Checks a plain access against the bulk copies in flight.
    pub(crate) fn check_in_flight(&mut self, sweep: &Sweep) -> Result<(), Fault> {
        let layout = &self.order.layout;
        let racing = self.in_flight.iter().find_map(|copy| {
            let (place, writes) = copy.touches(&sweep.range, sweep.touch == Touch::Read)?;
            (!writes || !layout.are_morally_strong(copy.stamp, sweep.stamp)).then_some((copy.stamp, place, writes))
        });
        let Some((stamp, place, writes)) = racing else { return Ok(()) };
        let lane = sweep.stamp.lane() as u64 + sweep.unit.map_or(0, |unit| (place - sweep.range.start) / unit);
        (self.focus.threads.lanes, self.focus.place, self.focus.other) =
            (1 << lane, Some(place), Some((stamp, writes)));
        Err(Fault::Undefined("a plain access races with a copy that was not waited for"))
    }

    /// Enters into the shadow the completed copies that may have touched this range.
    #[inline]
    pub(crate) fn record_settled(&mut self, range: &Range<u64>) {
        // Those before it go too, since a later access must not be recorded before an earlier one.
        if let Some(last) = self.settled.iter().rposition(|copy| overlap(&copy.bounds, range)) {
            self.record_first_settled(last + 1);
        }
    }

    #[cold]
    fn record_first_settled(&mut self, count: usize) {
        for Settled { transfer, stamp, touch, .. } in self.settled.drain(..count) {
            for (_, span) in transfer.spans() {
                record(&mut self.order.shadow, span, stamp, touch, &self.order.layout);
            }
        }
    }
}
