//! Conversions between integer types (ISA 9.7.10).

use super::{super::operands::Width, Decoder};
use crate::program::Op;
use nvconform_numerics::integer::{
    Sign::{Signed, Unsigned},
    Type, cvt, cvt_pack, cvt_sat,
};

/// The types that `cvt.pack` converts to.
const PACKED_TYPES: [(&str, Type); 8] = [
    ("u2", Type::new(Unsigned, 2)),
    ("s2", Type::new(Signed, 2)),
    ("u4", Type::new(Unsigned, 4)),
    ("s4", Type::new(Signed, 4)),
    ("u8", Type::new(Unsigned, 8)),
    ("s8", Type::new(Signed, 8)),
    ("u16", Type::new(Unsigned, 16)),
    ("s16", Type::new(Signed, 16)),
];

impl Decoder<'_, '_, '_, '_> {
    fn converted_type(&mut self) -> Option<Type> {
        self.integer_type().filter(|ty| !ty.is_packed() && !ty.is_untyped()).map(|ty| ty.element())
    }

    pub(super) fn integer_cvt(&mut self) -> Option<Op> {
        let (to, from) = (self.converted_type()?, self.converted_type()?);
        // The ISA forbids `.sat` where every value fits.
        let saturates = !to.contains(from) && self.has("sat");
        let (d, a) = (self.output(Width::AtLeast(to.bits))?, self.input(Width::AtLeast(from.bits))?);
        match (saturates, d.bits) {
            (false, ..=32) => self.compute(&[d], move |lane| cvt(to, from, lane.u32(a).into()) as u32),
            (false, 64) => self.compute(&[d], move |lane| cvt(to, from, lane.u64(a))),
            _ => {
                let convert = if saturates { cvt_sat } else { cvt };
                self.compute_rare(&[d], move |lane| to.value(convert(to, from, lane.u64(a))) as u128)
            }
        }
    }

    pub(super) fn cvt_pack(&mut self) -> Option<Op> {
        self.require(&["sat"])?;
        // The type converted to comes first, and `.s32.s16` must not pass for `.s16.s32`.
        let is_in_order = self.qualifiers.get(1) == Some(&"s32");
        let to = self.choose(&PACKED_TYPES).filter(|_| is_in_order)?;
        self.require(&["s32"])?;
        let word = Width::AtLeast(32);
        let (d, a, b) = (self.output(word)?, self.input(word)?, self.input(word)?);
        // Two 16-bit results fill the word, and leave no room for any part of `c`.
        let c = if to.bits == 16 { self.constant(0, 32) } else { self.require(&["b32"]).and(self.input(word))? };
        self.compute_rare(&[d], move |lane| cvt_pack(to, lane.u32(a) as i32, lane.u32(b) as i32, lane.u32(c)))
    }
}
