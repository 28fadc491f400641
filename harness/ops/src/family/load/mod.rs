//! `tma.load`: tensor copies from global to shared memory.

use super::{
    Definition, Form, names_of,
    tensor::{Flaw, Override, TensorCopy, TensorOperands, Wishes},
};
use crate::{
    Broken,
    axis::{Axis, Choices},
    builder::{Beside, Builder},
    dimension::{MapOperand, Predicate},
    lang::{I16, I32, I64, Space, Value},
    op::{Call, MlirOp, Op, trailing, when},
    rules::Rules,
    setup::Setup,
};
use nvconform_isa::{Direction, Feature, Mode, Named, named};

const NAME: &str = "nvvm.cp.async.bulk.tensor.shared.cluster.global";

pub const LOAD: Definition = Definition {
    name: "tma.load",
    axes: || {
        let own = [
            Axis::new("to", [Space::Cluster, Space::Shared].map(destination_name)),
            Axis::flag("multicast"),
            Axis::of::<Group>("group"),
        ];
        let last =
            [Axis::of::<Override>("override"), Axis::predicate(), Axis::map(MapOperand::GENERIC), Axis::function()];
        TensorCopy::axes(Direction::Load).into_iter().chain(own).chain(last).collect()
    },
    flaws: || [names_of(Flaw::OF_LOADS), names_of(LoadFlaw::ALL)].concat(),
    pointers: &[
        ("destination", &[Space::Shared, Space::Cluster]),
        ("map", &[Space::Generic]),
        ("barrier", &[Space::Shared]),
    ],
    integers: &["coordinate", "offset", "mask", "hint"],
    form: Load::read,
    data_sets: 16,
};

fn destination_name(space: Space) -> &'static str {
    if space == Space::Cluster { "cluster" } else { "cta" }
}

named! {
    enum Group {
        None = "none",
        One = "1",
        Two = "2",
    }
}

named! {
    enum LoadFlaw {
        OtherDestination = "other-destination",
        GroupThree = "group-3",
        GroupNegative = "group-negative",
    }
}

#[derive(Clone, Copy)]
pub struct Load {
    copy: TensorCopy,
    cluster: bool,
    multicast: bool,
    group: Group,
    predicate: Predicate,
    flaw: Option<LoadFlaw>,
}

/// The operands on the shared side.
#[derive(Clone, Copy)]
pub struct Receiver {
    /// In the shared space, whatever the op wants.
    pub destination: Value,
    pub barrier: Value,
}

impl Load {
    pub fn tile(rank: usize) -> Load {
        let copy = TensorCopy::tile(Direction::Load, rank);
        Load { copy, cluster: true, multicast: false, group: Group::None, predicate: Predicate::None, flaw: None }
    }

    pub fn copy(&self) -> TensorCopy {
        self.copy
    }

    fn read(choices: Choices) -> Option<Box<dyn Form>> {
        let load = Load {
            copy: TensorCopy::read(choices, Direction::Load)?,
            cluster: choices.text("to")? == destination_name(Space::Cluster),
            multicast: choices.flag("multicast"),
            group: choices.get("group")?,
            predicate: choices.get("predicate")?,
            flaw: choices.get("flaw"),
        };
        let has_group = load.cluster || load.flaw.is_none_or(|flaw| flaw == LoadFlaw::OtherDestination);
        // Overrides have no MLIR op to be wrong in, or to carry a predicate.
        let most = usize::from(load.copy.overrides == Override::None);
        let has_predicate = most == 1 || load.predicate == Predicate::None;
        (has_group && has_predicate && load.faults().count() <= most).then(|| Box::new(load) as _)
    }

    fn faults(&self) -> impl Iterator<Item = Broken> {
        let own = self.flaw.map(|flaw| match flaw {
            LoadFlaw::OtherDestination => Broken::in_mlir("a destination in the other shared space").tolerable(),
            LoadFlaw::GroupThree | LoadFlaw::GroupNegative => Broken::in_llvm("a cta_group outside 0 to 2"),
        });
        let multicast = (self.multicast && !self.cluster).then(|| Broken::in_mlir("a multicast to shared::cta"));
        [self.copy.broken(), own, multicast].into_iter().flatten()
    }

