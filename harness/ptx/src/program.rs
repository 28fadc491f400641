//! A kernel with all that it uses, decoded.

use crate::{
    lane::{Input, Kernel, Lane, Output, Slot, Target},
    special::Special,
    syntax::Type,
};
use nvconform_machine::{Atomic, Collective, Linkage, Machine, MemoryAccess, Request, memory::Space};
use nvconform_numerics::float::{Approximation, Packing};

/// Why a GPU may give other bits than the emulator for an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Looseness {
    /// The ISA bounds the error of each element, and the emulator's result is within that bound.
    Approximate(Approximation, Packing),
    /// The ISA leaves the result to the machine.
    Unspecified,
}

/// A kernel, ready to run.
#[derive(Default)]
pub struct Program {
    pub linkage: Linkage,
    pub(crate) instructions: Vec<Instruction>,
    /// The kernel comes first.
    pub(crate) functions: Vec<Function>,
    /// The bits that each row holds.
    pub(crate) widths: Vec<u32>,
    /// The rows that have a value before the first instruction.
    pub(crate) presets: Vec<(Slot, Preset)>,
    /// The two rows of the clock, which are set before each instruction that reads them.
    pub(crate) clock: Option<Slot>,
    pub(crate) lines: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Preset {
    Word(u32),
    Special(Special),
    /// The address of dynamic shared memory plus an offset. It is known only once all variables have their place.
    DynamicShared(u32),
}

/// A function's registers have their rows for good, and its variables lie in a frame in local memory.
#[derive(Default)]
pub(crate) struct Function {
    pub name: String,
    /// `None` if the module only declares it.
    pub entry: Option<u32>,
    pub registers: Vec<Slot>,
    pub frame_bytes: u32,
    pub frame_alignment: u32,
    /// The rows that hold an address in the frame, each with its offset.
    pub frame_addresses: Vec<(Slot, u32)>,
    pub results: Vec<Passed>,
    pub parameters: Vec<Passed>,
}

/// Where one side of a call keeps an argument or a result.
#[derive(Clone, Debug)]
pub(crate) enum Passed {
    Rows(Vec<Target>),
    /// An open array has no size, and takes the end of the frame.
    Frame {
        offset: u32,
        size: Option<u32>,
    },
}

pub(crate) struct Instruction {
    pub op: Op,
    pub guard: Option<Input>,
    /// The rows of its inputs, less those of constants, which are always defined.
    pub reads: Box<[Slot]>,
    pub line: u32,
    pub notes: Option<Box<Notes>>,
}

pub(crate) type LaneTest = Box<dyn Fn(Lane) -> bool + Send + Sync>;

/// What few instructions have.
#[derive(Default)]
pub(crate) struct Notes {
    /// The whole warp must execute it together.
    pub is_aligned: bool,
    pub reads_clock: bool,
    pub looseness: Option<Looseness>,
    /// Which operands make the result loose, if not all do.
    pub is_loose: Option<LaneTest>,
    pub form: String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub space: Space,
    pub base: Input,
    pub offset: u64,
}

pub(crate) enum Op {
    Compute {
        kernel: Kernel,
        targets: Box<[Target]>,
    },
    /// `join` is the immediate post-dominator, where diverged lanes meet again.
    Branch {
        target: u32,
        join: u32,
        is_uniform: bool,
    },
    Load(Box<Load>),
    Store(Box<Store>),
    Atomic(Box<AtomicOp>),
    Collective(Box<CollectiveOp>),
    Effect(Box<Effect>),
    Control(Box<Control>),
}

pub(crate) struct Load {
    pub access: MemoryAccess,
    pub address: Address,
    pub ty: Type,
    pub outputs: Vec<Output>,
}

pub(crate) struct Store {
    pub access: MemoryAccess,
    pub address: Address,
    pub ty: Type,
    /// `None` for `_`, which leaves its bytes as they are.
    pub inputs: Vec<Option<Input>>,
}

pub(crate) struct AtomicOp {
    pub atomic: Atomic,
    pub address: Address,
    pub ty: Type,
    pub inputs: Vec<Option<Input>>,
    pub expected: Option<Input>,
    pub outputs: Vec<Output>,
}

/// The registers that take the machine's answers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Answered {
    pub value: Option<Output>,
    pub flag: Option<Output>,
    pub report: Option<Output>,
}

impl Answered {
    pub fn value(output: Output) -> Answered {
        Answered { value: Some(output), ..Answered::default() }
    }

    pub fn flag(output: Output) -> Answered {
        Answered { flag: Some(output), ..Answered::default() }
    }
}

pub(crate) struct CollectiveOp {
    pub collective: Collective,
    /// `None` for the forms without `.sync`, whose members are the lanes that happen to run together.
    pub members: Option<Input>,
    pub value: Option<Input>,
    /// A shuffle's operands `b` and `c`.
    pub selectors: Option<[Input; 2]>,
    pub answered: Answered,
}

/// A thread as the maker of a request sees it.
#[derive(Clone, Copy)]
pub(crate) struct Thread<'a> {
    pub lane: Lane<'a>,
    pub machine: &'a Machine,
    pub block: usize,
}

impl<'a> std::ops::Deref for Thread<'a> {
    type Target = Lane<'a>;

    fn deref(&self) -> &Lane<'a> {
        &self.lane
    }
}

impl Thread<'_> {
    pub fn place(self, address: Address) -> u64 {
        self.machine.place(address.space, self.u64(address.base).wrapping_add(address.offset), self.block)
    }
}

/// An instruction that is a request to the machine.
pub(crate) struct Effect {
    pub request: Box<dyn Fn(Thread) -> Request + Send + Sync>,
    /// A request that goes before it, for an instruction that stands for two.
    pub first: Option<Request>,
    /// Whether all lanes must have the same operands.
    pub is_uniform: bool,
    pub answered: Answered,
    /// The registers that tensor memory is filled from, and those that it fills.
    pub stored: Vec<Input>,
    pub loaded: Vec<Output>,
}

pub(crate) enum Control {
    /// `brx.idx`
    Switch {
        index: Input,
        targets: Vec<u32>,
        join: u32,
        is_uniform: bool,
    },
    Call {
        callee: Input,
        arguments: Vec<Passed>,
        results: Vec<Passed>,
        is_uniform: bool,
    },
    Return {
        is_uniform: bool,
    },
    /// The end of a fragment, with the instruction of its host that comes next.
    Leave(u32),
    Exit,
    Trap,
    /// `brkpt`, which ends a kernel that no debugger watches.
    Breakpoint,
    ActiveMask(Output),
    StackSave(Output),
    StackRestore(Input),
    Allocate {
        address: Output,
        size: Input,
        alignment: u32,
    },
}
