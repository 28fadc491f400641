//! Logic and shifts (ISA 9.7.9).

use super::{
    Decoder,
    types::{IntegerType, for_types},
};
use crate::{decode::boolean::BooleanOp, lane::SINK, program::Op};
use nvconform_numerics::integer::{cnot, lop3, shf_l, shf_r, shl, shr};

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn logic(&mut self, opcode: &str) -> Option<Op> {
        if self.has("pred") {
            return self.predicate_logic(opcode);
        }
        for_types!(self.integer_type()?, untyped, T => match opcode {
            "and" => self.common(|a: T, b: T| a & b),
            "or" => self.common(|a: T, b: T| a | b),
            "xor" => self.common(|a: T, b: T| a ^ b),
            "not" => self.common(|a: T| !a),
            _ => self.rare(cnot::<T>),
        })
    }

    fn predicate_logic(&mut self, opcode: &str) -> Option<Op> {
        let (d, a) = (self.output(1)?, self.input(1)?);
        if opcode == "not" {
            return self.compute(&[d], move |lane| !lane.test(a));
        }
        let (operation, b) = (BooleanOp::from_word(opcode)?, self.input(1)?);
        self.compute(&[d], move |lane| operation.apply(lane.test(a), lane.test(b)))
    }

    pub(super) fn lop3(&mut self) -> Option<Op> {
        self.require(&["b32"])?;
        let ([d, p], a, b, c) = (self.output_pair(32)?, self.input(32)?, self.input(32)?, self.input(32)?);
        // ptxas keeps the low 8 bits, which lets a table be written as an expression such as `~0xF0 & 0xCC`.
        let table = self.immediate()? as u8;
        match (self.first(BooleanOp::from_word), p.slot) {
            (None, SINK) => self.compute(
                &[d],
                #[inline(always)]
                move |lane| lop3(table, lane.u32(a), lane.u32(b), lane.u32(c)),
            ),
            (None, _) | (Some(_), SINK) | (Some(BooleanOp::Xor), _) => None,
            (Some(operation), _) => {
                let q = self.input(1)?;
                self.compute_rare(&[d, p], move |lane| {
                    let result = lop3(table, lane.u32(a), lane.u32(b), lane.u32(c));
                    (result, operation.apply(result != 0, lane.test(q)))
                })
            }
        }
    }

    pub(super) fn shift(&mut self, opcode: &str) -> Option<Op> {
        let ty = self.integer_type()?;
        match (opcode, self.excess()) {
            ("shl", None) => for_types!(ty, untyped, T => self.common(shl::<T>)),
            ("shr", None) => for_types!(ty, scalars, T => self.common(shr::<T>)),
            ("shf", Some(excess)) if ty == IntegerType::B32 => match self.one_of(&["l", "r"])? {
                "l" => self.common(move |low, high, amount| shf_l(excess, low, high, amount)),
                _ => self.common(move |low, high, amount| shf_r(excess, low, high, amount)),
            },
            _ => None,
        }
    }
}
