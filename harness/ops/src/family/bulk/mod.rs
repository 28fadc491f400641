//! `tma.bulk`: `cp.async.bulk` and `cp.reduce.async.bulk` without a tensor.

use super::{Definition, Form, load::expect, tensor};
use crate::{
    Broken,
    axis::{Axis, Choices},
    builder::{Beside, Builder},
    draw::Span,
    lang::{I16, I32, I64, Space, Value},
    op::{Call, MlirOp, Op, trailing, when},
    rules::Rules,
    setup::Setup,
};
use nvconform_isa::{
    Element::{self, *},
    Feature, Named, Reduction,
    launch::{Buffer, Role},
    named,
};

const ELEMENTS: [Element; 8] = [U32, S32, U64, S64, F16, Bf16, F32, F64];
const INCOMING: &str = "nvvm.cp.async.bulk.shared.cluster.global";

pub const BULK: Definition = Definition {
    name: "tma.bulk",
    axes: || {
        let operators = ["none"].into_iter().chain(Reduction::ALL.iter().map(|operator| operator.name()));
        vec![
            Axis::of::<Way>("way"),
            Axis::new("op", operators),
            Axis::new("type", ELEMENTS),
            Axis::flag("hint"),
            Axis::flag("mask"),
            Axis::function(),
        ]
    },
    flaws: Vec::new,
    pointers: &[
        ("global", &[Space::Global]),
        ("shared", &[Space::Shared, Space::Cluster]),
        ("barrier", &[Space::Shared]),
    ],
    integers: &["bytes", "hint", "mask"],
    form: Bulk::read,
    data_sets: 16,
};

named! {
    enum Way {
        ToGlobal = "to-global",
        ToCluster = "to-cluster",
        ToCta = "to-cta",
        /// From one block's shared memory to another's.
        Across = "across",
    }
}

struct Bulk {
    way: Way,
    reduction: Option<Reduction>,
    element: Element,
    hint: bool,
    /// The byte mask of a store, or the multicast mask of a load.
    mask: bool,
}

impl Bulk {
    fn read(choices: Choices) -> Option<Box<dyn Form>> {
        let (way, reduction, element) = (choices.get("way")?, choices.get("op"), choices.get("type")?);
        let bulk = Bulk { way, reduction, element, hint: choices.flag("hint"), mask: choices.flag("mask") };
        let elements: &[Element] = match (reduction, way) {
            (None, _) | (Some(Reduction::Inc | Reduction::Dec), Way::ToGlobal | Way::Across) => &[U32],
            (Some(_), Way::ToCluster | Way::ToCta) => &[],
            (Some(Reduction::Add), Way::ToGlobal) => &[U32, S32, U64, F16, Bf16, F32, F64],
            (Some(Reduction::Add), Way::Across) => &[U32, S32, U64],
            (Some(Reduction::Min | Reduction::Max), Way::ToGlobal) => &[U32, S32, U64, S64, F16, Bf16],
            (Some(Reduction::Min | Reduction::Max), Way::Across) => &[U32, S32],
            (Some(_), Way::ToGlobal) => &[U32, U64],
            (Some(_), Way::Across) => &[U32],
        };
        let options_fit = !(bulk.mask && reduction.is_some()) && (way != Way::Across || !(bulk.hint || bulk.mask));
        (elements.contains(&element) && options_fit).then(|| Box::new(bulk) as _)
    }

    /// The start of the instruction, up to its operands.
    fn opcode(&self, spaces: &str, completion: &str, mask: &str) -> String {
        let operation = self.reduction.map_or(String::new(), |operator| match (operator, self.element) {
            (Reduction::And | Reduction::Or | Reduction::Xor, element) => format!(".{operator}.b{}", element.bits()),
            (Reduction::Add, element @ (F16 | Bf16)) => format!(".add.noftz.{element}"),
            (_, element) => format!(".{operator}.{element}"),
        });
        let (reduce, hint, mask) =
            (when(self.reduction.is_some(), ".reduce"), when(self.hint, ".L2::cache_hint"), when(self.mask, mask));
        format!("cp{reduce}.async.bulk.{spaces}.{completion}{mask}{hint}{operation}")
    }

