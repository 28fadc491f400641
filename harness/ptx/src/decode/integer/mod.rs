//! Instructions on integers, bits and predicates. Their arithmetic is in [`nvconform_numerics::integer`].

mod arithmetic;
mod bits;
mod carry;
mod compare;
mod convert;
mod function;
mod logic;
mod sparse;
mod types;
mod video;

use super::Decoder;
use crate::program::Op;
use nvconform_numerics::integer::{Excess, Half};

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn integer(&mut self, opcode: &str) -> Option<Op> {
        match opcode {
            "addc" | "subc" | "madc" => self.carry_chain(opcode),
            "add" | "sub" | "mad" if self.qualifiers.contains(&"cc") => self.carry_chain(opcode),
            "add" | "sub" | "sad" | "abs" | "neg" => self.integer_sum(opcode),
            "mul" | "mad" | "mul24" | "mad24" | "clmad" => self.integer_product(opcode),
            "dp4a" | "dp2a" => self.dot_product(opcode),
            "div" | "rem" => self.integer_division(opcode),
            "min" | "max" => self.integer_extremum(opcode),
            "popc" | "clz" | "bfind" | "fns" | "brev" => self.bit_scan(opcode),
            "bfe" | "bfi" | "szext" | "bmsk" => self.bit_field(opcode),
            "set" | "setp" => self.integer_comparison(opcode),
            "slct" => self.integer_slct(),
            "and" | "or" | "xor" | "not" | "cnot" => self.logic(opcode),
            "lop3" => self.lop3(),
            "shl" | "shr" | "shf" => self.shift(opcode),
            "prmt" => self.prmt(),
            "cvt" if self.has("pack") => self.cvt_pack(),
            "cvt" => self.integer_cvt(),
            "spcompress" => self.spcompress(),
            "spdecompress" => self.spdecompress(),
            _ => self.video(opcode),
        }
    }

    fn half(&mut self) -> Option<Half> {
        self.choose(&[("lo", Half::Low), ("hi", Half::High)])
    }

    fn excess(&mut self) -> Option<Excess> {
        self.choose(&[("clamp", Excess::Clamp), ("wrap", Excess::Wrap)])
    }
}
