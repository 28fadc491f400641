//! What attributes and metadata promise of a value. A broken promise makes poison, or under `noundef` is undefined.

use super::{
    float::Float,
    pure::ObjectAt,
    scalar::{Leeway, Scalar, mask},
};
use crate::{Attributes, Instruction, Layout, Module, Type};
use nvconform_isa::Fault;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Promises {
    is_defined: bool,
    is_not_null: bool,
    alignment: Option<u64>,
    dereferenceable: Option<u64>,
    /// It lies in one of each list of ranges. Each is a start and an end, and may wrap.
    ranges: Vec<Vec<u128>>,
    /// As the mask of `llvm.is.fpclass`.
    forbidden_classes: u128,
}

/// The integers among some words.
fn numbers(text: &str) -> Vec<u128> {
    let number = |word: &str| word.parse::<i128>().ok().or(word.parse::<bool>().ok().map(i128::from));
    text.split([' ', ',', '{', '}']).filter_map(number).map(|number| number as u128).collect()
}

fn classes(words: &str) -> u128 {
    const NAMES: [(&str, u128); 16] = [
        ("all", 0x3FF),
        ("nan", 3),
        ("snan", 1),
        ("qnan", 2),
        ("inf", 0x204),
        ("ninf", 4),
        ("pinf", 0x200),
        ("norm", 0x108),
        ("nnorm", 8),
        ("pnorm", 0x100),
        ("sub", 0x90),
        ("nsub", 0x10),
        ("psub", 0x80),
        ("zero", 0x60),
        ("nzero", 0x20),
        ("pzero", 0x40),
    ];
    let named = NAMES.iter().filter(|(name, _)| words.split(' ').any(|word| word == *name)).map(|&(_, bits)| bits);
    named.chain(numbers(words)).fold(0, |all, own| all | own)
}

impl Promises {
    fn add(&mut self, name: &str, argument: &str) {
        let number = || numbers(argument).first().map(|&number| number as u64);
        match name {
            "noundef" => self.is_defined = true,
            "nonnull" => self.is_not_null = true,
            "align" => self.alignment = self.alignment.max(number()),
            "dereferenceable" => self.dereferenceable = self.dereferenceable.max(number()),
            "range" => self.ranges.push(numbers(argument)),
            "nofpclass" => self.forbidden_classes |= classes(argument),
            _ => {}
        }
    }

    pub fn of<'a>(all: impl IntoIterator<Item = &'a Attributes>) -> Promises {
        let mut promises = Promises::default();
        // With `byval`, the alignment is that of the copy.
        let attributes = all.into_iter().filter(|own| own.by_value().is_none()).flat_map(|own| &own.0);
        attributes.for_each(|own| promises.add(&own.name, &own.argument));
        promises
    }

    pub fn with_metadata(mut self, instruction: &Instruction, module: &Module) -> Promises {
        for (kind, node) in instruction.metadata.iter().filter(|(kind, _)| **kind != *"dbg") {
            self.add(kind, module.text(node).map_or(node, |own| &own.text));
        }
        self
    }

    fn is_broken_by(&self, value: Scalar, ty: &Type, width: u32) -> bool {
        let is_within = |range: &[u128; 2]| {
            value.open == 0
                && value.bits.wrapping_sub(range[0]) & mask(width) < range[1].wrapping_sub(range[0]) & mask(width)
        };
        let is_forbidden = |format| {
            let is_in_class =
                Float { format, environment: Default::default() }.is_in_classes(value, self.forbidden_classes);
            is_in_class.known() != Some(0)
        };
        self.is_not_null && value.pointer().unwrap_or(0) == 0
            || self.alignment.is_some_and(|bytes| (value.bits | value.open) & u128::from(bytes.max(1) - 1) != 0)
            || self.ranges.iter().any(|ranges| !ranges.as_chunks().0.iter().any(is_within))
            || self.forbidden_classes != 0 && ty.format().is_some_and(is_forbidden)
    }

    pub fn hold(&self, leaves: &mut [Scalar], ty: &Type, layout: Layout, objects: ObjectAt) -> Result<(), Fault> {
        if *self == Promises::default() {
            return Ok(());
        }
        for (value, leaf) in leaves.iter_mut().zip(layout.leaves(ty)) {
            *value = value.poisoned_if(self.is_broken_by(*value, leaf.ty, leaf.bits), leaf.bits);
            let may_be_undefined = value.open != 0 && matches!(value.leeway, Leeway::Any | Leeway::Poison);
            Fault::undefined_if(
                self.is_defined && may_be_undefined,
                "a noundef value is open, or breaks another promise",
            )?;
            if let (Some(bytes), Some(space)) = (self.dereferenceable, leaf.ty.address_space()) {
                let room = value.pointer().and_then(|address| Some(objects(space, address)?.end - address));
                Fault::undefined_if(room < Some(bytes), "a pointer is not as dereferenceable as it is said to be")?;
            }
        }
        Ok(())
    }
}
