//! Operands and constants.

use super::{
    Read, Reader,
    tokens::{Token, unescape},
};
use crate::{Assembly, Cast, IntegerOp, Operand, Type, Value, core::float::narrow};
use nvconform_isa::Named;
use nvconform_numerics::float::Format;

fn integer(word: &str) -> Option<u128> {
    match word {
        "true" => Some(1),
        "false" => Some(0),
        _ if let Some(digits) = word.strip_prefix("u0x").or(word.strip_prefix("s0x")) => {
            u128::from_str_radix(digits, 16).ok()
        }
        _ => word.parse().ok().or(word.parse::<i128>().ok().map(|value| value as u128)),
    }
}

/// A float is written as a double that it equals, as its own bits, or from LLVM 23 on by the name of a special value.
fn float(word: &str, format: Format) -> Option<u64> {
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    if let Some(digits) = ["0xH", "0xR", "f0x"].iter().find_map(|prefix| word.strip_prefix(prefix)) {
        return hex(digits);
    }
    let sign = if word.starts_with('-') { format.sign_bit() } else { 0 };
    let double = match word.strip_prefix("0x") {
        Some(digits) => f64::from_bits(hex(digits)?),
        None if word.ends_with("qnan") => return Some(sign | format.infinity() | format.quiet_bit()),
        None => word.parse().ok()?,
    };
    if !double.is_nan() {
        return Some(narrow(format, double));
    }
    let (bits, sign) = (double.to_bits(), if double.is_sign_negative() { format.sign_bit() } else { 0 });
    Some(sign | format.infinity() | bits << 12 >> (64 - format.fraction_bits()))
}

fn is_expression(word: &str) -> bool {
    word == "getelementptr" || Cast::from_name(word).is_some() || IntegerOp::from_name(word).is_some()
}

impl Reader<'_, '_, '_> {
    pub(super) fn is_at_value(&self) -> bool {
        let words = [
            "true",
            "false",
            "null",
            "none",
            "undef",
            "poison",
            "zeroinitializer",
            "splat",
            "c",
            "asm",
            "blockaddress",
            "dso_local_equivalent",
            "no_cfi",
        ];
        match self.peek() {
            Some(Token::Word(word)) => {
                let is_number =
                    word.starts_with(|c: char| c.is_ascii_digit() || "+-".contains(c)) || word.get(1..3) == Some("0x");
                is_number || words.contains(&word) || is_expression(word)
            }
            other => !matches!(other, Some(Token::Text(_))),
        }
    }

    pub(super) fn operand(&mut self) -> Read<Operand> {
        let ty = self.ty()?;
        self.operand_of(ty)
    }

    pub(super) fn operand_of(&mut self, ty: Type) -> Read<Operand> {
        Ok(Operand { value: self.value(&ty)?, ty })
    }

    pub(super) fn value(&mut self, ty: &Type) -> Read<Value> {
        let start = self.at;
        if matches!(ty, Type::Other(name) if **name == *"metadata") {
            while !matches!(self.peek(), None | Some(Token::Sign("," | ")"))) {
                self.skip_group();
            }
            return Ok(Value::Other(self.since(start).into()));
        }
        if self.word().is_some_and(is_expression) {
            return self.expression().map(|expression| Value::Expression(expression.into()));
        }
        Ok(match (self.advance(), ty) {
            (Some(Token::Local(name)), _) => Value::Local(name.into()),
            (Some(Token::Global(name)), _) => Value::Global(name.into()),
            (Some(Token::Word("null" | "zeroinitializer")), _) => Value::Zero,
            (Some(Token::Word("undef")), _) => Value::Undef,
            (Some(Token::Word("poison")), _) => Value::Poison,
            (Some(Token::Word("c")), _) => Value::Bytes(self.text()?),
            (Some(Token::Word("splat")), _) => {
                let ((), element) = (self.expect("(")?, self.operand()?);
                self.expect(")").map(|()| Value::Splat(element.into()))?
            }
            (Some(Token::Word("asm")), _) => {
                let attributes = self.attributes_until(|own| own.word().is_none())?;
                let (text, (), constraints) = (self.text()?, self.expect(",")?, self.text()?);
                Value::Assembly(Assembly { attributes, text, constraints }.into())
            }
            (Some(Token::Word(word)), &Type::Int(bits @ ..=128)) if let Some(value) = integer(word) => {
                Value::Bits(value & u128::MAX >> (128 - bits))
            }
            (Some(Token::Word(word @ ("+nan" | "-nan" | "+snan" | "-snan"))), &Type::Float(format))
                if self.accept("(") =>
            {
                let payload = self.take(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).unwrap_or(0);
                let (sign, quiet) = (
                    u64::from(word.starts_with('-')) * format.sign_bit(),
                    u64::from(!word.contains('s')) * format.quiet_bit(),
                );
                self.expect(")").map(|()| Value::Bits((sign | format.infinity() | quiet | payload).into()))?
            }
            (Some(Token::Word(word)), &Type::Float(format)) if let Some(bits) = float(word, format) => {
                Value::Bits(bits.into())
            }
            (Some(Token::Word(_)), _) => {
                if matches!(self.peek(), Some(Token::Sign("(") | Token::Global(_))) {
                    self.skip_group();
                }
                Value::Other(self.since(start).into())
            }
            (Some(Token::Sign("<")), Type::Struct { .. }) if self.accept("{") => {
                let members = self.list("}", Reader::operand)?;
                self.expect(">").map(|()| Value::Members(members))?
            }
            (Some(Token::Sign("<")), _) => Value::Members(self.list(">", Reader::operand)?),
            (Some(Token::Sign("[")), _) => Value::Members(self.list("]", Reader::operand)?),
            (Some(Token::Sign("{")), _) => Value::Members(self.list("}", Reader::operand)?),
            _ => {
                self.at = start;
                return self.expected("a value");
            }
        })
    }

    pub(super) fn text(&mut self) -> Read<Vec<u8>> {
        let Some(Token::Text(text)) = self.peek() else { return self.expected("a quoted text") };
        self.at += 1;
        Ok(unescape(text))
    }
}
