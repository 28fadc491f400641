//! `tma.store`, `tma.reduce` and their overrides: tensor copies from shared to global memory.

use super::{
    Definition, Form, names_of,
    tensor::{Flaw, Override, TensorCopy, TensorOperands, Wishes},
};
use crate::{
    Broken,
    axis::{Axis, Choices},
    builder::{Beside, Builder},
    dimension::{MapOperand, Predicate},
    lang::{I64, Space, Value},
    op::{Call, MlirOp, Op, trailing},
    rules::Rules,
    setup::Setup,
};
use nvconform_isa::{Direction, Element, Feature, Mode, Named, Reduction, named};

const MAP: (&str, &[Space]) = ("map", &[Space::Generic]);
const SOURCE: (&str, &[Space]) = ("source", &[Space::Shared]);

pub const STORE: Definition = Definition {
    name: "tma.store",
    axes: || axes([], [Axis::predicate()]),
    flaws: || names_of(Flaw::COORDINATES),
    pointers: &[MAP, SOURCE],
    integers: &["coordinate", "hint"],
    form: Store::read,
    data_sets: 32,
};

pub const REDUCE: Definition = Definition {
    name: "tma.reduce",
    axes: || axes([Axis::of::<Reduction>("op")], []),
    flaws: || [names_of(Flaw::COORDINATES), names_of(BadOperator::ALL)].concat(),
    ..STORE
};

pub const STORE_OVERRIDE: Definition = Definition {
    name: "tma.store-override",
    axes: || axes([override_axis()], []),
    flaws: || [names_of(Flaw::COORDINATES), names_of(Flaw::OVERRIDES)].concat(),
    pointers: &[MAP, SOURCE, ("address", &[Space::Global])],
    integers: &["coordinate", "hint", "size"],
    ..STORE
};

pub const REDUCE_OVERRIDE: Definition = Definition {
    name: "tma.reduce-override",
    axes: || axes([Axis::of::<Reduction>("op"), override_axis()], []),
    flaws: || [(STORE_OVERRIDE.flaws)(), names_of(BadOperator::ALL)].concat(),
    ..STORE_OVERRIDE
};

fn axes(before: impl IntoIterator<Item = Axis>, after: impl IntoIterator<Item = Axis>) -> Vec<Axis> {
    let added = [Axis::map(MapOperand::GENERIC), Axis::function()];
    before.into_iter().chain(TensorCopy::axes(Direction::Store)).chain(after).chain(added).collect()
}

fn override_axis() -> Axis {
    Axis::new("override", [Override::Address, Override::Sizes])
}

named! {
    /// A `red_op` immediate just outside 0 to 7.
    enum BadOperator {
        Eight = "op-8",
        Negative = "op-negative",
    }
}

#[derive(Clone, Copy)]
pub struct Store {
    copy: TensorCopy,
    reduction: Option<Reduction>,
    predicate: Predicate,
    bad_operator: Option<BadOperator>,
}

impl Store {
    pub fn tile(rank: usize, reduction: Option<Reduction>) -> Store {
        let direction = if reduction.is_some() { Direction::Reduce } else { Direction::Store };
        Store { copy: TensorCopy::tile(direction, rank), reduction, predicate: Predicate::None, bad_operator: None }
    }

    pub fn copy(&self) -> TensorCopy {
        self.copy
    }

