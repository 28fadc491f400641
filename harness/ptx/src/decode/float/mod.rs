//! Instructions on floats.

use super::Decoder;
use crate::program::Op;
use nvconform_isa::{Element, float_extreme};

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn float(&mut self, opcode: &str) -> Option<Op> {
        self.require(&["f32"])?;
        let (d, a) = (self.output(32)?, self.input(32)?);
        match opcode {
            "abs" => self.compute(&[d], move |lane| lane.u32(a) & 0x7FFF_FFFF),
            "min" | "max" => {
                let (max, nan, b) = (opcode == "max", self.has("NaN"), self.input(32)?);
                self.compute(&[d], move |lane| match [a, b].map(|input| lane.u32(input)) {
                    values if nan && values.into_iter().any(|value| f32::from_bits(value).is_nan()) => 0x7FFF_FFFF,
                    [a, b] => float_extreme(Element::F32, max, a.into(), b.into()) as u32,
                })
            }
            _ => None,
        }
    }
}
