//! Why a launch did not finish, and where.

use crate::{
    Machine, Threads,
    memory::{Region, region_of},
    order::Stamp,
};
use nvconform_isa::Fault;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The launch took more steps than [`crate::Options::steps`].
    #[error("the step limit is reached")]
    StepLimit,
    /// The emulator cannot say what happens.
    #[error("{0}")]
    Unknown(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadName {
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

impl fmt::Display for ThreadName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ThreadName { block: [a, b, c], thread: [x, y, z] } = self;
        write!(f, "thread ({x}, {y}, {z}) of block ({a}, {b}, {c})")
    }
}

/// An instruction as one thread ran it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub line: u32,
    /// `None` for a copy that an mbarrier tracks, which no thread performs.
    pub thread: Option<ThreadName>,
}

/// An address in its own state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Global(u64),
    /// With the rank of the block in its cluster.
    Shared(u32, u32),
    Local(u32),
    Constant(u32),
    Parameter(u32),
}

/// The earlier access of a race.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OtherAccess {
    pub site: Site,
    pub writes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ending {
    pub stop: Stop,
    pub site: Site,
    pub location: Option<Location>,
    pub other: Option<OtherAccess>,
    /// For the use of an undefined value, the line that first read it.
    pub origin: Option<u32>,
}

/// What the machine is working on, from which an [`Ending`] is made if that fails.
#[derive(Clone, Copy, Debug, Default)]
pub struct Focus {
    pub line: u32,
    pub threads: Threads,
    pub place: Option<u64>,
    pub other: Option<(Stamp, bool)>,
    pub origin: Option<u32>,
}

impl Machine {
    /// Says which instruction the next requests come from, and who takes the blame for a stop.
    #[inline]
    pub fn focus_on(&mut self, line: u32, threads: Threads) {
        (self.focus.line, self.focus.threads, self.focus.place) = (line, threads, None);
    }

    /// Says which line first read the undefined value that now stops the launch.
    pub fn blame_origin(&mut self, line: u32) {
        self.focus.origin = Some(line);
    }

    pub(crate) fn ending(&self, stop: Stop) -> Ending {
        let Focus { line, threads, place, other, origin } = self.focus;
        let site_of = |stamp: Stamp| {
            let thread = self.order.layout.thread_of(stamp).map(|(block, thread)| {
                let size = self.grid.cluster_blocks() as u64;
                let block = self.grid.block_index(block / size, (block % size) as u32);
                ThreadName { block, thread: self.grid.thread_index(thread) }
            });
            Site { line: self.order.layout.line(stamp), thread }
        };
        let thread = (threads.lanes != 0).then(|| {
            let position = self.position(threads.warp);
            let thread = self.grid.thread_index(32 * position.warp + threads.first_lane() as u32);
            ThreadName { block: self.grid.block_index(position.cluster, position.rank), thread }
        });
        let location = place.map(|place| match region_of(place) {
            Region::Global => Location::Global(place),
            Region::Shared { block, address } => Location::Shared(address, (block % self.grid.cluster_blocks()) as u32),
            Region::Local(address) => Location::Local(address),
            Region::Constant(address) => Location::Constant(address),
            Region::Parameter(address) => Location::Parameter(address),
            Region::Nowhere(location) => location,
        });
        let other = other.map(|(stamp, writes)| OtherAccess { site: site_of(stamp), writes });
        Ending { stop, site: Site { line, thread }, location, other, origin }
    }
}
