//! Types.

use super::{Read, Reader, tokens::Token};
use crate::{Type, types::FLOAT_NAMES};

/// The types that one type may consist of, with each use of a name counted anew.
const MOST_PARTS: usize = 1 << 14;

fn simple(word: &str) -> Option<Type> {
    let float = FLOAT_NAMES.iter().find(|(name, _)| *name == word).map(|&(_, format)| Type::Float(format));
    float.or(match word {
        "void" => Some(Type::Void),
        "fp128" | "ppc_fp128" | "x86_fp80" | "label" | "metadata" | "token" | "opaque" => {
            Some(Type::Other(word.into()))
        }
        _ => word
            .strip_prefix('i')
            .and_then(|bits| bits.parse().ok())
            .filter(|bits| (1..1 << 23).contains(bits))
            .map(Type::Int),
    })
}

impl Reader<'_, '_, '_> {
    pub(super) fn is_at_type(&self) -> bool {
        match self.peek() {
            Some(Token::Word(word)) => word == "ptr" || word == "target" || simple(word).is_some(),
            other => matches!(other, Some(Token::Local(_) | Token::Sign("<" | "[" | "{"))),
        }
    }

    pub(super) fn ty(&mut self) -> Read<Type> {
        self.type_budget = MOST_PARTS;
        self.part()
    }

    pub(super) fn address_space(&mut self) -> Read<u32> {
        if !self.accept("addrspace") {
            return Ok(0);
        }
        let ((), space) = (self.expect("(")?, self.number()?);
        self.expect(")").map(|()| space)
    }

    fn part(&mut self) -> Read<Type> {
        let Some(budget) = self.type_budget.checked_sub(1) else { return self.expected("a smaller type") };
        self.type_budget = budget;
        self.deepen()?;
        let mut ty = self.plain_type()?;
        self.depth -= 1;
        // Pointers once named what they point to, and LLVM still reads that.
        loop {
            let start = self.at;
            if self.peek() == Some(Token::Sign("(")) {
                self.skip_group();
            }
            match self.address_space() {
                Ok(space) if self.accept("*") => ty = Type::Pointer(space),
                _ => {
                    self.at = start;
                    return Ok(ty);
                }
            }
        }
    }

    fn plain_type(&mut self) -> Read<Type> {
        if let Some(ty) = self.take(simple) {
            return Ok(ty);
        }
        let start = self.at;
        Ok(match self.advance() {
            Some(Token::Word("ptr")) => Type::Pointer(self.address_space()?),
            Some(Token::Word("target")) => {
                self.skip_group();
                Type::Other(self.since(start).into())
            }
            Some(Token::Sign("{")) => Type::structure(self.list("}", Reader::part)?),
            Some(Token::Sign("<")) if self.accept("{") => {
                let fields = self.list("}", Reader::part)?.into();
                self.expect(">").map(|()| Type::Struct { fields, is_packed: true })?
            }
            Some(Token::Sign("<")) => {
                let (count, (), element) = (self.number()?, self.expect("x")?, self.part()?);
                self.expect(">").map(|()| Type::Vector(count, element.into()))?
            }
            Some(Token::Sign("[")) => {
                let (count, (), element) = (self.number()?, self.expect("x")?, self.part()?);
                self.expect("]").map(|()| Type::Array(count, element.into()))?
            }
            // A pointer to a named type needs nothing of it, and that is how a type contains itself.
            Some(Token::Local(_)) if matches!(self.peek(), Some(Token::Sign("*") | Token::Word("addrspace"))) => {
                Type::Void
            }
            Some(Token::Local(name)) if let Some(&definition) = self.definitions.types.get(name) => {
                let mut named = self.on(definition);
                let ty = named.part()?;
                self.type_budget = named.type_budget;
                if matches!(ty, Type::Other(_)) { Type::Other(format!("%{name}").into()) } else { ty }
            }
            _ => {
                self.at = start;
                return self.expected("a type");
            }
        })
    }
}
