//! Values in the machine's memory, and the objects that pointers may reach.
//!
//! The machine knows only whether a byte is defined. For a value with any leeway the core keeps a *cell* beside the
//! bytes, which says more for as long as they still hold that value.

use super::{
    Lane,
    integer::regroup,
    scalar::{Scalar, Trace, mask},
};
use crate::{GENERIC, GLOBAL, Layout, Type, state_space};
use nvconform_isa::Fault;
use nvconform_machine::{
    Byte, ByteAccess, Machine, Stop,
    memory::{PARAMETER_BASE, SHARED_BASE, Space},
    request::Strength,
};
use std::{collections::BTreeMap, ops::Range};

/// The bytes between two objects on the stack, so that the end of one is not the start of the next.
const STACK_GAP: u64 = 1;

/// By owner and place, with the value's bits. Only a thread's own memory has an owner other than 0.
pub type Cells = BTreeMap<(usize, u64), (u32, Scalar)>;

/// Leaves that start at a byte and are stored together. There are several only in a vector of odd integers.
pub struct Piece {
    pub offset: usize,
    pub bits: u32,
    leaves: Range<usize>,
}

pub fn pieces(layout: Layout, ty: &Type) -> Result<Vec<Piece>, &'static str> {
    let mut pieces: Vec<Piece> = Vec::new();
    for (index, leaf) in layout.leaves(ty).into_iter().enumerate() {
        match pieces.last_mut().filter(|_| leaf.bit_offset % 8 != 0) {
            Some(last) if last.bits + leaf.bits > 128 => {
                return Err("the core cannot store a vector of integers this odd");
            }
            Some(last) => (last.bits, last.leaves.end) = (last.bits + leaf.bits, index + 1),
            None => {
                pieces.push(Piece { offset: leaf.bit_offset as usize / 8, bits: leaf.bits, leaves: index..index + 1 })
            }
        }
    }
    Ok(pieces)
}

impl Piece {
    fn leaf_bits(&self) -> u32 {
        self.bits / self.leaves.len() as u32
    }

    pub fn pack(&self, all: &[Scalar]) -> Scalar {
        regroup(&all[self.leaves.clone()], (self.leaf_bits(), self.bits), 1)[0]
    }
}

/// What a store leaves in the bits that only fill up its last byte is unspecified.
pub fn to_bytes(value: Scalar, width: u32) -> impl Iterator<Item = Byte> {
    let bytes = value.bits.to_le_bytes().into_iter().zip((value.open | !mask(width)).to_le_bytes());
    bytes.take(width.div_ceil(8) as usize).map(|(value, open)| Byte { value, is_undefined: open != 0 })
}

/// The value of some bytes, given the cell that may belong to them.
pub fn from_bytes(bytes: &[Byte], width: u32, cell: Option<&(u32, Scalar)>) -> Scalar {
    let gather = |part: fn(&Byte) -> u8| bytes.iter().rfold(0, |all, byte| all << 8 | u128::from(part(byte)));
    let (bits, open) = (gather(|byte| byte.value), gather(|byte| if byte.is_undefined { 0xFF } else { 0 }));
    match cell {
        Some(&(own_width, value)) if own_width == width && value.bits == bits => value,
        // No store of this type has left these bytes, so the LangRef leaves the load undefined.
        _ if bits > mask(width) => Scalar::any(bits & mask(width), width),
        _ => Scalar { open: open & mask(width), ..Scalar::exact(bits) },
    }
}

/// A pointer with its address space, and the alignment that an access through it promises.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub value: Scalar,
    pub space: u32,
    pub alignment: u64,
}

impl Pointer {
    pub fn plus(self, offset: u64) -> Pointer {
        Pointer { value: Scalar { bits: self.value.bits + u128::from(offset), ..self.value }, alignment: 1, ..self }
    }
}

/// Bytes that an access may touch.
#[derive(Clone, Copy)]
pub struct Reach {
    pub place: u64,
    /// Whether anything outside the module could watch them.
    is_visible: bool,
}

