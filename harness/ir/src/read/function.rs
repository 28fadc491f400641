//! Functions and their blocks.

use super::{Read, Reader, tokens::Token};
use crate::{Block, Function, Name, Parameter, Type};

/// Gives out the numbers that stand for the names which a text leaves out.
#[derive(Default)]
struct Numbering(u64);

impl Numbering {
    fn name(&mut self, given: Option<&str>) -> Name {
        let name = given.map_or_else(|| self.0.to_string(), String::from);
        self.0 = name.parse::<u64>().map_or(self.0, |number| number.saturating_add(1));
        name.into()
    }
}

impl<'a> Reader<'_, '_, 'a> {
    pub(super) fn function(&mut self) -> Read<Function> {
        let is_defined = self.advance() == Some(Token::Word("define"));
        let (prefix, result) = (self.attributes_until(Reader::is_at_type)?, self.ty()?);
        let Some(Token::Global(name)) = self.advance() else { return self.expected("the function's name") };
        self.expect("(")?;
        let (mut numbering, mut is_variadic) = (Numbering::default(), false);
        let parameters = self.list(")", |reader| {
            is_variadic = reader.accept("...");
            if is_variadic {
                return Ok(None);
            }
            let ty = reader.ty()?;
            let attributes =
                reader.attributes_until(|own| matches!(own.peek(), Some(Token::Local(_) | Token::Sign("," | ")"))))?;
            Ok(Some(Parameter { ty, attributes, name: numbering.name(reader.local()) }))
        })?;
        let suffix = self.attributes_until(|own| is_defined && own.peek() == Some(Token::Sign("{")))?;
        let blocks = if is_defined { self.blocks(&mut numbering)? } else { Vec::new() };
        let parameters = parameters.into_iter().flatten().collect();
        Ok(Function { name: name.into(), prefix, result, parameters, is_variadic, suffix, blocks })
    }

    pub(super) fn local(&mut self) -> Option<&'a str> {
        let Token::Local(name) = self.peek()? else { return None };
        self.at += 1;
        Some(name)
    }

    fn label_definition(&mut self) -> Option<&'a str> {
        let is_label =
            matches!(self.peek(), Some(Token::Word(_) | Token::Text(_))) && self.ahead(1) == Some(Token::Sign(":"));
        is_label.then(|| {
            self.at += 2;
            self.since(self.at - 2).trim_end_matches([':', ' '])
        })
    }

    fn blocks(&mut self, numbering: &mut Numbering) -> Read<Vec<Block>> {
        self.expect("{")?;
        let mut blocks = Vec::new();
        while !self.accept("}") {
            let mut block = Block { label: numbering.name(self.label_definition()), instructions: Vec::new() };
            while !block.instructions.last().is_some_and(crate::Instruction::is_terminator) {
                // Debug records, and the calls that came before them, change no result.
                if matches!(self.peek(), Some(Token::Group(_))) {
                    self.at += 1;
                    self.skip_group();
                    continue;
                }
                let name = self.local();
                name.into_iter().try_for_each(|_| self.expect("="))?;
                let mut instruction = self.instruction()?;
                instruction.result = (instruction.ty != Type::Void).then(|| numbering.name(name));
                if !instruction.callee().is_some_and(|callee| callee.starts_with("llvm.dbg.")) {
                    block.instructions.push(instruction);
                }
            }
            blocks.push(block);
            // The order of a value's uses changes no result.
            while self.accept("uselistorder") {
                self.operand().and_then(|_| self.expect(","))?;
                self.skip_group();
            }
        }
        Ok(blocks)
    }
}
