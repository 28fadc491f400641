//! Loads and stores (ISA 9.7.10).

use super::{Decoder, operands::Width};
use crate::{
    lane::Input,
    program::{Load, Op, Store},
    syntax::{Operand, Type},
};
use nvconform_machine::{
    MAX_ACCESS_BYTES, MemoryAccess, Request,
    memory::Space,
    request::{Ordering, Priority, Semantics, Strength},
};

const L1_PRIORITIES: [&str; 5] =
    ["L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last", "L1::no_allocate"];

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn load(&mut self) -> Option<Op> {
        let is_read_only = self.statement.opcode == "ldu" || self.one_of(&["nc", "proxy::readonly"]).is_some();
        let strength = if is_read_only { Strength::ReadOnly } else { self.strength(Semantics::Acquire)? };
        let (space, (ty, count)) = (self.space(), self.shape()?);
        self.one_of(&["ca", "cg", "cs", "lu", "cv"]);
        self.prefetch_bytes();
        let (outputs, address) = (self.outputs(count, Width::AtLeast(ty.bits))?, self.address(space)?);
        self.cache_hints()?;
        let access = MemoryAccess { space: address.space, size: ty.bytes() as usize * count, strength };
        Some(Op::Load(Box::new(Load { access, address, ty, outputs })))
    }

    pub(super) fn store(&mut self) -> Option<Op> {
        let (strength, space, (ty, count)) = (self.strength(Semantics::Release)?, self.space(), self.shape()?);
        self.one_of(&["wb", "cg", "cs", "wt"]);
        let address = self.address(space)?;
        let inputs = self.moved(|decoder| decoder.stored(count, ty))?;
        self.cache_hints()?;
        let access = MemoryAccess { space: address.space, size: ty.bytes() as usize * count, strength };
        (space != Space::Constant).then(|| Op::Store(Box::new(Store { access, address, ty, inputs })))
    }

    fn stored(&mut self, count: usize, ty: Type) -> Option<Vec<Option<Input>>> {
        let members = self.members(count)?.into_iter().map(|member| match member {
            Operand::Name("_", None) => Some(None),
            _ => self.read(&member, Width::AtLeast(ty.bits)).map(Some),
        });
        members.collect()
    }

    /// The type of an access, and how many values of it there are.
    pub(super) fn shape(&mut self) -> Option<(Type, usize)> {
        let (ty, count) = (self.ty()?, self.choose(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1));
        (ty.bits > 1 && ty.bytes() as usize * count <= MAX_ACCESS_BYTES).then_some((ty, count))
    }

    /// The strength of a load or store, which is relaxed or has the `ordered` semantics if it has any.
    fn strength(&mut self, ordered: Semantics) -> Option<Strength> {
        if let Some(plain) = self.choose(&[("weak", Strength::Weak), ("volatile", Strength::Volatile)]) {
            return Some(plain);
        }
        let Some(semantics) = self.named() else { return Some(Strength::Weak) };
        if ![Semantics::Relaxed, ordered].contains(&semantics) {
            return None;
        }
        match self.has("mmio") {
            true => self.require(&["sys"]).map(|()| Strength::Mmio(semantics)),
            false => Some(Strength::Ordered(Ordering { semantics, scope: self.named()? })),
        }
    }

    pub(super) fn prefetch_bytes(&mut self) -> Option<u32> {
        self.choose(&[("L2::64B", 64), ("L2::128B", 128), ("L2::256B", 256)])
    }

    /// The operand of `.L2::cache_hint`, if the instruction has that.
    pub(super) fn cache_policy(&mut self) -> Option<Option<Input>> {
        let has_hint = self.has("L2::cache_hint");
        self.input_if(has_hint, 64)
    }

    /// The hints of a plain access, which change no value.
    fn cache_hints(&mut self) -> Option<()> {
        self.one_of(&L1_PRIORITIES);
        self.named::<Priority>();
        self.cache_policy().map(drop)
    }

    /// `st.bulk`, whose only value is zero.
    pub(super) fn zero(&mut self) -> Option<Op> {
        self.has("weak");
        let space = Some(self.space()).filter(|space| matches!(space, Space::Generic | Space::Shared))?;
        let (address, size) = (self.address(space)?, self.input(Width::AtLeast(32))?);
        self.immediate().filter(|&value| value == 0)?;
        self.request(move |thread| Request::Zero { place: thread.place(address), size: thread.u64(size) })
    }
}
