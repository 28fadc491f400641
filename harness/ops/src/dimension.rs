//! The dimensions that families share.

use crate::{
    axis::{Axis, Choices},
    lang::Space,
};
use nvconform_isa::{Layer, Named, PtxVersion, Target, launch::MapSpace, named};

named! {
    /// One way from the op under test to PTX.
    pub enum Route {
        /// The MLIR op, translated directly.
        Mlir = "mlir",
        /// The MLIR op after `convert-nvvm-to-llvm`.
        Inline = "inline",
        Intrinsic = "intrinsic",
        /// An older intrinsic, which LLVM upgrades as it reads it.
        Legacy = "legacy",
        /// The intrinsic through `llvm.call_intrinsic`. Where IR text cannot go in, it tells a fault of the translator
        /// from one of the back end.
        Call = "call",
    }
}

impl Route {
    pub fn layer(self) -> Layer {
        if matches!(self, Route::Intrinsic | Route::Legacy) { Layer::Llvm } else { Layer::Mlir }
    }

    /// The language whose spelling of the op it uses.
    pub fn spelling(self) -> Layer {
        if self <= Route::Inline { Layer::Mlir } else { Layer::Llvm }
    }
}

named! {
    /// How integer operands reach the op. An edge constant goes to each operand for which it is legal.
    pub enum Operands {
        Loaded = "loaded",
        Computed = "computed",
        Constant = "constant",
        Zero = "zero",
        MinusOne = "minus-one",
        SignBit = "sign-bit",
        /// -1 everywhere, whether or not a run-time rule forbids it.
        Forbidden = "forbidden",
    }
}

named! {
    /// Where pointer operands come from.
    pub enum Pointers {
        Loaded = "loaded",
        /// The tensor map is an offset from the kernel's parameter.
        Parameter = "parameter",
        /// The shared operand is the shared variable itself.
        Variable = "variable",
        Cast = "cast",
        Offset = "offset",
    }
}

named! {
    /// The code around the op.
    pub enum Around {
        /// Nothing, not even what it needs to run.
        Bare = "bare",
        Plain = "plain",
        Twice = "twice",
        Loop = "loop",
        Divergent = "divergent",
        /// Loads and stores that an optimiser would drop or merge if the op's memory effects were wrong.
        Neighbours = "neighbours",
    }
}

named! {
    /// The minimiser joins only neighbours: those that can be false are, and so are the constants.
    pub enum Predicate {
        None = "none",
        Loaded = "loaded",
        False = "false",
        True = "true",
    }
}

named! {
    /// Where a tensor map lies, and how the op is told.
    pub enum MapOperand {
        Global = "global",
        /// A `grid_constant` kernel parameter.
        Param = "param",
        /// A variable in constant memory.
        Constant = "constant",
        /// As `Param`, but the op names the state space and takes an address in it.
        ParamSpace = "param-space",
        ConstantSpace = "constant-space",
    }
}

impl MapOperand {
    /// The ways in which the op gets a generic address.
    pub const GENERIC: &[MapOperand] = MapOperand::ALL.split_at(3).0;

    /// A family without the axis has its maps in global memory.
    pub fn read(choices: Choices) -> MapOperand {
        choices.get("map").unwrap_or(MapOperand::Global)
    }

    pub fn space(self) -> MapSpace {
        match self {
            MapOperand::Global => MapSpace::Global,
            MapOperand::Param | MapOperand::ParamSpace => MapSpace::Param,
            MapOperand::Constant | MapOperand::ConstantSpace => MapSpace::Constant,
        }
    }
}

named! {
    /// The function that holds the op under test.
    pub enum Function {
        Kernel = "kernel",
        /// One that the kernel calls with the op's operands, and that is not inlined.
        Device = "device",
    }
}

pub const AUTO: &str = "auto";

/// The value of `ptx` that names no version to the compiler, which then takes the first that has the target.
pub const DEFAULT_VERSION: &str = "default";

pub fn common_axes() -> impl Iterator<Item = Axis> {
    let auto = || std::iter::once(AUTO.to_string());
    let axes = [
        Axis::of::<Route>("route"),
        Axis::new("opt", ["O0", "O2"]),
        Axis::flag("short"),
        Axis::of::<Operands>("operands"),
        Axis::of::<Pointers>("pointers"),
        Axis::of::<Around>("around"),
        Axis::new("target", auto().chain(Target::all().map(|target| target.to_string()))),
        Axis::new("ptx", auto().chain(PtxVersion::all().map(|version| version.to_string())))
            .with_addition(DEFAULT_VERSION),
    ];
    axes.into_iter().map(Axis::pairwise)
}

/// Whether every family has the dimension with the same values.
pub fn is_common(name: &str) -> bool {
    common_axes().any(|axis| axis.name == name)
}

/// A flaw that needs no code in a family: one operand has another type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retyping {
    pub operand: &'static str,
    /// Its address space; `None` for an integer, which gets another width.
    pub space: Option<Space>,
}

impl Retyping {
    /// For pointers with the spaces that they may have, and for integers.
    pub fn all(pointers: &[(&'static str, &[Space])], integers: &[&'static str]) -> Vec<Retyping> {
        let moved = pointers.iter().flat_map(|&(operand, right)| {
            Space::ALL
                .iter()
                // The parameter space is no flaw: a new one would change which flaw a fuzzer's input selects.
                .filter(|&space| !right.contains(space) && *space != Space::Param)
                .map(move |&space| Retyping { operand, space: Some(space) })
        });
        moved.chain(integers.iter().map(|&operand| Retyping { operand, space: None })).collect()
    }

    pub fn name(self) -> String {
        self.space.map_or_else(|| format!("{}-mistyped", self.operand), |space| format!("{}-in-{space}", self.operand))
    }

    pub fn rule(self) -> String {
        format!(
            "a wrong {} for the {} operand",
            if self.space.is_some() { "address space" } else { "type" },
            self.operand
        )
    }
}

/// What the builder needs of the common dimensions.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub operands: Operands,
    pub pointers: Pointers,
    pub around: Around,
    pub maps: MapSpace,
    pub retyping: Option<Retyping>,
    /// Whether to leave the op under test out.
    pub control: bool,
}

impl Style {
    pub fn new(choices: Choices, retyping: Option<Retyping>) -> Option<Style> {
        let (operands, pointers, around) = (choices.get("operands")?, choices.get("pointers")?, choices.get("around")?);
        let maps = MapOperand::read(choices).space();
        Some(Style { operands, pointers, around, maps, retyping, control: false })
    }
}