    pub fn op(&self, b: &mut Builder, tensor: &TensorOperands, Receiver { destination, barrier }: Receiver) -> Op {
        let (copy, [ptx_mode, mlir_mode, _]) = (self.copy, self.copy.mode_words());
        let in_cluster = self.cluster != (self.flaw == Some(LoadFlaw::OtherDestination));
        let cast = if in_cluster { b.in_space(destination, Space::Cluster) } else { destination };
        let (to, narrow, barrier) =
            (b.operand("destination", cast), b.operand("destination", destination), b.operand("barrier", barrier));
        // With overrides the mask has 32 bits.
        let overridden = copy.carried() != Override::None;
        let mask_type = if overridden { I32 } else { I16 };
        let mask = self.multicast.then(|| b.integer("mask", mask_type, 3, |_| false));
        let predicate = b.predicate(self.predicate);

        let op = Op::new(format!(
            "cp.async.bulk.tensor.{}d.shared::{}.global.{ptx_mode}.mbarrier::complete_tx::bytes{}{}{}{} [{to}], {}, [{barrier}]{}{};",
            copy.rank,
            destination_name(if self.cluster { Space::Cluster } else { Space::Shared }),
            when(self.multicast, ".multicast::cluster"),
            when(self.multicast && overridden, "::32b"),
            ["", ".cta_group::1", ".cta_group::2"][self.group as usize],
            copy.last_qualifiers(),
            tensor.bracket(),
            tensor.trailing_offsets(),
            trailing(&[mask, tensor.hint]),
        ));

        let mlir = |to: Value| {
            let optional = [mask.as_slice(), tensor.hint.as_slice(), predicate.as_slice()];
            MlirOp::segmented(
                NAME,
                &[&[&[to][..], &[tensor.map], &tensor.coordinates, &[barrier], &tensor.offsets][..], &optional]
                    .concat(),
            )
        };
        let classic = self.cluster && copy.mode <= Mode::Im2col;
        let grouped = self.group != Group::None;
        let current = mlir(to)
            .with(format!("mode = #nvvm.tma_load_mode<{mlir_mode}>"))
            .with(format!("isCTAOnly = {}", !self.cluster))
            .with_if(grouped, format!("group = #nvvm.cta_group<cta_{}>", self.group))
            .limited_if(
                (predicate.is_some() && !classic) || (grouped && !self.cluster),
                "the op has no such predicate or cta_group",
            );
        // Before it had a mode, the op told im2col from tile by its offsets, so without them it is a valid tile load.
        let without_mode =
            classic && !grouped && self.flaw.is_none() && (copy.mode == Mode::Im2col) != tensor.offsets.is_empty();
        let op = op.mlir_if(!overridden, current).mlir_if(!overridden && without_mode, mlir(narrow)).under(predicate);

        let call = |stem: &str, suffix: &str, to: Value| {
            let name = format!("cp.async.bulk.tensor.{stem}.{}{suffix}", copy.intrinsic_suffix());
            Call::new(name, [to, barrier]).values(tensor.in_order()).values(tensor.offsets.iter().copied())
        };
        if !self.cluster {
            let call = call("g2s.cta", "", to).optional(tensor.hint, I64).flag(copy.hint);
            return op.call_if(!grouped, call.clone().number(0)).call_if(!grouped, call);
        }
        let group = match self.flaw {
            Some(LoadFlaw::GroupThree) => 3,
            Some(LoadFlaw::GroupNegative) => -1,
            _ => self.group as i64,
        };
        let call = |suffix, to| {
            call("g2s", suffix, to)
                .optional(mask, mask_type)
                .optional(tensor.hint, I64)
                .flag(self.multicast)
                .flag(copy.hint)
        };
        op.call(call(when(!overridden, ".i16"), to).number(group).number(0))
            .call_if(!overridden, call("", to).number(group))
            .call_if(!overridden && classic && group == 0, call("", narrow))
    }
}

/// Sets the bytes that each block's barrier expects, given those that each block receives.
pub fn expect(s: &mut Setup, bytes: [u32; 2]) {
    let [first, second] = bytes.map(|bytes| i64::from(bytes * s.repeats()));
    s.set(("expected", 0), first);
    s.set(("expected", 1), second - first);
}

impl Form for Load {
    fn names(&self) -> (Option<&'static str>, &'static str) {
        ((self.copy.overrides == Override::None).then_some(NAME), "llvm.nvvm.cp.async.bulk.tensor.g2s")
    }

    fn rules(&self) -> Rules {
        let newer_mode = self.copy.mode > Mode::Im2col;
        let family_only = (newer_mode && self.cluster) || self.copy.mode == Mode::Wide128 || self.group != Group::None;
        let needs = [
            (true, Feature::Bulk),
            (!self.cluster, Feature::LoadToCta),
            (newer_mode && !family_only, Feature::BlackwellToCta),
            (family_only, Feature::Blackwell),
            (self.copy.carried() != Override::None, Feature::Rubin),
        ];
        Rules::needing(&needs, &[Feature::TensorMapFence]).broken(self.faults().next())
    }

    fn has_operand(&self, name: &str) -> bool {
        self.copy.overrides == Override::None && self.copy.has_operand(name) && (name != "mask" || self.multicast)
    }

    fn shape(&self) -> (u32, u32) {
        (32, if self.multicast || self.group == Group::Two { 2 } else { 1 })
    }

    fn build(&self, b: &mut Builder) {
        let barrier = b.mbarrier();
        b.receive(barrier, |b, wait| {
            let (tensor, destination) = (self.copy.operands(b), b.shared());
            let op = self.op(b, &tensor, Receiver { destination, barrier });
            b.acquire_map(tensor.map);
            // With a peer, this block's barrier does not tell when the whole copy is over.
            let beside = (b.blocks() == 1)
                .then(|| Beside { source: Some(b.global("touched", Space::Global)), destination: Some(destination) });
            b.exercise(beside.unwrap_or_default(), |b| b.subject(op.clone()), wait);
        });
    }

    fn data(&self, s: &mut Setup) {
        let placed = self.copy.place(s, Wishes::ANY);
        let staged = s.stage(placed.end(), placed.fill);
        s.output(staged, &placed.padding());
        let mask = if self.multicast { s.operand("mask", 1..=3) as u32 } else { 1 };
        let bytes = placed.transfer.bytes() * u32::from(s.predicate(self.predicate));
        let [first, second] = [mask & 1, mask >> 1].map(|receives| receives * bytes);
        expect(s, if self.group == Group::Two { [first + second, 0] } else { [first, second] });
    }

    fn twin(&self) -> Option<Box<dyn Form>> {
        (self.copy.carried() != Override::None)
            .then(|| Box::new(Load { copy: TensorCopy { twin: true, ..self.copy }, ..*self }) as _)
    }
}
