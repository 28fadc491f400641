//! `cp.async.bulk` and `cp.reduce.async.bulk`, with and without tensors (ISA 9.7.10.28).

use super::Decoder;
use crate::{
    lane::Input,
    program::{Address, Op, Thread},
    syntax::Operand,
};
use nvconform_isa::{Access, Direction, Element, Mode, Reduction, Sizes};
use nvconform_machine::{
    Request,
    memory::Space,
    request::{BulkCopy, Flow, Queue, Report, Tensor},
};

/// The operands in the brackets of a tensor instruction, after the map.
struct TensorOperands {
    access: Access,
    address: Option<Address>,
    sizes: Vec<Input>,
    lower_strides: Vec<Input>,
    upper_strides: Option<Input>,
    coordinates: Vec<Input>,
    offsets: Vec<Input>,
}

fn array<T: Default + Copy, const N: usize>(thread: Thread, inputs: &[Input], narrow: impl Fn(u32) -> T) -> [T; N] {
    std::array::from_fn(|index| inputs.get(index).map_or(T::default(), |&input| narrow(thread.u32(input))))
}

impl TensorOperands {
    fn read(&self, thread: Thread) -> Access {
        let sizes = (!self.sizes.is_empty()).then(|| Sizes {
            sizes: array(thread, &self.sizes, |size| size as u16 & 0xFF),
            lower_strides: array(thread, &self.lower_strides, |stride| stride),
            upper_strides: self.upper_strides.map_or(0, |strides| thread.u32(strides) as u16),
        });
        Access {
            coordinates: array(thread, &self.coordinates, |coordinate| coordinate as i32),
            offsets: array(thread, &self.offsets, |offset| offset as u16),
            address: self.address.map(|address| thread.place(address)),
            sizes,
            ..self.access
        }
    }
}

