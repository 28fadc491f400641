//! A user's LLVM IR, cut into functions.

use super::module::{Item, Module, symbols};
use crate::text::items;
use nvconform_isa::Layer;
use nvconform_toolchain::pattern;
use std::collections::BTreeMap;

/// The line without its comment.
fn code(line: &str) -> &str {
    let mut quoted = false;
    let end = line.find(|c| {
        quoted ^= c == '"';
        c == ';' && !quoted
    });
    line[..end.unwrap_or(line.len())].trim_end()
}

/// Newer LLVMs let a test call an intrinsic that it does not declare. Older ones need the declaration.
fn derive_declarations(text: &str) -> BTreeMap<&str, String> {
    let calls = pattern!(
        r"\bcall (?:(?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc|noundef) )*([^@\n]+?) @(llvm\.[-$.\w]+)\("
    );
    let ty = |argument: &str| {
        pattern!(r"^(ptr addrspace\(\d+\)|<[^>]*>|\{[^}]*\}|\S+)")
            .find(argument)
            .map_or("", |found| found.as_str())
            .to_string()
    };
    let declare = |found: regex::Captures<'_>| {
        let parameters: Vec<_> = items(&text[found.get(0)?.end()..]).into_iter().map(ty).collect();
        Some((&text[found.get(2)?.range()], format!("declare {} @{}({})", &found[1], &found[2], parameters.join(", "))))
    };
    calls.captures_iter(text).filter_map(declare).collect()
}

pub fn module(text: &str) -> Module {
    let (mut defined, mut rest, mut open) = (Vec::<String>::new(), Vec::new(), false);
    for line in text.lines().map(code).filter(|line| !line.is_empty()) {
        if !open && line.trim_start().starts_with("define ") {
            defined.push(String::new());
            open = true;
        }
        match defined.last_mut().filter(|_| open) {
            Some(body) => *body += &format!("{line}\n"),
            None => rest.push(line),
        }
        open &= !(line.trim() == "}" || (line.trim_start().starts_with("define ") && line.ends_with('}')));
    }
    let all = defined.concat();
    let mut declared = derive_declarations(&all);
    let (declarations, others): (Vec<&str>, Vec<&str>) =
        rest.into_iter().partition(|line| line.trim_start().starts_with("declare "));
    declared.extend(declarations.into_iter().filter_map(|line| Some((symbols(line).next()?, line.to_string()))));
    let declaration = |(symbol, text): (&str, _)| Item { symbol: Some(symbol.into()), text, ..Item::default() };
    let function = |body: &String| Item::function(symbols(body).next().unwrap_or("(unnamed)"), body);
    let items = [Item::common(&others.join("\n"))].into_iter().chain(declared.into_iter().map(declaration));
    Module::new(Layer::Llvm, items.chain(defined.iter().map(function)).collect())
}
