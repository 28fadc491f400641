//! Statements to instructions. Every qualifier and operand must be consumed, or the instruction is unknown.

mod bulk;
mod scalar;
mod sync;
mod tcgen05;

use crate::{
    ParseError, flow,
    machine::SHARED_BASE,
    program::{
        Action, Address, Argument, ArgumentKind, Effect, Instruction, Op, Output, Pred, Preset, Program, Reg, Space,
    },
    syntax::{Entry, Operand, Statement},
};
use nvconform_isa::Named;
use rustc_hash::FxHashMap;

pub fn decode(entry: &Entry) -> Result<Program, ParseError> {
    let mut presets = FxHashMap::default();
    let always = entry.predicates as Pred + 1;
    let decode_one = |statement: &Statement| {
        let mut words = statement.opcode.split('.');
        let head = words.next().unwrap_or_default();
        let mut decoder = Decoder {
            entry,
            statement,
            presets: &mut presets,
            qualifiers: words.collect(),
            operands: statement.operands.iter(),
            arguments: Vec::new(),
        };
        decoder.instruction(head).ok_or_else(|| ParseError {
            line: statement.line,
            message: format!("unknown instruction, qualifier or operand in `{}`", statement.opcode),
        })
    };
    let mut instructions = entry.statements.iter().map(decode_one).collect::<Result<Vec<_>, _>>()?;
    flow::find_joins(&mut instructions, always);
    Ok(Program {
        instructions,
        // One more register takes what is written to `_`.
        registers: entry.registers as usize + 1 + presets.len(),
        predicates: always + 1,
        presets: presets.into_iter().map(|(preset, register)| (register, preset)).collect(),
    })
}

struct Decoder<'d, 'a> {
    entry: &'d Entry<'a>,
    statement: &'d Statement<'a>,
    presets: &'d mut FxHashMap<Preset, Reg>,
    qualifiers: Vec<&'a str>,
    operands: std::slice::Iter<'d, Operand<'a>>,
    arguments: Vec<Argument>,
}

impl<'d, 'a> Decoder<'d, 'a> {
    fn instruction(&mut self, head: &str) -> Option<Instruction> {
        let op = match head {
            "cp" => self.bulk()?,
            "tcgen05" => self.tcgen05()?,
            "bar" | "barrier" | "fence" | "mbarrier" | "tensormap" | "prefetch" => self.sync(head)?,
            _ => self.scalar(head)?,
        };
        let (guard, negated) = match &self.statement.guard {
            Some((Operand::Register(register), negated)) if register.bits == 1 => (register.number as Pred, *negated),
            Some(_) => return None,
            None => (self.truth(true), false),
        };
        let instruction = Instruction { guard, negate: if negated { !0 } else { 0 }, op, line: self.statement.line };
        (self.qualifiers.is_empty() && self.operands.len() == 0).then_some(instruction)
    }

    /// Takes a qualifier if it is there. ptxas takes them in many orders, so the position does not matter.
    fn has(&mut self, qualifier: &str) -> bool {
        self.first(|word| (word == qualifier).then_some(())).is_some()
    }

    fn require(&mut self, qualifiers: &[&str]) -> Option<()> {
        qualifiers.iter().all(|qualifier| self.has(qualifier)).then_some(())
    }

