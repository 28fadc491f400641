//! Instructions that name a floating-point or fixed-point type.
//!
//! Each form has a general meaning, which `numerics` computes in software for any format and mode. The forms that
//! kernels use most also have a vector loop in [`host`], which gives the same bits.
//!
//! The ISA leaves open which NaN nearly any of these instructions gives, so that alone marks no result as loose. Ours
//! is the NaN that GPUs were recorded to give.

mod approximate;
mod arithmetic;
mod compare;
mod convert;
mod host;
mod types;
mod unrounded;

use super::Decoder;
use crate::{
    lane::{Input, ZERO},
    program::Op,
};
use nvconform_numerics::float::{Clamp, Operation, Rounding};
use types::FloatType;

/// The roundings of IEEE 754, which the ISA calls `.rnd` or `.frnd`.
const IEEE_ROUNDINGS: [Rounding; 4] = [Rounding::NearestEven, Rounding::TowardZero, Rounding::Down, Rounding::Up];

/// Its random bits come from an operand, so they are filled in when the instruction runs.
const STOCHASTIC: Rounding = Rounding::Stochastic(0);

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn float(&mut self, opcode: &str) -> Option<Op> {
        if let Some(function) = self.approximated(opcode) {
            return self.approximation(function);
        }
        match opcode {
            "add" => self.float_arithmetic(Operation::Add),
            "sub" => self.float_arithmetic(Operation::Sub),
            "mul" => self.float_arithmetic(Operation::Mul),
            "fma" => self.float_arithmetic(Operation::Fma),
            "mad" => self.float_mad(),
            "div" => self.float_arithmetic(Operation::Div),
            "rcp" => self.float_arithmetic(Operation::Rcp),
            "sqrt" => self.float_arithmetic(Operation::Sqrt),
            "abs" | "neg" => self.float_sign(opcode == "neg"),
            "copysign" => self.copysign(),
            "min" | "max" => self.float_extremum(opcode == "max"),
            "testp" => self.testp(),
            "set" => self.float_set(),
            "setp" => self.float_setp(),
            "slct" => self.float_slct(),
            "cvt" => self.float_cvt(),
            _ => None,
        }
    }

    fn float_type(&mut self) -> Option<FloatType> {
        self.first(FloatType::from_word)
    }

    /// Takes a qualifier only where the form allows it. Elsewhere it stays, which makes the instruction unknown.
    fn has_if(&mut self, is_allowed: bool, qualifier: &str) -> bool {
        is_allowed && self.has(qualifier)
    }

    fn rounding(&mut self, allowed: &[Rounding]) -> Option<Rounding> {
        let from_word = |word: &str| match word {
            "rn" => Some(Rounding::NearestEven),
            "rna" => Some(Rounding::NearestAway),
            "rz" => Some(Rounding::TowardZero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            "rs" => Some(STOCHASTIC),
            _ => None,
        };
        self.first(|word| from_word(word).filter(|rounding| allowed.contains(rounding)))
    }

    /// `.sat` or `.relu`. No form takes both.
    fn clamp(&mut self, allows_sat: bool, allows_relu: bool) -> Clamp {
        let clamp = self.first(|word| match word {
            "sat" if allows_sat => Some(Clamp::Unit),
            "relu" if allows_relu => Some(Clamp::Relu),
            _ => None,
        });
        clamp.unwrap_or_default()
    }

    /// An operand of each of these types, and then zeros.
    fn float_inputs<const N: usize>(&mut self, types: &[FloatType]) -> Option<[Input; N]> {
        let mut inputs = [Input::new(ZERO, 32); N];
        for (input, ty) in inputs.iter_mut().zip(types) {
            *input = self.input(ty.bits())?;
        }
        Some(inputs)
    }
}
