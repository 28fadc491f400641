//! Decoded instructions.

use crate::{ParseError, decode, syntax};
use nvconform_isa::{
    Direction, Element, MapField, Mode, Reduction,
    tmem::{LoadReduction, Shape},
};

/// An index into a warp's registers. Constants and special registers have one too, so every operand reads alike.
pub type Reg = usize;

/// An index into a warp's predicates, each a mask of lanes.
pub type Pred = usize;

/// A kernel, ready to run.
#[derive(Debug)]
pub struct Program {
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) registers: usize,
    /// The last predicate is always true, and the one before it always false.
    pub(crate) predicates: usize,
    pub(crate) presets: Vec<(Reg, Preset)>,
}

impl Program {
    /// Parses a module with one kernel in the calling convention of [`nvconform_isa::launch`].
    pub fn parse(text: &str) -> Result<Program, ParseError> {
        decode::decode(&syntax::parse(text)?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Preset {
    Constant(u64),
    Thread,
    Block,
}

#[derive(Debug)]
pub struct Instruction {
    pub guard: Pred,
    /// All ones if the guard is negated.
    pub negate: u32,
    pub op: Op,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int {
    pub bits: u32,
    pub signed: bool,
}

impl Int {
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The value as this type, extended to 64 bits.
    #[inline]
    pub fn extend(self, value: u64) -> u64 {
        let sign = u64::from(self.signed) << (self.bits - 1);
        (value & self.mask() ^ sign).wrapping_sub(sign)
    }
}

/// A register to write, and its width as a mask.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub register: Reg,
    pub mask: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Generic,
    Global,
    Shared,
    Cluster,
}

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub space: Space,
    pub base: Reg,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Alu {
    Move,
    /// From the instruction's type to this one.
    Convert(Int),
    Add,
    Subtract,
    /// `a * b + c`, in up to twice the type's width.
    MultiplyAdd,
    Min,
    Max,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    BitField,
    Permute,
    FloatExtreme {
        max: bool,
        nan: bool,
    },
    MapAddress,
}

#[derive(Clone, Copy, Debug)]
pub enum Logic {
    And,
    Or,
    Xor,
}

#[derive(Debug)]
pub enum Op {
    Alu {
        function: Alu,
        int: Int,
        output: Output,
        inputs: [Reg; 3],
    },
    /// `accepts` says which of less, equal and greater make the predicate true.
    Compare {
        accepts: [bool; 3],
        int: Int,
        output: Pred,
        inputs: [Reg; 2],
        /// What is then done with a third predicate, and whether that is negated.
        then: (Logic, Pred, bool),
    },
    Logic {
        function: Logic,
        output: Pred,
        inputs: [Pred; 2],
    },
    Select {
        output: Output,
        inputs: [Reg; 2],
        condition: Pred,
    },
    Pack {
        output: Output,
        parts: Vec<Reg>,
        bits: u32,
    },
    Unpack {
        parts: Vec<Output>,
        input: Reg,
        bits: u32,
    },
    Load {
        int: Int,
        outputs: Vec<Output>,
        address: Address,
    },
    Store {
        int: Int,
        inputs: Vec<Reg>,
        address: Address,
    },
    /// `join` is the immediate post-dominator, where diverged lanes meet again.
    Branch {
        target: usize,
        join: usize,
    },
    Exit,
    Trap,
    Effect(Box<Effect>),
}

/// An instruction that leaves an event.
#[derive(Debug)]
pub struct Effect {
    pub action: Action,
    pub arguments: Vec<Argument>,
    /// The registers that tensor memory fills or is filled from.
    pub data: Vec<Reg>,
    /// The predicate that `try_wait` sets.
    pub flag: Option<Pred>,
}

/// An operand that is part of the event.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub role: &'static str,
    pub register: Reg,
    pub offset: u64,
    pub kind: ArgumentKind,
}

#[derive(Clone, Copy, Debug)]
pub enum ArgumentKind {
    Pointer(Space),
    /// Only the bits of this mask count.
    Integer(u64),
}

/// Memory-ordering qualifiers. They change no value here, but a compiler must keep them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ordering {
    pub semantics: &'static str,
    pub scope: &'static str,
}

/// Where a bulk copy delivers its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    ToGlobal,
    ToCta,
    ToCluster,
    /// From this block's shared memory to another's.
    Across,
    Prefetch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tensor {
    pub mode: Mode,
    pub rank: usize,
    pub address: bool,
    pub sizes: bool,
}

/// A bulk copy's arguments are, where present: the destination, the source (a tensor's map, overrides and
/// coordinates in place of the global pointer), the size, the barrier, im2col offsets, the multicast mask, the cache
/// hint and the byte mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bulk {
    pub flow: Flow,
    pub tensor: Option<Tensor>,
    pub reduction: Option<Reduction>,
    /// The type of a non-tensor reduction.
    pub element: Element,
    pub multicast: bool,
    pub pair: bool,
    pub hint: bool,
    pub byte_mask: bool,
}

