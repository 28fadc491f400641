//! Operands, and the constant expressions in them (ISA 4.5).

use super::tokens::{Cursor, Token};
use crate::error::Parsed;
use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    /// A literal of the form `0f`, which keeps its exact bits.
    Single(u32),
    Double(f64),
}

impl Constant {
    pub fn integer(self) -> Option<u64> {
        match self {
            Constant::Signed(value) => Some(value as u64),
            Constant::Unsigned(value) => Some(value),
            Constant::Single(_) | Constant::Double(_) => None,
        }
    }

    /// Its bits as an operand of this width.
    pub fn bits(self, width: u32) -> Option<u64> {
        match (self, width) {
            (Constant::Single(bits), 32) => Some(bits.into()),
            (Constant::Double(value), 32) => Some((value as f32).to_bits().into()),
            (Constant::Double(value), 64) => Some(value.to_bits()),
            (_, 1) => Some((self.integer()? != 0).into()),
            _ => Some(self.integer()? & u64::MAX >> 64_u32.saturating_sub(width)),
        }
    }

    fn parse(text: &str) -> Option<Constant> {
        let digits = text.strip_suffix('U').unwrap_or(text);
        let (radix, digits) = match digits.split_at_checked(2) {
            Some(("0f" | "0F", hex)) if hex.len() == 8 => {
                return u32::from_str_radix(hex, 16).ok().map(Constant::Single);
            }
            Some(("0d" | "0D", hex)) if hex.len() == 16 => {
                return u64::from_str_radix(hex, 16).ok().map(|bits| Constant::Double(f64::from_bits(bits)));
            }
            Some(("0x" | "0X", hex)) => (16, hex),
            Some(("0b" | "0B", binary)) => (2, binary),
            _ if digits.contains(['.', 'e', 'E']) => return digits.parse().ok().map(Constant::Double),
            _ => (if digits.starts_with('0') { 8 } else { 10 }, digits),
        };
        let value = u64::from_str_radix(digits, radix).ok()?;
        Some(
            i64::try_from(value)
                .ok()
                .filter(|_| !text.ends_with('U'))
                .map_or(Constant::Unsigned(value), Constant::Signed),
        )
    }

    fn unary(self, sign: &str) -> Option<Constant> {
        Some(match (sign, self) {
            ("+", _) => self,
            ("-", Constant::Signed(value)) => Constant::Signed(value.wrapping_neg()),
            ("-", Constant::Unsigned(value)) => Constant::Unsigned(value.wrapping_neg()),
            ("-", Constant::Single(bits)) => Constant::Single(bits ^ 1 << 31),
            ("-", Constant::Double(value)) => Constant::Double(-value),
            ("!", _) => Constant::Signed((self.integer()? == 0).into()),
            _ => Constant::Unsigned(!self.integer()?),
        })
    }