impl Lane<'_, '_> {
    /// The addresses, in the same address space, of the object that an address lies in or just after.
    pub fn object_at(&self, address_space: u32, address: u64) -> Option<Range<u64>> {
        let generic = address.checked_add(state_space(address_space)?.window())?;
        let (space, inner) = Space::of_generic(generic);
        let is_narrow = ![GENERIC, GLOBAL].contains(&address_space);
        if is_narrow && address >> 32 != 0 || address_space == GLOBAL && space != Space::Global {
            return None;
        }
        // The shared memory of every block of a cluster has the same objects.
        let inner = if space == Space::Cluster { inner & 0xFF_FFFF } else { inner };
        let holds = |object: &Range<u64>| (object.start..=object.end).contains(&inner);
        let (grid, window) = (self.machine.grid(), space.window());
        let variable =
            self.variable_at(window + inner).map(|own| own.addresses.start - window..own.addresses.end - window);
        let object = variable.or_else(|| match space {
            Space::Global => self.machine.global.extent_of(inner),
            Space::Local => self.thread.objects.iter().rev().find(|own| holds(own)).cloned(),
            Space::Cluster => {
                Some(u64::from(SHARED_BASE + grid.static_shared_bytes)..u64::from(SHARED_BASE + grid.shared_bytes()))
                    .filter(holds)
            }
            Space::Parameter => {
                let addresses = |bytes: &Range<usize>| {
                    u64::from(PARAMETER_BASE) + bytes.start as u64..u64::from(PARAMETER_BASE) + bytes.end as u64
                };
                self.program.linkage.parameters.iter().map(|own| addresses(&own.bytes)).rfind(holds)
            }
            _ => None,
        })?;
        // The spare bytes after a variable belong to its allocation, and not to it.
        let is_spare = self
            .program
            .objects
            .iter()
            .any(|own| own.addresses.start == window + object.start && own.addresses.end < window + object.end);
        (!is_spare).then(|| address - (inner - object.start)..address + (object.end - inner))
    }

    fn variable_at(&self, generic: u64) -> Option<&super::program::Object> {
        let objects = &self.program.objects;
        objects[..objects.partition_point(|own| own.addresses.start <= generic)]
            .last()
            .filter(|own| generic <= own.addresses.end)
    }

    pub fn reach(&self, pointer: Pointer, length: u64, writes: bool) -> Result<Reach, Fault> {
        let address =
            pointer.value.pointer().ok_or(Fault::Undefined("an access through a pointer that is open or poison"))?;
        Fault::undefined_if(
            (pointer.value.bits | pointer.value.open) & u128::from(pointer.alignment.max(1) - 1) != 0,
            "an access is less aligned than it says",
        )?;
        let room = self.object_at(pointer.space, address).map(|object| object.end - address);
        Fault::undefined_if(room < Some(length), "an access outside every object")?;
        let space = state_space(pointer.space).unwrap_or(Space::Generic);
        let variable = self.variable_at(space.window() + address);
        Fault::undefined_if(writes && variable.is_some_and(|own| own.is_constant), "a write to a constant")?;
        let is_shared = Space::of_generic(space.window() + address).0 == Space::Cluster;
        Ok(Reach {
            place: self.machine.place(space, address, self.threads.block),
            is_visible: is_shared || variable.is_none_or(|own| own.is_visible),
        })
    }

    fn key(&self, place: u64) -> (usize, u64) {
        (if Machine::is_private(place) { 1 + 32 * self.threads.warp + self.threads.first_lane() } else { 0 }, place)
    }

    pub fn peek_bytes(&mut self, place: u64, length: usize) -> Result<Vec<Byte>, Fault> {
        let mut bytes = if length == 0 { Vec::new() } else { self.machine.peek(self.threads, place, length)? };
        for range in self.program.undefined.iter().filter(|range| Space::of_generic(range.start).0 == Space::Constant) {
            bytes.iter_mut().zip(place..).for_each(|(byte, at)| byte.is_undefined |= range.contains(&at));
        }
        Ok(bytes)
    }

    /// The value at a place, without regard to order.
    pub fn peek(&mut self, place: u64, ty: &Type) -> Result<Vec<Scalar>, Stop> {
        let bytes = self.peek_bytes(place, self.program.layout.store_size(ty) as usize)?;
        let (owner, _) = self.key(place);
        let unpack = |piece: Piece| {
            let (start, length) = (place + piece.offset as u64, piece.bits.div_ceil(8) as usize);
            let value = from_bytes(&bytes[piece.offset..][..length], piece.bits, self.cells.get(&self.key(start)));
            // Any byte of poison makes poison of what is loaded, whatever type it was stored as.
            let mut near = self.cells.range((owner, start.saturating_sub(15))..(owner, start + length as u64));
            let has_poison = value.open != 0
                && near.any(|(&(_, at), (width, own))| own.is_poison() && at + u64::from(width.div_ceil(8)) > start);
            regroup(&[value.poisoned_if(has_poison, piece.bits)], (piece.bits, piece.leaf_bits()), piece.leaves.len())
        };
        Ok(pieces(self.program.layout, ty).map_err(Stop::Unknown)?.into_iter().flat_map(unpack).collect())
    }

