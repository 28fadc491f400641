//! `tma.pipeline`: edit a map, load, compute, and store or reduce, once or in a double-buffered loop.
//!
//! Each step is a dimension, so the minimiser drops the steps that a failure does not need. There are no races by
//! construction: a buffer is loaded again only after `wait_group.read` has released it, and boxes do not overlap.

use super::{
    Definition, Form,
    load::{Load, Receiver},
    store::Store,
    tensor::{TensorOperands, Wishes},
    tensormap::Replace,
};
use crate::{
    axis::{Axis, Choices},
    builder::{Beside, Builder},
    dimension::MapOperand,
    draw::Span,
    lang::{Binary, I32, Space, Value},
    rules::Rules,
    setup::Setup,
};
use nvconform_isa::{
    Element, Feature, Geometry, Interleave, Named, Reduction, Swizzle,
    launch::{Buffer, Role},
};

const MOST_BOXES: i64 = 4;

pub const PIPELINE: Definition = Definition {
    name: "tma.pipeline",
    axes: || {
        let outputs = Axis::new("output", ["store", "add", "max", "xor"]);
        vec![
            Axis::flag("edit"),
            Axis::flag("load"),
            Axis::flag("compute"),
            outputs,
            Axis::new("buffers", 1..=2),
            Axis::new("rank", 1..=3).pairwise(),
            Axis::map(MapOperand::GENERIC),
            Axis::function(),
        ]
    },
    flaws: Vec::new,
    pointers: &[],
    integers: &[],
    form: Pipeline::read,
    data_sets: 8,
};

struct Pipeline {
    edit: bool,
    load: Option<Load>,
    compute: bool,
    store: Store,
    reduction: Option<Reduction>,
    buffers: i64,
}

impl Pipeline {
    fn read(choices: Choices) -> Option<Box<dyn Form>> {
        let (rank, reduction): (usize, Option<Reduction>) = (choices.number("rank")?, choices.get("output"));
        // Only a map in global memory can be edited where it lies.
        if choices.flag("edit") && MapOperand::read(choices) != MapOperand::Global {
            return None;
        }
        Some(Box::new(Pipeline {
            edit: choices.flag("edit"),
            load: choices.flag("load").then(|| Load::tile(rank)),
            compute: choices.flag("compute"),
            store: Store::tile(rank, reduction),
            reduction,
            buffers: choices.number("buffers")?,
        }))
    }

    /// Moves box number `index`.
    fn step(&self, b: &mut Builder, index: Value, barrier: Option<Value>, out: &TensorOperands, source_map: Value) {
        let (parity, pitch, advance, first) =
            (b.by_constant(Binary::And, index, 1), b.setting("pitch", I32), b.setting("advance", I32), b.shared());
        let skipped = b.binary(Binary::Mul, parity, pitch);
        let buffer = if self.buffers == 2 { b.offset(first, skipped) } else { first };
        let mut out = out.clone();
        if let Some(last) = out.coordinates.last_mut() {
            let moved = b.binary(Binary::Mul, index, advance);
            *last = b.binary(Binary::Add, *last, moved);
        }

        b.leader(|b| b.wait_group(self.buffers - 1, true));
        b.synchronise();
        if let (Some(load), Some(barrier)) = (self.load, barrier) {
            b.leader(|b| {
                b.expect_bytes(barrier);
                let op = load.op(
                    b,
                    &TensorOperands { map: source_map, ..out.clone() },
                    Receiver { destination: buffer, barrier },
                );
                b.subject(op);
            });
            b.wait_for(barrier, parity);
        }
        if self.compute {
            b.each_chunk("pitch", |b, offset| {
                let word = b.offset(buffer, offset);
                let value = b.load(I32, word);
                let value = b.binary(Binary::Add, value, b.thread);
                b.store(value, word);
            });
            b.proxy_fence();
        }
        b.synchronise();
        b.leader(|b| {
            let op = self.store.op(&out, buffer, None);
            b.exercise(Beside::default(), |b| b.subject(op.clone()), Builder::commit);
        });
    }
}

impl Form for Pipeline {
    fn names(&self) -> (Option<&'static str>, &'static str) {
        // The step that a minimal case still has is the one at fault.
        match self.load {
            _ if self.edit => Replace::ADDRESS.names(),
            Some(load) => load.names(),
            None => self.store.names(),
        }
    }

    fn rules(&self) -> Rules {
        Rules::needing(&[(true, Feature::Bulk), (self.edit, Feature::Replace)], &[Feature::TensorMapFence])
    }

    fn parts(&self) -> Vec<String> {
        let rank = self.store.copy().rank;
        let output = self.reduction.map_or("tma.store:".into(), |operator| format!("tma.reduce:op={operator},"));
        let others = [
            self.load.map(|_| format!("tma.load:rank={rank}")),
            self.edit.then(|| "tma.tensormap:field=global_address".into()),
        ];
        others.into_iter().flatten().chain([format!("{output}rank={rank}")]).collect()
    }

    fn build(&self, b: &mut Builder) {
        let barrier = self.load.map(|_| b.mbarrier());
        b.stage();
        let (out, source_map) = (self.store.copy().operands(b), b.map(1));
        b.leader(|b| {
            if self.edit {
                let map = b.in_space(out.map, Space::Global);
                let op = Replace::ADDRESS.op(b, map);
                b.subject(op);
                b.release_maps();
            }
            b.acquire_map(out.map);
            self.load.iter().for_each(|_| b.acquire_map(source_map));
        });
        let (start, end, step) = (b.constant(I32, 0), b.setting("boxes", I32), b.constant(I32, 1));
        b.repeat(start, end, step, |b, index| self.step(b, index, barrier, &out, source_map));
        b.leader(|b| b.wait_group(0, false));
    }

    fn data(&self, s: &mut Setup) {
        let elements = if self.reduction.is_some() { self.store.elements() } else { Element::WHOLE_BYTES };
        // A swizzle that only one direction has would not serve both.
        let swizzle = s.draw.pick("swizzle", 1, &Swizzle::ALL[..4], |_| true);
        let wishes = Wishes {
            elements,
            swizzle: Some(swizzle),
            interleave: Some(Interleave::None),
            boxes: MOST_BOXES,
            ..Wishes::ANY
        };
        let placed = self.store.copy().draw(s, wishes);
        let (map, boxes) = (placed.map, s.operand("boxes", Span::multiples(1, 1..=MOST_BOXES)));
        let [destination, source] =
            [Role::Tensor, Role::Staging].map(|role| s.buffer(Buffer::dense(role, map.extent(), placed.fill)));
        s.point("new", destination);
        s.map(map, if self.edit { source } else { destination });
        s.map(map, source);
        if let Geometry::Tiled { box_dim } = map.geometry {
            s.set("advance", box_dim[map.rank - 1]);
        }
        let pitch = placed.transfer.footprint().next_multiple_of(128);
        s.set("pitch", pitch);
        s.set(("expected", 0), placed.transfer.bytes());
        s.stage(placed.shared + pitch * boxes.min(self.buffers) as u32, placed.fill);
    }
}
