//! Carry chains (ISA 9.7.2).

use super::{
    Decoder,
    function::value,
    types::{IntegerType, for_types},
};
use crate::{
    Looseness,
    lane::{Lane, Output, SINK},
    program::Op,
};
use nvconform_numerics::integer::{Half, Int, Link};

/// What an instruction of a chain does beside computing its sum.
#[derive(Clone, Copy)]
struct Options {
    reads_flag: bool,
    writes_flag: bool,
    saturates: bool,
}

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn carry_chain(&mut self, opcode: &str) -> Option<Op> {
        let (link, reads_flag) = match opcode {
            "add" | "addc" => (Link::Add, opcode == "addc"),
            "sub" | "subc" => (Link::Subtract, opcode == "subc"),
            _ => (Link::MultiplyAdd(self.half()?), opcode == "madc"),
        };
        let (ty, writes_flag) = (self.integer_type()?, self.has("cc"));
        let saturates = ty == IntegerType::S32 && link != Link::MultiplyAdd(Half::Low) && self.has("sat");
        // At the end of a chain ptxas also takes `.sat` and the 16-bit types, to which the ISA gives no meaning.
        if saturates || ty.element().bits == 16 {
            if writes_flag {
                return None;
            }
            self.mark(Looseness::Unspecified);
        }
        let options = Options { reads_flag, writes_flag, saturates };
        for_types!(ty, integers, T => self.chain_link::<T>(link, options))
    }

    fn chain_link<T: Int>(&mut self, link: Link, options: Options) -> Option<Op> {
        let bits = T::TYPE.bits;
        let (d, a, b) = (self.output(bits)?, self.input(bits)?, self.input(bits)?);
        let c = if matches!(link, Link::MultiplyAdd(_)) { self.input(bits)? } else { self.constant(0, bits) };
        let (flag_in, flag_out) = self.carry(options.reads_flag);
        let sum = move |lane: Lane| {
            let operands = [a, b, c].map(|input| value::<T>(lane, input));
            let flag = options.reads_flag.then(|| lane.test(flag_in));
            if options.saturates { (link.apply_sat(operands, flag), false) } else { link.apply(operands, flag) }
        };
        // The flag comes first, so that its word has the same place whatever the width of `d`.
        let flag_out = if options.writes_flag { flag_out } else { Output { slot: SINK, ..flag_out } };
        self.compute_rare(&[flag_out, d], move |lane| {
            let (sum, flag) = sum(lane);
            [flag.into(), sum.cast(), (sum.bits() >> 32) as u32]
        })
    }
}
