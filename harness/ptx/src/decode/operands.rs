//! Operands to rows. Each input is noted, so that the core can tell whether an instruction reads an undefined value.

use super::Decoder;
use crate::{
    Looseness,
    error::ParseError,
    lane::{Input, Output, SINK, ZERO},
    link::Symbol,
    program::{Address, Preset},
    special::{self, Meaning},
    syntax::Operand,
};
use nvconform_machine::memory::Space;

/// Whether a register may be wider than the instruction's type, as in `ld`, `st` and `cvt` (ISA 9.4.1).
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Exactly(u32),
    AtLeast(u32),
}

impl Width {
    fn bits(self) -> u32 {
        let (Width::Exactly(bits) | Width::AtLeast(bits)) = self;
        bits
    }

    fn admits(self, bits: u32) -> bool {
        bits == self.bits() || matches!(self, Width::AtLeast(least) if least > 1 && bits > least)
    }
}

impl From<u32> for Width {
    fn from(bits: u32) -> Width {
        Width::Exactly(bits)
    }
}

impl<'f, 'a> Decoder<'_, '_, 'f, 'a> {
    pub(super) fn operand(&mut self) -> Option<&'f Operand<'a>> {
        self.operands.next()
    }

    pub(super) fn peek(&self) -> Option<&'f Operand<'a>> {
        self.operands.as_slice().first()
    }

    /// Ends decoding with the news that the text is wrong, and not just unknown.
    pub(super) fn malformed<T>(&mut self, message: String) -> Option<T> {
        self.error.get_or_insert(ParseError::malformed(self.statement.line, message));
        None
    }

    fn lookup(&mut self, name: &str) -> Option<Option<Symbol>> {
        self.locals.lookup(self.linker, self.index, name).map_err(|error| self.error = Some(error)).ok()
    }

    pub(super) fn symbol(&mut self, name: &str) -> Option<Symbol> {
        self.lookup(name)?.or_else(|| self.malformed(format!("`{name}` is not declared")))
    }

    pub(super) fn constant(&mut self, value: u64, bits: u32) -> Input {
        self.preset([value as u32, (value >> 32) as u32].map(Preset::Word), bits)
    }

    fn preset(&mut self, [low, high]: [Preset; 2], bits: u32) -> Input {
        let words = [low, high, Preset::Word(0), Preset::Word(0)];
        Input::new(self.linker.preset(&words[..bits.div_ceil(32) as usize]), bits)
    }

    fn noted(&mut self, input: Input) -> Input {
        self.reads.extend(input.slots());
        input
    }

