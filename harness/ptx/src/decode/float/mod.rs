//! Instructions on floats.

use super::Decoder;
use crate::program::Op;
use nvconform_numerics::float::{Extremum, Format};

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn float(&mut self, opcode: &str) -> Option<Op> {
        self.require(&["f32"])?;
        let (d, a) = (self.output(32)?, self.input(32)?);
        match opcode {
            "abs" => self.compute(&[d], move |lane| lane.u32(a) & 0x7FFF_FFFF),
            "min" | "max" => {
                let (max, nan, b) = (opcode == "max", self.has("NaN"), self.input(32)?);
                let extremum = Extremum { max, nan_wins: nan, ..Extremum::default() };
                self.compute(&[d], move |lane| extremum.apply(Format::F32, lane.u64(a), lane.u64(b)))
            }
            _ => None,
        }
    }
}
