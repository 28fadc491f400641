//! Tensor-memory instructions (ISA 9.7.18).

use super::Decoder;
use crate::program::{Effect, Op};
use nvconform_isa::{
    Element,
    tmem::{LoadReduction, Shape},
};
use nvconform_machine::{
    Request,
    memory::Space,
    request::{Fence, TensorMemoryAccess, TensorMemoryRequest},
};

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn tcgen05(&mut self) -> Option<Op> {
        if let Some(before) = self.choose(&[("fence::before_thread_sync", true), ("fence::after_thread_sync", false)]) {
            return self.request(move |_| Request::Fence(Fence::TensorMemory { before }));
        }
        self.require(&["sync", "aligned"])?;
        self.align();
        match self.one_of(&["ld", "st", "wait::ld", "wait::st", "alloc", "dealloc", "relinquish_alloc_permit"])? {
            verb @ ("ld" | "st") => self.tensor_access(verb == "ld"),
            verb @ ("wait::ld" | "wait::st") => {
                self.request(move |_| Request::TensorMemory(TensorMemoryRequest::Wait { store: verb == "wait::st" }))
            }
            verb => self.allocation(verb),
        }
    }

    fn allocation(&mut self, verb: &str) -> Option<Op> {
        let pair = self.one_of(&["cta_group::1", "cta_group::2"])? == "cta_group::2";
        if verb == "relinquish_alloc_permit" {
            return self.request(move |_| Request::TensorMemory(TensorMemoryRequest::Relinquish { pair }));
        }
        self.require(&["b32"])?;
        let exclusive = self.has("exclusive");
        if verb == "alloc" {
            let space = self.space();
            let (destination, columns) = (self.address(space)?, self.input(32)?);
            return self.request(move |thread| {
                let (destination, columns) = (thread.place(destination), thread.u32(columns));
                Request::TensorMemory(TensorMemoryRequest::Allocate { destination, columns, pair, exclusive })
            });
        }
        let (address, columns) = (self.input(32)?, self.input(32)?);
        self.request(move |thread| {
            let (address, columns) = (thread.u32(address), thread.u32(columns));
            Request::TensorMemory(TensorMemoryRequest::Free { address, columns, pair, exclusive })
        })
    }

    /// The options of a minimum or maximum over several values of this type.
    pub(super) fn extreme(&mut self, element: Element) -> Option<LoadReduction> {
        let max = self.one_of(&["min", "max"])? == "max";
        Some(LoadReduction { max, element, abs: self.has("abs"), nan: self.has("NaN") })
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
            reduction = Some(self.extreme(element)?);
        } else {
            self.require(&["b32"])?;
        }

        let mut loaded = if load { self.outputs(count, 32)? } else { Vec::new() };
        if reduction.is_some() {
            loaded.push(self.output(32)?);
        }
        let (address, split) = (self.address(Space::Generic)?, self.input_if(shape == Shape::S16x32bx2, 32)?);
        // The data differs from lane to lane, so it is not among the operands that lanes must agree on.
        let stored = if load { Vec::new() } else { self.moved(|decoder| decoder.inputs(count, 32))? };
        let effect = self.effect(move |thread| {
            let (address, split) =
                (thread.u32(address.base).wrapping_add(address.offset as u32), split.map(|split| thread.u32(split)));
            let access = TensorMemoryAccess { shape, repeat, pack, address, split };
            Request::TensorMemory(if load {
                TensorMemoryRequest::Load(access, reduction)
            } else {
                TensorMemoryRequest::Store(access)
            })
        });
        Effect { stored, loaded, ..effect }.into()
    }
}
