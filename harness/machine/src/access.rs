//! Loads and stores, and the checks that every access in the generic proxy goes through.

use crate::{
    Machine, Stop, Threads, lanes_of, lanes_where,
    memory::{Bytes, CONSTANT_BASE, LOCAL_BASE, MAX_LOCAL_BYTES, PARAMETER_BASE, Region, Space, as_shared, region_of},
    order::{Conflict, Manner, Stamp, Sweep, Touch, find},
    request::{Request, Strength, StrongAccess},
};
use multiversion::multiversion;
use nvconform_isa::{Fault, GlobalMemory, Trap};
use std::ops::Range;

/// The most bytes that one thread moves with one instruction.
pub const MAX_ACCESS_BYTES: usize = 32;

/// A load or a store, without its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    pub space: Space,
    /// The bytes of each thread, a power of two.
    pub size: usize,
    pub strength: Strength,
}

/// What the lanes of a warp load or store. The bytes of each lane follow those of the one before.
#[derive(Clone)]
#[repr(C, align(32))]
pub struct Data {
    pub bytes: [u8; 32 * MAX_ACCESS_BYTES],
    /// The lanes that have undefined bytes, and for each of those a bit for each such byte.
    pub undefined_lanes: u32,
    pub undefined: [u32; 32],
    /// The space that those were loaded from: local, shared or global.
    pub source: Space,
}

impl Default for Data {
    fn default() -> Data {
        Data { bytes: [0; 32 * MAX_ACCESS_BYTES], undefined_lanes: 0, undefined: [0; 32], source: Space::Local }
    }
}

/// Neighbouring lanes whose addresses are `stride` apart, so that one lookup and one check serve them all.
#[derive(Clone, Copy)]
struct Stretch {
    threads: Threads,
    place: u64,
    stride: usize,
    size: usize,
}

impl Stretch {
    fn length(&self) -> usize {
        (self.threads.lanes.count_ones() as usize - 1) * self.stride + self.size
    }

    /// Its part of a [`Data`], or of one lane's if all share an address.
    fn in_data(&self) -> Range<usize> {
        let start = self.threads.first_lane() * self.size;
        start..start + self.length()
    }

    fn each(self) -> impl Iterator<Item = Stretch> {
        let place = move |index: usize| self.place + (index * self.stride) as u64;
        self.threads.each().enumerate().map(move |(index, threads)| Stretch { threads, place: place(index), ..self })
    }
}

/// The lanes from `first` on that continue its address in steps of `stride`.
#[multiversion(targets("x86_64+avx2"))]
fn continuing(addresses: &[u64; 32], first: usize, stride: u64) -> u32 {
    let start = addresses[first].wrapping_sub(first as u64 * stride);
    // The stride is a lane's few bytes or zero, so its multiples are a cheap product of 32 bits.
    let distance = |lane: usize| addresses[lane] ^ start.wrapping_add(u64::from(lane as u32 * stride as u32));
    let mut any_distance = 0;
    for lane in 0..32 {
        any_distance |= distance(lane);
    }
    if any_distance == 0 { u32::MAX } else { lanes_where(|lane| distance(lane) == 0) }
}

/// The memory that a place lies in, with the indices of some bytes there.
pub(crate) enum Found<'a> {
    Global(&'a mut [u8]),
    ReadOnly(&'a [u8]),
    Tracked(&'a mut Bytes, Range<usize>),
}

impl Found<'_> {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Found::Global(bytes) => bytes,
            Found::ReadOnly(bytes) => bytes,
            Found::Tracked(memory, range) => &memory.data[range.clone()],
        }
    }

    /// The bytes for a write, which makes them defined.
    #[inline]
    pub fn overwrite(&mut self) -> Result<&mut [u8], Fault> {
        match self {
            Found::Global(bytes) => Ok(bytes),
            Found::ReadOnly(_) => Err(Fault::Trap(Trap::IllegalAddress, "a write to constants or kernel parameters")),
            Found::Tracked(memory, range) => {
                memory.set_defined(range.clone(), true);
                Ok(&mut memory.data[range.clone()])
            }
        }
    }

    /// The bytes for an operation that cannot pass undefined ones on.
    pub fn defined(&self) -> Result<&[u8], Fault> {
        let is_undefined = matches!(self, Found::Tracked(memory, range) if !memory.is_defined(range.clone()));
        Fault::undefined_if(is_undefined, UNWRITTEN_SHARED).map(|()| self.bytes())
    }
}

