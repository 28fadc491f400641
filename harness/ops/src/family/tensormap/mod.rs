//! `tma.tensormap`: `tensormap.replace` on each field, then a copy that shows the edit.

mod data;

use super::{
    Definition, Form,
    load::{Load, Receiver},
    names_of,
    store::Store,
};
use crate::{
    Broken,
    axis::{Axis, Choices},
    builder::{Beside, Builder},
    lang::{Binary, I32, I64, Space, Value},
    op::{Call, MlirOp, Op},
    rules::Rules,
    setup::Setup,
};
use nvconform_isa::{Element, Feature, MapField, Named, named};

pub const TENSORMAP: Definition = Definition {
    name: "tma.tensormap",
    axes: || {
        vec![
            Axis::of::<MapField>("field"),
            Axis::new("ordinal", 0..5),
            Axis::new("value", 0..16),
            Axis::new("space", [Space::Global, Space::Shared]),
            Axis::function(),
        ]
    },
    flaws: || names_of(Flaw::ALL),
    pointers: &[("map", &[Space::Global, Space::Shared])],
    integers: &["new"],
    form: Replace::read,
    data_sets: 16,
};

named! {
    enum Flaw {
        TwoValues = "two-values",
        NoValue = "no-value",
        OtherKind = "other-kind",
        OtherEnum = "other-enum",
        StrayOrdinal = "stray-ordinal",
        NoOrdinal = "no-ordinal",
        OrdinalFive = "ordinal-5",
        OrdinalNegative = "ordinal-negative",
        CallOrdinalFive = "call-ordinal-5",
        CallOrdinalNegative = "call-ordinal-negative",
        CallValueHigh = "call-value-high",
        CallValueNegative = "call-value-negative",
    }
}

#[derive(Clone, Copy)]
pub struct Replace {
    field: MapField,
    ordinal: usize,
    /// The immediate, for a field that takes one.
    value: u32,
    space: Space,
    flaw: Option<Flaw>,
}

/// The MLIR attribute for an immediate.
fn attribute(field: MapField, value: usize) -> String {
    let (kind, case) = match field {
        MapField::Element => ("elemtype", Element::ALL[value].name()),
        MapField::Interleave => ("interleave_layout", ["no_interleave", "b16", "b32"][value]),
        MapField::SwizzleMode => ("swizzle_mode", ["no_swizzling", "b32", "b64", "b128", "b96"][value]),
        MapField::SwizzleAtomicity => ("swizzle_atomicity", ["b16", "b32", "b32_flip_b8", "b64"][value]),
        _ => ("fill_mode", ["zero", "oob_nan"][value]),
    };
    format!("new_value_attr = #nvvm.tensormap_{kind}<{case}>")
}

impl Replace {
    pub const ADDRESS: Replace =
        Replace { field: MapField::Address, ordinal: 0, value: 0, space: Space::Global, flaw: None };

    fn read(choices: Choices) -> Option<Box<dyn Form>> {
        let (field, flaw): (MapField, _) = (choices.get("field")?, choices.get("flaw"));
        let replace = Replace {
            field,
            flaw,
            ordinal: choices.number("ordinal")?,
            value: choices.number("value")?,
            space: choices.get("space")?,
        };
        let fits = match flaw {
            None | Some(Flaw::TwoValues | Flaw::NoValue | Flaw::OtherKind) => true,
            Some(Flaw::OtherEnum | Flaw::CallValueHigh | Flaw::CallValueNegative) => field.immediates().is_some(),
            Some(Flaw::StrayOrdinal) => !field.has_ordinal(),
            Some(_) => field.has_ordinal(),
        };
        let exists = replace.value < field.immediates().unwrap_or(1) && (field.has_ordinal() || replace.ordinal == 0);
        (fits && exists).then(|| Box::new(replace) as _)
    }

    /// Whether a store shows the edit: a load with 64-byte atoms traps.
    fn is_shown_by_store(&self) -> bool {
        (self.field, self.value) == (MapField::SwizzleAtomicity, 3)
    }

    /// The rank of the copy.
    fn rank(&self) -> usize {
        (self.ordinal + 1 + usize::from(self.field == MapField::Stride)).clamp(3, 5)
    }

