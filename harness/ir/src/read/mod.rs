//! The reader of the IR that LLVM 21 to 24 and Triton print, and that people write in tests.
//!
//! It is no verifier, since a toolchain has always had its say first. A function or a variable that it cannot read
//! stays as text with the reason, and keeps no other from being read.

mod attributes;
mod function;
mod instruction;
mod tokens;
mod types;
mod values;

use crate::{Attributes, Entity, Module, Text, Type, Variable};
use rustc_hash::FxHashMap;
use tokens::{Cursor, Lexeme, Token};

const MAX_NESTING: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ReadError {
    pub line: u32,
    pub message: String,
}

type Read<T> = Result<T, ReadError>;

/// What entities say of each other, wherever in the module they stand.
#[derive(Default)]
struct Definitions<'t, 'a> {
    /// By name, the tokens after `type`, and those of each attribute group and metadata node.
    types: FxHashMap<&'a str, &'t [Lexeme<'a>]>,
    nodes: FxHashMap<&'a str, &'t [Lexeme<'a>]>,
}

struct Reader<'r, 't, 'a> {
    cursor: Cursor<'t, 'a>,
    definitions: &'r Definitions<'t, 'a>,
    /// The types that the one in hand may still consist of, since a name can stand for exponentially many.
    type_budget: usize,
}

impl<'t, 'a> std::ops::Deref for Reader<'_, 't, 'a> {
    type Target = Cursor<'t, 'a>;

    fn deref(&self) -> &Cursor<'t, 'a> {
        &self.cursor
    }
}

impl std::ops::DerefMut for Reader<'_, '_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cursor
    }
}

/// Cuts a module's tokens into its entities.
fn entities<'t, 'a>(lexemes: &'t [Lexeme<'a>]) -> impl Iterator<Item = &'t [Lexeme<'a>]> {
    let (mut depth, mut starts) = (0, vec![0]);
    for (index, lexeme) in lexemes.iter().enumerate() {
        let is_defined = lexemes.get(index + 1).is_some_and(|next| next.token == Token::Sign("="));
        let starts_entity = match lexeme.token {
            Token::Word("define" | "declare" | "attributes" | "source_filename" | "module" | "uselistorder") => true,
            Token::Word("target") => lexemes.get(index + 1).is_some_and(|next| matches!(next.token, Token::Word(_))),
            Token::Word(word) => word.starts_with('$') && is_defined,
            Token::Global(_) | Token::Local(_) | Token::Metadata(_) => is_defined,
            _ => false,
        };
        starts.extend((depth == 0 && starts_entity && index > 0).then_some(index));
        depth = (depth + lexeme.token.nesting()).max(0);
    }
    starts.push(lexemes.len());
    (1..starts.len()).map(move |index| &lexemes[starts[index - 1]..starts[index]]).filter(|own| !own.is_empty())
}

impl Module {
    pub fn read(source: &str) -> Module {
        let (lexemes, mut definitions) = (tokens::lex(source), Definitions::default());
        for entity in entities(&lexemes) {
            match (entity[0].token, entity.get(1).map(|own| own.token)) {
                (Token::Local(name), _) => definitions.types.insert(name, entity.get(3..).unwrap_or_default()),
                (Token::Metadata(name), _) => definitions.nodes.insert(name, entity.get(2..).unwrap_or_default()),
                (Token::Word("attributes"), Some(Token::Group(name))) => {
                    definitions.nodes.insert(name, entity.get(4..entity.len() - 1).unwrap_or_default())
                }
                _ => None,
            };
        }
        let reader = |lexemes| Reader {
            cursor: Cursor { source, lexemes, at: 0, depth: 0 },
            definitions: &definitions,
            type_budget: 0,
        };
        let mut module = Module { entities: entities(&lexemes).map(|own| reader(own).entity()).collect() };
        reader(&[]).apply_annotations(&mut module);
        module
    }
}