impl Bulk {
    pub fn direction(&self) -> Direction {
        match (self.flow, self.reduction) {
            (Flow::ToGlobal, None) => Direction::Store,
            (Flow::ToGlobal, Some(_)) => Direction::Reduce,
            _ => Direction::Load,
        }
    }
}

/// What an event instruction does. Equal actions mean the same, however their qualifiers were spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Bulk(Bulk),
    Commit,
    WaitGroup { read: bool },
    PrefetchMap,
    ProxyFence(Space),
    MapRelease { scope: &'static str },
    MapAcquire { scope: &'static str },
    MapPublish { scope: &'static str },
    MapReplace(MapField),
    BarrierInitFence,
    Barrier { aligned: bool },
    ClusterArrive { aligned: bool },
    ClusterWait { aligned: bool },
    BarrierInit,
    ArriveExpect(Ordering),
    TryWait(Ordering),
    Allocate { pair: bool, exclusive: bool },
    Free { pair: bool, exclusive: bool },
    Relinquish { pair: bool },
    TensorLoad { shape: Shape, repeat: u32, pack: bool, reduction: Option<LoadReduction> },
    TensorStore { shape: Shape, repeat: u32, pack: bool },
    TensorWait { store: bool },
    TensorFence { before: bool },
}

impl Action {
    /// The instruction without its qualifiers.
    pub fn name(&self) -> &'static str {
        match self {
            Action::Bulk(bulk) => match (bulk.flow, bulk.tensor, bulk.reduction) {
                (Flow::Prefetch, None, _) => "cp.async.bulk.prefetch",
                (Flow::Prefetch, Some(_), _) => "cp.async.bulk.prefetch.tensor",
                (_, None, None) => "cp.async.bulk",
                (_, None, Some(_)) => "cp.reduce.async.bulk",
                (_, Some(_), None) => "cp.async.bulk.tensor",
                (_, Some(_), Some(_)) => "cp.reduce.async.bulk.tensor",
            },
            Action::Commit => "cp.async.bulk.commit_group",
            Action::WaitGroup { .. } => "cp.async.bulk.wait_group",
            Action::PrefetchMap => "prefetch.tensormap",
            Action::ProxyFence(_) => "fence.proxy.async",
            Action::MapRelease { .. } => "fence.proxy.tensormap release",
            Action::MapAcquire { .. } => "fence.proxy.tensormap acquire",
            Action::MapPublish { .. } => "tensormap.cp_fenceproxy",
            Action::MapReplace(_) => "tensormap.replace",
            Action::BarrierInitFence => "fence.mbarrier_init",
            Action::Barrier { .. } => "barrier.sync",
            Action::ClusterArrive { .. } => "barrier.cluster.arrive",
            Action::ClusterWait { .. } => "barrier.cluster.wait",
            Action::BarrierInit => "mbarrier.init",
            Action::ArriveExpect(_) => "mbarrier.arrive.expect_tx",
            Action::TryWait(_) => "mbarrier.try_wait",
            Action::Allocate { .. } => "tcgen05.alloc",
            Action::Free { .. } => "tcgen05.dealloc",
            Action::Relinquish { .. } => "tcgen05.relinquish_alloc_permit",
            Action::TensorLoad { reduction: None, .. } => "tcgen05.ld",
            Action::TensorLoad { .. } => "tcgen05.ld.red",
            Action::TensorStore { .. } => "tcgen05.st",
            Action::TensorWait { .. } => "tcgen05.wait",
            Action::TensorFence { .. } => "tcgen05.fence",
        }
    }

    /// Whether the whole warp must execute it together, with the same arguments.
    pub fn is_aligned(&self) -> bool {
        match *self {
            Action::Barrier { aligned } | Action::ClusterArrive { aligned } | Action::ClusterWait { aligned } => {
                aligned
            }
            Action::MapPublish { .. } | Action::Allocate { .. } | Action::Free { .. } | Action::Relinquish { .. } => {
                true
            }
            Action::TensorLoad { .. } | Action::TensorStore { .. } | Action::TensorWait { .. } => true,
            _ => false,
        }
    }
}