    fn outgoing(&self, b: &mut Builder, global: Value, shared: Value, bytes: Value) -> Op {
        let (hint, mask) = (tensor::hint(b, self.hint), self.mask.then(|| b.integer("mask", I16, 0x0FF1, |_| true)));
        let opcode = self.opcode("global.shared::cta", "bulk_group", ".cp_mask");
        let mlir = MlirOp::segmented(
            "nvvm.cp.async.bulk.global.shared.cta",
            &[&[global], &[shared], &[bytes], hint.as_slice(), mask.as_slice()],
        );
        let call = Call::new(
            format!("cp.async.bulk.shared.cta.to.global{}", when(self.mask, ".bytemask")),
            [global, shared, bytes],
        );
        Op::new(format!("{opcode} [{global}], [{shared}], {bytes}{};", trailing(&[hint, mask])))
            .mlir_if(self.reduction.is_none(), mlir)
            .call_if(self.reduction.is_none(), call.optional(hint, I64).flag(self.hint).values(mask))
    }

    fn incoming(&self, b: &mut Builder, global: Value, shared: Value, bytes: Value, barrier: Value) -> Op {
        let cluster = self.way == Way::ToCluster;
        let (hint, mask) = (tensor::hint(b, self.hint), self.mask.then(|| b.integer("mask", I16, 3, |_| false)));
        let to = if cluster { b.in_space(shared, Space::Cluster) } else { shared };
        let to = b.operand("shared", to);
        let spaces = if cluster { "shared::cluster.global" } else { "shared::cta.global" };
        let opcode = self.opcode(spaces, "mbarrier::complete_tx::bytes", ".multicast::cluster");
        let op = Op::new(format!("{opcode} [{to}], [{global}], {bytes}, [{barrier}]{};", trailing(&[mask, hint])));
        let mlir =
            MlirOp::segmented(INCOMING, &[&[to], &[global], &[barrier], &[bytes], mask.as_slice(), hint.as_slice()]);
        let call =
            |name: &str| Call::new(format!("cp.async.bulk.global.to.shared.{name}"), [to, barrier, global, bytes]);
        if cluster {
            let call = |name| call(name).optional(mask, I16).optional(hint, I64).flag(self.mask).flag(self.hint);
            return op.mlir(mlir).call(call("cluster.i16").number(0)).call(call("cluster"));
        }
        let hinted = |call: Call| call.optional(hint, I64).flag(self.hint);
        let calls = vec![hinted(call("cta").number(0).number(0)).flag(false).number(0), hinted(call("cta"))];
        // The op took shared::cta when the intrinsic came.
        Op { calls: calls.clone(), ..op.mlir(MlirOp { requires: Some(calls), ..mlir }) }
    }

    fn across(&self, b: &mut Builder, source: Value, bytes: Value, barrier: Value) -> Op {
        let offset = b.setting("target", I32);
        let destination = b.offset(b.arena, offset);
        let (destination, barrier) = (b.in_block(destination, 1), b.in_block(barrier, 1));
        let (to, barrier) = (b.in_space(destination, Space::Cluster), b.in_space(barrier, Space::Shared));
        let (source, barrier) = (b.operand("shared", source), b.operand("barrier", barrier));
        let opcode = self.opcode("shared::cluster.shared::cta", "mbarrier::complete_tx::bytes", "");
        Op::new(format!("{opcode} [{to}], [{source}], {bytes}, [{barrier}];"))
            .mlir_if(
                self.reduction.is_none(),
                MlirOp::new("nvvm.cp.async.bulk.shared.cluster.shared.cta", [to, source, barrier, bytes]),
            )
            .call_if(
                self.reduction.is_none(),
                Call::new("cp.async.bulk.shared.cta.to.cluster", [to, barrier, source, bytes]),
            )
    }
}

