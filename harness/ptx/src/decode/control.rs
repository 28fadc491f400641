//! Control flow and the stack (ISA 9.7.14 and 9.7.19).

use super::{Decoder, operands::Width};
use crate::{
    lane::Target,
    link::Symbol,
    program::{Control, Op, Passed},
    syntax::{Label, Operand},
};
use nvconform_machine::NO_JOIN;

impl Decoder<'_, '_, '_, '_> {
    pub(super) fn control(&mut self, opcode: &str) -> Option<Op> {
        let is_uniform = matches!(opcode, "bra" | "brx" | "call" | "ret") && self.has("uni");
        let control = match opcode {
            "bra" => {
                let &Operand::Name(label, None) = self.operand()? else { return None };
                return Some(Op::Branch { target: self.target(label)?, join: NO_JOIN, is_uniform });
            }
            "brx" => {
                self.require(&["idx"])?;
                let (index, &Operand::Name(list, None)) = (self.input(32)?, self.operand()?) else { return None };
                let Some(Label::BranchTargets(labels)) = self.locals.source.label(self.statement.scope, list) else {
                    return self.malformed(format!("`{list}` is no list of branch targets"));
                };
                let targets = labels.iter().map(|label| self.target(label)).collect::<Option<_>>()?;
                Control::Switch { index, targets, join: NO_JOIN, is_uniform }
            }
            "call" => self.call(is_uniform)?,
            "ret" => Control::Return { is_uniform },
            "exit" => Control::Exit,
            "trap" => Control::Trap,
            "brkpt" => Control::Breakpoint,
            _ => self.stack(opcode)?,
        };
        Some(Op::Control(Box::new(control)))
    }

    fn target(&mut self, label: &str) -> Option<u32> {
        match self.locals.source.label(self.statement.scope, label) {
            Some(&Label::Code(statement)) => Some(self.locals.entry + statement as u32),
            _ => self.malformed(format!("there is no label `{label}`")),
        }
    }

    fn call(&mut self, is_uniform: bool) -> Option<Control> {
        let results = self.passed(false)?;
        let callee = self.input(Width::AtLeast(64))?;
        let arguments = self.passed(true)?;
        // An indirect call ends with a prototype or a table, which only tells ptxas what the callee may be.
        if matches!(self.peek(), Some(Operand::Name(..))) {
            self.operand();
        }
        Some(Control::Call { callee, arguments, results, is_uniform })
    }

    /// A list of arguments or results, if there is one.
    fn passed(&mut self, are_arguments: bool) -> Option<Vec<Passed>> {
        let Some(Operand::List(members)) = self.peek() else { return Some(Vec::new()) };
        self.operand();
        let passed = members.iter().map(|member| match *member {
            Operand::Name(name, None) => match self.symbol(name)? {
                symbol @ (Symbol::Register { .. } | Symbol::Frame { .. }) => symbol.passed(),
                _ => None,
            },
            Operand::Constant(constant) if are_arguments => {
                let bits = if matches!(constant, crate::syntax::Constant::Single(_)) { 32 } else { 64 };
                let rows = self.constant(constant.bits(bits)?, bits).slots();
                Some(Passed::Rows(rows.map(|slot| Target { slot, mask: u32::MAX }).collect()))
            }
            _ => None,
        });
        passed.collect()
    }

    fn stack(&mut self, opcode: &str) -> Option<Control> {
        let bits = self.choose(&[("u32", 32), ("u64", 64)])?;
        Some(match opcode {
            "stacksave" => Control::StackSave(self.output(bits)?),
            "stackrestore" => Control::StackRestore(self.input(bits)?),
            _ => {
                let (address, size) = (self.output(bits)?, self.input(bits)?);
                let alignment = if self.peek().is_some() { u32::try_from(self.immediate()?).ok()? } else { 8 };
                alignment.is_power_of_two().then_some(Control::Allocate { address, size, alignment })?
            }
        })
    }
}
