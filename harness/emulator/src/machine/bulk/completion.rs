//! The commits and waits at which copies in flight move their bytes.

use super::{Completion, InFlight};
use crate::machine::{Machine, Threads};
use nvconform_isa::Fault;

impl Machine {
    pub(in crate::machine) fn commit(&mut self, threads: Threads) {
        for copy in self
            .in_flight
            .iter_mut()
            .filter(|copy| copy.thread.warp == threads.warp && copy.thread.lanes & threads.lanes != 0)
        {
            if let Completion::Group(age) = &mut copy.completion {
                *age = Some(age.map_or(0, |age| age + 1));
            }
        }
    }

    pub(in crate::machine) fn wait_group(
        &mut self,
        threads: Threads,
        newest: u64,
        read_only: bool,
    ) -> Result<(), Fault> {
        let mut index = 0;
        while let Some(copy) = self.in_flight.get_mut(index) {
            let own = copy.thread.warp == threads.warp && copy.thread.lanes & threads.lanes != 0;
            let due = own && matches!(copy.completion, Completion::Group(Some(age)) if age >= newest);
            if due && copy.read.is_none() {
                let (block, base) = copy.place();
                let (shared, mut written) = (&self.shared[block], Ok(()));
                let footprint = shared.range(base, copy.transfer.footprint() as usize)?;
                // Only if the footprint has unwritten bytes is it worth asking whether the copy reads them.
                if shared.check_written(footprint.clone()).is_err() {
                    copy.transfer.for_each_piece(base, |piece| written = written.and(shared.check_written(piece)));
                }
                written?;
                copy.read = read_only.then(|| shared.bytes[..footprint.end].to_vec());
            }
            if due && !read_only {
                let copy = self.in_flight.remove(index);
                self.write_out(copy)?;
            } else {
                index += 1;
            }
        }
        Ok(())
    }

    fn write_out(&mut self, copy: InFlight) -> Result<(), Fault> {
        let (block, base) = copy.place();
        let shared = copy.read.as_ref().unwrap_or(&self.shared[block].bytes);
        copy.transfer.store((shared, base), &mut self.global, copy.reduction, copy.byte_mask, &mut self.reading)
    }

    pub(in crate::machine) fn finish_copies(&mut self) -> Result<(), Fault> {
        while !self.in_flight.is_empty() {
            let copy = self.in_flight.remove(0);
            Fault::undefined_if(copy.read.is_none(), "the kernel exits while a copy still needs its shared memory")?;
            self.write_out(copy)?;
        }
        Ok(())
    }

    /// Lands every copy that signals this barrier. Their bytes count at once, so too low a count is a deadlock too.
    pub(in crate::machine) fn deliver(&mut self, barrier: u64) -> Result<(), Fault> {
        let mut total = 0;
        while let Some(index) = self.in_flight.iter().position(|copy| copy.completion == Completion::Barrier(barrier)) {
            let copy = self.in_flight.remove(index);
            let ((block, base), InFlight { transfer, source, reduction, thread, .. }) = (copy.place(), copy);
            match source {
                Some(source) => {
                    let bytes = self.generic(thread, source, transfer.bytes() as usize, false)?.to_vec();
                    let shared = &mut self.shared[block];
                    let range = shared.range(base, bytes.len())?;
                    if let Some(reduction) = reduction {
                        shared.check_written(range.clone())?;
                        reduction.combine(transfer.element, &mut shared.bytes[range], &bytes, &mut self.reading);
                    } else {
                        shared.bytes[range].copy_from_slice(&bytes);
                    }
                }
                None => transfer.load(&mut self.global, &mut self.shared[block].bytes, base, &mut self.reading)?,
            }
            transfer.for_each_piece(base, |piece| self.shared[block].mark_written(piece));
            total += i64::from(transfer.bytes());
        }
        if total == 0 { Ok(()) } else { self.mbarriers.at(barrier)?.add_bytes(-total) }
    }
}
