//! Instructions that touch registers only.

use super::{lanes_of, warp::Warp};
use crate::program::{Alu, Int, Logic, Op, Output, Reg};
use nvconform_isa::{Element, float_extreme};

impl Warp {
    pub(super) fn compute(&mut self, op: &Op, lanes: u32) {
        match *op {
            Op::Alu { function, int, output, inputs } => self.alu(function, int, output, inputs, lanes),
            Op::Compare { accepts, int, output, inputs, then: (function, other, negated) } => {
                let [a, b] = inputs.map(|input| &self.registers[input]);
                let key = order_key(int);
                let holds = |lane: usize| accepts[(key(a[lane]).cmp(&key(b[lane])) as i8 + 1) as usize];
                let result = lanes_of(lanes).fold(0, |mask, lane| mask | u32::from(holds(lane)) << lane);
                let other = if negated { !self.predicates[other] } else { self.predicates[other] };
                self.set_predicate(output, lanes, logic(function, result, other));
            }
            Op::Logic { function, output, inputs } => {
                let [a, b] = inputs.map(|input| self.predicates[input]);
                self.set_predicate(output, lanes, logic(function, a, b));
            }
            Op::Select { output, inputs: [a, b], condition } => {
                let chosen = self.predicates[condition];
                self.map(output, [a; 3], lanes & chosen, |a, _, _| a);
                self.map(output, [b; 3], lanes & !chosen, |b, _, _| b);
            }
            Op::Pack { output, ref parts, bits } => {
                for lane in lanes_of(lanes) {
                    let part = |&register: &Reg| self.registers[register][lane] & !(!0 << bits);
                    self.registers[output.register][lane] =
                        parts.iter().map(part).rfold(0, |high, low| high << bits | low);
                }
            }
            Op::Unpack { ref parts, input, bits } => {
                for (&part, i) in parts.iter().zip(0..) {
                    self.map(part, [input; 3], lanes, |whole, _, _| whole >> (i * bits) & !(!0 << bits));
                }
            }
            _ => unreachable!("the scheduler runs every other instruction"),
        }
    }

    pub(super) fn set_predicate(&mut self, predicate: usize, lanes: u32, value: u32) {
        self.predicates[predicate] = self.predicates[predicate] & !lanes | value & lanes;
    }

    /// Inlined for each function, so that the full-warp loop becomes vector code.
    #[inline(always)]
    fn map(&mut self, output: Output, inputs: [Reg; 3], lanes: u32, function: impl Fn(u64, u64, u64) -> u64) {
        if lanes == !0 {
            let [a, b, c] = inputs.map(|input| &self.registers[input]);
            self.registers[output.register] = std::array::from_fn(|i| function(a[i], b[i], c[i]) & output.mask);
        } else {
            for lane in lanes_of(lanes) {
                let [a, b, c] = inputs.map(|input| self.registers[input][lane]);
                self.registers[output.register][lane] = function(a, b, c) & output.mask;
            }
        }
    }

    fn alu(&mut self, function: Alu, int: Int, out: Output, inputs: [Reg; 3], lanes: u32) {
        let key = order_key(int);
        match function {
            Alu::Move => self.map(out, inputs, lanes, |a, _, _| a & int.mask()),
            Alu::Convert(to) => self.map(out, inputs, lanes, |a, _, _| to.extend(int.extend(a))),
            Alu::Add => self.map(out, inputs, lanes, |a, b, _| a.wrapping_add(b)),
            Alu::Subtract => self.map(out, inputs, lanes, |a, b, _| a.wrapping_sub(b)),
            Alu::MultiplyAdd => {
                self.map(out, inputs, lanes, |a, b, c| int.extend(a).wrapping_mul(int.extend(b)).wrapping_add(c))
            }
            Alu::Min => self.map(out, inputs, lanes, |a, b, _| if key(a) < key(b) { a } else { b }),
            Alu::Max => self.map(out, inputs, lanes, |a, b, _| if key(a) > key(b) { a } else { b }),
            Alu::And => self.map(out, inputs, lanes, |a, b, _| a & b),
            Alu::Or => self.map(out, inputs, lanes, |a, b, _| a | b),
            Alu::Xor => self.map(out, inputs, lanes, |a, b, _| a ^ b),
            Alu::ShiftLeft => self.map(out, inputs, lanes, |a, b, _| a.unbounded_shl(b as u32)),
            Alu::ShiftRight if int.signed => {
                self.map(out, inputs, lanes, |a, b, _| (int.extend(a) as i64).unbounded_shr(b as u32) as u64)
            }
            Alu::ShiftRight => self.map(out, inputs, lanes, |a, b, _| (a & int.mask()).unbounded_shr(b as u32)),
            Alu::BitField => self.map(out, inputs, lanes, |a, start, length| {
                (a & int.mask()).unbounded_shr(start as u32 & 0xFF) & !u64::MAX.unbounded_shl(length as u32 & 0xFF)
            }),
            Alu::Permute => self.map(out, inputs, lanes, permute),
            Alu::FloatExtreme { max, nan } => self.map(out, inputs, lanes, |a, b, _| {
                let poisoned = nan && [a, b].iter().any(|&bits| f32::from_bits(bits as u32).is_nan());
                if poisoned { 0x7FFF_FFFF } else { float_extreme(Element::F32, max, a & int.mask(), b & int.mask()) }
            }),
            Alu::MapAddress => {
                self.map(out, inputs, lanes, |address, rank, _| address & 0xFF_FFFF | ((rank & 0x7F) + 1) << 24)
            }
        }
    }
}

/// Maps values of a type to unsigned numbers in the same order.
#[inline]
fn order_key(int: Int) -> impl Fn(u64) -> u64 + Copy {
    move |value| value & int.mask() ^ u64::from(int.signed) << (int.bits - 1)
}

fn permute(low: u64, high: u64, selector: u64) -> u64 {
    let bytes = (high << 32 | low & 0xFFFF_FFFF).to_le_bytes();
    let pick = |i: usize| {
        let nibble = selector >> (4 * i);
        let byte = bytes[nibble as usize & 7];
        if nibble & 8 == 0 { byte } else { ((byte as i8) >> 7) as u8 }
    };
    u32::from_le_bytes(std::array::from_fn(pick)).into()
}

fn logic(function: Logic, a: u32, b: u32) -> u32 {
    match function {
        Logic::And => a & b,
        Logic::Or => a | b,
        Logic::Xor => a ^ b,
    }
}
