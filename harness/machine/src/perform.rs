//! Hands a request to the unit that performs it, and records it as an event.

use crate::{
    Machine, Request, Stop, Threads,
    memory::{Region, as_shared, region_of},
    order::Touch,
    request::{Hint, Notice, Queue},
};
use nvconform_isa::Fault;

/// How a request went for its threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Done,
    /// They wait for it to complete.
    Blocked,
    /// They wait, and will then ask again.
    Postponed,
    /// A wait found its phase incomplete. How often that happens depends on timing, so it is no event.
    NotYet,
}

impl Machine {
    /// Each of these threads makes this request from the instruction `pc`. Returns whether they block; if not, their
    /// [`crate::Answers`] are ready. `registers` are those that tensor memory fills or is filled from.
    pub fn perform(
        &mut self,
        (threads, pc): (Threads, u32),
        request: &Request,
        registers: &mut [[u32; 32]],
    ) -> Result<bool, Stop> {
        (self.focus.threads, self.warps[threads.warp].pc) = (threads, pc);
        let is_needed = matches!(request, Request::Barrier(_) | Request::Fence(_));
        let outcome = if self.only_records && !is_needed {
            Ok(self.pretend(threads, registers))
        } else {
            self.dispatch(threads, request, registers)
        };
        // A request that faults is an event too, since its operands may show why.
        if !matches!(outcome, Ok(Outcome::Postponed | Outcome::NotYet)) {
            self.record_event(threads, request);
        }
        Ok(matches!(outcome?, Outcome::Blocked | Outcome::Postponed))
    }

    /// Each register gets a value of its own, so that two which are swapped show.
    fn pretend(&mut self, threads: Threads, registers: &mut [[u32; 32]]) -> Outcome {
        registers.iter_mut().zip(1u32..).for_each(|(row, index)| *row = [index; 32]);
        self.warp(threads).answers.give(threads.lanes, 1, true);
        Outcome::Done
    }

    fn dispatch(&mut self, threads: Threads, request: &Request, registers: &mut [[u32; 32]]) -> Result<Outcome, Stop> {
        match *request {
            Request::Barrier(ref barrier) => {
                return Ok(self.arrive_at_barrier(threads, barrier).map(|()| Outcome::Blocked)?);
            }
            Request::ClusterWait { .. } if self.wait_for_cluster(threads)? => return Ok(Outcome::Postponed),
            Request::ClusterWait { .. } => {}
            Request::ClusterArrive { releases, .. } => self.arrive_at_cluster(threads, releases)?,
            Request::Mbarrier { barrier, operation, multicast } => {
                return self.mbarrier(threads, barrier, operation, multicast);
            }
            Request::TensorMemory(request) => return Ok(self.tensor_memory(threads, request, registers)?),
            Request::Bulk(ref copy) => threads.each().try_for_each(|thread| self.issue(thread, copy))?,
            Request::Copy(ref copy) => threads.each().try_for_each(|thread| self.issue_small(thread, copy))?,
            Request::TrackedStore(ref store) => {
                Fault::undefined_if(self.cluster_blocks == 1, "st.async or red.async in a cluster of one block")?;
                threads.each().try_for_each(|thread| self.store_tracked(thread, store))?
            }
            Request::Cancel { response, barrier, multicast } => {
                threads.each().try_for_each(|thread| self.cancel_cluster(thread, response, barrier, multicast))?
            }
            Request::Commit(Queue::Bulk) => self.commit(threads),
            Request::Commit(Queue::Thread) => self.commit_small(threads),
            Request::WaitGroup { queue: Queue::Bulk, newest, read } => self.wait_group(threads, newest, read)?,
            Request::WaitGroup { queue: Queue::Thread, newest, .. } => self.wait_small(threads, newest),
            Request::Zero { place, size } => self.zero(threads, place, size)?,
            Request::Hint { hint, place } => self.hint(threads, hint, place)?,
            Request::Fence(fence) => self.fence(threads, fence),
            Request::MapAcquire { map, .. } => self.acquire_map(threads, map)?,
            Request::MapPublish { destination, source, scope } => {
                self.publish_map(threads, destination, source, scope)?
            }
            Request::MapReplace { map, field, ordinal, value } => self.edit_map(threads, map, field, ordinal, value)?,
            Request::Notice(Notice::Sleep(_)) => self.note_poll(),
            Request::Notice(_) | Request::Access(_) => {}
        }
        Ok(Outcome::Done)
    }

    fn zero(&mut self, threads: Threads, place: u64, size: u64) -> Result<(), Fault> {
        self.focus.place = Some(place);
        Fault::undefined_if(as_shared(place).is_none(), "st.bulk outside shared memory")?;
        Fault::undefined_if(!(place | size).is_multiple_of(8), "st.bulk's address or size is no multiple of 8")?;
        self.pace.progress += 1;
        self.plain(threads, (place, size as usize), Touch::Write)?.overwrite()?.fill(0);
        Ok(())
    }

    fn hint(&mut self, threads: Threads, hint: Hint, place: u64) -> Result<(), Fault> {
        self.focus.place = Some(place);
        let is_global = region_of(place) == Region::Global;
        match hint {
            Hint::PrefetchValid => {
                let is_valid = is_global && self.global.is_accessible(place, 1);
                Fault::undefined_if(!is_valid, "prefetch.valid_addr outside every buffer")
            }
            Hint::ApplyPriority | Hint::Discard => {
                let is_line = is_global && place.is_multiple_of(128);
                Fault::undefined_if(!is_line, "a cache operation's address is not that of a line of global memory")?;
                // The ISA counts a discard as a weak write. Keeping the old bytes is one of the results that it allows.
                if hint == Hint::Discard { self.plain(threads, (place, 128), Touch::Write).map(drop) } else { Ok(()) }
            }
            Hint::PrefetchMap | Hint::Prefetch { .. } | Hint::PrefetchUniform => Ok(()),
        }
    }
}
