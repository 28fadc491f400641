//! The commits and waits at which bulk copies in flight move their bytes.

use super::{Completion, InFlight, Settled};
use crate::{
    Machine, Threads,
    access::UNWRITTEN_SHARED,
    memory::shared_place,
    order::{Manner, Stamp, Touch, record},
    request::{Flow, Report},
};
use nvconform_isa::{Fault, GlobalMemory};

/// Stores that have read their source and were never fully waited for, and completed copies that are not yet in the
/// shadow, are each kept up to this number. Every access looks through both lists.
const KEPT_COPIES: usize = 16;

impl Machine {
    pub(crate) fn commit(&mut self, threads: Threads) {
        for copy in self.in_flight.iter_mut().filter(|copy| threads.includes(copy.thread)) {
            if let Completion::Group(age) = &mut copy.completion {
                *age = Some(age.map_or(0, |age| age.saturating_add(1)));
            }
        }
    }

    pub(crate) fn wait_group(&mut self, threads: Threads, newest: u32, read_only: bool) -> Result<(), Fault> {
        let is_due = |copy: &InFlight| {
            threads.includes(copy.thread) && matches!(copy.completion, Completion::Group(Some(age)) if age >= newest)
        };
        while let Some(index) = self.in_flight.iter().position(|copy| is_due(copy) && !(read_only && copy.has_read)) {
            let mut copy = self.in_flight.remove(index);
            if !copy.has_read {
                self.write_out(&copy)?;
                copy.has_read = true;
            }
            if read_only { self.in_flight.insert(index, copy) } else { self.settle_store(copy, false) }
        }
        while self.in_flight.iter().filter(|copy| copy.has_read).count() > KEPT_COPIES {
            let oldest = self.in_flight.iter().position(|copy| copy.has_read).expect("they were counted");
            let copy = self.in_flight.remove(oldest);
            self.settle_store(copy, false);
        }
        Ok(())
    }

    /// The stamp of a store whose thread has now seen it complete, or with `pending` never will.
    fn completed_stamp(&self, copy: &InFlight, manner: Manner) -> Stamp {
        let (views, layout) = (&self.warps[copy.thread.warp].views, &self.order.layout);
        layout.stamp((views.id, copy.thread.first_lane()), views.epoch, layout.line(copy.stamp), manner)
    }

    /// Puts the instruction of a copy in focus while it moves its bytes, which is long after that instruction.
    fn blaming<T>(&mut self, copy: &InFlight, work: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        let before = self.focus;
        self.focus_on(self.order.layout.line(copy.stamp), copy.thread);
        let result = work(self).inspect_err(|fault| {
            let mut spans = copy.transfer.spans().map(|(_, span)| span);
            let outside = spans.find(|span| self.global.bytes(span.start, (span.end - span.start) as usize).is_err());
            let row = outside.filter(|_| matches!(fault, Fault::Trap(..))).map(|span| span.start);
            self.focus.place = self.focus.place.or(row).or(Some(copy.shared.start));
        })?;
        self.focus = before;
        Ok(result)
    }

    fn write_out(&mut self, copy: &InFlight) -> Result<(), Fault> {
        let ((block, base), InFlight { transfer, request, .. }) = (copy.place(), copy);
        self.blaming(copy, |machine| {
            let (shared, mut is_written) = (&machine.blocks[block].shared, true);
            // Only if the footprint has unwritten bytes is it worth asking whether the copy reads them.
            if !shared.is_defined(base as usize..(base + transfer.footprint()) as usize) {
                transfer.for_each_piece(base, |piece| is_written &= shared.is_defined(piece));
            }
            Fault::undefined_if(!is_written, UNWRITTEN_SHARED)?;
            let byte_mask = request.byte_mask.unwrap_or(u16::MAX);
            transfer.store(
                (&shared.data, base),
                &mut machine.global,
                request.reduction,
                byte_mask,
                &mut machine.reading,
            )
        })?;
        self.pace.progress += 1;
        let stamp = self.completed_stamp(copy, Manner { scope: None, ..request.manner() });
        record(&mut self.blocks[block].shadow, copy.shared.clone(), stamp, Touch::Read, &self.order.layout);
        Ok(())
    }

    fn settle_store(&mut self, copy: InFlight, pending: bool) {
        let stamp = self.completed_stamp(&copy, Manner { pending, ..copy.request.manner() });
        self.settle(copy, stamp, Touch::Write);
    }

