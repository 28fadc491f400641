//! `cp.async.bulk` and `cp.reduce.async.bulk`, with and without tensors.

use super::Decoder;
use crate::{
    program::{Action, Bulk, Flow, Op, Space, Tensor},
    syntax::Operand,
};
use nvconform_isa::{Element, Mode, Reduction};

impl Decoder<'_, '_> {
    pub(super) fn bulk(&mut self) -> Option<Op> {
        self.require(&["async", "bulk"])?;
        if self.has("commit_group") {
            return self.finish(Action::Commit);
        }
        if self.has("wait_group") {
            self.integer_argument("group count", 32)?;
            let read = self.has("read");
            return self.finish(Action::WaitGroup { read });
        }
        let bulk = self.bulk_qualifiers()?;
        match bulk.flow {
            Flow::ToGlobal | Flow::Prefetch => self.global_side(bulk)?,
            Flow::ToCta => self.pointer_argument("destination", Space::Shared)?,
            Flow::ToCluster | Flow::Across => self.pointer_argument("destination", Space::Cluster)?,
        }
        match bulk.flow {
            Flow::ToGlobal | Flow::Across => self.pointer_argument("source", Space::Shared)?,
            Flow::ToCta | Flow::ToCluster => self.global_side(bulk)?,
            Flow::Prefetch => {}
        }
        if bulk.tensor.is_none() {
            self.integer_argument("size", 32)?;
        }
        if !matches!(bulk.flow, Flow::ToGlobal | Flow::Prefetch) {
            self.pointer_argument("barrier", Space::Cluster)?;
        }
        let offsets = bulk.tensor.map_or(0, |tensor| tensor.mode.offsets(tensor.rank));
        if offsets > 0 && bulk.flow != Flow::ToGlobal {
            self.integer_arguments("im2col offset", 16, offsets)?;
        }
        for (present, role, bits) in
            [(bulk.multicast, "multicast mask", 32), (bulk.hint, "cache hint", 64), (bulk.byte_mask, "byte mask", 16)]
        {
            if present {
                // A negative constant for a 16-bit multicast mask must not select blocks 16 to 31.
                let narrow = role == "multicast mask" && !self.statement.opcode.contains("::32b");
                self.integer_argument(role, if narrow { 16 } else { bits })?;
            }
        }
        self.finish(Action::Bulk(bulk))
    }

    fn bulk_qualifiers(&mut self) -> Option<Bulk> {
        let flow = match (self.has("prefetch"), self.space(), self.space()) {
            (true, Space::Global, Space::Generic) => Flow::Prefetch,
            (false, Space::Global, Space::Shared) => Flow::ToGlobal,
            (false, Space::Shared, Space::Global) => Flow::ToCta,
            (false, Space::Cluster, Space::Global) => Flow::ToCluster,
            (false, Space::Cluster, Space::Shared) => Flow::Across,
            _ => return None,
        };
        self.require(&[match flow {
            Flow::Prefetch => "L2",
            Flow::ToGlobal => "bulk_group",
            _ => "mbarrier::complete_tx::bytes",
        }])?;
        let tensor = if self.has("tensor") { Some(self.tensor(flow).filter(|_| flow != Flow::Across)?) } else { None };
        let reduces = matches!(flow, Flow::ToGlobal | Flow::Across) && self.has("reduce");
        let reduction = if reduces { Some(self.named::<Reduction>()?) } else { None };
        let mut element = Element::U8;
        if reduces && tensor.is_none() {
            self.has("noftz");
            element = match self.one_of(&["b32", "b64"]) {
                Some("b32") => Element::U32,
                Some(_) => Element::U64,
                None => self.named().filter(|element: &Element| element.bits() >= 16)?,
            };
        }
        let casts = ["multicast::cluster", "multicast::cluster::16b", "multicast::cluster::32b"];
        let loads = matches!(flow, Flow::ToCta | Flow::ToCluster);
        Some(Bulk {
            flow,
            tensor,
            reduction,
            element,
            multicast: flow == Flow::ToCluster && self.one_of(&casts).is_some(),
            pair: loads && self.one_of(&["cta_group::1", "cta_group::2"]) == Some("cta_group::2"),
            hint: self.has("L2::cache_hint"),
            byte_mask: flow == Flow::ToGlobal && self.has("cp_mask"),
        })
    }

    fn tensor(&mut self, flow: Flow) -> Option<Tensor> {
        let rank = self.first(|word| word.strip_suffix('d')?.parse().ok())?;
        let mode = self.first(|word| match (word, flow == Flow::ToGlobal) {
            ("tile", _) => Some(Mode::Tile),
            ("tile::scatter4", true) | ("tile::gather4", false) => Some(Mode::FourRows),
            ("im2col_no_offs", true) | ("im2col", false) => Some(Mode::Im2col),
            ("im2col_no_offs::w", true) | ("im2col::w", false) => Some(Mode::Wide),
            ("im2col::w::128", false) => Some(Mode::Wide128),
            _ => None,
        });
        let mode = Some(mode.unwrap_or(Mode::Tile)).filter(|mode| mode.has_rank(rank))?;
        let address = self.has("override::global_address");
        let sizes = address && self.has(if rank == 1 { "override::global_dim" } else { "override::global_dim_stride" });
        Some(Tensor { mode, rank, address, sizes })
    }

    fn global_side(&mut self, bulk: Bulk) -> Option<()> {
        let Some(Tensor { mode, rank, address, sizes }) = bulk.tensor else {
            return self.pointer_argument("global address", Space::Global);
        };
        let Operand::Bracket(inner) = self.operand()? else { return None };
        let outer = std::mem::replace(&mut self.operands, inner.iter());
        for (present, role) in [(true, "tensor map"), (address, "overriding address")] {
            if present {
                let operand = self.operand()?;
                let address = self.locate(operand, Space::Generic)?;
                self.push_address(role, address);
            }
        }
        if sizes {
            self.integer_arguments("overriding size", 8, rank)?;
        }
        if sizes && rank > 1 {
            self.integer_arguments("lower stride", 32, rank - 1)?;
            self.integer_argument("upper stride", 16)?;
        }
        self.integer_arguments("coordinate", 32, mode.coordinates(rank))?;
        (std::mem::replace(&mut self.operands, outer).len() == 0).then_some(())
    }
}
