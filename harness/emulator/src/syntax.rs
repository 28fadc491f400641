//! PTX text to statements, with names resolved and opcodes left as text.

use logos::Logos;
use rustc_hash::FxHashMap;

pub const MAX_PTX_BYTES: usize = 4 << 20;
const MAX_NESTING: usize = 32;

/// Text that is malformed, or that uses something the emulator does not know.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    pub line: u32,
    pub message: String,
}

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"[ \t\r]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
enum Token<'a> {
    #[regex(r"[%$_.a-zA-Z][$_.a-zA-Z0-9]*(::[_.a-zA-Z0-9]+)*")]
    Word(&'a str),
    #[regex(r"[0-9][.a-zA-Z0-9]*")]
    Number(&'a str),
    #[regex(r#""[^"\n]*""#)]
    Text,
    #[regex(r"[-+,;:@!|<>(){}\[\]\n]", |lexer| lexer.slice().as_bytes()[0])]
    Sign(u8),
}

/// A declared register. Registers of one name in different scopes have different numbers.
#[derive(Clone, Copy, Debug)]
pub struct Register {
    pub number: u32,
    /// 1 for a predicate.
    pub bits: u32,
}

#[derive(Clone, Debug)]
pub enum Operand<'a> {
    Register(Register),
    Immediate(u64),
    /// The dynamic shared array.
    Arena,
    Parameter,
    /// A label, a special register or `_`.
    Name(&'a str),
    /// `!p`
    Not(Box<Operand<'a>>),
    Offset(Box<Operand<'a>>, u64),
    Vector(Vec<Operand<'a>>),
    Bracket(Vec<Operand<'a>>),
}

#[derive(Debug)]
pub struct Statement<'a> {
    pub line: u32,
    /// The predicate, and whether it is negated.
    pub guard: Option<(Operand<'a>, bool)>,
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
    pub scope: usize,
}

#[derive(Debug, Default)]
struct Scope<'a> {
    parent: Option<usize>,
    /// By name, the width and, for `%r<5>`, the count.
    declared: FxHashMap<&'a str, (u32, Option<u64>)>,
    used: FxHashMap<&'a str, Register>,
    labels: FxHashMap<&'a str, usize>,
}

/// The body of a module's only kernel.
#[derive(Debug, Default)]
pub struct Entry<'a> {
    pub statements: Vec<Statement<'a>>,
    pub registers: u32,
    pub predicates: u32,
    scopes: Vec<Scope<'a>>,
}

impl<'a> Entry<'a> {
    /// The statement that a label names, seen from a scope.
    pub fn label(&self, scope: usize, name: &str) -> Option<usize> {
        let mut chain = std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent);
        chain.find_map(|scope| self.scopes[scope].labels.get(name).copied())
    }

    fn register(&mut self, scope: usize, name: &'a str) -> Option<Register> {
        let own = &mut self.scopes[scope];
        if let Some(&register) = own.used.get(name) {
            return Some(register);
        }
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let index = name[stem.len()..].parse::<u64>().ok();
        let single = own.declared.get(name).filter(|(_, count)| count.is_none());
        let ranged = own.declared.get(stem).filter(|(_, count)| index.is_some() && index < *count);
        let Some(&(bits, _)) = single.or(ranged) else {
            let parent = own.parent?;
            return self.register(parent, name);
        };
        let counter = if bits == 1 { &mut self.predicates } else { &mut self.registers };
        let register = Register { number: *counter, bits };
        *counter += 1;
        own.used.insert(name, register);
        Some(register)
    }
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, u32)>,
    position: usize,
    arenas: Vec<&'a str>,
    parameter: Option<&'a str>,
    entry: Entry<'a>,
}

type Parsed<T> = Result<T, ParseError>;

pub fn parse(text: &str) -> Parsed<Entry<'_>> {
    if text.len() > MAX_PTX_BYTES {
        return Err(ParseError { line: 1, message: format!("the text is longer than {MAX_PTX_BYTES} bytes") });
    }
    let (mut tokens, mut line) = (Vec::new(), 1);
    for (token, span) in Token::lexer(text).spanned() {
        match token {
            Ok(Token::Sign(b'\n')) => line += 1,
            Ok(token) => tokens.push((token, line)),
            Err(()) => {
                return Err(ParseError { line, message: format!("unexpected {:?}", text.get(span).unwrap_or("")) });
            }
        }
    }
    let mut parser = Parser { tokens, position: 0, arenas: Vec::new(), parameter: None, entry: Entry::default() };
    parser.module()?;
    Ok(parser.entry)
}

impl<'a> Parser<'a> {
    fn line(&self) -> u32 {
        self.tokens.get(self.position.saturating_sub(1)).map_or(1, |&(_, line)| line)
    }