impl Form for Bulk {
    fn names(&self) -> (Option<&'static str>, &'static str) {
        match (self.reduction, self.way) {
            (Some(_), _) => (None, "cp.reduce.async.bulk"),
            (_, Way::ToGlobal) => {
                (Some("nvvm.cp.async.bulk.global.shared.cta"), "llvm.nvvm.cp.async.bulk.shared.cta.to.global")
            }
            (_, Way::Across) => {
                (Some("nvvm.cp.async.bulk.shared.cluster.shared.cta"), "llvm.nvvm.cp.async.bulk.shared.cta.to.cluster")
            }
            _ => (Some(INCOMING), "llvm.nvvm.cp.async.bulk.global.to.shared"),
        }
    }

    fn rules(&self) -> Rules {
        let needs = [
            (true, Feature::Bulk),
            (self.way == Way::ToCta, Feature::LoadToCta),
            (self.way == Way::ToGlobal && self.mask, Feature::ByteMask),
        ];
        Rules::needing(&needs, &[])
            .broken((self.way == Way::ToCta && self.mask).then(|| Broken::in_mlir("a multicast to shared::cta")))
    }

    fn has_operand(&self, name: &str) -> bool {
        self.reduction.is_none()
            && match name {
                "global" => self.way != Way::Across,
                "barrier" => self.way != Way::ToGlobal,
                "hint" => self.hint,
                "mask" => self.mask,
                _ => true,
            }
    }

    fn shape(&self) -> (u32, u32) {
        (32, if self.way == Way::Across || (self.way == Way::ToCluster && self.mask) { 2 } else { 1 })
    }

    fn build(&self, b: &mut Builder) {
        let operands = |b: &mut Builder| {
            let global = b.global("global", Space::Global);
            (b.operand("global", global), b.shared(), b.integer("bytes", I32, 48, |_| false))
        };
        if self.way == Way::ToGlobal {
            b.stage();
            return b.leader(|b| {
                let (global, shared, bytes) = operands(b);
                let source = b.operand("shared", shared);
                let op = self.outgoing(b, global, source, bytes);
                b.exercise(
                    Beside { source: Some(shared), destination: Some(global) },
                    |b| b.subject(op.clone()),
                    Builder::finish_stores,
                );
            });
        }
        let barrier = b.mbarrier();
        b.receive(barrier, |b, wait| {
            let (global, shared, bytes) = operands(b);
            let op = if self.way == Way::Across {
                self.across(b, shared, bytes, barrier)
            } else {
                let barrier = b.operand("barrier", barrier);
                self.incoming(b, global, shared, bytes, barrier)
            };
            let beside = (b.blocks() == 1).then_some(Beside { source: Some(global), destination: Some(shared) });
            b.exercise(beside.unwrap_or_default(), |b| b.subject(op.clone()), wait);
        });
    }

    fn data(&self, s: &mut Setup) {
        let bytes = s.operand("bytes", Span::multiples(16, 16..=512)) as u32;
        let (mut end, fill) = (s.operand("shared", Span::multiples(16, 0..=256)) as u32 + bytes, s.fill(self.element));
        if self.way == Way::Across {
            end = end.max(s.operand("target", Span::multiples(16, 0..=256)) as u32 + bytes);
        } else {
            let skipped = s.draw.number("skip", Span::multiples(16, 0..=64));
            let global = s.buffer(Buffer::dense(Role::Tensor, skipped as u64 + u64::from(bytes), fill));
            s.point("global", global.offset_by(skipped));
        }
        let staged = s.stage(end, fill);
        s.hint(self.hint);
        let receivers = match (self.way, self.mask) {
            (Way::ToGlobal, true) => {
                s.operand("mask", 0..=0xFFFF);
                return;
            }
            (Way::ToGlobal, false) => return,
            (Way::Across, _) => 2,
            (_, true) => s.operand("mask", 1..=3) as u32,
            (_, false) => 1,
        };
        s.output(staged, &[]);
        expect(s, [receivers & 1, receivers >> 1].map(|receives| receives * bytes));
    }
}
