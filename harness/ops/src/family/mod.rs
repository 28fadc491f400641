//! The op families. Each folder holds one family's rules, spellings and data.

mod alloc;
mod bulk;
mod load;
mod pipeline;
mod prefetch;
mod store;
mod tensor;
mod tensormap;
mod tmem;

use crate::{
    axis::{Axis, Choices},
    builder::Builder,
    dimension::{Retyping, common_axes},
    kernel::MAX_AXES,
    lang::Space,
    rules::Rules,
    setup::Setup,
};
use std::{fmt, sync::LazyLock};

const DEFINITIONS: &[&Definition] = &[
    &store::STORE,
    &store::REDUCE,
    &store::STORE_OVERRIDE,
    &store::REDUCE_OVERRIDE,
    &load::LOAD,
    &prefetch::PREFETCH,
    &bulk::BULK,
    &tensormap::TENSORMAP,
    &pipeline::PIPELINE,
    &tmem::LOAD,
    &tmem::STORE,
    &tmem::LOAD_REDUCE,
    &alloc::ALLOC,
];

pub fn families() -> &'static [Family] {
    static FAMILIES: LazyLock<Vec<Family>> =
        LazyLock::new(|| DEFINITIONS.iter().enumerate().map(Family::new).collect());
    &FAMILIES
}

/// One combination of a family's own dimensions.
pub(crate) trait Form: Send + Sync {
    /// The MLIR op, if there is one, and the stem of the intrinsic.
    fn names(&self) -> (Option<&'static str>, &'static str);

    fn rules(&self) -> Rules;

    /// Whether the op has this one of its family's pointers or integers.
    fn has_operand(&self, _name: &str) -> bool {
        true
    }

    /// Threads in a block, and blocks in a cluster.
    fn shape(&self) -> (u32, u32) {
        (32, 1)
    }

    fn build(&self, b: &mut Builder);

    fn data(&self, s: &mut Setup);

    /// See [`Program::annotation`](crate::Program::annotation).
    fn annotation(&self) -> Option<(&'static str, Vec<&'static str>)> {
        None
    }

    /// For a kernel of several ops, the ids of those ops alone.
    fn parts(&self) -> Vec<String> {
        Vec::new()
    }

    /// A form in other instructions that leaves the same memory from the same choices.
    fn twin(&self) -> Option<Box<dyn Form>> {
        None
    }
}

pub(crate) struct Definition {
    pub name: &'static str,
    pub axes: fn() -> Vec<Axis>,
    /// The family's own ways to be nearly valid.
    pub flaws: fn() -> Vec<&'static str>,
    /// Pointer operands with their right spaces, and integer operands: each is also tried with a wrong type.
    pub pointers: &'static [(&'static str, &'static [Space])],
    pub integers: &'static [&'static str],
    /// `None` for values that do not go together.
    pub form: fn(Choices) -> Option<Box<dyn Form>>,
    /// Data sets for each kernel: enough to cost about what compiling it does.
    pub data_sets: usize,
}

pub struct Family {
    pub(crate) index: usize,
    pub(crate) definition: &'static Definition,
    /// The family's own axes, then `flaw`, then the common ones, and last those of its own that are additions.
    pub(crate) axes: Vec<Axis>,
    retypings: Vec<(String, Retyping)>,
}

impl Family {
    fn new((index, &definition): (usize, &&'static Definition)) -> Family {
        let retypings: Vec<_> =
            Retyping::all(definition.pointers, definition.integers).into_iter().map(|r| (r.name(), r)).collect();
        let flaws =
            ["none"].into_iter().chain((definition.flaws)()).chain(retypings.iter().map(|(name, _)| name.as_str()));
        let (added, own): (Vec<_>, Vec<_>) = (definition.axes)().into_iter().partition(|axis| axis.is_added);
        let axes: Vec<_> =
            own.into_iter().chain([Axis::new("flaw", flaws).pairwise()]).chain(common_axes()).chain(added).collect();
        assert!(axes.len() < MAX_AXES, "{} has too many dimensions", definition.name);
        Family { index, definition, axes, retypings }
    }

    pub fn name(&self) -> &'static str {
        self.definition.name
    }

    /// Each dimension with its values, simplest first.
    pub fn dimensions(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        self.axes.iter().map(|axis| (axis.name, &axis.values[..]))
    }

    pub(crate) fn axis(&self, name: &str) -> usize {
        self.axes.iter().position(|axis| axis.name == name).expect("the family has this axis")
    }

    pub(crate) fn retyping(&self, choices: Choices) -> Option<Retyping> {
        let flaw = choices.text("flaw")?;
        self.retypings.iter().find(|(name, _)| name == flaw).map(|&(_, retyping)| retyping)
    }
}

impl fmt::Debug for Family {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

fn names_of<T: nvconform_isa::Named>(cases: &[T]) -> Vec<&'static str> {
    cases.iter().map(|case| case.name()).collect()
}