const REPORTS: [(&str, Option<Report>); 6] = [
    ("mbarrier::report::disabled", None),
    ("mbarrier::report::validity::per_element::ff", Some(Report::AllOnes)),
    ("mbarrier::report::validity::per_16bytes::80000000", Some(Report::NegativeZero(32))),
    ("mbarrier::report::validity::per_16bytes::8000", Some(Report::NegativeZero(16))),
    ("mbarrier::report::validity::per_16bytes::80", Some(Report::NegativeZero(8))),
    ("mbarrier::report::validity::per_16bytes::8", Some(Report::NegativeZero(4))),
];

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn bulk(&mut self) -> Option<Op> {
        self.require(&["async"])?;
        if self.has("commit_group") {
            return self.request(|_| Request::Commit(Queue::Bulk));
        }
        if self.has("wait_group") {
            let (newest, read) = (self.immediate()? as u32, self.has("read"));
            return self.request(move |_| Request::WaitGroup { queue: Queue::Bulk, newest, read });
        }
        let flow = self.flow()?;
        let copy = self.bulk_qualifiers(flow)?;
        let mut near = match flow {
            Flow::ToCta => Some(self.address(Space::Shared)?),
            Flow::ToCluster | Flow::Across => Some(self.address(Space::Cluster)?),
            _ => None,
        };
        let (far, mut tensor) = match copy.tensor {
            Tensor::Mapped(access) => self.tensor_operands(access).map(|(map, operands)| (map, Some(operands)))?,
            Tensor::None { .. } => {
                (self.address(if flow == Flow::Across { Space::Shared } else { Space::Global })?, None)
            }
        };
        if flow == Flow::ToGlobal {
            near = Some(self.address(Space::Shared)?);
        }
        let size = self.input_if(tensor.is_none(), 32)?;
        let ignores = flow == Flow::ToCta && tensor.is_none() && self.has("ignore_oob");
        let ignored = self.input_if(ignores, 32)?.zip(self.input_if(ignores, 32)?);
        let barrier = if flow.is_incoming() { Some(self.address(Space::Cluster)?) } else { None };
        if let Some(tensor) = tensor.as_mut().filter(|_| flow != Flow::ToGlobal) {
            let count = tensor.access.mode.offsets(tensor.access.rank);
            tensor.offsets = if count > 0 { self.inputs(count, 16)? } else { Vec::new() };
        }
        let casts = [("multicast::cluster", 16), ("multicast::cluster::16b", 16), ("multicast::cluster::32b", 32)];
        let mask_bits = if flow == Flow::ToCluster { self.choose(&casts) } else { None };
        let (multicast, hint) = (self.input_if(mask_bits.is_some(), mask_bits.unwrap_or(16))?, self.cache_policy()?);
        let is_masked = flow == Flow::ToGlobal && self.has("cp_mask");
        let byte_mask = self.input_if(is_masked, 16)?;
        self.request(move |thread| {
            Request::Bulk(BulkCopy {
                near: near.map(|near| thread.place(near)),
                far: thread.place(far),
                tensor: match (&tensor, copy.tensor, size) {
                    (Some(operands), ..) => Tensor::Mapped(operands.read(thread)),
                    (_, Tensor::None { element, .. }, Some(size)) => Tensor::None { size: thread.u32(size), element },
                    _ => unreachable!("a copy has a tensor or a size"),
                },
                barrier: barrier.map(|barrier| thread.place(barrier)),
                multicast: multicast.map(|mask| thread.u32(mask)),
                hint: hint.map(|hint| thread.u64(hint)),
                byte_mask: byte_mask.map(|mask| thread.u32(mask) as u16),
                ignored: ignored.map(|(left, right)| (thread.u32(left), thread.u32(right))),
                ..copy
            })
        })
    }

    fn flow(&mut self) -> Option<Flow> {
        let flow = match (self.statement.opcode == "applypriority", self.has("prefetch"), self.space(), self.space()) {
            (true, false, Space::Global | Space::Generic, Space::Generic) => Flow::Prioritise,
            (false, true, Space::Global, Space::Generic) => Flow::Prefetch,
            (false, false, Space::Global, Space::Shared) => Flow::ToGlobal,
            (false, false, Space::Shared, Space::Global) => Flow::ToCta,
            (false, false, Space::Cluster, Space::Global) => Flow::ToCluster,
            (false, false, Space::Cluster, Space::Shared) => Flow::Across,
            _ => return None,
        };
        let completion = match flow {
            Flow::Prefetch => "L2",
            Flow::ToGlobal | Flow::Prioritise => "bulk_group",
            _ => "mbarrier::complete_tx::bytes",
        };
        self.require(&[completion]).map(|()| flow)
    }

    /// The copy without its operands.
    fn bulk_qualifiers(&mut self, flow: Flow) -> Option<BulkCopy> {
        let reduces = matches!(flow, Flow::ToGlobal | Flow::Across) && self.has("reduce");
        let reduction = if reduces { Some(self.named::<Reduction>()?) } else { None };
        let tensor = match flow != Flow::Across && self.has("tensor") {
            true => Tensor::Mapped(self.tensor_qualifiers(flow, reduces)?),
            false => Tensor::None { size: 0, element: if reduces { self.reduced_element()? } else { Element::U8 } },
        };
        let scope = match self.one_of(&["weak", "relaxed"]) {
            Some("relaxed") if reduces || self.has("b128") => Some(self.named()?),
            Some("relaxed") => return None,
            _ => None,
        };
        let loads = matches!(flow, Flow::ToCta | Flow::ToCluster);
        let pair = loads && self.one_of(&["cta_group::1", "cta_group::2"]) == Some("cta_group::2");
        let report = if loads { self.choose(&REPORTS).flatten() } else { None };
        let priority = if matches!(flow, Flow::Prefetch | Flow::Prioritise) { self.named() } else { None };
        let (near, far, barrier, multicast, hint, byte_mask, ignored) = Default::default();
        Some(BulkCopy {
            flow,
            near,
            far,
            tensor,
            reduction,
            scope,
            barrier,
            multicast,
            pair,
            hint,
            priority,
            byte_mask,
            ignored,
            report,
        })
    }

    fn reduced_element(&mut self) -> Option<Element> {
        self.has("noftz");
        let untyped = self.choose(&[("b32", Element::U32), ("b64", Element::U64)]);
        untyped.or_else(|| self.named().filter(|element: &Element| element.bits() >= 16))
    }

    fn tensor_qualifiers(&mut self, flow: Flow, reduces: bool) -> Option<Access> {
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
        let direction = match (flow, reduces) {
            (Flow::ToGlobal, false) => Direction::Store,
            (Flow::ToGlobal, true) => Direction::Reduce,
            _ => Direction::Load,
        };
        Some(Access { direction, mode, rank, coordinates: [0; 5], offsets: [0; 3], address: None, sizes: None })
    }

    /// The map, and what follows it in the brackets.
    fn tensor_operands(&mut self, access: Access) -> Option<(Address, TensorOperands)> {
        let (Operand::Bracket(inner), rank) = (self.operand()?, access.rank) else { return None };
        let outer = std::mem::replace(&mut self.operands, inner.iter());
        let map = self.operand().and_then(|map| self.locate(map, Space::Generic))?;
        let mut address = None;
        let (mut sizes, mut lower_strides, mut upper_strides) = Default::default();
        if self.has("override::global_address") {
            address = Some(self.operand().and_then(|address| self.locate(address, Space::Generic))?);
            if self.has(if rank == 1 { "override::global_dim" } else { "override::global_dim_stride" }) {
                sizes = self.inputs(rank, super::operands::Width::AtLeast(8))?;
                if rank > 1 {
                    (lower_strides, upper_strides) = (self.inputs(rank - 1, 32)?, Some(self.inputs(1, 16)?[0]));
                }
            }
        }
        let (coordinates, offsets) = (self.inputs(access.mode.coordinates(rank), 32)?, Vec::new());
        let operands = TensorOperands { access, address, sizes, lower_strides, upper_strides, coordinates, offsets };
        (std::mem::replace(&mut self.operands, outer).len() == 0).then_some((map, operands))
    }
}
