//! Declarations of registers, variables and parameters (ISA chapter 5).

use super::{
    Item, Operand,
    tokens::{Cursor, Token},
};
use crate::error::{ParseError, Parsed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateSpace {
    Register,
    Parameter,
    Local,
    Shared,
    Global,
    Constant,
}

impl StateSpace {
    pub fn from_word(word: &str) -> Option<StateSpace> {
        Some(match word {
            "reg" => StateSpace::Register,
            "param" => StateSpace::Parameter,
            "local" => StateSpace::Local,
            "shared" => StateSpace::Shared,
            "global" => StateSpace::Global,
            "const" => StateSpace::Constant,
            _ => return None,
        })
    }
}

/// A fundamental type, as far as storage is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    /// 1 for a predicate.
    pub bits: u32,
    pub is_signed: bool,
    pub is_float: bool,
}

impl Type {
    pub fn from_word(word: &str) -> Option<Type> {
        let bits = match word {
            "pred" => 1,
            "b8" | "u8" | "s8" => 8,
            "b16" | "u16" | "s16" | "f16" | "bf16" => 16,
            "b32" | "u32" | "s32" | "f32" | "f16x2" | "bf16x2" => 32,
            "b64" | "u64" | "s64" | "f64" => 64,
            "b128" => 128,
            _ => return None,
        };
        Some(Type { bits, is_signed: word.starts_with('s'), is_float: word.contains('f') })
    }

    pub fn bytes(self) -> u32 {
        self.bits.div_ceil(8)
    }
}

#[derive(Clone, Debug)]
pub enum Initialiser<'a> {
    Value(Operand<'a>),
    List(Vec<Initialiser<'a>>),
}

#[derive(Clone, Debug)]
pub struct Declaration<'a> {
    pub name: &'a str,
    pub line: u32,
    pub space: StateSpace,
    pub is_external: bool,
    pub ty: Type,
    /// The components of a vector, or 1.
    pub vector: u32,
    pub alignment: u32,
    /// `%r<5>` declares five names.
    pub count: Option<u64>,
    /// An array's sizes, outermost first. The first may be open.
    pub dimensions: Vec<Option<u64>>,
    pub initialiser: Option<Initialiser<'a>>,
}

impl Declaration<'_> {
    pub fn element_bytes(&self) -> u64 {
        u64::from(self.ty.bytes() * self.vector)
    }

    /// Its bytes, or `None` for an open array that no initialiser sizes.
    pub fn size(&self) -> Option<u64> {
        let listed = match &self.initialiser {
            Some(Initialiser::List(list)) => Some(list.len() as u64),
            _ => None,
        };
        let mut sizes = self.dimensions.iter().map(|size| size.or(listed));
        sizes.try_fold(self.element_bytes(), |bytes, size| Some(bytes.saturating_mul(size?)))
    }
}

impl<'a> Item<'a> {
    /// The variables of an item of that kind.
    pub(crate) fn declarations(&self) -> Parsed<Vec<Declaration<'a>>> {
        let mut cursor = self.cursor();
        let first = cursor.dotted();
        cursor.declarations(first)
    }
}

impl<'a> Cursor<'a> {
    /// A whole declaration, of which the `first` directive has been taken.
    pub fn declarations(&mut self, first: Option<&'a str>) -> Parsed<Vec<Declaration<'a>>> {
        let shared = self.specifiers(first)?;
        self.list(";", |cursor| cursor.declarator(shared.clone()))
    }

    pub fn parameter(&mut self) -> Parsed<Declaration<'a>> {
        let first = self.dotted();
        let specifiers = self.specifiers(first)?;
        self.declarator(specifiers)
    }

    fn specifiers(&mut self, mut word: Option<&'a str>) -> Parsed<Declaration<'a>> {
        let (mut space, mut ty, mut vector, mut alignment) = (None, None, 1, 1);
        let (mut is_external, mut is_pointer) = (false, false);
        while let Some(own) = word {
            match own {
                "visible" | "weak" | "common" => {}
                "extern" => is_external = true,
                "v2" => vector = 2,
                "v4" => vector = 4,
                "attribute" => {
                    self.skip_past(")")?;
                    self.accept(")");
                }
                // What follows `.ptr` describes the memory pointed to, and not the parameter.
                "ptr" => is_pointer = true,
                "align" => match self.integer()? {
                    _ if is_pointer => {}
                    bytes if bytes.is_power_of_two() && bytes <= 1 << 23 => alignment = bytes as u32,
                    bytes => return self.error(format!("an alignment of {bytes} is no power of two up to 2^23")),
                },
                _ if let Some(found) = StateSpace::from_word(own) => space = space.or(Some(found)),
                _ if let Some(found) = Type::from_word(own) => ty = Some(found),
                _ => return Err(ParseError::unsupported(self.line, format!("unknown `.{own}` in a declaration"))),
            }
            word = self.dotted();
        }
        let (Some(space), Some(ty)) = (space, ty) else { return self.expected("a state space and a type") };
        let (line, alignment) = (self.line, alignment.max(ty.bytes() * vector));
        let (name, count, dimensions, initialiser) = Default::default();
        Ok(Declaration { name, line, space, is_external, ty, vector, alignment, count, dimensions, initialiser })
    }

    fn declarator(&mut self, mut declaration: Declaration<'a>) -> Parsed<Declaration<'a>> {
        declaration.name = self.name()?;
        if self.accept("<") {
            declaration.count = Some(self.integer()?);
            self.expect(">")?;
        }
        while self.accept("[") {
            let is_open = declaration.dimensions.is_empty() && self.peek() == Some(Token::Sign("]"));
            let size = match is_open {
                true => None,
                false => match self.expression()? {
                    Operand::Constant(size) if let Some(size) = size.integer() => Some(size),
                    _ => return self.error("an array's size is no integer"),
                },
            };
            declaration.dimensions.push(size);
            self.expect("]")?;
        }
        if self.accept("=") {
            declaration.initialiser = Some(self.initialiser()?);
        }
        Ok(declaration)
    }

    fn initialiser(&mut self) -> Parsed<Initialiser<'a>> {
        if self.accept("{") {
            return self.nested(|cursor| cursor.list("}", Cursor::initialiser)).map(Initialiser::List);
        }
        self.expression().map(Initialiser::Value)
    }
}