pub(crate) const UNWRITTEN_SHARED: &str = "a read of unwritten shared memory";
pub(crate) const OUTSIDE_SHARED: Fault = Fault::Trap(Trap::IllegalAddress, "an access outside shared memory");

impl Machine {
    /// Looks up some bytes for the first of these threads, without regard to order.
    #[inline]
    pub(crate) fn find(&mut self, threads: Threads, place: u64, length: usize) -> Result<Found<'_>, Fault> {
        let illegal = |rule| Fault::Trap(Trap::IllegalAddress, rule);
        fn read_only(memory: &[u8], offset: u32, length: usize) -> Option<Found<'_>> {
            memory.get(offset as usize..)?.get(..length).map(Found::ReadOnly)
        }
        match region_of(place) {
            Region::Global => self.global.bytes(place, length).map(Found::Global),
            Region::Shared { block, address } => {
                let block = &mut self.blocks[block];
                Fault::undefined_if(
                    block.live_warps == 0,
                    "an access to the shared memory of a block that has exited",
                )?;
                let range = block.shared.range(address, length).ok_or(OUTSIDE_SHARED)?;
                Ok(Found::Tracked(&mut block.shared, range))
            }
            Region::Local(address) => {
                let local = self.warps[threads.warp].locals.get_mut(threads.first_lane());
                let found = local.and_then(|local| local.range(address, length).map(|at| Found::Tracked(local, at)));
                found.ok_or(illegal("an access outside the thread's local memory and its calls' parameters"))
            }
            Region::Constant(address) => read_only(&self.constants, address.wrapping_sub(CONSTANT_BASE), length)
                .ok_or(illegal("an access outside constant memory")),
            Region::Parameter(address) => read_only(&self.parameters, address.wrapping_sub(PARAMETER_BASE), length)
                .ok_or(illegal("an access outside the kernel's parameters")),
            Region::Nowhere(crate::Location::Shared(..)) => Err(illegal("a block outside the cluster")),
            Region::Nowhere(_) => Err(illegal("an access outside every buffer")),
        }
    }

    /// The bytes at a place, after the checks of one thread's access with this stamp.
    pub(crate) fn checked(
        &mut self,
        threads: Threads,
        (place, length): (u64, usize),
        stamp: Stamp,
        touch: Touch,
    ) -> Result<Found<'_>, Fault> {
        (self.focus.threads, self.focus.place) = (threads, Some(place));
        self.find(threads, place, length)?;
        let sweep = Sweep { range: place..place + length as u64, unit: None, stamp, lanes: threads.lanes, touch };
        self.check_sweep(threads, &sweep)?.map_err(|conflict| self.race(threads, conflict, touch))?;
        self.find(threads, place, length)
    }

    /// As [`Machine::checked`], for a weak access by the first of these threads.
    pub(crate) fn plain(&mut self, threads: Threads, bytes: (u64, usize), touch: Touch) -> Result<Found<'_>, Fault> {
        let thread = threads.with(1 << threads.first_lane());
        self.checked(thread, bytes, self.stamp(thread, Manner::default()), touch)
    }

    /// Checks an access to memory that exists against the copies in flight, and then against earlier accesses.
    #[inline]
    fn check_sweep(&mut self, threads: Threads, sweep: &Sweep) -> Result<Result<(), Conflict>, Fault> {
        match region_of(sweep.range.start) {
            Region::Shared { block, .. } if block != threads.block => self.visit(threads, block, sweep)?,
            Region::Global | Region::Shared { .. } => {}
            _ => return Ok(Ok(())),
        }
        if !self.in_flight.is_empty() {
            self.check_in_flight(sweep)?;
        }
        Ok(self.check_order(threads.warp, sweep))
    }

    /// Takes the first stretch off `threads`: lanes at consecutive addresses, or for a load at one address.
    #[inline]
    fn stretch(&mut self, threads: &mut Threads, access: &MemoryAccess, addresses: &[u64; 32], load: bool) -> Stretch {
        let (first, size) = (threads.first_lane(), access.size);
        let place = self.place(access.space, addresses[first], threads.block);
        let stride = addresses[(first + 1) % 32].wrapping_sub(addresses[first]);
        let is_shared = stride == size as u64 || stride == 0 && load;
        let count = match region_of(place) {
            Region::Local(_) => 1,
            _ if is_shared => ((continuing(addresses, first, stride) & threads.lanes) >> first).trailing_ones(),
            _ => 1,
        };
        let lanes = (u32::MAX >> (32 - count)) << first;
        threads.lanes &= !lanes;
        (self.focus.threads.lanes, self.focus.place) = (lanes, Some(place));
        Stretch { threads: threads.with(lanes), place, stride: if count > 1 { stride as usize } else { size }, size }
    }

    /// Checks that a stretch is aligned and in bounds. If not, the first lane at fault is in focus.
    #[inline]
    fn check_bounds(&mut self, stretch: Stretch) -> Result<(), Fault> {
        let is_misaligned = stretch.place & (stretch.size as u64 - 1) != 0;
        Trap::MisalignedAddress.raise_if(is_misaligned, "a misaligned load or store")?;
        let Err(fault) = self.find(stretch.threads, stretch.place, stretch.length()) else { return Ok(()) };
        for Stretch { threads, place, size, .. } in stretch.each() {
            (self.focus.threads, self.focus.place) = (threads, Some(place));
            self.find(threads, place, size)?;
        }
        Err(fault)
    }

    #[inline]
    fn sweep(&self, stretch: Stretch, strength: Strength, touch: Touch) -> Sweep {
        let stamp = self.stamp(stretch.threads, Manner { scope: strength.scope(), ..Manner::default() });
        let range = stretch.place..stretch.place + stretch.length() as u64;
        Sweep { range, unit: Some(stretch.size as u64), stamp, lanes: stretch.threads.lanes, touch }
    }

    fn check_read(&mut self, stretch: Stretch, strength: Strength) -> Result<(), Fault> {
        let (threads, mut sweep) = (stretch.threads, self.sweep(stretch, strength, Touch::Read));
        if strength == Strength::ReadOnly && region_of(stretch.place) == Region::Global {
            self.record_settled(&sweep.range);
            if let Some(conflict) = find(&mut self.order.shadow, sweep.range.clone(), |_, writes| writes) {
                let lane = threads.first_lane() + (conflict.place - stretch.place) as usize / stretch.size;
                self.race(threads, Conflict { lane, ..conflict }, Touch::Read);
                return Err(Fault::Undefined("a load of read-only data (.nc) reads what this kernel has written"));
            }
        }
        if stretch.stride != 0 {
            return self.check_sweep(threads, &sweep)?.map_err(|conflict| self.race(threads, conflict, Touch::Read));
        }
        // Lanes that read one address alike differ only in their views and in being the writer. At most one of the
        // first and the last is that, and the two are what the shadow would remember.
        let ends = 1 << threads.first_lane() | 1 << threads.lanes.ilog2();
        let is_uniform = self.warps[threads.warp].views.of(threads.lanes).nth(1).is_none();
        for lane in lanes_of(if is_uniform { ends } else { threads.lanes }) {
            (sweep.stamp, sweep.lanes) = (sweep.stamp.in_lane(lane), 1 << lane);
            self.check_sweep(threads, &sweep)?.map_err(|conflict| self.race(threads, conflict, Touch::Read))?;
        }
        Ok(())
    }

    pub fn load(
        &mut self,
        mut threads: Threads,
        access: &MemoryAccess,
        addresses: &[u64; 32],
        data: &mut Data,
    ) -> Result<(), Fault> {
        data.undefined_lanes = 0;
        while threads.lanes != 0 {
            let stretch = self.stretch(&mut threads, access, addresses, true);
            self.check_bounds(stretch)?;
            self.check_read(stretch, access.strength)?;
            let found = self.find(stretch.threads, stretch.place, stretch.length())?;
            let size = stretch.size;
            match stretch.stride {
                0 => {
                    let start = stretch.in_data().start;
                    repeat(
                        &mut data.bytes[start..][..stretch.threads.lanes.count_ones() as usize * size],
                        found.bytes(),
                    )
                }
                _ => data.bytes[stretch.in_data()].copy_from_slice(found.bytes()),
            }
            if let Found::Tracked(memory, range) = found
                && !memory.is_defined(range.clone())
            {
                data.source = if as_shared(stretch.place).is_some() { Space::Shared } else { Space::Local };
                for (index, lane) in lanes_of(stretch.threads.lanes).enumerate() {
                    let start = range.start + index * stretch.stride;
                    data.undefined[lane] =
                        lanes_where(|at| at < size && !memory.is_defined(start + at..start + at + 1));
                    data.undefined_lanes |= u32::from(data.undefined[lane] != 0) << lane;
                }
            }
            for own in stretch.each().take_while(|_| !self.global.undefined.is_empty()) {
                let lane = own.threads.first_lane();
                let undefined = lanes_where(|at| at < size && self.global.undefined.contains(&(own.place + at as u64)));
                if undefined != 0 {
                    (data.undefined[lane], data.source) = (undefined, Space::Global);
                    data.undefined_lanes |= 1 << lane;
                }
            }
            if let Some(ordering) = access.strength.ordering() {
                for Stretch { threads, place, .. } in stretch.each() {
                    self.observe(threads, place, ordering);
                    self.note_strong(threads, StrongAccess { place, size, writes: false, strength: access.strength });
                }
                self.note_poll();
            }
        }
        Ok(())
    }

    /// Returns the lanes that would leave undefined bytes in global memory, which the core must report.
    pub fn store(
        &mut self,
        mut threads: Threads,
        access: &MemoryAccess,
        addresses: &[u64; 32],
        data: &Data,
    ) -> Result<u32, Fault> {
        self.pace.progress += 1;
        while threads.lanes != 0 {
            let stretch = self.stretch(&mut threads, access, addresses, false);
            self.check_bounds(stretch)?;
            let undefined = data.undefined_lanes & stretch.threads.lanes;
            if undefined != 0
                && !self.global.takes_undefined
                && region_of(stretch.place) == Region::Global
                && let Some(first) = stretch.each().find(|own| own.threads.lanes & undefined != 0)
            {
                (self.focus.threads, self.focus.place) = (first.threads, Some(first.place));
                return Ok(first.threads.lanes);
            }
            if self.check_sweep(threads, &self.sweep(stretch, access.strength, Touch::Write))?.is_err() {
                self.check_each_write(stretch, access.strength, data)?;
            }
            let mut found = self.find(stretch.threads, stretch.place, stretch.length())?;
            found.overwrite()?.copy_from_slice(&data.bytes[stretch.in_data()]);
            let offsets = lanes_of(undefined).flat_map(|lane| {
                lanes_of(data.undefined[lane]).map(move |at| (lane - stretch.threads.first_lane()) * stretch.size + at)
            });
            match found {
                Found::Tracked(memory, range) => {
                    offsets.for_each(|at| memory.set_defined(range.start + at..range.start + at + 1, false))
                }
                _ => self.global.redefine(
                    stretch.place..stretch.place + stretch.length() as u64,
                    offsets.map(|at| stretch.place + at as u64),
                ),
            }
            if let Some(ordering) = access.strength.ordering() {
                for Stretch { threads, place, size, .. } in stretch.each() {
                    self.publish(threads, place, ordering, false);
                    self.note_strong(threads, StrongAccess { place, size, writes: true, strength: access.strength });
                }
            }
        }
        Ok(0)
    }

    /// After a conflict, checks again with the knowledge of which lanes change nothing.
    fn check_each_write(&mut self, stretch: Stretch, strength: Strength, data: &Data) -> Result<(), Fault> {
        for own in stretch.each() {
            let is_same = *self.find(own.threads, own.place, own.size)?.bytes() == data.bytes[own.in_data()];
            let sweep = self.sweep(own, strength, if is_same { Touch::Rewrite } else { Touch::Write });
            self.check_order(own.threads.warp, &sweep).map_err(|found| self.race(own.threads, found, Touch::Write))?;
        }
        Ok(())
    }

    pub(crate) fn note_strong(&mut self, threads: Threads, access: StrongAccess) {
        // No other thread can see a thread's own memory, or change what is read-only.
        if matches!(region_of(access.place), Region::Global | Region::Shared { .. }) {
            self.record_event(threads, &Request::Access(access));
        }
    }

    /// The end of a thread's local memory, which grows upward from [`LOCAL_BASE`].
    pub fn stack_end(&self, thread: Threads) -> u32 {
        self.warps[thread.warp].locals.get(thread.first_lane()).map_or(LOCAL_BASE, Bytes::end)
    }

    /// Moves that end. The bytes that this adds are unwritten.
    pub fn set_stack_end(&mut self, thread: Threads, end: u64) -> Result<(), Stop> {
        let fits = (u64::from(LOCAL_BASE)..=u64::from(LOCAL_BASE + MAX_LOCAL_BYTES)).contains(&end);
        Trap::StackError.raise_if(!fits, "a thread's stack leaves its 512 KiB of local memory")?;
        let locals = &mut self.warps[thread.warp].locals;
        locals.resize_with(32, || {
            let mut local = Bytes::default();
            local.reset(LOCAL_BASE, LOCAL_BASE);
            local
        });
        locals[thread.first_lane()].set_end(end as u32);
        Ok(())
    }

    fn local_bytes(
        &mut self,
        thread: Threads,
        address: u32,
        length: Option<u32>,
    ) -> Result<(&mut Bytes, Range<usize>), Fault> {
        let local = self.warps[thread.warp].locals.get_mut(thread.first_lane());
        let found = local.and_then(|local| {
            let length = length.unwrap_or(local.end().saturating_sub(address));
            local.range(address, length as usize).map(|range| (local, range))
        });
        found.ok_or(Fault::Trap(Trap::StackError, "a call's parameters lie outside the thread's stack"))
    }

    /// Bytes of a thread's local memory, or with no `length` all up to its end. `None` is an undefined byte.
    pub fn read_local(&mut self, thread: Threads, address: u32, length: Option<u32>) -> Result<Vec<Option<u8>>, Fault> {
        let (local, range) = self.local_bytes(thread, address, length)?;
        Ok(range.map(|at| local.is_defined(at..at + 1).then_some(local.data[at])).collect())
    }

    pub fn write_local(&mut self, thread: Threads, address: u32, bytes: &[Option<u8>]) -> Result<(), Fault> {
        let (local, range) = self.local_bytes(thread, address, Some(bytes.len() as u32))?;
        for (at, byte) in range.zip(bytes) {
            local.data[at] = byte.unwrap_or(0);
            local.set_defined(at..at + 1, byte.is_some());
        }
        self.pace.progress += 1;
        Ok(())
    }
}

/// Fills a slice with copies of a value. The common sizes have their own arms, so that no copy is a call.
#[inline]
fn repeat(bytes: &mut [u8], value: &[u8]) {
    fn fill<const N: usize>(bytes: &mut [u8], value: &[u8]) {
        bytes.as_chunks_mut::<N>().0.fill(value.as_chunks().0[0]);
    }
    match value.len() {
        4 => fill::<4>(bytes, value),
        8 => fill::<8>(bytes, value),
        16 => fill::<16>(bytes, value),
        size => bytes.chunks_exact_mut(size).for_each(|chunk| chunk.copy_from_slice(value)),
    }
}
