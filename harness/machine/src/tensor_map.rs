//! Tensor maps in memory: editing them, and the fences that let a copy see them.

use crate::{
    Machine, Threads,
    memory::{Region, region_of},
    order::{Channel, Manner, Stamp, Touch, find},
    request::{Fence, Scope},
};
use nvconform_isa::{Assumption, Fault, MAP_BYTES, MapField, TensorMap, Trap};

/// A map in global memory as a block's descriptor cache holds it.
#[derive(Debug)]
pub struct AcquiredMap {
    place: u64,
    bytes: [u8; MAP_BYTES],
    /// The fence, and the lanes that made it.
    fence: (Stamp, u32),
}

impl Machine {
    fn read_map(&mut self, threads: Threads, place: u64) -> Result<[u8; MAP_BYTES], Fault> {
        self.focus.place = Some(place);
        Trap::MisalignedAddress.raise_if(!place.is_multiple_of(64), "a misaligned tensor map")?;
        let found = self.plain(threads, (place, MAP_BYTES), Touch::Read)?;
        Ok(found.defined()?.try_into().expect("the length was asked for"))
    }

    fn write_map(&mut self, threads: Threads, place: u64, bytes: &[u8; MAP_BYTES]) -> Result<(), Fault> {
        self.focus.place = Some(place);
        Trap::MisalignedAddress.raise_if(!place.is_multiple_of(64), "a misaligned tensor map")?;
        self.pace.progress += 1;
        self.plain(threads, (place, MAP_BYTES), Touch::Write)?.overwrite()?.copy_from_slice(bytes);
        Ok(())
    }

    pub(crate) fn edit_map(
        &mut self,
        threads: Threads,
        place: u64,
        field: MapField,
        ordinal: Option<u32>,
        value: u64,
    ) -> Result<(), Fault> {
        let ordinal = ordinal.unwrap_or(0) as usize;
        Fault::undefined_if(ordinal >= 5 - usize::from(field == MapField::Stride), "a tensor map has no such ordinal")?;
        if self.reading.takes_rival(Assumption::ReplaceComplete) {
            return Ok(());
        }
        let mut bytes = self.read_map(threads, place)?;
        field.replace(&mut bytes, ordinal, value);
        self.write_map(threads, place, &bytes)
    }

    /// The whole warp makes this copy together, so it follows what any lane has done and all lanes follow it.
    pub(crate) fn publish_map(&mut self, threads: Threads, to: u64, from: u64, scope: Scope) -> Result<(), Fault> {
        self.synchronise_lanes(threads);
        let bytes = self.read_map(threads, from)?;
        self.write_map(threads, to, &bytes)?;
        self.synchronise_lanes(threads);
        self.fence(threads, Fence::MapRelease(scope));
        Ok(())
    }

    /// Nothing is acquired unless every write to the map has been released to these threads.
    pub(crate) fn acquire_map(&mut self, threads: Threads, place: u64) -> Result<(), Fault> {
        let Ok(found) = self.find(threads, place, MAP_BYTES) else { return Ok(()) };
        let bytes = found.bytes().try_into().expect("the length was asked for");
        let (shadow, views, layout) = self.shadow_of(place, threads.warp);
        let is_unreleased = |stamp: Stamp, writes: bool| {
            writes && views.known(threads.lanes, Channel::TensorMap, stamp, layout) >> stamp.lane() & 1 == 0
        };
        if find(shadow, place..place + MAP_BYTES as u64, is_unreleased).is_none() {
            let fence = (self.stamp(threads, Manner::default()), threads.lanes);
            let (maps, layout) = (&mut self.blocks[threads.block].maps, &self.order.layout);
            maps.retain(|map| map.place != place || map.bytes == bytes);
            let is_alike =
                |map: &AcquiredMap| layout.warp(map.fence.0) == layout.warp(fence.0) && map.fence.1 == fence.1;
            if !maps.iter().any(|map| map.place == place && is_alike(map)) {
                maps.push(AcquiredMap { place, bytes, fence });
            }
        }
        Ok(())
    }

    /// The map that a thread's copy uses. One in constants or parameters was there before the launch, and needs no fence.
    pub(crate) fn map_for_copy(&mut self, thread: Threads, place: u64) -> Result<TensorMap, Fault> {
        self.focus.place = Some(place);
        let is_read_only = matches!(region_of(place), Region::Constant(_) | Region::Parameter(_));
        let found = self.find(thread, place, MAP_BYTES).map(|found| found.bytes().try_into().ok());
        let bytes: Option<[u8; MAP_BYTES]> = found.ok().flatten();
        let (views, layout) = (&self.warps[thread.warp].views, &self.order.layout);
        let is_acquired = self.blocks[thread.block].maps.iter().any(|map| {
            let (fence, lanes) = map.fence;
            let knows = |lane| views.knows(thread.first_lane(), Channel::Generic, fence.in_lane(lane), layout);
            map.place == place && Some(map.bytes) == bytes && crate::lanes_of(lanes).any(knows)
        });
        let is_visible = is_read_only || is_acquired && region_of(place) == Region::Global;
        Fault::undefined_if(!is_visible, "a tensor map is used with no fence.proxy.tensormap")?;
        Fault::undefined_if(!place.is_multiple_of(64), "a misaligned tensor map")?;
        let bytes = bytes.ok_or(Fault::Undefined("a tensor map reaches past the end of its memory"))?;
        TensorMap::from_bytes(&bytes).map_err(|error| Fault::Undefined(error.0))
    }
}