impl<'r, 't, 'a> Reader<'r, 't, 'a> {
    /// A reader of some other tokens of the module.
    fn on(&self, lexemes: &'t [Lexeme<'a>]) -> Reader<'r, 't, 'a> {
        Reader { cursor: Cursor { lexemes, at: 0, ..self.cursor }, ..*self }
    }

    /// Members with commas between them, up to and with the sign that closes the list.
    fn list<T>(&mut self, closing: &str, mut member: impl FnMut(&mut Self) -> Read<T>) -> Read<Vec<T>> {
        let mut members = Vec::new();
        self.deepen()?;
        while !self.accept(closing) {
            if !members.is_empty() {
                self.expect(",")?;
            }
            members.push(member(self)?);
        }
        self.depth -= 1;
        Ok(members)
    }

    fn entity(&mut self) -> Entity {
        let is_alias = self.lexemes.iter().take(12).any(|own| matches!(own.token, Token::Word("alias" | "ifunc")));
        let first_global = self
            .lexemes
            .iter()
            .find_map(|own| if let Token::Global(name) = own.token { Some(format!("@{name}")) } else { None });
        let (label, read) = match (self.lexemes[0].token, self.ahead(1)) {
            (Token::Word("define" | "declare"), _) => (first_global, Some(self.function().map(Entity::Function))),
            (Token::Global(name), _) => (first_global, (!is_alias).then(|| self.variable(name).map(Entity::Variable))),
            (Token::Local(name), _) => (Some(format!("%{name}")), None),
            (Token::Metadata(name), _) | (Token::Word("attributes"), Some(Token::Group(name))) => {
                (Some(name.into()), None)
            }
            _ => (None, None),
        };
        let obstacle = match read {
            Some(Ok(entity)) => return entity,
            other => other.and_then(Result::err).map(|error| error.to_string()),
        };
        self.at = self.lexemes.len();
        Entity::Text(Text { label: label.map(Into::into), text: self.since(0).into(), obstacle })
    }

    fn variable(&mut self, name: &str) -> Read<Variable> {
        self.at = 2;
        let mut prefix = Attributes::default();
        while !prefix.has("global") && !prefix.has("constant") {
            prefix.0.push(self.attribute()?);
        }
        let ty: Type = self.ty()?;
        let is_declared = prefix.has("external") || prefix.has("extern_weak");
        let initialiser = if is_declared { None } else { Some(self.value(&ty)?) };
        Ok(Variable { name: name.into(), prefix, ty, initialiser, suffix: self.attributes_until(|_| false)? })
    }

    /// `!nvvm.annotations` is the older way to mark kernels, their bounds and their parameters.
    fn apply_annotations(&self, module: &mut Module) {
        let node =
            |name: &str| self.definitions.nodes.get(name).copied().unwrap_or_default().iter().map(|own| own.token);
        let names = node("!nvvm.annotations")
            .filter_map(|token| if let Token::Metadata(name) = token { Some(name) } else { None });
        for tokens in names.map(|name| node(name).collect::<Vec<_>>()) {
            let subject =
                tokens.iter().find_map(|token| if let Token::Global(name) = token { Some(*name) } else { None });
            let function = module.entities.iter_mut().find_map(|entity| match entity {
                Entity::Function(function) if Some(&*function.name) == subject => Some(function),
                _ => None,
            });
            let Some(function) = function else { continue };
            for window in tokens.windows(4) {
                match *window {
                    [Token::Text("kernel"), _, _, Token::Word("1")] if !function.is_kernel() => {
                        function.prefix.0.retain(|own| *own.name != *"ptx_device");
                        function.prefix.add("ptx_kernel");
                    }
                    [Token::Text("grid_constant"), _, Token::Metadata(list), _] => {
                        let numbers = node(list).filter_map(|token| {
                            if let Token::Word(word) = token { word.parse::<usize>().ok() } else { None }
                        });
                        for number in numbers {
                            let parameter = function.parameters.get_mut(number.wrapping_sub(1));
                            parameter.into_iter().for_each(|own| own.attributes.note("nvvm.grid_constant"));
                        }
                    }
                    _ => {}
                }
            }
        }
    }
}