    /// `map` is in this form's space.
    pub fn op(&self, b: &mut Builder, map: Value) -> Op {
        let (field, is) = (self.field, |flaw| self.flaw == Some(flaw));
        let map = b.operand("map", map);
        let ty = if field.is_64_bit() { I64 } else { I32 };
        let sample = match field {
            MapField::Rank => Some(2),
            MapField::BoxDim => Some(if self.ordinal == 0 { 16 } else { 2 }),
            MapField::Dim => Some(if self.ordinal == 0 { 24 } else { 5 }),
            MapField::ElementStride => Some(2),
            _ => None,
        };
        // An address or a stride that fits the data cannot be a constant.
        let new = match sample {
            None if !b.is_retyped("new") => b.setting("new", ty),
            _ => b.integer("new", ty, sample.unwrap_or(0), |_| false),
        };
        let immediate = field.immediates().map(|_| i64::from(self.value));
        let ordinal = field.has_ordinal().then_some(self.ordinal as i64);

        let operands = ordinal.map_or(String::new(), |ordinal| format!("{ordinal}, "))
            + &immediate.map_or(new.to_string(), |value| value.to_string());
        let space = if self.space == Space::Global { "global" } else { "shared::cta" };
        let op = Op::new(format!(
            "tensormap.replace.tile.{field}.{space}.b1024.b{} [{map}], {operands};",
            if ty == I64 { 64 } else { 32 }
        ));

        let has_operand = !is(Flaw::NoValue) && (is(Flaw::TwoValues) || immediate.is_none() != is(Flaw::OtherKind));
        let has_attribute = !is(Flaw::NoValue) && (is(Flaw::TwoValues) || !has_operand);
        let (of, value) = match field {
            MapField::Fill if is(Flaw::OtherEnum) => (MapField::Element, 0),
            _ if is(Flaw::OtherEnum) => (MapField::Fill, 0),
            _ => (field, self.value as usize),
        };
        let (written, called) = match self.flaw {
            Some(Flaw::StrayOrdinal) => (Some(0), ordinal),
            Some(Flaw::NoOrdinal) => (None, ordinal),
            Some(Flaw::OrdinalFive | Flaw::CallOrdinalFive) => (Some(5), Some(5)),
            Some(Flaw::OrdinalNegative | Flaw::CallOrdinalNegative) => (Some(-1), Some(-1)),
            _ => (ordinal, ordinal),
        };
        let mlir = MlirOp::new("nvvm.tensormap.replace", [map].into_iter().chain(has_operand.then_some(new)))
            .with(format!("field = #nvvm.tensormap_field<{field}>"))
            .with_if(written.is_some(), format!("ord = {} : i32", written.unwrap_or(0)))
            .with_if(has_attribute, attribute(of, value));

        let call =
            Call::new(format!("tensormap.replace.{}.p{}", field.name().replace('_', "."), self.space.number()), [map]);
        let call = called.into_iter().fold(call, Call::number);
        op.mlir(mlir).call(match (field.immediates(), self.flaw) {
            (None, _) => call.values([new]),
            (Some(count), Some(Flaw::CallValueHigh)) => call.number(count.into()),
            (Some(_), Some(Flaw::CallValueNegative)) => call.number(-1),
            (Some(_), _) => call.number(self.value.into()),
        })
    }

    /// Edits the map where it lies, in thread 0.
    fn edit_in_place(&self, b: &mut Builder, map: Value) {
        b.leader(|b| {
            let map = b.in_space(map, Space::Global);
            let op = self.op(b, map);
            b.exercise(Beside::default(), |b| b.subject(op.clone()), Builder::release_maps);
        });
    }

    /// Edits a copy in shared memory, which the warp then publishes.
    fn edit_in_shared(&self, b: &mut Builder, map: Value) {
        let (global, shared, offset) =
            (b.in_space(map, Space::Global), b.spare(128), b.by_constant(Binary::Shl, b.thread, 2));
        let (from, to) = (b.offset(global, offset), b.offset(shared, offset));
        let word = b.load(I32, from);
        b.store(word, to);
        b.synchronise();
        b.leader(|b| {
            let op = self.op(b, shared);
            b.exercise(Beside::default(), |b| b.subject(op.clone()), |_| {});
        });
        b.synchronise();
        let publish = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned";
        b.scaffold(Op::new(format!("{publish} [{global}], [{shared}], 128;")));
    }
}

impl Form for Replace {
    fn names(&self) -> (Option<&'static str>, &'static str) {
        (Some("nvvm.tensormap.replace"), "llvm.nvvm.tensormap.replace")
    }

    fn rules(&self) -> Rules {
        let needs = [
            (true, Feature::Replace),
            (self.field == MapField::SwizzleAtomicity, Feature::ReplaceAtomicity),
            (
                self.field == MapField::Element && self.value as usize >= Element::WHOLE_BYTES.len(),
                Feature::ReplaceSubByte,
            ),
            (self.field == MapField::SwizzleMode && self.value == 4, Feature::ReplaceSwizzle96),
        ];
        let broken = self.flaw.map(|flaw| match flaw {
            Flaw::TwoValues => Broken::in_mlir("both a value operand and a value attribute"),
            Flaw::NoValue => Broken::in_mlir("no new value"),
            Flaw::OtherKind | Flaw::OtherEnum => Broken::in_mlir("a value of another field's kind"),
            Flaw::StrayOrdinal | Flaw::NoOrdinal => Broken::in_mlir("an ordinal exactly where its field has none"),
            Flaw::OrdinalFive | Flaw::OrdinalNegative => Broken::in_mlir("an ordinal outside 0 to 4"),
            Flaw::CallOrdinalFive | Flaw::CallOrdinalNegative => Broken::in_llvm("an ordinal outside 0 to 4"),
            Flaw::CallValueHigh | Flaw::CallValueNegative => Broken::in_llvm("an immediate that its field lacks"),
        });
        // A fifth stride assembles, but no tensor has one.
        Rules {
            cannot_run: (self.field, self.ordinal) == (MapField::Stride, 4),
            ..Rules::needing(&needs, &[]).broken(broken)
        }
    }

    fn has_operand(&self, name: &str) -> bool {
        name != "new" || self.field.immediates().is_none()
    }

    fn build(&self, b: &mut Builder) {
        let map = b.map(0);
        if self.space == Space::Global {
            self.edit_in_place(b, map)
        } else {
            self.edit_in_shared(b, map)
        }
        if self.is_shown_by_store() {
            let store = Store::tile(self.rank(), None);
            b.stage();
            return b.leader(|b| {
                let (tensor, source) = (b.with_loaded_operands(|b| store.copy().operands(b)), b.shared());
                b.acquire_map(map);
                b.scaffold(store.op(&tensor, source, None));
                b.finish_stores();
            });
        }
        let (load, barrier) = (Load::tile(self.rank()), b.mbarrier());
        b.receive(barrier, |b, _| {
            let (tensor, destination) = (b.with_loaded_operands(|b| load.copy().operands(b)), b.shared());
            b.acquire_map(map);
            let op = load.op(b, &tensor, Receiver { destination, barrier });
            b.scaffold(op);
        });
    }

    fn data(&self, s: &mut Setup) {
        self.draw(s);
    }
}
