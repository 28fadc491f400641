//! `atom` and `red` (ISA 9.7.15).

use super::Decoder;
use crate::{
    program::{AtomicOp, Op},
    syntax::Type,
};
use nvconform_isa::{Element, Reduction};
use nvconform_machine::{
    Atomic, MemoryAccess, Update,
    memory::Space,
    request::{Ordering, Scope, Semantics, Strength},
};

const ELEMENTS: [(&str, Element); 12] = [
    ("b32", Element::U32),
    ("u32", Element::U32),
    ("s32", Element::S32),
    ("b64", Element::U64),
    ("u64", Element::U64),
    ("s64", Element::S64),
    ("f16", Element::F16),
    ("f16x2", Element::F16),
    ("bf16", Element::Bf16),
    ("bf16x2", Element::Bf16),
    ("f32", Element::F32Ftz),
    ("f64", Element::F64),
];

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn atomic(&mut self, returns: bool) -> Option<Op> {
        let semantics = self.named().unwrap_or(Semantics::Relaxed);
        if semantics == Semantics::Sequential || semantics.acquires() && !returns {
            return None;
        }
        let strength = match !returns && self.has("mmio") {
            true => self.require(&["sys"]).map(|()| Strength::Mmio(semantics))?,
            false => Strength::Ordered(Ordering { semantics, scope: self.named().unwrap_or(Scope::Gpu) }),
        };
        let swaps = [("exch", Update::Exchange), ("cas", Update::CompareAndSwap)];
        let update = if returns && let Some(swap) = self.choose(&swaps) { swap } else { self.reduction()? };
        let (space, (ty, count)) = (self.space(), self.shape()?);
        let size = ty.bytes() as usize * count;
        if !matches!(space, Space::Generic | Space::Global | Space::Shared | Space::Cluster)
            || !takes(update, ty, count)
        {
            return None;
        }
        let outputs = if returns { self.results(count, ty.bits)? } else { Vec::new() };
        let address = self.address(space)?;
        let expected = self.input_if(update == Update::CompareAndSwap, ty.bits)?;
        let inputs = self.inputs(count, ty.bits)?.into_iter().map(Some).collect();
        self.cache_policy()?;
        let atomic = Atomic { access: MemoryAccess { space: address.space, size, strength }, update, returns };
        Some(Op::Atomic(Box::new(AtomicOp { atomic, address, ty, inputs, expected, outputs })))
    }

    /// An operation with the element that it works on. The type stays, since it also gives the registers' width.
    pub(super) fn reduction(&mut self) -> Option<Update> {
        let reduction: Reduction = self.named()?;
        let &(word, element) = ELEMENTS.iter().find(|(word, _)| self.qualifiers.contains(word))?;
        let is_half = element.bits() == 16;
        let keeps_subnormals = (is_half || element == Element::F32Ftz) && self.has("noftz");
        let is_allowed = match reduction {
            Reduction::And | Reduction::Or | Reduction::Xor => ["b32", "b64"].contains(&word),
            Reduction::Inc | Reduction::Dec => word == "u32",
            Reduction::Add => !["b32", "b64"].contains(&word),
            Reduction::Min | Reduction::Max => is_half || word.starts_with(['u', 's']),
        };
        let element = if keeps_subnormals && !is_half { Element::F32 } else { element };
        (is_allowed && keeps_subnormals >= is_half).then_some(Update::Reduce(reduction, element))
    }
}

/// Whether the ISA has an update for this many values of a type.
fn takes(update: Update, ty: Type, count: usize) -> bool {
    match update {
        Update::Exchange => count == 1 && ty.bits >= 32,
        Update::CompareAndSwap => count == 1 && ty.bits >= 16,
        Update::Reduce(reduction, element) if count == 1 => !element.is_float() || reduction == Reduction::Add,
        Update::Reduce(_, element) => element.is_float() && element != Element::F64 && ty.bits as usize * count <= 128,
    }
}
