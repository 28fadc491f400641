//! `tma.prefetch`: of a tensor's box, of plain bytes, and of a tensor map. They change no memory, so events judge them.

use super::{
    Definition, Form, names_of,
    tensor::{self, Flaw, Override, TensorCopy, Wishes},
};
use crate::{
    axis::{Axis, Choices},
    builder::{Beside, Builder},
    dimension::{Function, MapOperand, Predicate},
    draw::Span,
    lang::{I32, I64, Space},
    op::{Call, MlirOp, Op, trailing, when},
    rules::Rules,
    setup::Setup,
};
use nvconform_isa::{
    Direction, Element, Feature, Mode, Named,
    launch::{Buffer, Role},
    named,
};

pub const PREFETCH: Definition = Definition {
    name: "tma.prefetch",
    axes: || {
        let last = [Axis::of::<Override>("override"), Axis::predicate(), Axis::map(MapOperand::ALL), Axis::function()];
        [Axis::of::<What>("what")].into_iter().chain(TensorCopy::axes(Direction::Load)).chain(last).collect()
    },
    flaws: || names_of(Flaw::OF_LOADS),
    pointers: &[("map", &[Space::Generic, Space::Constant]), ("source", &[Space::Global])],
    integers: &["coordinate", "offset", "bytes", "hint"],
    form: Prefetch::read,
    data_sets: 8,
};

named! {
    enum What {
        Tensor = "tensor",
        Bytes = "bytes",
        Map = "map",
    }
}

struct Prefetch {
    what: What,
    copy: TensorCopy,
    predicate: Predicate,
    /// The address space of the pointer to the map.
    space: Space,
}

impl Prefetch {
    fn read(choices: Choices) -> Option<Box<dyn Form>> {
        let (what, copy, predicate) =
            (choices.get("what")?, TensorCopy::read(choices, Direction::Load)?, choices.get("predicate")?);
        let plain = copy.rank == 1 && copy.overrides == Override::None && copy.flaw.is_none();
        let exists = match what {
            What::Tensor => predicate == Predicate::None && (copy.overrides == Override::None || copy.flaw.is_none()),
            What::Bytes => plain && predicate == Predicate::None,
            What::Map => plain && !copy.hint,
        };
        let space = match (what, MapOperand::read(choices)) {
            (_, MapOperand::Global) | (What::Tensor | What::Map, MapOperand::Param | MapOperand::Constant) => {
                Space::Generic
            }
            (What::Map, MapOperand::ConstantSpace) => Space::Constant,
            // In a device function, `.param` can also mean that function's own parameters.
            (What::Map, MapOperand::ParamSpace) if choices.get("function") == Some(Function::Kernel) => Space::Param,
            _ => return None,
        };
        exists.then(|| Box::new(Prefetch { what, copy, predicate, space }) as _)
    }

    fn of_tensor(&self, b: &mut Builder) -> Op {
        let (copy, tensor, [ptx_mode, mlir_mode, _]) = (self.copy, self.copy.operands(b), self.copy.mode_words());
        b.acquire_map(tensor.map);
        let mlir = MlirOp::segmented(
            "nvvm.cp.async.bulk.tensor.prefetch",
            &[&[tensor.map], &tensor.coordinates, &tensor.offsets, tensor.hint.as_slice()],
        );
        // Before it had a mode, the op told im2col from tile by its offsets.
        let without_mode = copy.mode <= Mode::Im2col && (copy.mode == Mode::Im2col) != tensor.offsets.is_empty();
        let call = Call::new(format!("cp.async.bulk.tensor.prefetch.{}", copy.intrinsic_suffix()), tensor.in_order());
        let (qualifiers, operands) =
            (copy.last_qualifiers(), [tensor.bracket(), tensor.trailing_offsets(), trailing(&[tensor.hint])].concat());
        Op::new(format!("cp.async.bulk.prefetch.tensor.{}d.L2.global.{ptx_mode}{qualifiers} {operands};", copy.rank))
            .mlir_if(tensor.address.is_none(), mlir.clone().with(format!("mode = #nvvm.tma_load_mode<{mlir_mode}>")))
            .mlir_if(tensor.address.is_none() && without_mode, mlir)
            .call(call.values(tensor.offsets).optional(tensor.hint, I64).flag(copy.hint))
    }

