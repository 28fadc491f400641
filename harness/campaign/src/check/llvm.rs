//! A user's LLVM IR, cut into functions and globals.

use super::module::{Item, Module, Role, symbols};
use crate::text::items;
use nvconform_isa::Layer;
use nvconform_toolchain::pattern;
use std::collections::{BTreeMap, BTreeSet};

fn without_comments(text: &str) -> String {
    let keep_strings =
        |found: &regex::Captures| if found[0].starts_with('"') { found[0].to_string() } else { String::new() };
    pattern!(r#""[^"]*"|;.*|/\*(?s:.*?)\*/ ?"#).replace_all(text, keep_strings).into_owned()
}

/// What stands at the top of a module, each with the lines that continue it.
fn entities(text: &str) -> Vec<String> {
    let start = pattern!(r#"^\s*(?:(?:attributes|target|source_filename|module)\b|[@%$!^](?:"[^"]*"|[^\s=]*)\s*=)"#);
    let (mut all, mut depth) = (Vec::<String>::new(), 0);
    for line in text.lines().map(str::trim_end).filter(|line| !line.is_empty()) {
        if pattern!(r"^\s*(?:define|declare)(?:\s|$)").is_match(line)
            || (depth <= 0 && start.is_match(line))
            || all.is_empty()
        {
            all.push(String::new());
            depth = 0;
        }
        all.last_mut().expect("one has begun").extend([line, "\n"]);
        for code in line.split('"').step_by(2) {
            depth += code.matches('{').count() as isize - code.matches('}').count() as isize;
        }
    }
    all
}

/// Newer LLVMs let a test call an intrinsic that it does not declare. Older ones need the declaration. A name that is
/// called with several signatures can have none, and is left to the parser.
fn derive_declarations(text: &str) -> BTreeMap<&str, String> {
    let calls = pattern!(
        r"\bcall (?:(?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc|noundef) )*([^@\n]+?) @(llvm\.[-$.\w]+)\s*\("
    );
    let ty = |argument: &str| {
        pattern!(r"^(ptr addrspace ?\(\d+\)|<[^>]*>|\{[^}]*\}|\[[^\]]*\]|[^\s%]+|\S+)")
            .find(argument)
            .map_or("", |found| found.as_str())
            .to_string()
    };
    let mut signatures = BTreeMap::<_, BTreeSet<_>>::new();
    for found in calls.captures_iter(text) {
        let parameters: Vec<_> = items(&text[found.get_match().end()..]).into_iter().map(ty).collect();
        let [result, name] = found.extract().1;
        signatures.entry(name).or_default().insert(format!("declare {result} @{name}({})", parameters.join(", ")));
    }
    signatures
        .into_iter()
        .filter(|(_, all)| all.len() == 1)
        .filter_map(|(name, mut all)| Some((name, all.pop_first()?)))
        .collect()
}

pub fn module(text: &str) -> Module {
    let text = without_comments(text);
    let (entities, mut declared) = (entities(&text), derive_declarations(&text));
    let (mut preamble, mut globals, mut functions) = (String::new(), Vec::new(), Vec::new());
    for entity in &entities {
        let name = symbols(entity).next().unwrap_or("(unnamed)");
        match entity.split_whitespace().next().unwrap_or_default() {
            "define" => functions.push(Item::named(Role::Function, name, entity)),
            "declare" => _ = declared.insert(name, entity.clone()),
            word if word.starts_with('@') => globals.push(Item::named(Role::Global, name, entity)),
            _ => preamble += entity,
        }
    }
    let role = if preamble.is_empty() { Role::Support } else { Role::Preamble };
    let declarations = declared.into_iter().map(|(name, text)| Item::named(Role::Support, name, &text));
    let items = [Item { role, ..Item::common(preamble.trim_end()) }].into_iter().chain(globals).chain(declarations);
    Module::new(Layer::Llvm, items.chain(functions).collect())
}
