//! A user's module as items that refer to each other, so that any of its functions can be made to stand alone.

use super::expected::ExpectedErrors;
use crate::{Verdict, text::Expectation};
use nvconform_isa::{Layer, PtxVersion, Target};
use nvconform_toolchain::pattern;
use std::collections::{BTreeSet, HashMap};

/// A function, a declaration, a global or other text at the top of a module.
#[derive(Default)]
pub struct Item {
    pub symbol: Option<String>,
    pub text: String,
    /// Whether every function needs it, unnamed.
    pub common: bool,
    /// For a function that is to be checked, its text as the subject of a case.
    pub subject: Option<String>,
}

impl Item {
    pub fn common(text: &str) -> Item {
        Item { text: text.into(), common: true, ..Item::default() }
    }

    pub fn function(name: &str, text: &str) -> Item {
        Item { symbol: Some(name.into()), text: text.into(), common: false, subject: Some(text.into()) }
    }
}

pub struct Module {
    pub layer: Layer,
    items: Vec<Item>,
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
    pattern!(r#"@("[^"]*"|[-$.\w]+)"#).find_iter(text).map(|found| found.as_str()[1..].trim_matches('"'))
}

impl Module {
    pub fn new(layer: Layer, items: Vec<Item>) -> Module {
        let places: HashMap<_, _> = (0..items.len()).filter_map(|i| Some((items[i].symbol.as_deref()?, i))).collect();
        let uses = |item: &Item| symbols(&item.text).filter_map(|symbol| places.get(symbol).copied()).collect();
        let uses = items.iter().map(uses).collect();
        Module {
            layer,
            items,
            uses,
            expect: Expectation::Nothing,
            expected_errors: ExpectedErrors::default(),
            target: None,
            settled: None,
        }
    }

    pub fn functions(&self) -> Vec<usize> {
        (0..self.items.len()).filter(|&i| self.items[i].subject.is_some()).collect()
    }

    pub fn name(&self, function: usize) -> &str {
        self.items[function].symbol.as_deref().unwrap_or("(unnamed)")
    }

    /// The declarations and the body of a source with these functions and all that they need.
    pub fn excerpt(&self, functions: &[usize]) -> (Vec<String>, String) {
        let common = (0..self.items.len()).filter(|&i| self.items[i].common);
        let (mut needed, mut open) = (BTreeSet::new(), common.chain(functions.iter().copied()).collect::<Vec<_>>());
        while let Some(item) = open.pop() {
            if needed.insert(item) {
                open.extend(&self.uses[item]);
            }
        }
        // PTX defines a name before its use, so there the order stays.
        if self.layer == Layer::Ptx {
            return (Vec::new(), needed.into_iter().map(|i| self.items[i].text.as_str()).collect());
        }
        let others = needed.into_iter().filter(|i| !functions.contains(i)).map(|i| self.items[i].text.trim_end());
        let body = functions.iter().filter_map(|&i| self.items[i].subject.as_deref()).collect();
        (others.filter(|text| !text.is_empty()).map(String::from).collect(), body)
    }
}