    fn binary(self, sign: &str, other: Constant) -> Option<Constant> {
        let truth = |holds: bool| Some(Constant::Signed(holds.into()));
        let compare = |order: Option<Ordering>| match sign {
            "<" => truth(order?.is_lt()),
            ">" => truth(order?.is_gt()),
            "<=" => truth(order?.is_le()),
            ">=" => truth(order?.is_ge()),
            "==" => truth(order?.is_eq()),
            "!=" => truth(order?.is_ne()),
            _ => None,
        };
        if let (Constant::Double(a), Constant::Double(b)) = (self, other) {
            return match sign {
                "+" => Some(Constant::Double(a + b)),
                "-" => Some(Constant::Double(a - b)),
                "*" => Some(Constant::Double(a * b)),
                "/" => Some(Constant::Double(a / b)),
                _ => compare(a.partial_cmp(&b)),
            };
        }
        let (a, b) = (self.integer()?, other.integer()?);
        let is_shift = matches!(sign, "<<" | ">>");
        let is_signed = matches!(self, Constant::Signed(_)) && (is_shift || matches!(other, Constant::Signed(_)));
        let value = match sign {
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            "/" if is_signed => (a as i64).checked_div(b as i64)? as u64,
            "/" => a.checked_div(b)?,
            "%" => return Some(Constant::Signed(a.checked_rem(b)? as i64)),
            "<<" => a.unbounded_shl(b as u32),
            ">>" if is_signed => (a as i64).unbounded_shr(b as u32) as u64,
            ">>" => a.unbounded_shr(b as u32),
            "&" => a & b,
            "|" => a | b,
            "^" => a ^ b,
            "&&" => return truth(a != 0 && b != 0),
            "||" => return truth(a != 0 || b != 0),
            _ => return compare(Some(if is_signed { (a as i64).cmp(&(b as i64)) } else { a.cmp(&b) })),
        };
        Some(if is_signed { Constant::Signed(value as i64) } else { Constant::Unsigned(value) })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    /// A register, a variable, a label, a function or `_`, with a component or selector such as `x` or `b0`.
    Name(&'a str, Option<&'a str>),
    Constant(Constant),
    /// `!p`
    Not(Box<Operand<'a>>),
    /// `-a`
    Negated(Box<Operand<'a>>),
    /// `a+4`
    Offset(Box<Operand<'a>>, u64),
    /// `array[4]`
    Element(&'a str, u64),
    /// `p|q`
    Pair(Box<[Operand<'a>; 2]>),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `[a]`
    Bracket(Vec<Operand<'a>>),
    /// `(a, b)`, in a call.
    List(Vec<Operand<'a>>),
    /// `generic(a)`, in an initialiser.
    Generic(Box<Operand<'a>>),
    /// `0xFF00(a)`, in an initialiser: the byte that the mask selects.
    Masked(u64, Box<Operand<'a>>),
}

/// The binary operators, from the loosest to the tightest, as in C.
const OPERATORS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

impl<'a> Cursor<'a> {
    pub fn operand(&mut self) -> Parsed<Operand<'a>> {
        if self.accept("[") {
            let inner = self.nested(|cursor| cursor.list("]", Cursor::operand))?;
            // `.unified` only says that the address means the same on the host.
            if self.peek() == Some(Token::Dotted("unified")) {
                self.advance();
            }
            return Ok(Operand::Bracket(inner));
        }
        if self.accept("{") {
            let vector = Operand::Vector(self.nested(|cursor| cursor.list("}", Cursor::operand))?);
            return if self.accept("|") {
                Ok(Operand::Pair(Box::new([vector, self.expression()?])))
            } else {
                Ok(vector)
            };
        }
        self.expression()
    }

    pub fn integer(&mut self) -> Parsed<u64> {
        match self.primary()? {
            Operand::Constant(constant) if let Some(value) = constant.integer() => Ok(value),
            _ => self.error("expected an integer"),
        }
    }

    pub fn expression(&mut self) -> Parsed<Operand<'a>> {
        let condition = self.binary(0)?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let chosen = self.nested(Cursor::expression)?;
        self.expect(":")?;
        let other = self.nested(Cursor::expression)?;
        match condition {
            Operand::Constant(constant) => Ok(if constant.integer() == Some(0) { other } else { chosen }),
            _ => self.error("the condition of `?` is no constant"),
        }
    }

    fn binary(&mut self, loosest: usize) -> Parsed<Operand<'a>> {
        let mut left = self.primary()?;
        while let Some(Token::Sign(sign)) = self.peek()
            && !matches!(sign, "," | ";" | "]" | "}")
            && let Some(level) = (loosest..OPERATORS.len()).find(|&level| OPERATORS[level].contains(&sign))
        {
            self.advance();
            let combined = match (left, sign, self.binary(level + 1)?) {
                (Operand::Constant(a), _, Operand::Constant(b)) => a.binary(sign, b).map(Operand::Constant),
                (base, "+" | "-", Operand::Constant(offset)) => {
                    offset.unary(sign).and_then(Constant::integer).map(|offset| match base {
                        Operand::Offset(base, first) => Operand::Offset(base, first.wrapping_add(offset)),
                        base => Operand::Offset(Box::new(base), offset),
                    })
                }
                (a @ Operand::Name(..), "|", b @ Operand::Name(..)) => Some(Operand::Pair(Box::new([a, b]))),
                _ => None,
            };
            left = combined.map_or_else(|| self.error(format!("`{sign}` does not apply to these operands")), Ok)?;
        }
        Ok(left)
    }

    fn enclosed(&mut self, end: &str) -> Parsed<Operand<'a>> {
        let inner = self.nested(Cursor::expression)?;
        self.expect(end).map(|()| inner)
    }

    fn primary(&mut self) -> Parsed<Operand<'a>> {
        let token = self.peek().filter(|token| match token {
            Token::Sign(sign) => ["(", "+", "-", "!", "~"].contains(sign),
            _ => matches!(token, Token::Word(_) | Token::Number(_)),
        });
        let Some(token) = token else { return self.expected("an operand") };
        self.advance();
        match token {
            Token::Word("WARP_SZ") => Ok(Operand::Constant(Constant::Signed(32))),
            Token::Word("generic") if self.accept("(") => Ok(Operand::Generic(Box::new(self.enclosed(")")?))),
            Token::Word(name) if self.accept("[") => match self.enclosed("]")? {
                Operand::Constant(index) if let Some(index) = index.integer() => Ok(Operand::Element(name, index)),
                _ => self.error("an array's index is no integer"),
            },
            Token::Word(name) => Ok(Operand::Name(name, self.dotted())),
            Token::Number(text) => match Constant::parse(text) {
                Some(mask) if self.accept("(") => {
                    Ok(Operand::Masked(mask.integer().unwrap_or(0), Box::new(self.enclosed(")")?)))
                }
                Some(constant) => Ok(Operand::Constant(constant)),
                None => self.error(format!("`{text:.40}` is no number of at most 64 bits")),
            },
            Token::Sign("(") => match self.dotted() {
                Some(cast @ ("s64" | "u64")) => {
                    self.expect(")")?;
                    let value = self.nested(Cursor::integer)?;
                    Ok(Operand::Constant(if cast == "s64" {
                        Constant::Signed(value as i64)
                    } else {
                        Constant::Unsigned(value)
                    }))
                }
                Some(_) => self.error("a constant can only be cast to .s64 or .u64"),
                None => self.enclosed(")"),
            },
            Token::Sign(sign) => match (sign, self.nested(Cursor::primary)?) {
                (_, Operand::Constant(value)) if let Some(value) = value.unary(sign) => Ok(Operand::Constant(value)),
                ("!", name @ Operand::Name(..)) => Ok(Operand::Not(Box::new(name))),
                ("-", name @ Operand::Name(..)) => Ok(Operand::Negated(Box::new(name))),
                _ => self.error(format!("`{sign}` does not apply to this operand")),
            },
            _ => unreachable!("other tokens were refused above"),
        }
    }
}
