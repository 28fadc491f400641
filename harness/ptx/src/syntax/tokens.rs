//! The tokens of PTX, and a cursor over them.

use super::MAX_NESTING;
use crate::error::{ParseError, Parsed};
use logos::{Lexer, Logos};

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(extras = u32)]
#[logos(skip r"[ \t\r\x0C]+")]
#[logos(skip(r"\n", callback = |lexer| lexer.extras += 1))]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
#[logos(skip(r"/\*([^*]|\*+[^*/])*\*+/", callback = |lexer| lexer.extras += lexer.slice().matches('\n').count() as u32))]
pub enum Token<'a> {
    #[regex(r"[%$_a-zA-Z][$_a-zA-Z0-9]*")]
    Word(&'a str),
    /// A directive, a qualifier or a component, without its dot.
    #[regex(r"\.[_a-zA-Z0-9]+(::[_a-zA-Z0-9]+(:[0-9]+)?)*", |lexer| &lexer.slice()[1..])]
    Dotted(&'a str),
    #[regex(r"[0-9][a-zA-Z0-9]*")]
    #[regex(r"[0-9]+(\.[0-9]*([eE][-+]?[0-9]+)?|[eE][-+][0-9]+)")]
    Number(&'a str),
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    Text,
    #[regex(r"[-+*/%~^&?=,;:@!|<>(){}\[\]]|<<|>>|<=|>=|==|!=|&&|\|\|", priority = 10)]
    Sign(&'a str),
    /// What no rule matches.
    Stray(&'a str),
}

pub struct Cursor<'a> {
    lexer: Lexer<'a, Token<'a>>,
    ahead: Option<Token<'a>>,
    /// The line and the end of the last token that was taken.
    pub line: u32,
    pub end: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, line: u32) -> Cursor<'a> {
        let mut cursor = Cursor { lexer: Token::lexer_with_extras(text, line), ahead: None, line, end: 0, depth: 0 };
        cursor.advance();
        cursor
    }

    pub fn peek(&self) -> Option<Token<'a>> {
        self.ahead
    }

    /// The start and the line of the next token.
    pub fn position(&self) -> (usize, u32) {
        (self.lexer.span().start, self.lexer.extras)
    }

    pub fn advance(&mut self) -> Option<Token<'a>> {
        (self.line, self.end) = (self.lexer.extras, self.lexer.span().end);
        let next = self.lexer.next().map(|token| token.unwrap_or_else(|()| Token::Stray(self.lexer.slice())));
        std::mem::replace(&mut self.ahead, next)
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(ParseError::malformed(self.line, message))
    }

    /// Fails at the next token, which is not what was `wanted`.
    pub fn expected<T>(&self, wanted: &str) -> Parsed<T> {
        let found: String = self.lexer.slice().chars().take(40).flat_map(char::escape_debug).collect();
        match self.ahead {
            Some(_) => Err(ParseError::malformed(self.lexer.extras, format!("expected {wanted}, and found `{found}`"))),
            None => self.error(format!("expected {wanted}, and the text ends")),
        }
    }

    pub fn accept(&mut self, sign: &str) -> bool {
        self.ahead == Some(Token::Sign(sign)) && self.advance().is_some()
    }

    pub fn expect(&mut self, sign: &str) -> Parsed<()> {
        if self.accept(sign) { Ok(()) } else { self.expected(&format!("`{sign}`")) }
    }

    pub fn dotted(&mut self) -> Option<&'a str> {
        let Some(Token::Dotted(word)) = self.ahead else { return None };
        self.advance();
        Some(word)
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        let Some(Token::Word(word)) = self.ahead else { return self.expected("a name") };
        self.advance();
        Ok(word)
    }

    /// Items with commas between them, up to and with `end`.
    pub fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(end) {
            if !items.is_empty() && !self.accept(",") {
                return self.expected(&format!("`,` or `{end}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Parses something that may hold more of its kind.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return self.error(format!("blocks or expressions nest deeper than {MAX_NESTING}"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub fn skip_past(&mut self, sign: &str) -> Parsed<()> {
        while !self.accept(sign) {
            if self.advance().is_none() {
                return self.expected(&format!("`{sign}`"));
            }
        }
        Ok(())
    }

    /// Skips the operands of a directive that has no semicolon: a first one, and more after commas.
    pub fn skip_operands(&mut self) {
        self.advance();
        while matches!(self.ahead, Some(Token::Number(_) | Token::Text)) || self.ahead == Some(Token::Sign(",")) {
            if self.advance() == Some(Token::Sign(",")) {
                self.advance();
            }
            if self.ahead.is_some_and(|token| matches!(token, Token::Word(_))) && self.lexer.extras == self.line {
                self.advance();
            }
            if self.accept("+") {
                self.advance();
            }
        }
    }
}
