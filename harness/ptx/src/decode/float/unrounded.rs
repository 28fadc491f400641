//! The operations that give one of their operands, perhaps with another sign (ISA 9.7.3 and 9.7.4).

use super::{
    Decoder,
    types::{F32, F64},
};
use crate::program::Op;
use nvconform_numerics::float::{self, Extremum, Magnitudes};

impl Decoder<'_, '_, '_, '_> {
    /// `neg` or `abs`.
    pub(super) fn float_sign(&mut self, negates: bool) -> Option<Op> {
        let ty = self.float_type().filter(|ty| ty.is_comparable())?;
        let flush = self.has_if(ty.can_flush(), "ftz");
        let (d, a) = (self.output(ty.bits())?, self.input(ty.bits())?);
        let operation = if negates { float::neg } else { float::abs };
        self.host_sign(negates, ty, flush, d, a).or_else(|| {
            self.compute_rare(&[d], move |lane| {
                ty.packing.pack(|index| operation(ty.format, flush, ty.element(lane.u64(a), index)))
            })
        })
    }

    pub(super) fn copysign(&mut self) -> Option<Op> {
        let ty = self.float_type().filter(|&ty| matches!(ty, F32 | F64))?;
        let (d, [a, b]) = (self.output(ty.bits())?, self.float_inputs(&[ty; 2])?);
        self.compute(&[d], move |lane| float::copysign(ty.format, lane.u64(a), lane.u64(b)))
    }

    /// `max` or `min`.
    pub(super) fn float_extremum(&mut self, max: bool) -> Option<Op> {
        let ty = self.float_type().filter(|ty| ty.is_comparable())?;
        let (d, [a, b]) = (self.output(ty.bits())?, self.float_inputs(&[ty; 2])?);
        let c = self.input_if(ty == F32 && self.peek().is_some(), ty.bits())?;
        let magnitudes = match (self.has_if(ty != F64, "abs"), c) {
            (false, _) => Magnitudes::No,
            (true, Some(_)) => Magnitudes::Positive,
            (true, None) => self.has("xorsign").then_some(Magnitudes::XorSign)?,
        };
        let (flush, nan_wins) = (self.has_if(ty.can_flush(), "ftz"), self.has_if(ty != F64, "NaN"));
        let extremum = Extremum { max, flush, nan_wins, magnitudes };
        self.host_extremum(extremum, ty, d, [a, b], c).or_else(|| {
            self.compute_rare(&[d], move |lane| {
                ty.packing.pack(|index| {
                    let element = |input| ty.element(lane.u64(input), index);
                    let of_two = extremum.apply(ty.format, element(a), element(b));
                    c.map_or(of_two, |c| extremum.apply(ty.format, of_two, element(c)))
                })
            })
        })
    }
}
