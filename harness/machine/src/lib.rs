//! An emulated GPU without an instruction set.
//!
//! A [`Core`] decodes some language and holds the registers. For all else it asks the [`Machine`]: memory, which
//! lanes run next, barriers, and the asynchronous units. So what an operation means is written once for all cores.
//!
//! The machine is strict. Asynchronous work completes as late as the program allows, and every access to shared and
//! global memory is checked against one happens-before order, so that a lost wait, fence or barrier is reported.

mod access;
mod atomic;
mod barrier;
mod bytewise;
mod collective;
mod copy;
mod ending;
mod event;
mod flow;
mod grid;
mod invoke;
mod lanes;
mod linkage;
mod mbarrier;
pub mod memory;
mod order;
mod perform;
pub mod request;
mod schedule;
mod state;
mod tensor_map;
mod tensor_memory;
mod warp;
mod weakening;

pub use access::{Data, MAX_ACCESS_BYTES, MemoryAccess};
pub use atomic::{Atomic, Update};
pub use bytewise::{Byte, ByteAccess};
pub use collective::{Collective, CollectiveOperands, Shuffle, Vote};
pub use ending::{Ending, Location, OtherAccess, Site, Stop, ThreadName};
pub use event::{EventDifference, Events};
pub use flow::post_dominators;
pub use grid::{Grid, MAX_BLOCK_THREADS, MAX_CLUSTER_BLOCKS, MAX_GRID_THREADS, Position};
pub use invoke::{MAX_BUFFERS, buffer_address};
pub use lanes::{Threads, lanes_of, lanes_where};
pub use linkage::{Bounds, Linkage, MAX_SHARED_BYTES, Parameter, Variable};
pub use request::Request;
pub use schedule::{Core, Options};
pub use state::Machine;
pub use warp::{Answers, NO_JOIN, Turn, Warp};
