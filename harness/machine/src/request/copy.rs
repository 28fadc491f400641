//! Requests for asynchronous copies.

use super::Scope;
use crate::Update;
use nvconform_isa::{Access, Element, Reduction, named};

/// Where a bulk copy delivers its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    ToGlobal,
    ToCta,
    ToCluster,
    /// From this block's shared memory to another's.
    Across,
    Prefetch,
    /// `applypriority.async.bulk`, which names bytes as a prefetch does.
    Prioritise,
}

impl Flow {
    /// Whether it writes shared memory, and so completes on an mbarrier.
    pub fn is_incoming(self) -> bool {
        matches!(self, Flow::ToCta | Flow::ToCluster | Flow::Across)
    }
}

named! {
    /// When a line leaves the L2 cache.
    pub enum Priority {
        Normal = "L2::evict_normal",
        First = "L2::evict_first",
        Last = "L2::evict_last",
        Unchanged = "L2::evict_unchanged",
    }
}

/// What a load looks for in its data, to report on its mbarrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// A byte of all ones.
    AllOnes,
    /// A negative zero of this many bits, in one element of each 16 bytes. The ISA does not say which.
    NegativeZero(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tensor {
    /// A plain run of bytes, with the type that a reduction takes them as.
    None {
        size: u32,
        element: Element,
    },
    Mapped(Access),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BulkCopy {
    pub flow: Flow,
    /// The box in shared memory: a store's source, or the destination of any other copy.
    pub near: Option<u64>,
    /// The other side: a tensor map, a global address, or the source of a copy between blocks.
    pub far: u64,
    pub tensor: Tensor,
    pub reduction: Option<Reduction>,
    /// The scope in which its accesses are atomic, if that is stated.
    pub scope: Option<Scope>,
    pub barrier: Option<u64>,
    pub multicast: Option<u32>,
    /// `.cta_group::2`
    pub pair: bool,
    pub hint: Option<u64>,
    pub priority: Option<Priority>,
    pub byte_mask: Option<u16>,
    /// The bytes at the start and at the end that may lie out of bounds, and that arrive undefined.
    pub ignored: Option<(u32, u32)>,
    pub report: Option<Report>,
}

/// `cp.async`: a few bytes from global to shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadCopy {
    pub destination: u64,
    pub source: u64,
    pub size: u32,
    /// The bytes that are read. The rest are zeros.
    pub source_size: u32,
    /// `.cg`
    pub bypasses_l1: bool,
    pub prefetch_bytes: Option<u32>,
    pub hint: Option<u64>,
}

/// `st.async` or `red.async` into the cluster's shared memory, which an mbarrier tracks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrackedStore {
    pub destination: u64,
    pub barrier: u64,
    pub bytes: [u8; 16],
    pub size: usize,
    pub update: Update,
}

/// A thread has two independent sequences of groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Bulk,
    Thread,
}
