//! The map after the edit is drawn like any other. The one before it differs in the edited field alone.

use super::Replace;
use crate::{
    family::tensor::{TensorCopy, Wishes},
    setup::Setup,
};
use nvconform_isa::{
    Direction, Element, Interleave, MapField, Named, Swizzle, TensorMap,
    launch::{Buffer, Role, Slot},
};

impl Replace {
    fn wishes(&self) -> Wishes {
        let value = self.value as usize;
        let whole_bytes = Wishes { elements: Element::WHOLE_BYTES, interleave: Some(Interleave::None), ..Wishes::ANY };
        let swizzle = |fields| Swizzle::ALL.iter().copied().find(|swizzle| swizzle.fields() == fields);
        match self.field {
            MapField::Element => Wishes { elements: &Element::ALL[value..=value], ..whole_bytes },
            MapField::Interleave => Wishes { interleave: Some(Interleave::ALL[value]), ..whole_bytes },
            MapField::SwizzleMode => Wishes { swizzle: swizzle((self.value, 0)), ..whole_bytes },
            MapField::SwizzleAtomicity => Wishes { swizzle: swizzle((3, self.value)), ..whole_bytes },
            MapField::Fill => Wishes {
                elements: &Element::WHOLE_BYTES[Element::F16 as usize..],
                nan_fill: Some(value == 1),
                ..whole_bytes
            },
            // A constant width of 16 elements must fit every type.
            MapField::BoxDim => Wishes { swizzle: Some(Swizzle::None), ..whole_bytes },
            _ => whole_bytes,
        }
    }

    /// The choice that the new value is.
    fn choice(&self) -> Option<&'static str> {
        match self.field {
            MapField::BoxDim => Some("box"),
            MapField::Dim => Some("dim"),
            MapField::ElementStride => Some("step"),
            _ => None,
        }
    }

    pub(super) fn draw(&self, s: &mut Setup) {
        let (i, store) = (self.ordinal, self.is_shown_by_store());
        if let (Some(choice), Some(constant)) = (self.choice(), s.draw.pinned("new")) {
            s.draw.pin((choice, i), constant);
        }
        let placed = TensorCopy::tile(if store { Direction::Store } else { Direction::Load }, self.rank())
            .draw(s, self.wishes());
        let after = placed.map;
        let new = match (self.field, after.geometry) {
            (MapField::Rank, _) => after.rank as u64 - 1,
            (MapField::BoxDim, nvconform_isa::Geometry::Tiled { box_dim }) => box_dim[i].into(),
            (MapField::Dim, _) => after.dim[i],
            (MapField::Stride, _) => after.stride[i],
            (MapField::ElementStride, _) => after.element_stride[i].into(),
            _ => self.value.into(),
        };
        let tensor = s.buffer(placed.buffer(Role::Tensor, 0));
        if self.field == MapField::Address {
            let decoy = s.buffer(Buffer::dense(Role::Decoy, 16, placed.fill));
            s.point("new", tensor);
            s.map(after, decoy);
        } else {
            s.point("new", Slot::Value(new));
            s.map(self.before(after, new), tensor);
        }
        let staged = s.stage(placed.end(), placed.fill);
        if !store {
            s.output(staged, &placed.padding());
            s.set(("expected", 0), placed.transfer.bytes());
        }
    }

    /// A map that the driver encodes, with another value in the field if any fits.
    fn before(&self, after: TensorMap, new: u64) -> TensorMap {
        let others = match self.field.immediates() {
            Some(count) => (1..count.into()).map(|step| (new + step) % u64::from(count)).collect(),
            None if self.field == MapField::Stride => vec![new + 32],
            None => vec![new + 1, new + 16, new - 1],
        };
        let edited = |value: u64| {
            let mut bytes = after.to_bytes();
            self.field.replace(&mut bytes, self.ordinal, value);
            let encodes =
                |map: &TensorMap| map.validate().is_ok() && (after.needs_blackwell() || !map.needs_blackwell());
            TensorMap::from_bytes(&bytes).ok().filter(encodes)
        };
        others.into_iter().find_map(edited).unwrap_or(after)
    }
}
