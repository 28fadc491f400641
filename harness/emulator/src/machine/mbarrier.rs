//! mbarrier objects. Their bytes are opaque, so their state is kept apart from memory.

use nvconform_isa::{Fault, Trap};

#[derive(Debug)]
pub struct Mbarrier {
    place: u64,
    expected: u64,
    pending: u64,
    bytes: i64,
    phase: u64,
}

impl Mbarrier {
    pub fn arrive_expecting(&mut self, bytes: u64) -> Result<(), Fault> {
        Trap::LaunchFailure.raise_if(self.pending == 0, "too many arrivals on an mbarrier")?;
        self.pending -= 1;
        self.add_bytes(bytes as i64)
    }

    pub fn add_bytes(&mut self, bytes: i64) -> Result<(), Fault> {
        self.bytes += bytes;
        if self.pending == 0 && self.bytes == 0 {
            (self.pending, self.phase) = (self.expected, self.phase ^ 1);
        }
        Fault::undefined_if(self.bytes.abs() >= 1 << 20, "an mbarrier's byte count overflows")
    }

    pub fn has_completed(&self, parity: u64) -> bool {
        self.phase != parity
    }
}

#[derive(Debug, Default)]
pub struct Mbarriers(Vec<Mbarrier>);

impl Mbarriers {
    pub fn reset(&mut self) {
        self.0.clear();
    }

    pub fn init(&mut self, place: u64, count: u64) -> Result<(), Fault> {
        Trap::LaunchFailure.raise_if(!(1..1 << 20).contains(&count), "an mbarrier's arrival count is out of range")?;
        Trap::MisalignedAddress.raise_if(!place.is_multiple_of(8), "a misaligned mbarrier")?;
        self.0.retain(|other| other.place != place);
        self.0.push(Mbarrier { place, expected: count, pending: count, bytes: 0, phase: 0 });
        Ok(())
    }

    pub fn at(&mut self, place: u64) -> Result<&mut Mbarrier, Fault> {
        self.0
            .iter_mut()
            .find(|barrier| barrier.place == place)
            .ok_or(Fault::Undefined("an mbarrier is not initialised"))
    }
}
