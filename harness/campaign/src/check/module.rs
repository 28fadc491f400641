//! A user's module as items that refer to each other, so that any of its functions can be made to stand alone.

use super::expected::ExpectedErrors;
use crate::{Verdict, text::Expectation};
use nvconform_isa::{Layer, PtxVersion, Target};
use nvconform_toolchain::pattern;
use std::collections::{BTreeSet, HashMap};

/// The name of a subject that has no symbol, such as a module that cannot be cut into functions.
pub const UNNAMED: &str = "(module)";

/// What an item is to `check`. A function, a global and the preamble are subjects: each can be blamed for a failure.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// It is there only for what needs it.
    #[default]
    Support,
    Function,
    /// A variable or an alias.
    Global,
    /// All of a module of IR that has no symbol. Its metadata may name functions without needing them.
    Preamble,
}

/// A function, a declaration, a global or other text at the top of a module.
#[derive(Default)]
pub struct Item {
    pub symbol: Option<String>,
    pub text: String,
    pub role: Role,
    /// Whether every function needs it, unnamed.
    pub common: bool,
}

impl Item {
    pub fn common(text: &str) -> Item {
        Item { text: text.into(), common: true, ..Item::default() }
    }

    pub fn named(role: Role, name: &str, text: &str) -> Item {
        Item { symbol: Some(name.into()), text: text.into(), role, common: false }
    }
}

pub struct Module {
    pub layer: Layer,
    items: Vec<Item>,
    places: HashMap<String, usize>,
    /// For each item, those that it names.
    uses: Vec<Vec<usize>>,
    pub expect: Expectation,
    pub expected_errors: ExpectedErrors,
    /// The target that the module itself states.
    pub target: Option<(Target, Option<PtxVersion>)>,
    /// Its verdict, if that is clear without compiling it.
    pub settled: Option<Verdict>,
}

/// The names after `@`, as MLIR and LLVM IR write them.
pub fn symbols(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r#"@("[^"\n]*"|[-$.\w]+)"#).find_iter(text).map(|found| found.as_str()[1..].trim_matches('"'))
}

impl Module {
    pub fn new(layer: Layer, items: Vec<Item>) -> Module {
        let places: HashMap<_, _> = (0..items.len()).filter_map(|i| Some((items[i].symbol.clone()?, i))).collect();
        let uses = |item: &Item| match item.role {
            Role::Preamble => Vec::new(),
            _ => symbols(&item.text).filter_map(|symbol| places.get(symbol).copied()).collect(),
        };
        let uses = items.iter().map(uses).collect();
        Module {
            layer,
            items,
            places,
            uses,
            expect: Expectation::Nothing,
            expected_errors: ExpectedErrors::default(),
            target: None,
            settled: None,
        }
    }

    pub fn subjects(&self) -> Vec<usize> {
        (0..self.items.len()).filter(|&i| self.role(i) != Role::Support).collect()
    }

    /// The subjects that get a verdict even when all goes well: the functions, or for lack of any the globals.
    pub fn listed(&self) -> Vec<usize> {
        let with = |role| (0..self.items.len()).filter(|&i| self.role(i) == role).collect::<Vec<_>>();
        Some(with(Role::Function)).filter(|functions| !functions.is_empty()).unwrap_or_else(|| with(Role::Global))
    }

    pub fn role(&self, item: usize) -> Role {
        self.items[item].role
    }

    pub fn name(&self, item: usize) -> &str {
        self.items[item].symbol.as_deref().unwrap_or(UNNAMED)
    }

    pub fn text(&self, item: usize) -> &str {
        &self.items[item].text
    }

    /// These items and all that they need.
    pub fn needed_by(&self, subjects: &[usize]) -> BTreeSet<usize> {
        let common = (0..self.items.len()).filter(|&i| self.items[i].common);
        let (mut needed, mut open) = (BTreeSet::new(), common.chain(subjects.iter().copied()).collect::<Vec<_>>());
        while let Some(item) = open.pop() {
            if needed.insert(item) {
                open.extend(&self.uses[item]);
            }
        }
        needed
    }

    /// The declarations and the body of a source with these subjects and all that they need.
    pub fn excerpt(&self, subjects: &[usize]) -> (Vec<String>, String) {
        let needed = self.needed_by(subjects);
        // PTX defines a name before its use, so there the order stays.
        if self.layer == Layer::Ptx {
            return (Vec::new(), needed.into_iter().map(|i| self.text(i)).collect());
        }
        let unless_absent = |found: &regex::Captures| {
            let place = symbols(&found[0]).next().and_then(|symbol| self.places.get(symbol));
            let is_absent = found[0].starts_with('@') && place.is_some_and(|place| !needed.contains(place));
            if is_absent { "null".into() } else { found[0].to_string() }
        };
        let declaration = |i: usize| match self.role(i) {
            Role::Preamble => pattern!(r#"@?"[^"]*"|@[-$.\w]+"#).replace_all(self.text(i), unless_absent).into_owned(),
            _ => self.text(i).trim_end().into(),
        };
        let (body, others): (Vec<_>, Vec<_>) =
            needed.iter().partition(|&&i| self.role(i) == Role::Function && subjects.contains(&i));
        let declarations = others.into_iter().map(declaration).filter(|text| !text.is_empty()).collect();
        (declarations, body.into_iter().map(|i| self.text(i)).collect())
    }
}