    /// Checks and orders an access. A strong one is an event if `is_observable` and anything could watch it.
    pub fn access(
        &mut self,
        reach: Reach,
        access: ByteAccess,
        (strength, is_observable): (Strength, bool),
    ) -> Result<(), Fault> {
        match access {
            ByteAccess::Read(0) | ByteAccess::Write([]) => return Ok(()),
            ByteAccess::Read(_) => {}
            ByteAccess::Write(bytes) | ByteAccess::Update(bytes) => {
                let (owner, place) = self.key(reach.place);
                let is_overwritten = |&(_, start): &(usize, u64), (width, _): &mut (u32, Scalar)| {
                    start + u64::from(width.div_ceil(8)) > place
                };
                self.cells
                    .extract_if((owner, place.saturating_sub(15))..(owner, place + bytes.len() as u64), is_overwritten)
                    .for_each(drop);
                self.notes.has_open_values |= bytes.iter().any(|byte| byte.is_undefined);
            }
        }
        self.machine.access(
            self.threads,
            reach.place,
            access,
            strength,
            is_observable && (reach.is_visible || strength == Strength::Volatile),
        )
    }

    pub fn load(&mut self, pointer: Pointer, ty: &Type, manner: (Strength, bool)) -> Result<Vec<Scalar>, Stop> {
        let size = self.program.layout.store_size(ty);
        let reach = self.reach(pointer, size, false)?;
        self.access(reach, ByteAccess::Read(size as usize), manner)?;
        self.peek(reach.place, ty)
    }

    pub fn store(
        &mut self,
        pointer: Pointer,
        (ty, leaves): (&Type, &[Scalar]),
        manner: (Strength, bool),
        is_update: bool,
    ) -> Result<(), Stop> {
        let layout = self.program.layout;
        let reach = self.reach(pointer, layout.store_size(ty), true)?;
        // The padding of an aggregate becomes undefined.
        let mut bytes = vec![Byte { value: 0, is_undefined: true }; layout.store_size(ty) as usize];
        let mut cells = Vec::new();
        for piece in pieces(layout, ty).map_err(Stop::Unknown)? {
            let value = piece.pack(leaves);
            bytes[piece.offset..].iter_mut().zip(to_bytes(value, piece.bits)).for_each(|(byte, own)| *byte = own);
            if value.open != 0 || piece.bits % 8 != 0 || self.program.keeps_traces && value.trace != Trace::Fresh {
                cells.push((self.key(reach.place + piece.offset as u64), (piece.bits, value)));
            }
        }
        self.access(reach, if is_update { ByteAccess::Update(&bytes) } else { ByteAccess::Write(&bytes) }, manner)?;
        self.cells.extend(cells);
        Ok(())
    }

    pub fn copy(&mut self, [to, from]: [Pointer; 2], length: u64, strength: Strength) -> Result<(), Fault> {
        let (target, source) = (self.reach(to, length, true)?, self.reach(from, length, false)?);
        // The LangRef does not say by what accesses a volatile copy is made, so none is an event.
        self.access(source, ByteAccess::Read(length as usize), (strength, false))?;
        let bytes = self.peek_bytes(source.place, length as usize)?;
        let cells = self.cells.range(self.key(source.place)..self.key(source.place + length));
        let cells =
            cells.filter(|&(&(_, start), &(width, _))| start + u64::from(width.div_ceil(8)) <= source.place + length);
        let cells: Vec<_> =
            cells.map(|(&(_, start), &cell)| (self.key(target.place + (start - source.place)), cell)).collect();
        self.access(target, ByteAccess::Write(&bytes), (strength, false))?;
        self.cells.extend(cells);
        Ok(())
    }

    /// Makes an object unwritten again, from a pointer to its end.
    pub fn forget(&mut self, pointer: Pointer) -> Result<(), Fault> {
        let Some(object) = pointer.value.pointer().and_then(|address| self.object_at(pointer.space, address)) else {
            return Ok(());
        };
        let bytes = vec![Byte { value: 0, is_undefined: true }; (object.end - pointer.value.bits as u64) as usize];
        self.access(self.reach(pointer, bytes.len() as u64, true)?, ByteAccess::Write(&bytes), (Strength::Weak, false))
    }

    /// Adds an unwritten object to the thread's stack, and returns a pointer to it in an address space.
    pub fn allocate(&mut self, size: u64, alignment: u64, space: u32) -> Result<Pointer, Stop> {
        let alignment = alignment.clamp(1, 1 << 20);
        let start = (u64::from(self.machine.stack_end(self.threads)) + STACK_GAP).next_multiple_of(alignment);
        self.machine.set_stack_end(self.threads, start.saturating_add(size))?;
        self.thread.objects.push(start..start + size);
        let (generic, address) =
            (Space::Local.window() + start, if space == GENERIC { Space::Local.window() + start } else { start });
        self.cells.extract_if(self.key(generic)..self.key(generic + size), |_, _| true).for_each(drop);
        Ok(Pointer {
            value: Scalar::address(address, alignment, self.program.layout.bits(&Type::Pointer(space))),
            space,
            alignment,
        })
    }

    /// Frees the objects that were added since the stack ended there.
    pub fn release(&mut self, end: u64) -> Result<(), Stop> {
        self.thread.objects.retain(|object| object.start <= end);
        self.machine.set_stack_end(self.threads, end)
    }
}