    /// The register of a symbol, or a component of it.
    fn register(&mut self, symbol: Symbol, component: Option<&str>, width: Width) -> Option<Output> {
        let Symbol::Register { slot, bits, vector } = symbol else { return None };
        let index = match component {
            Some(component) => {
                ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|own| *own == component)? as u32 % 4
            }
            None => 0,
        };
        if !width.admits(bits) {
            let form = self.statement.form();
            return self.malformed(format!("`{form}` has a register of {bits} bits where it takes {}", width.bits()));
        }
        (index < vector && component.is_some() == (vector > 1))
            .then(|| Output { slot: slot + index * bits.div_ceil(32), bits })
    }

    fn special(&mut self, name: &str, component: Option<&str>, bits: u32) -> Option<Input> {
        match special::meaning(name, component) {
            Some(Meaning::Steady(special, looseness)) => {
                looseness.into_iter().for_each(|looseness| self.mark(looseness));
                Some(self.preset([Preset::Special(special), Preset::Word(0)], bits))
            }
            Some(Meaning::Clock(word)) if bits <= 64 - 32 * word => {
                self.mark(Looseness::Unspecified);
                self.notes().reads_clock = true;
                let clock = self.linker.program.clock.unwrap_or_else(|| self.linker.rows(1, 64));
                Some(Input::new(*self.linker.program.clock.insert(clock) + word, bits))
            }
            _ if name.starts_with("%percta") => None,
            _ => self.malformed(format!("`{name}` is not declared")),
        }
    }

    /// The address of a variable or function plus an offset, and the space in which it is one.
    fn address_of(&mut self, symbol: Symbol, offset: u64, bits: u32) -> Option<(Input, Space)> {
        Some(match symbol {
            Symbol::Variable { space, address, .. } => (self.constant(address.wrapping_add(offset), bits), space),
            Symbol::Function(address) => (self.constant(address.wrapping_add(offset), bits), Space::Generic),
            Symbol::DynamicShared { .. } => {
                (self.preset([Preset::DynamicShared(offset as u32), Preset::Word(0)], bits), Space::Shared)
            }
            Symbol::Frame { offset: start, .. } => {
                (self.locals.frame_address(self.linker, start.wrapping_add(offset as u32)), Space::Local)
            }
            Symbol::Register { .. } => return None,
        })
    }

    /// The variable that an operand names, and the offset from it.
    fn variable(&mut self, operand: &Operand) -> Option<(Symbol, u64)> {
        match *operand {
            Operand::Name(name, None) => Some((self.lookup(name)??, 0)),
            Operand::Offset(ref base, offset) => {
                self.variable(base).map(|(symbol, first)| (symbol, first.wrapping_add(offset)))
            }
            Operand::Element(name, index) => match self.symbol(name)? {
                symbol @ (Symbol::Variable { element, .. }
                | Symbol::DynamicShared { element }
                | Symbol::Frame { element, .. }) => Some((symbol, index.wrapping_mul(element))),
                _ => None,
            },
            _ => None,
        }
        .filter(|(symbol, _)| !matches!(symbol, Symbol::Register { .. }))
    }

    /// A register, a constant, a special register or an address, as an operand of this width. 1 is a predicate.
    pub(super) fn read(&mut self, operand: &Operand, width: impl Into<Width>) -> Option<Input> {
        let width: Width = width.into();
        let bits = width.bits();
        match *operand {
            Operand::Constant(constant) => return Some(self.constant(constant.bits(bits)?, bits)),
            Operand::Not(ref inner) if bits == 1 => return Some(Input { is_negated: true, ..self.read(inner, 1)? }),
            Operand::Name(name, component) => match self.lookup(name)? {
                Some(symbol @ Symbol::Register { .. }) => {
                    let Output { slot, bits } = self.register(symbol, component, width)?;
                    return Some(self.noted(Input::new(slot, bits)));
                }
                None => return self.special(name, component, bits),
                Some(_) => {}
            },
            _ => {}
        }
        let (symbol, offset) = self.variable(operand)?;
        Some(self.address_of(symbol, offset, bits)?.0)
    }

    pub(super) fn input(&mut self, width: impl Into<Width>) -> Option<Input> {
        let operand = self.operand()?;
        self.read(operand, width)
    }

    /// Takes operands that are only moved elsewhere. They are not noted as read, since they may be undefined.
    pub(super) fn moved<T>(&mut self, take: impl FnOnce(&mut Self) -> T) -> T {
        let noted = self.reads.len();
        let inputs = take(self);
        self.reads.truncate(noted);
        inputs
    }

    pub(super) fn next_is_predicate(&mut self) -> bool {
        match self.peek() {
            Some(&Operand::Name(name, None)) => {
                matches!(self.lookup(name), Some(Some(Symbol::Register { bits: 1, .. })))
            }
            next => matches!(next, Some(Operand::Not(_))),
        }
    }

    /// The next operand if `is_present`. The outer `None` is a failure.
    pub(super) fn input_if(&mut self, is_present: bool, bits: u32) -> Option<Option<Input>> {
        if is_present { self.input(bits).map(Some) } else { Some(None) }
    }

    pub(super) fn immediate(&mut self) -> Option<u64> {
        let Operand::Constant(constant) = self.operand()? else { return None };
        constant.integer()
    }

    /// A register or `_`.
    pub(super) fn write(&mut self, operand: &Operand, width: impl Into<Width>) -> Option<Output> {
        match *operand {
            Operand::Name("_", None) => Some(Output { slot: SINK, bits: width.into().bits() }),
            Operand::Name(name, component) => {
                let symbol = self.symbol(name)?;
                self.register(symbol, component, width.into())
            }
            _ => None,
        }
    }

    pub(super) fn output(&mut self, width: impl Into<Width>) -> Option<Output> {
        let operand = self.operand()?;
        self.write(operand, width)
    }

    /// `d` or `d|p`. Without a predicate, the second is `_`.
    pub(super) fn output_pair(&mut self, bits: u32) -> Option<[Output; 2]> {
        match self.operand()? {
            Operand::Pair(pair) => Some([self.write(&pair[0], bits)?, self.write(&pair[1], 1)?]),
            single => Some([self.write(single, bits)?, Output { slot: SINK, bits: 1 }]),
        }
    }

    /// The carry flag, to read it with `carry_in` and to write it.
    pub(super) fn carry(&mut self, carry_in: bool) -> (Input, Output) {
        let slot = self.locals.carry(self.linker);
        (if carry_in { self.noted(Input::new(slot, 1)) } else { Input::new(ZERO, 1) }, Output { slot, bits: 1 })
    }

    /// The `count` members of the next operand: a list in braces, a vector register, or a lone one.
    pub(super) fn members(&mut self, count: usize) -> Option<Vec<Operand<'a>>> {
        let members = match self.operand()? {
            Operand::Vector(members) => members.clone(),
            &Operand::Name(name, None) if count > 1 => {
                ["x", "y", "z", "w"].iter().take(count).map(|&axis| Operand::Name(name, Some(axis))).collect()
            }
            single => vec![single.clone()],
        };
        (members.len() == count).then_some(members)
    }

    pub(super) fn inputs(&mut self, count: usize, width: impl Into<Width> + Copy) -> Option<Vec<Input>> {
        self.members(count)?.iter().map(|member| self.read(member, width)).collect()
    }

    pub(super) fn outputs(&mut self, count: usize, width: impl Into<Width> + Copy) -> Option<Vec<Output>> {
        self.members(count)?.iter().map(|member| self.write(member, width)).collect()
    }

    /// As [`Decoder::outputs`], but one `_` may stand for them all.
    pub(super) fn results(&mut self, count: usize, bits: u32) -> Option<Vec<Output>> {
        if matches!(self.peek(), Some(Operand::Name("_", None))) {
            return Some(vec![self.output(bits)?; count]);
        }
        self.outputs(count, bits)
    }

    /// What stands between brackets, as an address in `space`.
    pub(super) fn locate(&mut self, operand: &Operand, space: Space) -> Option<Address> {
        let (base, offset) = match operand {
            Operand::Offset(base, offset) => (&**base, *offset),
            base => (base, 0),
        };
        let Some((symbol, start)) = self.variable(base) else {
            let width = if matches!(base, Operand::Constant(_)) { 64 } else { 16 };
            return Some(Address { space, base: self.read(base, Width::AtLeast(width))?, offset });
        };
        // A variable names its own space, also in a generic instruction.
        let (base, own) = self.address_of(symbol, 0, 64)?;
        Some(Address {
            space: if space == Space::Generic { own } else { space },
            base,
            offset: offset.wrapping_add(start),
        })
    }

    pub(super) fn address(&mut self, space: Space) -> Option<Address> {
        match self.operand()? {
            Operand::Bracket(inner) if inner.len() == 1 => self.locate(&inner[0], space),
            element @ Operand::Element(..) => self.locate(element, space),
            _ => None,
        }
    }
}
