//! Instructions on integers, bits and predicates.

use super::{Decoder, operands::Width};
use crate::{lane::Lane, program::Op, syntax::Type};

/// The value as this type, extended to 64 bits.
fn extend(ty: Type, value: u64) -> u64 {
    let unused = 64 - ty.bits;
    if ty.is_signed { ((value << unused) as i64 >> unused) as u64 } else { value << unused >> unused }
}

fn logic(word: &str) -> Option<fn(u64, u64) -> u64> {
    Some(match word {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        _ => return None,
    })
}

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn integer(&mut self, opcode: &str) -> Option<Op> {
        let ty = self.ty().filter(|ty| ty.bits <= 64)?;
        let order = move |value: u64| extend(ty, value) ^ u64::from(ty.is_signed) << 63;
        if opcode == "cvt" {
            let from = self.ty().filter(|ty| ty.bits <= 64)?;
            let (d, a) = (self.output(Width::AtLeast(ty.bits))?, self.input(Width::AtLeast(from.bits))?);
            return self.compute(&[d], move |lane| extend(ty, extend(from, lane.u64(a))));
        }
        if opcode == "setp" {
            return self.compare(ty.bits, order);
        }
        let is_wide = matches!(opcode, "mul" | "mad") && self.one_of(&["lo", "wide"])? == "wide";
        let result = if is_wide { 2 * ty.bits } else { ty.bits };
        let (d, a) = (self.output(result)?, self.input(ty.bits)?);
        let b = match opcode {
            "neg" | "not" => self.constant(0, ty.bits),
            _ => self.input(if matches!(opcode, "shl" | "shr" | "bfe") { 32 } else { ty.bits })?,
        };
        let c = match opcode {
            "mad" => self.input(result)?,
            "bfe" | "prmt" => self.input(32)?,
            _ => self.constant(0, 32),
        };
        let values = move |lane: Lane| [a, b, c].map(|input| lane.u64(input));
        macro_rules! each {
            (|$values:pat_param| $result:expr) => {
                self.compute(&[d], move |lane| -> u64 {
                    let $values = values(lane);
                    $result
                })
            };
        }
        match opcode {
            "add" => each!(|[a, b, _]| a.wrapping_add(b)),
            "sub" => each!(|[a, b, _]| a.wrapping_sub(b)),
            "neg" => each!(|[a, ..]| a.wrapping_neg()),
            "not" => each!(|[a, ..]| !a),
            "mul" | "mad" => each!(|[a, b, c]| extend(ty, a).wrapping_mul(extend(ty, b)).wrapping_add(c)),
            "min" => each!(|[a, b, _]| if order(a) < order(b) { a } else { b }),
            "max" => each!(|[a, b, _]| if order(a) > order(b) { a } else { b }),
            "shl" => each!(|[a, b, _]| a.unbounded_shl(b as u32)),
            "shr" if ty.is_signed => each!(|[a, b, _]| (extend(ty, a) as i64).unbounded_shr(b as u32) as u64),
            "shr" => each!(|[a, b, _]| a.unbounded_shr(b as u32)),
            "bfe" if !ty.is_signed => {
                each!(|[a, b, c]| a.unbounded_shr(b as u32 & 0xFF) & !u64::MAX.unbounded_shl(c as u32 & 0xFF))
            }
            "prmt" => each!(|[a, b, c]| (0..4).fold(0, |word, index| {
                let (selector, bytes) = (c >> (4 * index), b << 32 | a);
                let byte = bytes >> (8 * (selector & 7)) & 0xFF;
                word | if selector & 8 == 0 { byte } else { (byte >> 7) * 0xFF } << (8 * index)
            })),
            _ => {
                let function = logic(opcode)?;
                each!(|[a, b, _]| function(a, b))
            }
        }
    }

    fn compare(&mut self, bits: u32, order: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Option<Op> {
        let accepts = self.first(|word| match word {
            "eq" => Some([false, true, false]),
            "ne" => Some([true, false, true]),
            "lt" | "lo" => Some([true, false, false]),
            "le" | "ls" => Some([true, true, false]),
            "gt" | "hi" => Some([false, false, true]),
            "ge" | "hs" => Some([false, true, true]),
            _ => None,
        })?;
        let (p, a, b) = (self.output(1)?, self.input(bits)?, self.input(bits)?);
        let then = self.first(logic);
        let then = then.zip(self.input_if(then.is_some(), 1)?);
        self.compute(&[p], move |lane| {
            let holds = accepts[(order(lane.u64(a)).cmp(&order(lane.u64(b))) as isize + 1) as usize];
            then.map_or(holds, |(function, c)| function(holds.into(), lane.test(c).into()) == 1)
        })
    }
}
