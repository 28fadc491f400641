//! The tokens of LLVM IR, and a cursor over them.

use super::{MAX_NESTING, Read, ReadError};
use logos::Logos;
use std::ops::Range;

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(extras = u32)]
#[logos(skip r"[ \t\r\x0C]+")]
#[logos(skip(r"\n", callback = |lexer| lexer.extras += 1))]
#[logos(skip(r";[^\n]*", allow_greedy = true))]
#[logos(skip(r"/\*([^*]|\*+[^*/])*\*+/", callback = |lexer| lexer.extras += lexer.slice().matches('\n').count() as u32))]
pub enum Token<'a> {
    /// A keyword, a type or a number.
    #[regex(r"[-+$._a-zA-Z0-9]+")]
    Word(&'a str),
    #[regex(r#"%([-$._a-zA-Z0-9]+|"[^"]*")"#, |lexer| &lexer.slice()[1..])]
    Local(&'a str),
    #[regex(r#"@([-$._a-zA-Z0-9]+|"[^"]*")"#, |lexer| &lexer.slice()[1..])]
    Global(&'a str),
    /// With its sigil.
    #[regex(r"![-$._a-zA-Z0-9\\]*")]
    Metadata(&'a str),
    /// An attribute group or a debug record, with its sigil.
    #[regex(r"#[_a-zA-Z0-9]+")]
    Group(&'a str),
    /// Without its quotes.
    #[regex(r#""[^"]*""#, |lexer| { lexer.extras += lexer.slice().matches('\n').count() as u32; &lexer.slice()[1..lexer.slice().len() - 1] })]
    Text(&'a str),
    #[regex(r"[=,:*|^<>(){}\[\]]")]
    Sign(&'a str),
    Stray,
}

#[derive(Clone)]
pub struct Lexeme<'a> {
    pub token: Token<'a>,
    pub span: Range<usize>,
    pub line: u32,
}

impl Token<'_> {
    /// How it changes the depth of brackets.
    pub fn nesting(self) -> i32 {
        match self {
            Token::Sign("(" | "[" | "{" | "<") => 1,
            Token::Sign(")" | "]" | "}" | ">") => -1,
            _ => 0,
        }
    }
}

pub fn lex(text: &str) -> Vec<Lexeme<'_>> {
    let mut lexer = Token::lexer_with_extras(text, 1);
    std::iter::from_fn(|| {
        Some(Lexeme { token: lexer.next()?.unwrap_or(Token::Stray), span: lexer.span(), line: lexer.extras })
    })
    .collect()
}

/// The bytes of a quoted text.
pub fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, tail @ ..] = rest {
        let escaped = tail.get(..2).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
        let (byte, skipped) = match (first, escaped, tail.first()) {
            (b'\\', Some(byte), _) => (byte, 2),
            (b'\\', None, Some(b'\\')) => (b'\\', 1),
            _ => (*first, 0),
        };
        bytes.push(byte);
        rest = &tail[skipped..];
    }
    bytes
}

pub struct Cursor<'t, 'a> {
    pub source: &'a str,
    pub lexemes: &'t [Lexeme<'a>],
    pub at: usize,
    pub depth: usize,
}

impl<'a> Cursor<'_, 'a> {
    pub fn ahead(&self, distance: usize) -> Option<Token<'a>> {
        self.lexemes.get(self.at + distance).map(|lexeme| lexeme.token)
    }

    pub fn peek(&self) -> Option<Token<'a>> {
        self.ahead(0)
    }

    pub fn word(&self) -> Option<&'a str> {
        if let Token::Word(word) = self.peek()? { Some(word) } else { None }
    }

    pub fn advance(&mut self) -> Option<Token<'a>> {
        self.peek().inspect(|_| self.at += 1)
    }

    /// The line of the next token, or else of the last.
    pub fn line(&self) -> u32 {
        self.lexemes.get(self.at).or(self.lexemes.last()).map_or(1, |lexeme| lexeme.line)
    }

    pub fn starts_line(&self) -> bool {
        self.at == 0 || self.lexemes[self.at - 1].line < self.line()
    }

    /// The text of the tokens from one on that have been taken.
    pub fn since(&self, start: usize) -> &'a str {
        let taken = &self.lexemes[start..self.at];
        taken.first().zip(taken.last()).map_or("", |(first, last)| &self.source[first.span.start..last.span.end])
    }

    pub fn expected<T>(&self, wanted: &str) -> Read<T> {
        let found = self.lexemes.get(self.at).map_or("the end", |lexeme| &self.source[lexeme.span.clone()]);
        let found: String = found.chars().take(40).collect();
        Err(ReadError { line: self.line(), message: format!("expected {wanted}, and found `{found}`") })
    }

    /// Takes a word or a sign if it comes next.
    pub fn accept(&mut self, text: &str) -> bool {
        let is_next = matches!(self.peek(), Some(Token::Word(own) | Token::Sign(own)) if own == text);
        self.at += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Read<()> {
        if self.accept(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    /// Takes the next word if `read` understands it.
    pub fn take<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        self.word().and_then(read).inspect(|_| self.at += 1)
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Read<T> {
        self.take(|word| word.parse().ok()).map_or_else(|| self.expected("a number"), Ok)
    }

    /// Takes one token, or if that opens a bracket all up to its end.
    pub fn skip_group(&mut self) {
        let mut depth = 0;
        while let Some(token) = self.advance() {
            depth += token.nesting();
            if depth <= 0 {
                break;
            }
        }
    }

    pub fn deepen(&mut self) -> Read<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            self.expected(&format!("at most {MAX_NESTING} levels of nesting"))
        } else {
            Ok(())
        }
    }
}
