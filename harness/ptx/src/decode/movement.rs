//! Moves between registers, and conversions of addresses (ISA 9.7.10).

use super::Decoder;
use crate::{
    lane::{Input, Lane, ZERO},
    program::{Op, Preset},
    special::Special,
    syntax::Operand,
};
use nvconform_machine::memory::{Space, cluster_address, rank_of};

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn movement(&mut self, opcode: &str) -> Option<Op> {
        match opcode {
            "mov" => self.mov(),
            "selp" => {
                let bits = self.ty().filter(|ty| (16..=64).contains(&ty.bits))?.bits;
                let (d, a, b, c) = (self.output(bits)?, self.input(bits)?, self.input(bits)?, self.input(1)?);
                // Both are read first, so that the choice is a blend and no branch.
                let select = move |lane: Lane, a, b| if lane.test(c) { a } else { b };
                match bits {
                    64 => self.compute(&[d], move |lane| select(lane, lane.u64(a), lane.u64(b))),
                    _ => self.compute(&[d], move |lane| select(lane, lane.u32(a).into(), lane.u32(b).into()) as u32),
                }
            }
            "cvta" => {
                let (is_inward, window, bits) = (self.has("to"), self.named_space()?.window(), self.address_bits()?);
                let (d, a) = (self.output(bits)?, self.input(bits)?);
                let change = if is_inward { window.wrapping_neg() } else { window };
                self.compute(&[d], move |lane| lane.u64(a).wrapping_add(change))
            }
            "isspacep" => self.is_in_space(),
            _ => self.cluster_address(opcode == "mapa"),
        }
    }

    fn named_space(&mut self) -> Option<Space> {
        Some(self.space()).filter(|&space| space != Space::Generic)
    }

    fn address_bits(&mut self) -> Option<u32> {
        self.choose(&[("u32", 32), ("u64", 64)])
    }

    fn own_rank(&mut self) -> Input {
        Input::new(self.linker.preset(&[Preset::Special(Special::Rank)]), 32)
    }

    fn mov(&mut self) -> Option<Op> {
        let bits = self.ty()?.bits;
        if let Some(count) = self.choose(&[("v2", 2), ("v4", 4)]) {
            let (outputs, inputs) = (self.outputs(count, bits)?, self.inputs(count, bits)?);
            let mut slots = inputs.iter().flat_map(|input| input.slots());
            let words: [Input; 8] = std::array::from_fn(|_| Input::new(slots.next().unwrap_or(ZERO), 32));
            return self.compute(&outputs, move |lane| words.map(|word| lane.u32(word)));
        }
        match [0, 1].map(|index| self.operands.as_slice().get(index).and_then(|operand| self.parts_of(operand))) {
            [Some(count), None] => return self.unpack(bits, count),
            [None, Some(count)] => return self.pack(bits, count),
            _ => {}
        }
        let (d, a) = (self.outputs(1, bits)?[0], self.inputs(1, bits)?[0]);
        match bits {
            1 => self.compute(&[d], move |lane| lane.test(a)),
            64 => self.compute(&[d], move |lane| lane.u64(a)),
            128 => self.compute(&[d], move |lane| lane.u128(a)),
            _ => self.compute(&[d], move |lane| lane.u32(a)),
        }
    }

    /// The members of a list or of a vector register, if there are two or four.
    fn parts_of(&mut self, operand: &Operand) -> Option<u32> {
        let count = match *operand {
            Operand::Vector(ref members) => members.len() as u32,
            Operand::Name(name, None) => self
                .locals
                .source
                .resolve(self.index, name)
                .map(|(index, _)| self.locals.source.declarations[index].vector)?,
            _ => return None,
        };
        [2, 4].contains(&count).then_some(count)
    }

    fn pack(&mut self, bits: u32, count: u32) -> Option<Op> {
        let part = Some(bits / count).filter(|&part| part >= 8)?;
        let (d, parts) = (self.output(bits)?, self.inputs(count as usize, part)?);
        match (part, &parts[..]) {
            (16, &[low, high]) => self.compute(&[d], move |lane| lane.u32(low) | lane.u32(high) << 16),
            (32, &[low, high]) => self.compute(&[d], move |lane| [lane.u32(low), lane.u32(high)]),
            _ => {
                self.compute(&[d], move |lane| parts.iter().rfold(0_u128, |whole, &own| whole << part | lane.u128(own)))
            }
        }
    }

    fn unpack(&mut self, bits: u32, count: u32) -> Option<Op> {
        let part = Some(bits / count).filter(|&part| part >= 8)?;
        let (parts, a) = (self.outputs(count as usize, part)?, self.input(bits)?);
        match (part, count) {
            (16, 2) => self.compute(&parts, move |lane| [lane.u32(a), lane.u32(a) >> 16]),
            (32, 2) => self.compute(&parts, move |lane| lane.u64(a)),
            (32 | 64, _) => self.compute(&parts, move |lane| lane.u128(a)),
            _ => self.compute(&parts, move |lane| [0, 1, 2, 3].map(|index| (lane.u64(a) >> (index * part)) as u32)),
        }
    }

    fn is_in_space(&mut self) -> Option<Op> {
        let (asked, rank) = (self.named_space()?, self.own_rank());
        let (p, a) = (self.output(1)?, self.input(64)?);
        self.compute(&[p], move |lane| match (asked, Space::of_generic(lane.u64(a))) {
            (Space::Shared, (Space::Cluster, address)) => rank_of(address as u32, lane.u32(rank)) == lane.u32(rank),
            // The ISA puts the window of the kernel's parameters inside that of global memory.
            (Space::Global, (Space::Parameter, _)) => true,
            (_, (space, _)) => space == asked,
        })
    }

    /// `mapa` or `getctarank`, on a shared or a generic address.
    fn cluster_address(&mut self, maps: bool) -> Option<Op> {
        let window = match self.space() {
            Space::Cluster => 0,
            Space::Generic => Space::Cluster.window(),
            _ => return None,
        };
        let bits = self.address_bits()?;
        let (d, a) = (self.output(if maps { bits } else { 32 })?, self.input(bits)?);
        let shared = move |lane: Lane| lane.u64(a).wrapping_sub(window) as u32;
        if maps {
            let rank = self.input(32)?;
            return self.compute(&[d], move |lane| window + u64::from(cluster_address(shared(lane), lane.u32(rank))));
        }
        let own = self.own_rank();
        self.compute(&[d], move |lane| rank_of(shared(lane), lane.u32(own)))
    }
}