    /// Takes the first qualifier that `read` understands.
    fn first<T>(&mut self, read: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, value) = self.qualifiers.iter().enumerate().find_map(|(i, word)| Some((i, read(word)?)))?;
        self.qualifiers.remove(index);
        Some(value)
    }

    fn one_of(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        self.first(|word| choices.iter().copied().find(|choice| *choice == word))
    }

    fn named<T: Named>(&mut self) -> Option<T> {
        self.first(T::from_name)
    }

    fn space(&mut self) -> Space {
        let space = self.first(|word| match word {
            "global" => Some(Space::Global),
            "shared" | "shared::cta" => Some(Space::Shared),
            "shared::cluster" => Some(Space::Cluster),
            _ => None,
        });
        space.unwrap_or(Space::Generic)
    }

    fn operand(&mut self) -> Option<&'d Operand<'a>> {
        self.operands.next()
    }

    fn preset(&mut self, preset: Preset) -> Reg {
        let next = self.entry.registers as usize + 1 + self.presets.len();
        *self.presets.entry(preset).or_insert(next)
    }

    fn constant(&mut self, value: u64) -> Reg {
        self.preset(Preset::Constant(value))
    }

    fn truth(&self, value: bool) -> Pred {
        self.entry.predicates as Pred + usize::from(value)
    }

    fn read(&mut self, operand: &Operand) -> Option<Reg> {
        Some(match operand {
            Operand::Register(register) if register.bits > 1 => register.number as Reg,
            Operand::Immediate(value) => self.constant(*value),
            Operand::Arena => self.constant(SHARED_BASE.into()),
            Operand::Offset(base, offset) if matches!(**base, Operand::Arena) => {
                self.constant(offset.wrapping_add(SHARED_BASE.into()))
            }
            Operand::Name("%tid.x") => self.preset(Preset::Thread),
            Operand::Name("%ctaid.x") => self.preset(Preset::Block),
            _ => return None,
        })
    }

    fn input(&mut self) -> Option<Reg> {
        let operand = self.operand()?;
        self.read(operand)
    }

    fn write(&self, operand: &Operand) -> Option<Output> {
        match operand {
            Operand::Register(register) if register.bits > 1 => {
                Some(Output { register: register.number as Reg, mask: u64::MAX >> (64 - register.bits) })
            }
            Operand::Name("_") => Some(Output { register: self.entry.registers as Reg, mask: 0 }),
            _ => None,
        }
    }

    fn output(&mut self) -> Option<Output> {
        let operand = self.operand()?;
        self.write(operand)
    }

    fn predicate_output(&mut self) -> Option<Pred> {
        match self.operand()? {
            Operand::Register(register) if register.bits == 1 => Some(register.number as Pred),
            _ => None,
        }
    }

    fn predicate_input(&mut self) -> Option<Pred> {
        let Some(&Operand::Immediate(value)) = self.operands.as_slice().first() else { return self.predicate_output() };
        self.operand();
        Some(self.truth(value != 0))
    }

    /// The `count` members of the next operand; a lone one needs no braces.
    fn members(&mut self, count: usize) -> Option<&'d [Operand<'a>]> {
        let members = match self.operand()? {
            Operand::Vector(members) => members,
            single => std::slice::from_ref(single),
        };
        (members.len() == count).then_some(members)
    }

    fn locate(&mut self, operand: &Operand, space: Space) -> Option<Address> {
        let (base, offset) = match operand {
            Operand::Offset(base, offset) => (&**base, *offset),
            base => (base, 0),
        };
        // A variable names its own space, also in a generic instruction.
        let space = if space == Space::Generic && matches!(base, Operand::Arena) { Space::Shared } else { space };
        Some(Address { space, base: self.read(base)?, offset })
    }

    fn address(&mut self, space: Space) -> Option<Address> {
        match self.operand()? {
            Operand::Bracket(inner) if inner.len() == 1 => self.locate(&inner[0], space),
            _ => None,
        }
    }

    fn push_address(&mut self, role: &'static str, Address { space, base, offset }: Address) {
        self.arguments.push(Argument { role, register: base, offset, kind: ArgumentKind::Pointer(space) });
    }

    fn pointer_argument(&mut self, role: &'static str, space: Space) -> Option<()> {
        self.address(space).map(|address| self.push_address(role, address))
    }

    fn integer_arguments(&mut self, role: &'static str, bits: u32, count: usize) -> Option<()> {
        for member in self.members(count)? {
            let register = self.read(member)?;
            self.arguments.push(Argument { role, register, offset: 0, kind: ArgumentKind::Integer(!0 >> (64 - bits)) });
        }
        Some(())
    }

    fn integer_argument(&mut self, role: &'static str, bits: u32) -> Option<()> {
        self.integer_arguments(role, bits, 1)
    }

    fn effect(&mut self, action: Action) -> Effect {
        Effect { action, arguments: std::mem::take(&mut self.arguments), data: Vec::new(), flag: None }
    }

    fn finish(&mut self, action: Action) -> Option<Op> {
        Some(Op::Effect(Box::new(self.effect(action))))
    }
}