    fn settle(&mut self, InFlight { transfer, bounds, .. }: InFlight, stamp: Stamp, touch: Touch) {
        if self.settled.len() == KEPT_COPIES {
            self.record_first_settled(1);
        }
        self.settled.push(Settled { transfer, bounds, stamp, touch });
    }

    /// The cluster in this seat has exited.
    pub(crate) fn finish_copies(&mut self, seat: usize) -> Result<(), Fault> {
        let blocks = self.blocks_in(seat);
        while let Some(index) = self.in_flight.iter().position(|copy| blocks.contains(&copy.thread.block)) {
            let copy = self.in_flight.remove(index);
            let rule = "the kernel exits while a copy still needs its shared memory";
            self.blaming(&copy, |_| Fault::undefined_if(!copy.has_read, rule))?;
            self.settle_store(copy, true);
        }
        Ok(())
    }

    /// Lands every copy that signals this barrier. Their bytes count at once.
    pub(crate) fn deliver(&mut self, barrier: u64) -> Result<(), Fault> {
        let (handle, mut total) = (self.mbarrier_at(barrier)?, 0);
        while let Some(index) = self.in_flight.iter().position(|copy| copy.completion == Completion::Barrier(barrier)) {
            let copy = self.in_flight.remove(index);
            let holds_reports = self.state(handle).holds_reports;
            let reports = self.blaming(&copy, |machine| {
                let is_lost = copy.request.report.is_some() && !holds_reports;
                Fault::undefined_if(is_lost, "a copy reports to an mbarrier whose layout holds no reports")?;
                machine.land(&copy)
            })?;
            let stamp = self.tracked_stamp(handle, self.order.layout.line(copy.stamp), copy.request.manner());
            let state = self.state(handle);
            state.is_reported |= reports;
            state.clock.join(&copy.clock);
            total += i64::from(copy.transfer.bytes());

            let ((block, base), layout) = (copy.place(), self.order.layout);
            copy.transfer.for_each_piece(base, |piece| {
                let places = shared_place(block, piece.start as u32)..shared_place(block, piece.end as u32);
                record(&mut self.blocks[block].shadow, places, stamp, Touch::Write, &layout);
            });
            if copy.request.flow == Flow::Across {
                record(&mut self.blocks[copy.thread.block].shadow, copy.bounds.clone(), stamp, Touch::Read, &layout);
            } else {
                self.settle(copy, stamp, Touch::Read);
            }
        }
        if total == 0 { Ok(()) } else { self.add_bytes(handle, -total) }
    }

    /// Moves the bytes of a copy into shared memory, and says whether it finds what it is to report.
    fn land(&mut self, copy: &InFlight) -> Result<bool, Fault> {
        let ((block, base), InFlight { transfer, request, thread, .. }) = (copy.place(), copy);
        let length = transfer.bytes() as usize;
        if request.flow == Flow::Across {
            let bytes = self.find(*thread, request.far, length)?.defined()?.to_vec();
            let mut reading = self.reading;
            let mut found = self.find(*thread, copy.shared.start, length)?;
            match request.reduction {
                Some(reduction) => {
                    found.defined()?;
                    reduction.combine(transfer.element, found.overwrite()?, &bytes, &mut reading);
                }
                None => found.overwrite()?.copy_from_slice(&bytes),
            }
            self.reading = reading;
            return Ok(false);
        }
        let (shared, mut reports) = (&mut self.blocks[block].shared, false);
        transfer.load(&mut self.global, &mut shared.data, base, &mut self.reading)?;
        transfer.for_each_piece(base, |piece| {
            reports |= request.report.is_some_and(|report| report.is_found_in(&shared.data[piece.clone()]));
            shared.set_defined(piece, true);
        });
        if request.ignored.is_some() {
            let (base, inside) = (base as usize, &transfer.inside);
            shared.set_defined(base..base + inside.start as usize, false);
            shared.set_defined(base + inside.end as usize..base + length, false);
        }
        Ok(reports)
    }
}

impl Report {
    fn is_found_in(self, bytes: &[u8]) -> bool {
        match self {
            Report::AllOnes => bytes.contains(&0xFF),
            // The first element is one of the samples that the ISA allows.
            Report::NegativeZero(bits) => (bytes.as_chunks::<16>().0.iter())
                .any(|chunk| u128::from_le_bytes(*chunk) & ((1 << bits) - 1) == 1 << (bits - 1)),
        }
    }
}
