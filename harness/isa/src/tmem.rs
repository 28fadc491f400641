//! Tensor memory: which cell a register maps to, allocation, and the reducing load.

use crate::{Assumption, Element, Fault, Reading, Reduction, Trap, named};
use nvconform_numerics::float::{Extremum, Format};
use std::ops::Range;

pub const LANES: u32 = 128;
pub const COLUMNS: u32 = 512;

named! {
    pub enum Shape {
        S32x32b = "32x32b",
        S16x64b = "16x64b",
        S16x128b = "16x128b",
        S16x256b = "16x256b",
        S16x32bx2 = "16x32bx2",
    }
}

impl Shape {
    /// The registers of each thread for `.x1`.
    pub fn registers(self) -> u32 {
        match self {
            Shape::S16x128b => 2,
            Shape::S16x256b => 4,
            _ => 1,
        }
    }

    /// The columns that `.x1` spans, for each half in the case of `16x32bx2`.
    pub fn columns(self) -> u32 {
        match self {
            Shape::S32x32b | Shape::S16x32bx2 => 1,
            _ => 2 * self.registers(),
        }
    }

    /// The lane and column of a thread's register, relative to the address. Packing doubles the column.
    #[inline]
    pub fn cell(self, thread: u32, register: u32) -> (u32, u32) {
        let (t, q) = (thread, register);
        match self {
            Shape::S32x32b => (t, q),
            Shape::S16x64b => (t / 4 + 8 * (t % 2), 2 * q + t / 2 % 2),
            Shape::S16x128b => (t / 4 + 8 * (q % 2), 4 * (q / 2) + t % 4),
            Shape::S16x256b => (t / 4 + 8 * (q / 2 % 2), 8 * (q / 4) + 2 * (t % 4) + q % 2),
            Shape::S16x32bx2 => (t % 16, q),
        }
    }

    /// The first lane that warp `warp` reaches through `address`. The lane field does not select the quarter.
    pub fn first_lane(self, warp: u32, address: u32) -> Result<u32, Fault> {
        let field = address >> 16;
        Fault::undefined_if(field >= LANES, "a tensor-memory lane past 127")?;
        let step = if self == Shape::S32x32b { 32 } else { 16 };
        Trap::MisalignedAddress.raise_if(!field.is_multiple_of(step), "a tensor-memory lane inside a shape")?;
        Ok(32 * (warp % 4) + field % 32)
    }
}

/// The live allocations of one CTA.
#[derive(Clone, Debug, Default)]
pub struct Allocations {
    live: Vec<(Range<u32>, bool)>,
    relinquished: bool,
}

impl Allocations {
    /// Returns the first column, or `None` if the allocation must wait for columns to be freed. The ISA asks for a
    /// power of two, but a B200 took 48 columns, so that is no fault here.
    pub fn allocate(&mut self, columns: u32, exclusive: bool, reading: &mut Reading) -> Result<Option<u32>, Fault> {
        Trap::IllegalInstruction
            .raise_if(!(32..=COLUMNS).contains(&columns), "an allocation outside 32 to 512 columns")?;
        Fault::undefined_if(self.relinquished, "an allocation after relinquish_alloc_permit")?;
        let highest = reading.takes_rival(Assumption::TmemPlacement);
        let free = |start: &u32| {
            self.live
                .iter()
                .all(|(live, alone)| !alone && !exclusive && (live.end <= *start || start + columns <= live.start))
        };
        let mut starts = (0..COLUMNS / columns).map(|index| index * columns);
        let start = if highest { starts.rfind(free) } else { starts.find(free) };
        self.live.extend(start.map(|start| (start..start + columns, exclusive)));
        Ok(start)
    }

    pub fn free(&mut self, address: u32, columns: u32, exclusive: bool) -> Result<(), Fault> {
        let named = (address..address.saturating_add(columns), exclusive);
        let index = self.live.iter().position(|live| *live == named);
        self.live.swap_remove(index.ok_or(Fault::Undefined("a dealloc names no live allocation"))?);
        Ok(())
    }

    pub fn relinquish(&mut self) {
        self.relinquished = true;
    }

    pub fn contains(&self, columns: &Range<u32>) -> bool {
        self.live.iter().any(|(live, _)| live.start <= columns.start && columns.end <= live.end)
    }

    pub fn check_exit(&self) -> Result<(), Fault> {
        Trap::TensorMemoryLeak.raise_if(!self.live.is_empty(), "the kernel exits with tensor memory allocated")
    }
}

/// The qualifiers of `tcgen05.ld.red`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoadReduction {
    pub max: bool,
    /// `U32`, `S32` or `F32`.
    pub element: Element,
    pub abs: bool,
    pub nan: bool,
}

impl LoadReduction {
    pub fn fold(self, values: impl Iterator<Item = u32>, reading: &mut Reading) -> u32 {
        let (element, float) = (self.element, self.element.is_float());
        let rival = reading.takes_rival_if(float, Assumption::TmemReduce);
        let abs = self.abs && !rival;
        let extremum = Extremum { max: self.max, nan_wins: self.nan || rival, ..Extremum::default() };
        let integer = if self.max { Reduction::Max } else { Reduction::Min };
        let magnitude = |value: u32| u64::from(if abs { value & 0x7FFF_FFFF } else { value });
        let result = values.map(magnitude).reduce(|a, b| match float {
            true => extremum.apply(Format::F32, a, b),
            false => integer.apply(element, a, b, reading),
        });
        result.unwrap_or(0) as u32
    }
}
