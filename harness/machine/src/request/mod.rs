//! What a core asks of the machine, in types that belong to no language.
//!
//! A request is also the event: two programs mean the same only if each thread makes equal requests. So equal
//! requests mean the same however they were spelled, and a request keeps even the qualifiers that change no value.
//! Every address in a request is a place, as [`crate::Machine::place`] gives it.

mod copy;
mod describe;
mod ordering;

pub use copy::{BulkCopy, Flow, Priority, Queue, Report, Tensor, ThreadCopy, TrackedStore};
pub use ordering::{Fence, Ordering, Scope, Semantics, Strength};

use nvconform_isa::{
    MapField,
    tmem::{LoadReduction, Shape},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Bulk(BulkCopy),
    Copy(ThreadCopy),
    TrackedStore(TrackedStore),
    /// Closes the thread's present group of copies.
    Commit(Queue),
    /// Waits until at most the `newest` groups are pending, or with `read` still reading their sources.
    WaitGroup {
        queue: Queue,
        newest: u32,
        read: bool,
    },
    /// `st.bulk`
    Zero {
        place: u64,
        size: u64,
    },
    Hint {
        hint: Hint,
        place: u64,
    },
    Fence(Fence),
    MapAcquire {
        map: u64,
        scope: Scope,
    },
    MapPublish {
        destination: u64,
        source: u64,
        scope: Scope,
    },
    MapReplace {
        map: u64,
        field: MapField,
        ordinal: Option<u32>,
        value: u64,
    },
    Barrier(Barrier),
    ClusterArrive {
        aligned: bool,
        releases: bool,
    },
    ClusterWait {
        aligned: bool,
    },
    /// With `multicast`, on the barrier at the same address in each block of that mask.
    Mbarrier {
        barrier: u64,
        operation: MbarrierOperation,
        multicast: Option<u32>,
    },
    /// `clusterlaunchcontrol.try_cancel`. The response is the first block's x, y and z, and 1 if it succeeded.
    Cancel {
        response: u64,
        barrier: u64,
        multicast: bool,
    },
    TensorMemory(TensorMemoryRequest),
    Notice(Notice),
    /// The event of a load, store or atomic that is not weak. No core makes this request.
    Access(StrongAccess),
}

/// An instruction for the caches. It changes no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    PrefetchMap,
    Prefetch {
        level: u8,
        priority: Option<Priority>,
    },
    /// `.valid_addr` promises that the byte exists.
    PrefetchValid,
    PrefetchUniform,
    ApplyPriority,
    /// The 128 bytes there may change at will.
    Discard,
}

/// An instruction whose effect lies outside what the machine models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    Sleep(u32),
    PerformanceEvents(u16),
    MaxRegisters { increase: bool, count: u32 },
    LaunchDependents,
    WaitForPrerequisites,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    pub number: u32,
    pub count: Option<u32>,
    pub arrival: Arrival,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Sync,
    Arrive,
    /// With the thread's predicate. The answer is a count and a flag.
    Reduce(BarrierReduction, bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierReduction {
    Count,
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MbarrierOperation {
    /// Only `.layout::v1` can hold a report.
    Init {
        count: u32,
        holds_reports: bool,
    },
    Invalidate,
    /// The answer is a flag.
    CheckLayout {
        holds_reports: bool,
    },
    ExpectBytes(u32, Scope),
    CompleteBytes(u32, Scope),
    /// The answer is a state: the phase in the upper half, and the arrivals that were pending in the lower.
    Arrive {
        count: u32,
        bytes: Option<u32>,
        drops: bool,
        may_complete: bool,
        ordering: Ordering,
    },
    /// `cp.async.mbarrier.arrive`
    ArriveAfterCopies {
        increments: bool,
    },
    /// The answer is a flag. `try_wait` suspends and `test_wait` does not.
    Wait {
        phase: Phase,
        suspends: bool,
        ordering: Ordering,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    State(u64),
    Parity(bool),
    /// The parity of the phase that only advances when no copy has reported.
    ConditionalParity(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorMemoryRequest {
    Allocate { destination: u64, columns: u32, pair: bool, exclusive: bool },
    Free { address: u32, columns: u32, pair: bool, exclusive: bool },
    Relinquish { pair: bool },
    Load(TensorMemoryAccess, Option<LoadReduction>),
    Store(TensorMemoryAccess),
    Wait { store: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorMemoryAccess {
    pub shape: Shape,
    pub repeat: u32,
    pub pack: bool,
    pub address: u32,
    /// The half-split offset of `16x32bx2`.
    pub split: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StrongAccess {
    pub place: u64,
    pub size: usize,
    pub writes: bool,
    pub strength: Strength,
}