    pub fn elements(&self) -> &'static [Element] {
        self.reduction.map_or(Element::ALL, Reduction::tensor_elements)
    }

    fn read(choices: Choices) -> Option<Box<dyn Form>> {
        let plain = Store::tile(1, choices.get("op"));
        let store = Store {
            copy: TensorCopy::read(choices, plain.copy.direction)?,
            predicate: choices.get("predicate").unwrap_or(Predicate::None),
            bad_operator: choices.get("flaw"),
            ..plain
        };
        (store.faults().count() <= 1).then(|| Box::new(store) as _)
    }

    fn faults(&self) -> impl Iterator<Item = Broken> {
        // ptxas assembles a scatter4 reduction, but the ISA has none.
        let scatter = self.reduction.is_some() && self.copy.mode == Mode::FourRows;
        let operator = self.bad_operator.map(|_| Broken::in_llvm("a red_op outside 0 to 7"));
        [self.copy.broken(), scatter.then(|| Broken::in_mlir("a reduction in scatter4 mode").tolerable()), operator]
            .into_iter()
            .flatten()
    }

    fn mlir_name(&self) -> &'static str {
        match (self.reduction, self.copy.carried()) {
            (None, Override::None) => "nvvm.cp.async.bulk.tensor.global.shared.cta",
            (None, _) => "nvvm.cp.async.bulk.tensor.global.shared.cta.override",
            (Some(_), Override::None) => "nvvm.cp.async.bulk.tensor.reduce",
            (Some(_), _) => "nvvm.cp.async.bulk.tensor.reduce.override",
        }
    }

    pub fn op(&self, tensor: &TensorOperands, source: Value, predicate: Option<Value>) -> Op {
        let (copy, [ptx_mode, mlir_mode, _]) = (self.copy, self.copy.mode_words());
        let (reduce, operator) =
            self.reduction.map_or(("", String::new()), |operator| (".reduce", format!(".{operator}")));
        let op = Op::new(format!(
            "cp{reduce}.async.bulk.tensor.{}d.global.shared::cta{operator}.{ptx_mode}.bulk_group{} {}, [{source}]{};",
            copy.rank,
            copy.last_qualifiers(),
            tensor.bracket(),
            trailing(&[tensor.hint]),
        ));

        let TensorOperands { map, address, sizes, lower_strides, upper_stride, coordinates, hint, .. } = tensor;
        let (map, from, hints) = (&[*map][..], &[source][..], hint.as_slice());
        let groups: &[&[Value]] = match (address, self.reduction) {
            (Some(address), _) => {
                &[map, from, &[*address], coordinates, sizes, lower_strides, upper_stride.as_slice(), hints]
            }
            (None, Some(_)) => &[map, from, coordinates, hints],
            (None, None) => &[map, from, coordinates, hints, predicate.as_slice()],
        };
        let simple = copy.mode == Mode::Tile && !copy.hint;
        let current = MlirOp::segmented(self.mlir_name(), groups)
            .with(format!("mode = #nvvm.tma_store_mode<{mlir_mode}>"))
            .with_if(
                self.reduction.is_some(),
                format!("redKind = #nvvm.tma_redux_kind<{}>", operator.trim_start_matches('.')),
            )
            .limited_if(
                predicate.is_some() && !simple,
                "a predicate is lowered in tile mode without a cache hint only",
            );
        let without_mode = MlirOp::segmented(self.mlir_name(), &[map, from, coordinates, predicate.as_slice()]);
        let op = op
            .mlir(current)
            .mlir_if(simple && address.is_none() && self.reduction.is_none(), without_mode)
            .under(predicate);

        let call = |stem: &str| {
            let name = format!("cp.async.bulk.tensor.{stem}.{}", copy.intrinsic_suffix());
            Call::new(name, [source]).values(tensor.in_order()).optional(*hint, I64)
        };
        let Some(reduction) = self.reduction else { return op.call(call("s2g").flag(copy.hint)) };
        let number = self.bad_operator.map_or(reduction as i64, |bad| if bad == BadOperator::Eight { 8 } else { -1 });
        let named_operator = self.bad_operator.is_none() && address.is_none() && copy.mode <= Mode::Im2col;
        op.call(call("reduce").number(number).flag(copy.hint))
            .call_if(named_operator, call(&format!("reduce{operator}")).flag(copy.hint))
    }
}

impl Form for Store {
    fn names(&self) -> (Option<&'static str>, &'static str) {
        let intrinsic = if self.reduction.is_some() {
            "llvm.nvvm.cp.async.bulk.tensor.reduce"
        } else {
            "llvm.nvvm.cp.async.bulk.tensor.s2g"
        };
        (Some(self.mlir_name()), intrinsic)
    }

    fn rules(&self) -> Rules {
        let rubin = self.copy.mode == Mode::Wide || self.copy.carried() != Override::None;
        let needs =
            [(true, Feature::Bulk), (self.copy.mode == Mode::FourRows, Feature::Blackwell), (rubin, Feature::Rubin)];
        Rules::needing(&needs, &[Feature::TensorMapFence]).broken(self.faults().next())
    }

    fn has_operand(&self, name: &str) -> bool {
        self.copy.has_operand(name)
    }

    fn annotation(&self) -> Option<(&'static str, Vec<&'static str>)> {
        self.reduction.map(|_| ("red_op", names_of(Reduction::ALL)))
    }

    fn build(&self, b: &mut Builder) {
        b.stage();
        b.leader(|b| {
            let (tensor, shared, predicate) = (self.copy.operands(b), b.shared(), b.predicate(self.predicate));
            let op = self.op(&tensor, b.operand("source", shared), predicate);
            b.acquire_map(tensor.map);
            let beside = Beside { source: Some(shared), destination: Some(b.global("touched", Space::Global)) };
            b.exercise(beside, |b| b.subject(op.clone()), Builder::finish_stores);
        });
    }

    fn data(&self, s: &mut Setup) {
        let placed = self.copy.place(s, Wishes { elements: self.elements(), ..Wishes::ANY });
        s.stage(placed.end(), placed.fill);
        s.predicate(self.predicate);
    }

    fn twin(&self) -> Option<Box<dyn Form>> {
        (self.copy.carried() != Override::None)
            .then(|| Box::new(Store { copy: TensorCopy { twin: true, ..self.copy }, ..*self }) as _)
    }
}
