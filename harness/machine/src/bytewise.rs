//! One thread's access to any run of bytes, for a core whose language has values of any size and alignment.

use crate::{
    Machine, Threads,
    access::Found,
    memory::{Region, region_of},
    order::{Manner, Touch},
    request::{Strength, StrongAccess},
};
use nvconform_isa::Fault;

/// Memory keeps the value of an undefined byte too, so that a core can recognise what it stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Byte {
    pub value: u8,
    pub is_undefined: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteAccess<'a> {
    Read(usize),
    Write(&'a [Byte]),
    /// The write of an atomic read-modify-write, whose read was a [`Machine::peek`].
    Update(&'a [Byte]),
}

impl Machine {
    /// The bytes at a place, without regard to order.
    pub fn peek(&mut self, thread: Threads, place: u64, length: usize) -> Result<Vec<Byte>, Fault> {
        self.focus.place = Some(place);
        let found = self.find(thread, place, length)?;
        let is_undefined = |at: usize| matches!(&found, Found::Tracked(memory, range) if !memory.is_defined(range.start + at..range.start + at + 1));
        let mut bytes: Vec<_> = found
            .bytes()
            .iter()
            .enumerate()
            .map(|(at, &value)| Byte { value, is_undefined: is_undefined(at) })
            .collect();
        if !self.global.undefined.is_empty() {
            bytes
                .iter_mut()
                .zip(place..)
                .for_each(|(byte, at)| byte.is_undefined |= self.global.undefined.contains(&at));
        }
        Ok(bytes)
    }

    /// Checks and orders an access, and makes its write. It is an event if it is strong and `is_observable`.
    pub fn access(
        &mut self,
        thread: Threads,
        place: u64,
        access: ByteAccess,
        strength: Strength,
        is_observable: bool,
    ) -> Result<(), Fault> {
        let (length, written) = match access {
            ByteAccess::Read(length) => (length, None),
            ByteAccess::Write(bytes) | ByteAccess::Update(bytes) => (bytes.len(), Some(bytes)),
        };
        let (ordering, is_update) = (strength.ordering(), matches!(access, ByteAccess::Update(_)));
        let is_unchanged = match written {
            Some(bytes) => self.peek(thread, place, length)? == bytes,
            None => true,
        };
        if let Some(ordering) = ordering.filter(|_| written.is_none() || is_update) {
            self.observe(thread, place, ordering);
            if is_unchanged {
                self.note_poll();
            }
        }
        let touch = match written {
            None => Touch::Read,
            Some(_) if is_unchanged && ordering.is_none() => Touch::Rewrite,
            Some(_) => Touch::Write,
        };
        let stamp = self.stamp(thread, Manner { scope: strength.scope(), ..Manner::default() });
        let mut found = self.checked(thread, (place, length), stamp, touch)?;
        if let Some(bytes) = written {
            found.overwrite()?.iter_mut().zip(bytes).for_each(|(memory, byte)| *memory = byte.value);
            let undefined = bytes.iter().enumerate().filter(|(_, byte)| byte.is_undefined).map(|(at, _)| at);
            match found {
                Found::Tracked(memory, range) => {
                    undefined.for_each(|at| memory.set_defined(range.start + at..range.start + at + 1, false))
                }
                _ => self.global.redefine(place..place + length as u64, undefined.map(|at| place + at as u64)),
            }
            self.pace.progress += u64::from(!is_unchanged);
            ordering.into_iter().for_each(|ordering| self.publish(thread, place, ordering, is_update));
        }
        if ordering.is_some() && is_observable {
            self.note_strong(thread, StrongAccess { place, size: length, writes: written.is_some(), strength });
        }
        Ok(())
    }

    /// Whether a place lies in memory that only its own thread can reach.
    pub fn is_private(place: u64) -> bool {
        matches!(region_of(place), Region::Local(_))
    }
}
