//! A module cut into its items.

use super::tokens::{Cursor, Token};
use nvconform_isa::{PtxVersion, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    /// `.version`, `.target` or `.address_size`, by which it is named.
    Header,
    Kernel,
    Function,
    /// A kernel or function without a body.
    Prototype,
    Variable,
    Alias,
    /// Debug information or a pragma, which change no result.
    Note,
    /// Anything else, up to the next semicolon.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Item<'a> {
    pub kind: ItemKind,
    /// What it declares. Only a variable's declaration may have more than one name, and some items have none.
    pub names: Vec<&'a str>,
    /// From its first token to its last.
    pub text: &'a str,
    /// Where that starts in the module.
    pub offset: usize,
    pub line: u32,
}

impl<'a> Item<'a> {
    pub fn name(&self) -> &'a str {
        self.names.first().copied().unwrap_or_default()
    }

    pub fn has_body(&self) -> bool {
        matches!(self.kind, ItemKind::Kernel | ItemKind::Function)
    }

    /// Every name that it mentions, in order and with repeats.
    pub fn words(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let mut cursor = self.cursor();
        std::iter::from_fn(move || cursor.advance()).filter_map(|token| match token {
            Token::Word(word) => Some(word),
            _ => None,
        })
    }

    pub(super) fn cursor(&self) -> Cursor<'a> {
        Cursor::new(self.text, self.line)
    }
}

#[derive(Clone, Debug)]
pub struct Module<'a> {
    pub text: &'a str,
    pub items: Vec<Item<'a>>,
}

const LINKAGES: [&str; 4] = ["visible", "extern", "weak", "common"];

/// The items of a text, one at a time.
fn items(text: &str) -> impl Iterator<Item = Item<'_>> {
    let mut cursor = Cursor::new(text, 1);
    std::iter::from_fn(move || {
        let ((offset, line), mut names) = (cursor.position(), Vec::new());
        cursor.peek()?;
        let kind = take_item(&mut cursor, &mut names);
        Some(Item { kind, names, text: &text[offset..cursor.end], offset, line })
    })
}

/// Takes the tokens of one item, and at least one.
fn take_item<'a>(cursor: &mut Cursor<'a>, names: &mut Vec<&'a str>) -> ItemKind {
    let mut first = cursor.advance();
    while matches!(first, Some(Token::Dotted(word)) if LINKAGES.contains(&word)) && cursor.peek().is_some() {
        first = cursor.advance();
    }
    let kind = match first {
        Some(Token::Dotted(word @ ("version" | "target" | "address_size"))) => {
            cursor.skip_operands();
            names.push(word);
            return ItemKind::Header;
        }
        Some(Token::Dotted("file" | "language")) => {
            cursor.skip_operands();
            return ItemKind::Note;
        }
        Some(Token::Dotted("section" | "nv_intermediate_source_section" | "pragma")) => ItemKind::Note,
        Some(Token::Dotted("entry")) => ItemKind::Kernel,
        Some(Token::Dotted("func")) => ItemKind::Function,
        Some(Token::Dotted("alias")) => ItemKind::Alias,
        Some(Token::Dotted("global" | "const" | "shared" | "local" | "tex")) => ItemKind::Variable,
        _ => ItemKind::Unknown,
    };
    let is_code = matches!(kind, ItemKind::Kernel | ItemKind::Function);
    let (mut depth, mut previous, mut wants_name) =
        (0_usize, first, !matches!(kind, ItemKind::Note | ItemKind::Unknown));
    loop {
        match cursor.peek() {
            // Functions do not nest, so one that lacks a brace ends here and does not swallow the next.
            None | Some(Token::Dotted("entry" | "func" | "visible")) => return kind,
            Some(Token::Sign("{" | "(" | "[")) => depth += 1,
            Some(Token::Sign(sign @ ("}" | ")" | "]"))) => {
                depth = depth.saturating_sub(1);
                if depth == 0 && sign == "}" && kind != ItemKind::Variable {
                    cursor.advance();
                    return kind;
                }
            }
            // A pragma between a function's parameters and its body has a semicolon of its own.
            Some(Token::Sign(";")) if depth == 0 && !(is_code && previous == Some(Token::Text)) => {
                cursor.advance();
                return if is_code { ItemKind::Prototype } else { kind };
            }
            Some(Token::Sign(",")) if depth == 0 => wants_name = matches!(kind, ItemKind::Variable | ItemKind::Alias),
            Some(Token::Word(name)) if depth == 0 && std::mem::take(&mut wants_name) => names.push(name),
            _ => {}
        }
        previous = cursor.advance();
    }
}

/// The first operand of a header.
fn header<'a>(mut items: impl Iterator<Item = Item<'a>>, name: &str) -> Option<&'a str> {
    let mut cursor = items.find(|item| item.kind == ItemKind::Header && item.name() == name)?.cursor();
    cursor.advance();
    match cursor.advance()? {
        Token::Word(value) | Token::Number(value) => Some(value),
        _ => None,
    }
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a str) -> Module<'a> {
        Module { text, items: items(text).collect() }
    }

    /// What a text's headers say, without reading on.
    pub fn target(text: &str) -> Option<(Target, PtxVersion)> {
        Some((header(items(text), "target")?.parse().ok()?, header(items(text), "version")?.parse().ok()?))
    }

    pub(crate) fn header(&self, name: &str) -> Option<&'a str> {
        header(self.items.iter().cloned(), name)
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Item<'a>> {
        self.items.iter().filter(|item| item.kind == ItemKind::Kernel)
    }

    /// The kernels and functions that have a body.
    pub fn functions(&self) -> impl Iterator<Item = &Item<'a>> {
        self.items.iter().filter(|item| item.has_body())
    }
}