    fn error<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(ParseError { line: self.line(), message: message.into() })
    }

    fn peek(&self) -> Option<Token<'a>> {
        self.tokens.get(self.position).map(|&(token, _)| token)
    }

    fn next(&mut self) -> Parsed<Token<'a>> {
        let Some(token) = self.peek() else { return self.error("the text ends too early") };
        self.position += 1;
        Ok(token)
    }

    fn accept(&mut self, sign: u8) -> bool {
        let found = self.peek() == Some(Token::Sign(sign));
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, sign: u8) -> Parsed<()> {
        if self.accept(sign) { Ok(()) } else { self.error(format!("expected `{}`", sign as char)) }
    }

    fn word(&mut self) -> Parsed<&'a str> {
        match self.next()? {
            Token::Word(word) => Ok(word),
            _ => self.error("expected a name"),
        }
    }

    /// The words up to and without `end`, which is consumed.
    fn words_until(&mut self, end: u8) -> Parsed<Vec<&'a str>> {
        let mut words = Vec::new();
        while !self.accept(end) {
            if let Token::Word(word) = self.next()? {
                words.push(word);
            }
        }
        Ok(words)
    }

    fn module(&mut self) -> Parsed<()> {
        while self.peek().is_some() {
            match self.word()? {
                ".version" | ".target" | ".address_size" => self.position += 1,
                ".visible" => {}
                ".extern" => match self.words_until(b';')?[..] {
                    [".shared", ".align", ".b8", name] => self.arenas.push(name),
                    _ => return self.error("an external symbol that is no dynamic shared array"),
                },
                ".entry" if self.entry.scopes.is_empty() => self.kernel()?,
                other => return self.error(format!("unknown directive `{other}`")),
            }
        }
        if self.entry.scopes.is_empty() { self.error("there is no kernel") } else { Ok(()) }
    }

    fn kernel(&mut self) -> Parsed<()> {
        self.word()?;
        self.expect(b'(')?;
        match self.words_until(b')')?[..] {
            [".param", ".u64" | ".b64", ref rest @ .., name] if !rest.contains(&".param") => {
                self.parameter = Some(name)
            }
            _ => return self.error("a kernel takes exactly one pointer"),
        }
        if let Some(other) = self.words_until(b'{')?.into_iter().find(|word| *word != ".maxntid") {
            return self.error(format!("unknown directive `{other}`"));
        }
        self.block(None, 0)
    }

    fn block(&mut self, parent: Option<usize>, depth: usize) -> Parsed<()> {
        if depth > MAX_NESTING {
            return self.error(format!("blocks nest deeper than {MAX_NESTING}"));
        }
        let scope = self.entry.scopes.len();
        self.entry.scopes.push(Scope { parent, ..Scope::default() });
        while !self.accept(b'}') {
            if self.accept(b'{') {
                self.block(Some(scope), depth + 1)?;
                continue;
            }
            let mut guard = None;
            if self.accept(b'@') {
                let negated = self.accept(b'!');
                guard = Some((self.atom(scope)?, negated));
            }
            let (opcode, line) = (self.word()?, self.line());
            if guard.is_none() && self.accept(b':') {
                if self.entry.scopes[scope].labels.insert(opcode, self.entry.statements.len()).is_some() {
                    return self.error(format!("label `{opcode}` is defined twice"));
                }
            } else if opcode == ".reg" {
                self.declaration(scope)?;
            } else if opcode == ".pragma" {
                self.words_until(b';')?;
            } else {
                let operands = self.list(scope, b';', 0)?;
                self.entry.statements.push(Statement { line, guard, opcode, operands, scope });
            }
        }
        Ok(())
    }

    fn declaration(&mut self, scope: usize) -> Parsed<()> {
        let bits = match self.word()? {
            ".pred" => 1,
            ".b16" | ".u16" | ".s16" => 16,
            ".b32" | ".u32" | ".s32" | ".f32" => 32,
            ".b64" | ".u64" | ".s64" | ".f64" => 64,
            other => return self.error(format!("unknown register type `{other}`")),
        };
        loop {
            let (name, mut count) = (self.word()?, None);
            if self.accept(b'<') {
                count = Some(self.number()?);
                self.expect(b'>')?;
            }
            self.entry.scopes[scope].declared.insert(name, (bits, count));
            if !self.accept(b',') {
                return self.expect(b';');
            }
        }
    }

    fn list(&mut self, scope: usize, end: u8, depth: usize) -> Parsed<Vec<Operand<'a>>> {
        let mut operands = Vec::new();
        while !self.accept(end) {
            if !operands.is_empty() {
                self.expect(b',')?;
            }
            operands.push(if depth == 0 && self.accept(b'[') {
                Operand::Bracket(self.list(scope, b']', 1)?)
            } else if depth < 2 && self.accept(b'{') {
                Operand::Vector(self.list(scope, b'}', 2)?)
            } else if self.accept(b'!') {
                Operand::Not(Box::new(self.atom(scope)?))
            } else {
                let base = self.atom(scope)?;
                if self.accept(b'+') { Operand::Offset(Box::new(base), self.number()?) } else { base }
            });
        }
        Ok(operands)
    }

    fn atom(&mut self, scope: usize) -> Parsed<Operand<'a>> {
        let Some(Token::Word(name)) = self.peek() else { return Ok(Operand::Immediate(self.number()?)) };
        self.position += 1;
        Ok(match self.entry.register(scope, name) {
            Some(register) => Operand::Register(register),
            None if self.arenas.contains(&name) => Operand::Arena,
            None if self.parameter == Some(name) => Operand::Parameter,
            None => Operand::Name(name),
        })
    }

    fn number(&mut self) -> Parsed<u64> {
        let negative = self.accept(b'-');
        let Token::Number(text) = self.next()? else { return self.error("expected an operand") };
        let digits = text.trim_end_matches('U');
        let value = match digits.split_at_checked(2) {
            Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", hex)) => u64::from_str_radix(hex, 16),
            _ => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
        };
        match value {
            Ok(value) => Ok(if negative { value.wrapping_neg() } else { value }),
            Err(_) => self.error(format!("unknown number `{text}`")),
        }
    }
}
