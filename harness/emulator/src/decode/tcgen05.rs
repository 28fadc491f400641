//! Tensor-memory instructions.

use super::Decoder;
use crate::program::{Action, Argument, ArgumentKind, Effect, Op, Space};
use nvconform_isa::{
    Element,
    tmem::{LoadReduction, Shape},
};

impl Decoder<'_, '_> {
    pub(super) fn tcgen05(&mut self) -> Option<Op> {
        if let Some(fence) = self.one_of(&["fence::before_thread_sync", "fence::after_thread_sync"]) {
            return self.finish(Action::TensorFence { before: fence.contains("before") });
        }
        self.require(&["sync", "aligned"])?;
        let verb = self.one_of(&["ld", "st", "wait::ld", "wait::st", "alloc", "dealloc", "relinquish_alloc_permit"])?;
        let action = match verb {
            "ld" | "st" => return self.tensor_access(verb == "ld"),
            "wait::ld" | "wait::st" => Action::TensorWait { store: verb == "wait::st" },
            _ => self.allocation(verb)?,
        };
        self.finish(action)
    }

    fn allocation(&mut self, verb: &str) -> Option<Action> {
        let pair = self.one_of(&["cta_group::1", "cta_group::2"])? == "cta_group::2";
        if verb == "relinquish_alloc_permit" {
            return Some(Action::Relinquish { pair });
        }
        self.require(&["b32"])?;
        let exclusive = self.has("exclusive");
        let action = if verb == "alloc" {
            let space = self.space();
            self.pointer_argument("destination", space)?;
            Action::Allocate { pair, exclusive }
        } else {
            self.integer_argument("address", 32)?;
            Action::Free { pair, exclusive }
        };
        self.integer_argument("column count", 32).map(|()| action)
    }

    fn tensor_access(&mut self, load: bool) -> Option<Op> {
        let shape: Shape = self.named()?;
        let repeat: u32 =
            self.first(|word| word.strip_prefix('x')?.parse().ok().filter(|&n| (1..=128).contains(&n)))?;
        let count = (shape.registers() * repeat) as usize;
        let pack = self.has(if load { "pack::16b" } else { "unpack::16b" });
        let mut reduction = None;
        if load && self.has("red") {
            let element =
                self.named().filter(|element| [Element::U32, Element::S32, Element::F32].contains(element))?;
            let max = self.one_of(&["min", "max"])? == "max";
            reduction = Some(LoadReduction { max, element, abs: self.has("abs"), nan: self.has("NaN") });
        } else {
            self.require(&["b32"])?;
        }

        let mut data = Vec::new();
        if load {
            data =
                self.members(count)?.iter().map(|member| Some(self.write(member)?.register)).collect::<Option<_>>()?;
        }
        if reduction.is_some() {
            data.push(self.output()?.register);
        }
        let address = self.address(Space::Generic)?;
        let kind = ArgumentKind::Integer(u32::MAX.into());
        self.arguments.push(Argument { role: "address", register: address.base, offset: address.offset, kind });
        if shape == Shape::S16x32bx2 {
            self.integer_argument("half-split offset", 32)?;
        }
        let action = if load {
            Action::TensorLoad { shape, repeat, pack, reduction }
        } else {
            data = self.inputs(count)?;
            Action::TensorStore { shape, repeat, pack }
        };
        Some(Op::Effect(Box::new(Effect { data, ..self.effect(action) })))
    }
}
