//! Records an event instruction and hands it to its semantics.

use super::{
    Machine, Stop, Threads, lanes_of,
    memory::{as_shared, place},
    warp::Status,
};
use crate::program::{Action, ArgumentKind, Effect};
use nvconform_isa::{Assumption, Fault, MAP_BYTES, MapField, Trap};

/// A 5D load with every override and option has the most.
const MAX_ARGUMENTS: usize = 32;

impl Machine {
    fn arguments(&self, threads: Threads, lane: usize, effect: &Effect, values: &mut [u64]) {
        for (value, argument) in values.iter_mut().zip(&effect.arguments) {
            let raw = self.warps[threads.warp].registers[argument.register][lane].wrapping_add(argument.offset);
            *value = match argument.kind {
                ArgumentKind::Pointer(space) => place(space, raw, threads.block),
                ArgumentKind::Integer(mask) => raw & mask,
            };
        }
    }

    /// The first lane, and those whose operands are the same.
    fn alike(&self, threads: Threads, effect: &Effect) -> Threads {
        let first = threads.lanes.trailing_zeros() as usize;
        let lanes = effect.arguments.iter().fold(threads.lanes, |lanes, argument| {
            let values = &self.warps[threads.warp].registers[argument.register];
            lanes_of(lanes).fold(0, |same, lane| same | u32::from(values[lane] == values[first]) << lane)
        });
        Threads { lanes, ..threads }
    }

    /// `try_wait` may block, and here it always does: a wait that cannot end is then a deadlock and no endless loop.
    pub(super) fn is_ready(&mut self, mut threads: Threads, effect: &Effect) -> Result<bool, Fault> {
        while matches!(effect.action, Action::TryWait(_)) && threads.lanes != 0 {
            let mut values = [0; 2];
            self.arguments(threads, threads.lanes.trailing_zeros() as usize, effect, &mut values);
            let [barrier, parity] = values;
            if !self.mbarriers.at(barrier)?.has_completed(parity) {
                self.deliver(barrier)?;
            }
            if !self.mbarriers.at(barrier)?.has_completed(parity) {
                return Ok(false);
            }
            threads.lanes &= !self.alike(threads, effect).lanes;
        }
        Ok(true)
    }

    pub(super) fn effect(&mut self, mut threads: Threads, pc: usize, effect: &Effect) -> Result<(), Stop> {
        let values = &mut [0; MAX_ARGUMENTS][..effect.arguments.len()];
        while threads.lanes != 0 {
            let group = self.alike(threads, effect);
            threads.lanes &= !group.lanes;
            self.arguments(group, group.lanes.trailing_zeros() as usize, effect, values);
            self.events.push(group.warp, group.lanes, pc, values);
            if effect.action.is_aligned() {
                Fault::undefined_if(threads.lanes != 0, "an .aligned instruction has different operands in one warp")?;
                Fault::undefined_if(
                    group.lanes != self.warps[group.warp].alive,
                    "an .aligned instruction runs in a diverged warp",
                )?;
            }
            self.perform(group, effect, values)?;
        }
        Ok(())
    }

    fn perform(&mut self, threads: Threads, effect: &Effect, values: &[u64]) -> Result<(), Stop> {
        let mut each = lanes_of(threads.lanes).map(|lane| Threads { lanes: 1 << lane, ..threads });
        let warp = &mut self.warps[threads.warp];
        match effect.action {
            Action::Barrier { .. } | Action::ClusterArrive { .. } | Action::ClusterWait { .. }
                if threads.lanes != warp.alive =>
            {
                return Err(Stop::Unknown("a barrier in a diverged warp"));
            }
            Action::Barrier { .. } => warp.status = Status::AtBarrier,
            Action::ClusterArrive { .. } => Fault::undefined_if(
                std::mem::replace(&mut warp.arrived, true),
                "a second arrival at the cluster barrier",
            )?,
            Action::ClusterWait { .. } => {
                Fault::undefined_if(!std::mem::take(&mut warp.arrived), "deadlock: a cluster wait with no arrival")?;
                warp.status = Status::AtCluster;
            }
            Action::Bulk(bulk) => each.try_for_each(|thread| self.issue(thread, &bulk, values))?,
            Action::Commit => self.commit(threads),
            Action::WaitGroup { read } => self.wait_group(threads, values[0], read)?,
            Action::ProxyFence(space) => self.proxies.fence(threads, space),
            Action::MapRelease { .. } => self.proxies.release_maps(),
            Action::MapAcquire { .. } => self.proxies.acquire_map(values[0], threads.block),
            Action::MapPublish { .. } => {
                let map = *self.map_bytes(threads, values[1], false)?;
                *self.map_bytes(threads, values[0], true)? = map;
                self.proxies.release_maps();
            }
            Action::MapReplace(field) => self.replace(threads, field, values)?,
            Action::BarrierInit => {
                let (block, address) = as_shared(values[0]).unwrap_or((usize::MAX, 0));
                Fault::undefined_if(block != threads.block, "an mbarrier outside the block's shared memory")?;
                self.shared[block].range(address, 8)?;
                self.mbarriers.init(values[0], values[1])?;
            }
            Action::ArriveExpect(_) => {
                each.try_for_each(|_| self.mbarriers.at(values[0])?.arrive_expecting(values[1]))?
            }
            Action::TryWait(_) => effect.flag.into_iter().for_each(|flag| warp.set_predicate(flag, threads.lanes, !0)),
            Action::PrefetchMap | Action::BarrierInitFence | Action::TensorFence { .. } => {}
            Action::Allocate { .. }
            | Action::Free { .. }
            | Action::Relinquish { .. }
            | Action::TensorLoad { .. }
            | Action::TensorStore { .. }
            | Action::TensorWait { .. } => self.tcgen05(threads, effect, values)?,
        }
        Ok(())
    }

    fn map_bytes(&mut self, threads: Threads, place: u64, write: bool) -> Result<&mut [u8; MAP_BYTES], Fault> {
        Trap::MisalignedAddress.raise_if(!place.is_multiple_of(64), "a misaligned tensor map")?;
        if write {
            self.proxies.edit_map(place);
        }
        Ok(self.generic(threads, place, MAP_BYTES, write)?.try_into().expect("the length was asked for"))
    }

    fn replace(&mut self, threads: Threads, field: MapField, values: &[u64]) -> Result<(), Fault> {
        let ordinal = if field.has_ordinal() { values[1] as usize } else { 0 };
        Fault::undefined_if(ordinal >= 5 - usize::from(field == MapField::Stride), "a tensor map has no such ordinal")?;
        if self.reading.takes_rival(Assumption::ReplaceComplete) {
            return Ok(());
        }
        self.map_bytes(threads, values[0], false)?;
        field.replace(self.map_bytes(threads, values[0], true)?, ordinal, values[values.len() - 1]);
        Ok(())
    }
}
