//! Instructions, and the constant expressions that are written like them.

use super::{Read, Reader, tokens::Token};
use crate::{Access, Atomicity, Call, Flag, Flags, Instruction, Name, Op, Operand, Type, Value};
use nvconform_isa::Named;

/// An instruction without its flags: the operation, the type of its result, and its operands.
type Parts = (Op, Type, Vec<Operand>);

impl Reader<'_, '_, '_> {
    fn named<T: Named>(&mut self) -> Read<T> {
        self.take(T::from_name).map_or_else(|| self.expected("a known keyword"), Ok)
    }

    fn flags(&mut self) -> Flags {
        let one = |word: &str| if word == "fast" { Some(Flags::FAST) } else { Flag::from_name(word).map(Flags::from) };
        std::iter::from_fn(|| self.take(one)).fold(Flags::default(), Flags::with)
    }

    /// Takes a comma if an operand or an index follows it, and no option or metadata.
    fn continues(&mut self) -> bool {
        let is_option = matches!(self.ahead(1), Some(Token::Metadata(_) | Token::Word("align" | "addrspace")));
        !is_option && self.accept(",")
    }

    fn operands(&mut self) -> Read<Vec<Operand>> {
        let mut operands = vec![self.operand()?];
        while self.continues() {
            operands.push(self.operand()?);
        }
        Ok(operands)
    }

    fn exactly(&mut self, count: usize) -> Read<Vec<Operand>> {
        let operands = self.operands()?;
        if operands.len() == count { Ok(operands) } else { self.expected(&format!("{count} operands before this")) }
    }

    /// Two operands, of which only a constant expression repeats the type.
    fn pair(&mut self, repeats_type: bool) -> Read<Vec<Operand>> {
        let (first, ()) = (self.operand()?, self.expect(",")?);
        let second = if repeats_type { self.operand()? } else { self.operand_of(first.ty.clone())? };
        Ok(vec![first, second])
    }

    fn label(&mut self) -> Read<Name> {
        self.accept("label");
        self.local().map_or_else(|| self.expected("a label"), |name| Ok(name.into()))
    }

    pub(super) fn expression(&mut self) -> Read<Instruction> {
        let (line, opcode, flags) = (self.line(), self.take(Some).unwrap_or_default(), self.flags());
        if self.accept("inrange") {
            self.skip_group();
        }
        self.expect("(").and_then(|()| self.deepen())?;
        let (op, ty, operands) = self.computation(opcode, true)?;
        self.depth -= 1;
        self.expect(")").map(|()| Instruction {
            result: None,
            ty,
            op,
            flags,
            operands,
            labels: Vec::new(),
            metadata: Vec::new(),
            line,
        })
    }

    pub(super) fn instruction(&mut self) -> Read<Instruction> {
        let (line, kind) =
            (self.line(), self.take(|word| ["tail", "musttail", "notail"].contains(&word).then(|| word.into())));
        let Some(opcode) = self.take(Some) else { return self.expected("an instruction") };
        self.accept("atomic");
        let (flags, mut labels, mut metadata) = (self.flags(), Vec::new(), Vec::new());
        let (op, ty, operands) = match opcode {
            "call" => self.call(kind)?,
            "br" | "switch" | "phi" | "ret" | "unreachable" => self.control(opcode, &mut labels)?,
            "alloca" | "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" | "va_arg" => self.memory(opcode)?,
            _ => self.computation(opcode, false)?,
        };
        while let (Some(Token::Sign(",")), Some(Token::Metadata(name))) = (self.peek(), self.ahead(1)) {
            self.at += 2;
            let start = self.at;
            self.advance();
            if matches!(self.peek(), Some(Token::Sign("{" | "("))) {
                self.skip_group();
            }
            metadata.push((name[1..].into(), self.since(start).into()));
        }
        Ok(Instruction { result: None, ty, op, flags, operands, labels, metadata, line })
    }

    fn computation(&mut self, opcode: &str, is_constant: bool) -> Read<Parts> {
        let like = |op, index: usize, operands: Vec<Operand>| (op, operands[index].ty.clone(), operands);
        let comparison = |op, operands: Vec<Operand>| (op, operands[0].ty.with_element(Type::BOOL), operands);
        Ok(match opcode {
            _ if let Some(op) = Named::from_name(opcode) => like(Op::Integer(op), 0, self.pair(is_constant)?),
            _ if let Some(op) = Named::from_name(opcode) => like(Op::Float(op), 0, self.pair(false)?),
            _ if let Some(cast) = Named::from_name(opcode) => {
                let (operand, ()) = (self.operand()?, self.expect("to")?);
                (Op::Cast(cast), self.ty()?, vec![operand])
            }
            "fneg" => like(Op::Negate, 0, self.exactly(1)?),
            "freeze" => like(Op::Freeze, 0, self.exactly(1)?),
            "select" => like(Op::Select, 1, self.exactly(3)?),
            "insertelement" => like(Op::InsertElement, 0, self.exactly(3)?),
            "icmp" => comparison(Op::CompareIntegers(self.named()?), self.pair(false)?),
            "fcmp" => comparison(Op::CompareFloats(self.named()?), self.pair(false)?),
            "extractelement" => {
                let operands = self.exactly(2)?;
                (Op::ExtractElement, operands[0].ty.element().clone(), operands)
            }
            "shufflevector" => {
                let operands = self.exactly(3)?;
                (Op::Shuffle, operands[2].ty.with_element(operands[0].ty.element().clone()), operands)
            }
            "getelementptr" => {
                let (indexed, (), operands) = (self.ty()?, self.expect(",")?, self.operands()?);
                let shape = operands.iter().find(|own| own.ty.members().is_some()).unwrap_or(&operands[0]);
                (Op::Address(indexed), shape.ty.with_element(operands[0].ty.element().clone()), operands)
            }
            "extractvalue" | "insertvalue" => {
                let operands = if opcode == "insertvalue" { self.pair(true)? } else { vec![self.operand()?] };
                let (mut indices, mut ty) = (Vec::new(), &operands[0].ty);
                while self.continues() {
                    let index = self.number()?;
                    let Some(member) = ty.member(index).filter(|_| Some(index) < ty.members()) else {
                        return self.expected("an index of a member before this");
                    };
                    indices.push(index);
                    ty = member;
                }
                if opcode == "insertvalue" {
                    like(Op::InsertValue(indices), 0, operands)
                } else {
                    (Op::ExtractValue(indices), ty.clone(), operands)
                }
            }
            _ => {
                self.at -= 1;
                return self.expected("an instruction that the reader knows");
            }
        })
    }

    fn alignment(&mut self) -> Read<Option<u64>> {
        if (self.peek(), self.ahead(1)) != (Some(Token::Sign(",")), Some(Token::Word("align"))) {
            return Ok(None);
        }
        self.at += 2;
        self.number().map(|alignment: u64| Some(alignment.max(1)))
    }

    fn atomicity(&mut self) -> Read<Option<Atomicity>> {
        let scope = if self.word() == Some("syncscope") { self.attribute()?.argument } else { "".into() };
        Ok(self.take(Named::from_name).map(|ordering| Atomicity { ordering, scope }))
    }

    fn access(&mut self) -> Read<Access> {
        Ok(Access { atomicity: self.atomicity()?, alignment: self.alignment()? })
    }

    fn memory(&mut self, opcode: &str) -> Read<Parts> {
        Ok(match opcode {
            "alloca" => {
                let (ty, count) = (self.ty()?, if self.continues() { vec![self.operand()?] } else { Vec::new() });
                let alignment = self.alignment()?;
                self.at += usize::from(self.ahead(1) == Some(Token::Word("addrspace")));
                (Op::Alloca { ty, alignment }, Type::Pointer(self.address_space()?), count)
            }
            "load" => {
                let (ty, (), operands) = (self.ty()?, self.expect(",")?, self.exactly(1)?);
                (Op::Load(self.access()?), ty, operands)
            }
            "store" => {
                let operands = self.exactly(2)?;
                (Op::Store(self.access()?), Type::Void, operands)
            }
            "atomicrmw" => {
                let (modification, operands) = (self.named()?, self.exactly(2)?);
                (Op::Modify(modification, self.access()?), operands[1].ty.clone(), operands)
            }
            "cmpxchg" => {
                let (operands, atomicity, failure) = (self.exactly(3)?, self.atomicity()?, self.named()?);
                let ty = Type::structure([operands[1].ty.clone(), Type::BOOL]);
                (Op::CompareExchange(Access { atomicity, alignment: self.alignment()? }, failure), ty, operands)
            }
            "fence" => {
                (Op::Fence(self.atomicity()?.map_or_else(|| self.expected("an ordering"), Ok)?), Type::Void, Vec::new())
            }
            _ => {
                let (list, ()) = (self.operand()?, self.expect(",")?);
                (Op::NextArgument, self.ty()?, vec![list])
            }
        })
    }

    fn control(&mut self, opcode: &str, labels: &mut Vec<Name>) -> Read<Parts> {
        let mut operands = Vec::new();
        let op = match opcode {
            "unreachable" => Op::Unreachable,
            "ret" if self.accept("void") => Op::Return,
            "ret" => return Ok((Op::Return, Type::Void, vec![self.operand()?])),
            "phi" => {
                let ty = self.ty()?;
                while (operands.is_empty() || self.continues()) && self.accept("[") {
                    operands.push(self.operand_of(ty.clone())?);
                    labels.push(self.expect(",").and_then(|()| self.label())?);
                    self.expect("]")?;
                }
                return Ok((Op::Phi, ty, operands));
            }
            "br" if self.word() == Some("label") => {
                labels.push(self.label()?);
                Op::Branch
            }
            "br" => {
                operands.push(self.operand()?);
                for _ in 0..2 {
                    labels.push(self.expect(",").and_then(|()| self.label())?);
                }
                Op::Branch
            }
            _ => {
                while operands.is_empty() || !self.accept("]") {
                    operands.push(self.operand()?);
                    labels.push(self.expect(",").and_then(|()| self.label())?);
                    self.accept("[");
                }
                Op::Switch
            }
        };
        Ok((op, Type::Void, operands))
    }

    fn call(&mut self, kind: Option<Name>) -> Read<Parts> {
        let (prefix, ty) = (self.attributes_until(Reader::is_at_type)?, self.ty()?);
        let mut call = Call { kind, prefix, ..Call::default() };
        if self.accept("(") {
            let parameters =
                self.list(")", |reader| if reader.accept("...") { Ok(None) } else { reader.ty().map(Some) })?;
            call.fixed = parameters.contains(&None).then(|| parameters.into_iter().flatten().collect());
        }
        let (callee, ()) = (self.operand_of(Type::Pointer(0))?, self.expect("(")?);
        let mut operands = self.list(")", |reader| {
            let ty = reader.ty()?;
            let is_metadata = matches!(ty, Type::Other(_));
            call.arguments.push(reader.attributes_until(|own| own.is_at_value() || is_metadata && own.is_at_type())?);
            reader.operand_of(ty)
        })?;
        let is_end = |own: &Self| {
            own.starts_line()
                || matches!(own.peek(), Some(Token::Sign("," | "}") | Token::Local(_)))
                || own.word().is_some_and(|word| ["ret", "br", "call", "store", "unreachable"].contains(&word))
        };
        call.suffix = self.attributes_until(is_end)?;
        if let Value::Other(_) = callee.value {
            return self.expected("a callee before this");
        }
        operands.push(callee);
        Ok((Op::Call(call.into()), ty, operands))
    }
}
