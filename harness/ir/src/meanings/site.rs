//! One call while its meaning is being written: which of its values have registers, and which arguments are consumed.

use super::{Binding, Domain, Meaning};
use crate::{Instruction, Layout, Operand, Type, Value};
use nvconform_ptx::Fragment;
use std::ops::Range;

/// An error says what is wrong with the call, as the rest of a sentence that starts with the callee.
pub type Outcome<T> = Result<T, String>;

/// An argument by its index, or with `None` the result, as in [`Binding`].
pub type Role = Option<usize>;

/// No instruction has more values in a list than `tcgen05.ld` and `wgmma`, which have a few hundred.
const MOST_LEAVES: u64 = 1024;

pub struct Site<'a> {
    pub arguments: &'a [Operand],
    pub result: &'a Type,
    pub layout: Layout,
    registers: Vec<Binding>,
    domains: Vec<(usize, Domain)>,
    consumed: Vec<bool>,
}

impl<'a> Site<'a> {
    pub fn new(call: &'a Instruction, layout: Layout) -> Site<'a> {
        let arguments = call.operands.split_last().map_or(&[][..], |(_callee, arguments)| arguments);
        let consumed = vec![false; arguments.len()];
        Site { arguments, result: &call.ty, layout, registers: Vec::new(), domains: Vec::new(), consumed }
    }

    fn argument(&self, index: usize) -> Outcome<&'a Operand> {
        self.arguments.get(index).ok_or_else(|| format!("has no argument {index}"))
    }

    pub fn ty(&self, role: Role) -> Outcome<&'a Type> {
        let ty = role.map_or(Ok(self.result), |index| self.argument(index).map(|argument| &argument.ty))?;
        let fits = ty.is_runnable() && ty.leaf_count() <= MOST_LEAVES;
        if fits { Ok(ty) } else { Err(format!("has a value of type `{ty}`, which no registers hold")) }
    }

    pub fn leaves(&self, role: Role) -> Outcome<Range<usize>> {
        Ok(0..self.ty(role)?.leaf_count() as usize)
    }

    /// The bits that some leaves have together.
    pub fn bits(&self, role: Role, leaves: Range<usize>) -> Outcome<u32> {
        let ty = self.ty(role)?;
        let all = self.layout.leaves(ty);
        let chosen = all.get(leaves).filter(|chosen| !chosen.is_empty());
        Ok(chosen.ok_or_else(|| format!("has `{ty}` where more values are needed"))?.iter().map(|leaf| leaf.bits).sum())
    }

    /// The name of a register that holds some leaves. It has their bits together, unless `bits` asks for more.
    pub fn register(&mut self, role: Role, leaves: Range<usize>, bits: Option<u32>) -> Outcome<String> {
        let own = self.bits(role, leaves.clone())?;
        let bits = bits.unwrap_or(own);
        if own > bits || ![1, 8, 16, 32, 64, 128].contains(&bits) {
            return Err(format!("has a value of type `{}`, which does not fit its register", self.ty(role)?));
        }
        role.map(|index| self.consume(index)).transpose()?;
        let binding = Binding { argument: role, leaves, bits };
        let index = self.registers.iter().position(|known| *known == binding).unwrap_or(self.registers.len());
        if index == self.registers.len() {
            self.registers.push(binding);
        }
        Ok(Fragment::register(index))
    }

    pub fn consume(&mut self, index: usize) -> Outcome<&'a Operand> {
        self.argument(index).inspect(|_| self.consumed[index] = true)
    }

    /// Consumes the operand of a flag that is off. A call that lacks the flag lacks this too.
    pub fn ignore(&mut self, index: usize) {
        if let Some(consumed) = self.consumed.get_mut(index) {
            *consumed = true;
        }
    }

    pub fn constant(&mut self, index: usize) -> Outcome<u128> {
        match self.consume(index)? {
            Operand { ty: Type::Int(_), value: Value::Bits(bits) } => Ok(*bits),
            Operand { ty: Type::Int(_), value: Value::Zero } => Ok(0),
            _ => Err(format!("needs a constant integer as argument {index}")),
        }
    }

    /// The choice that a constant argument numbers. Releases of LLVM add flags at the end of an intrinsic's arguments,
    /// so a flag that the call lacks is zero.
    pub fn choose<T: Copy>(&mut self, index: usize, choices: &[T]) -> Outcome<T> {
        let value = if index < self.arguments.len() { self.constant(index)? } else { 0 };
        let choice = usize::try_from(value).ok().and_then(|value| choices.get(value));
        choice.copied().ok_or_else(|| format!("has no meaning with {value} as argument {index}"))
    }

    pub fn restrict(&mut self, index: usize, domain: Domain) {
        self.domains.push((index, domain));
    }

    /// Checks that nothing of the call was dropped.
    pub fn finish(self, text: String) -> Outcome<Meaning> {
        if let Some(index) = self.consumed.iter().position(|consumed| !consumed) {
            return Err(format!("has an argument {index} whose meaning is not known"));
        }
        let is_bound = |leaf| self.registers.iter().any(|own| own.argument.is_none() && own.leaves.contains(&leaf));
        if !self.leaves(None)?.all(is_bound) {
            return Err(format!("has a result of type `{}` whose meaning is not known", self.result));
        }
        Ok(Meaning { text, registers: self.registers, domains: self.domains })
    }
}
