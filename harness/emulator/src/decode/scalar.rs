//! Arithmetic, plain loads and stores, and control flow.

use super::Decoder;
use crate::{
    machine::{ARENA_ADDRESS, SHARED_WINDOW},
    program::{Alu, Int, Logic, Op, Reg, Space},
    syntax::Operand,
};

impl Decoder<'_, '_> {
    pub(super) fn scalar(&mut self, head: &str) -> Option<Op> {
        match head {
            "bra" => {
                self.has("uni");
                let Operand::Name(label) = self.operand()? else { return None };
                Some(Op::Branch { target: self.entry.label(self.statement.scope, label)?, join: 0 })
            }
            "ret" | "exit" => Some(Op::Exit),
            "trap" => Some(Op::Trap),
            "ld" | "st" => self.access(head == "ld"),
            "setp" => self.compare(),
            "mov" | "not" | "and" | "or" | "xor" if self.has("pred") => self.logic(head),
            "mov" => self.mov(),
            "selp" => {
                self.bits()?;
                let (output, inputs) = (self.output()?, [self.input()?, self.input()?]);
                Some(Op::Select { output, inputs, condition: self.predicate_input()? })
            }
            _ => self.arithmetic(head),
        }
    }

    fn int(&mut self) -> Option<Int> {
        self.first(|word| {
            let (kind, bits) = word.split_at_checked(1)?;
            let bits = bits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))?;
            ["b", "u", "s"].contains(&kind).then_some(Int { bits, signed: kind == "s" })
        })
    }

    /// The type of an instruction that only moves bits, and so may name a float.
    fn bits(&mut self) -> Option<Int> {
        self.int()
            .or_else(|| Some(Int { bits: if self.one_of(&["f32", "f64"])? == "f32" { 32 } else { 64 }, signed: false }))
    }

    /// Reads `count` operands; `rest` stands for the missing ones.
    fn alu(&mut self, function: Alu, int: Int, count: usize, rest: u64) -> Option<Op> {
        let (output, mut inputs) = (self.output()?, [self.constant(rest); 3]);
        for input in &mut inputs[..count] {
            *input = self.input()?;
        }
        Some(Op::Alu { function, int, output, inputs })
    }

    fn arithmetic(&mut self, head: &str) -> Option<Op> {
        if self.has("f32") {
            let int = Int { bits: 32, signed: false };
            return match head {
                "abs" => self.alu(Alu::And, int, 1, 0x7FFF_FFFF),
                "min" | "max" => {
                    let function = Alu::FloatExtreme { max: head == "max", nan: self.has("NaN") };
                    self.alu(function, int, 2, 0)
                }
                _ => None,
            };
        }
        let int = self.int()?;
        let (function, count, rest) = match head {
            "add" => (Alu::Add, 2, 0),
            "sub" => (Alu::Subtract, 2, 0),
            "mul" | "mad" => {
                (self.one_of(&["lo", "wide"]).map(|_| Alu::MultiplyAdd)?, 2 + usize::from(head == "mad"), 0)
            }
            "min" => (Alu::Min, 2, 0),
            "max" => (Alu::Max, 2, 0),
            "and" => (Alu::And, 2, 0),
            "or" => (Alu::Or, 2, 0),
            "xor" => (Alu::Xor, 2, 0),
            "not" => (Alu::Xor, 1, !0),
            "shl" => (Alu::ShiftLeft, 2, 0),
            "shr" => (Alu::ShiftRight, 2, 0),
            "bfe" if !int.signed => (Alu::BitField, 3, 0),
            "prmt" => (Alu::Permute, 3, 0),
            "mapa" if self.space() == Space::Cluster => (Alu::MapAddress, 2, 0),
            "neg" => {
                let (output, input, zero) = (self.output()?, self.input()?, self.constant(0));
                return Some(Op::Alu { function: Alu::Subtract, int, output, inputs: [zero, input, zero] });
            }
            "cvt" => {
                let from = self.int()?;
                return self.alu(Alu::Convert(int), from, 1, 0);
            }
            "cvta" if int.bits == 64 => match (self.has("to"), self.space()) {
                (_, Space::Generic) => return None,
                (_, Space::Global) => (Alu::Move, 1, 0),
                (true, _) => (Alu::Subtract, 1, SHARED_WINDOW),
                (false, _) => (Alu::Add, 1, SHARED_WINDOW),
            },
            _ => return None,
        };
        self.alu(function, int, count, rest)
    }

    fn mov(&mut self) -> Option<Op> {
        let int = self.bits()?;
        let splits = |parts: &[Operand]| [2, 4].contains(&parts.len()) && int.bits >= 16;
        match self.operands.as_slice() {
            [Operand::Vector(parts), _] if splits(parts) => {
                let bits = int.bits / parts.len() as u32;
                let parts = self.members(parts.len())?.iter().map(|part| self.write(part)).collect::<Option<_>>()?;
                Some(Op::Unpack { parts, input: self.input()?, bits })
            }
            [_, Operand::Vector(parts)] if splits(parts) => Some(Op::Pack {
                output: self.output()?,
                parts: self.inputs(parts.len())?,
                bits: int.bits / parts.len() as u32,
            }),
            _ => self.alu(Alu::Move, int, 1, 0),
        }
    }

    pub(super) fn inputs(&mut self, count: usize) -> Option<Vec<Reg>> {
        self.members(count)?.iter().map(|member| self.read(member)).collect()
    }

    fn logic(&mut self, head: &str) -> Option<Op> {
        let (output, first) = (self.predicate_output()?, self.predicate_input()?);
        let (function, second) = match logic(head) {
            Some(function) => (function, self.predicate_input()?),
            None => (Logic::Xor, self.truth(head == "not")),
        };
        Some(Op::Logic { function, output, inputs: [first, second] })
    }

    fn compare(&mut self) -> Option<Op> {
        let accepts = self.first(|word| match word {
            "eq" => Some([false, true, false]),
            "ne" => Some([true, false, true]),
            "lt" | "lo" => Some([true, false, false]),
            "le" | "ls" => Some([true, true, false]),
            "gt" | "hi" => Some([false, false, true]),
            "ge" | "hs" => Some([false, true, true]),
            _ => None,
        })?;
        let (int, output) = (self.int()?, self.predicate_output()?);
        let inputs = [self.input()?, self.input()?];
        let then = match self.first(logic) {
            None => (Logic::And, self.truth(true), false),
            Some(function) => match self.operands.as_slice() {
                [Operand::Not(inner)] => {
                    self.operands = std::slice::from_ref(&**inner).iter();
                    (function, self.predicate_input()?, true)
                }
                _ => (function, self.predicate_input()?, false),
            },
        };
        Some(Op::Compare { accepts, int, output, inputs, then })
    }

    fn access(&mut self, load: bool) -> Option<Op> {
        let int = self.bits()?;
        if load && self.one_of(&["param", "param::entry"]).is_some() {
            let output = self.output()?;
            let Operand::Bracket(inner) = self.operand()? else { return None };
            let inputs = [self.constant(ARENA_ADDRESS); 3];
            return matches!(inner[..], [Operand::Parameter]).then_some(Op::Alu {
                function: Alu::Move,
                int,
                output,
                inputs,
            });
        }
        self.one_of(&["volatile", "nc"]);
        let count =
            self.first(|word| word.strip_prefix('v')?.parse().ok().filter(|n| [2, 4, 8].contains(n))).unwrap_or(1);
        let space = self.space();
        Some(if load {
            let outputs = self.members(count)?.iter().map(|member| self.write(member)).collect::<Option<_>>()?;
            Op::Load { int, outputs, address: self.address(space)? }
        } else {
            Op::Store { int, address: self.address(space)?, inputs: self.inputs(count)? }
        })
    }
}

fn logic(word: &str) -> Option<Logic> {
    [("and", Logic::And), ("or", Logic::Or), ("xor", Logic::Xor)]
        .into_iter()
        .find_map(|(name, logic)| (name == word).then_some(logic))
}