    fn of_bytes(&self, b: &mut Builder) -> Op {
        let source = b.global("source", Space::Global);
        let (source, bytes, hint) =
            (b.operand("source", source), b.integer("bytes", I32, 48, |_| false), tensor::hint(b, self.copy.hint));
        Op::new(format!(
            "cp.async.bulk.prefetch.L2.global{} [{source}], {bytes}{};",
            when(self.copy.hint, ".L2::cache_hint"),
            trailing(&[hint])
        ))
        .mlir(MlirOp::new("nvvm.cp.async.bulk.prefetch", [source, bytes].into_iter().chain(hint)))
        .call(Call::new("cp.async.bulk.prefetch.L2", [source, bytes]).optional(hint, I64).flag(self.copy.hint))
    }

    fn of_map(&self, b: &mut Builder) -> Op {
        let (map, in_param) = (b.map_in(0, self.space), self.space == Space::Param);
        let (map, predicate) = (b.operand("map", map), b.predicate(self.predicate));
        // For the parameter space the MLIR op takes the generic address, and an attribute.
        let mlir_map = if in_param { b.map(0) } else { map };
        let operands = || [mlir_map].into_iter().chain(predicate);
        let space = if self.space == Space::Generic { String::new() } else { format!(".{}", self.space.qualifier()) };
        Op::new(format!("prefetch{space}.tensormap [{map}];"))
            .mlir(MlirOp::new("nvvm.prefetch", operands()).with("tensormap").with_if(in_param, "in_param_space"))
            .mlir_if(!in_param, MlirOp::new("nvvm.prefetch.tensormap", operands()))
            .call(Call::new(format!("prefetch.tensormap.p{}", self.space.number()), [map]))
            .under(predicate)
    }
}

impl Form for Prefetch {
    fn names(&self) -> (Option<&'static str>, &'static str) {
        match self.what {
            What::Tensor => {
                let mlir = (self.copy.overrides == Override::None).then_some("nvvm.cp.async.bulk.tensor.prefetch");
                (mlir, "llvm.nvvm.cp.async.bulk.tensor.prefetch")
            }
            What::Bytes => (Some("nvvm.cp.async.bulk.prefetch"), "llvm.nvvm.cp.async.bulk.prefetch.L2"),
            What::Map => (Some("nvvm.prefetch"), "llvm.nvvm.prefetch.tensormap"),
        }
    }

    fn rules(&self) -> Rules {
        let needs = [
            (true, Feature::Bulk),
            (self.copy.mode > Mode::Im2col, Feature::Blackwell),
            (self.copy.overrides != Override::None, Feature::Rubin),
        ];
        Rules::needing(&needs, &[Feature::TensorMapFence]).broken(self.copy.broken())
    }

    fn has_operand(&self, name: &str) -> bool {
        let own: &[&str] = match self.what {
            What::Tensor => &["map", "coordinate", "offset", "hint"],
            What::Bytes => &["source", "bytes", "hint"],
            What::Map => &["map"],
        };
        own.contains(&name) && self.copy.has_operand(name) && self.copy.overrides == Override::None
    }

    fn build(&self, b: &mut Builder) {
        b.leader(|b| {
            let op = match self.what {
                What::Tensor => self.of_tensor(b),
                What::Bytes => self.of_bytes(b),
                What::Map => self.of_map(b),
            };
            b.exercise(Beside::default(), |b| b.subject(op.clone()), |_| {});
        });
    }

    fn data(&self, s: &mut Setup) {
        if self.what == What::Bytes {
            let (bytes, fill) = (s.operand("bytes", Span::multiples(16, 16..=256)), s.fill(Element::U8));
            let source = s.buffer(Buffer::dense(Role::Tensor, bytes as u64, fill));
            s.point("source", source);
            s.hint(self.copy.hint);
        } else {
            self.copy.place(s, Wishes::ANY);
            s.predicate(self.predicate);
        }
    }
}
