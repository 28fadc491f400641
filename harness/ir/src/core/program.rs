//! One kernel with all that it uses, in the form that the core runs.

use super::{float::Environment, intrinsics::Evaluate, promises::Promises, scalar::Scalar};
use crate::{
    Cast, Function, Instruction, Layout, Op, Value,
    meanings::{Domain, Meaning},
};
use nvconform_machine::Linkage;
use nvconform_ptx::Fragments;
use std::ops::Range;

pub struct Program<'m> {
    pub linkage: Linkage,
    pub has_dynamic_shared: bool,
    pub(super) layout: Layout,
    /// The kernel is the first.
    pub(super) routines: Vec<Routine<'m>>,
    /// Step `i` is the machine's instruction [`Fragments::HOST_CODE`] plus `i`.
    pub(super) steps: Vec<Step<'m>>,
    pub(super) fragments: Option<Fragments>,
    /// The variables, by ascending generic address.
    pub(super) objects: Vec<Object>,
    /// What initialisers leave open, by generic address: single values with their bits, and runs of bytes.
    pub(super) loose_values: Vec<(u64, u32, Scalar)>,
    pub(super) undefined: Vec<Range<u64>>,
    /// Whether any float may be rewritten, so that memory must remember how each came about.
    pub(super) keeps_traces: bool,
    pub(super) lines: u32,
}

pub(super) struct Object {
    pub name: String,
    pub addresses: Range<u64>,
    /// Its bytes without the padding at its end.
    pub needed: u64,
    pub is_constant: bool,
    /// Whether other modules and the host can see it, so that a compiler must keep what is stored there.
    pub is_visible: bool,
}

pub(super) struct Routine<'m> {
    pub source: &'m Function,
    /// `None` for a function of another module.
    pub entry: Option<u32>,
    pub registers: usize,
    pub parameters: Vec<(Range<usize>, Promises)>,
    pub result: Promises,
}

/// Where the leaves of an operand are.
pub(super) enum Source {
    Registers(Range<usize>),
    Constant(Vec<Scalar>),
}

pub(super) struct Step<'m> {
    pub instruction: &'m Instruction,
    pub action: Action<'m>,
    pub operands: Vec<Source>,
    pub result: Range<usize>,
    pub promises: Promises,
    pub environment: Environment,
}

pub(super) enum Action<'m> {
    Compute,
    Intrinsic(Evaluate),
    /// An instruction that reaches memory or orders it.
    Memory,
    Builtin(Builtin),
    /// An edge for each label, and where the lanes that take different ones meet again.
    Jump {
        edges: Vec<Edge<'m>>,
        join: u32,
    },
    /// With what is promised of each argument.
    Call(Vec<Promises>),
    Return,
    Unreachable,
    /// Hands the lanes to a fragment of PTX, which gives them back at the next step.
    Enter(usize, Meaning),
    Resume(usize),
}

pub(super) struct Edge<'m> {
    pub target: u32,
    /// The phis of its block, with their registers and their values on this edge.
    pub phis: Vec<(&'m Instruction, Range<usize>, Source)>,
}

/// A generic intrinsic that does more than compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Builtin {
    /// One that only informs the compiler, or whose result is open.
    Nothing,
    Assume,
    Trap,
    Copy {
        may_overlap: bool,
    },
    Fill,
    MaskedLoad,
    MaskedStore,
    /// The start or the end of a lifetime, which both leave an object unwritten.
    Lifetime,
    StackSave,
    StackRestore,
    StartArguments,
    CopyArguments,
}

impl Builtin {
    pub fn named(stem: &str) -> Option<Builtin> {
        Some(match stem {
            "donothing"
            | "sideeffect"
            | "prefetch"
            | "va_end"
            | "experimental.noalias.scope.decl"
            | "invariant.start"
            | "invariant.end"
            | "readcyclecounter"
            | "readsteadycounter"
            | "is.constant"
            | "fake.use"
            | "stackaddress" => Builtin::Nothing,
            _ if stem.starts_with("dbg.") => Builtin::Nothing,
            "assume" => Builtin::Assume,
            "trap" | "debugtrap" => Builtin::Trap,
            "memcpy" | "memcpy.inline" => Builtin::Copy { may_overlap: false },
            "memmove" => Builtin::Copy { may_overlap: true },
            "memset" | "memset.inline" => Builtin::Fill,
            "masked.load" | "masked.gather" => Builtin::MaskedLoad,
            "masked.store" | "masked.scatter" => Builtin::MaskedStore,
            "lifetime.start" | "lifetime.end" => Builtin::Lifetime,
            "stacksave" => Builtin::StackSave,
            "stackrestore" => Builtin::StackRestore,
            "va_start" => Builtin::StartArguments,
            "va_copy" => Builtin::CopyArguments,
            _ => return None,
        })
    }
}

impl Program<'_> {
    pub fn kernel(&self) -> &Function {
        self.routines[0].source
    }

    /// Every function that the kernel may reach.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.routines.iter().map(|routine| routine.source)
    }

    /// The arguments that name the lanes which take part in an operation.
    pub fn membermasks(&self) -> impl Iterator<Item = &Value> {
        self.steps.iter().flat_map(|step| {
            let domains = if let Action::Enter(_, meaning) = &step.action { &meaning.domains[..] } else { &[] };
            domains
                .iter()
                .filter(|(_, domain)| *domain == Domain::Membermask)
                .map(|&(argument, _)| &step.instruction.operands[argument].value)
        })
    }

    /// Whether it has NVVM intrinsics or inline PTX.
    pub fn has_fragments(&self) -> bool {
        self.fragments.is_some()
    }

    /// Whether the address of a variable may end up in a result or in a request.
    pub fn takes_addresses(&self) -> bool {
        let shows_address = |instruction: &Instruction| match instruction.op {
            Op::Store(_) => instruction.operands[0].ty.has_leaf(&|leaf| leaf.address_space().is_some()),
            _ => {
                instruction.op == Op::Cast(Cast::PtrToInt)
                    || instruction.operands.iter().any(|own| matches!(&own.value, Value::Expression(_)))
            }
        };
        self.has_fragments() || self.steps.iter().any(|step| shows_address(step.instruction))
    }

    /// The fewest bytes that a back end may give a variable.
    pub fn needed_bytes(&self, variable: &str) -> u64 {
        self.objects.iter().find(|object| object.name == variable).map_or(0, |object| object.needed)
    }

    /// Whether a compiler must keep what is stored in a variable.
    pub fn is_visible(&self, variable: &str) -> bool {
        self.objects.iter().any(|object| object.name == variable && object.is_visible)
    }
}
