//! The functions that a user's MLIR defines, and how they get back what the serializer takes from them.
//!
//! It makes each a kernel, marks it `alwaysinline`, and replaces all but letters and digits in its name.

use super::linkable::without_attributes;
use crate::pattern;
use nvconform_isa::{Layer, Source};
use regex::Captures;
use std::collections::HashMap;

const KERNEL_CONVENTION: &str = "ptx_kernel";

pub struct Definition<'a> {
    pub name: &'a str,
    /// In generic or in custom form, up to the next definition.
    text: &'a str,
}

pub fn definitions(mlir: &str) -> Vec<Definition<'_>> {
    let header = pattern!(
        r#"(?m)^\s*(?:"llvm\.func".*sym_name = "([^"]*)".*\(\{\n\s*[^}\s]|llvm\.func [^@\n]*@([-$.\w]+)\(.*\{$)"#
    );
    let named = |found: Captures<'_>| Some((found.get_match().start(), found.get(1).or(found.get(2))?.range()));
    let found: Vec<_> = header.captures_iter(mlir).filter_map(named).collect();
    let ends = found.iter().skip(1).map(|&(start, _)| start).chain([mlir.len()]);
    let definition = |((start, name), end): (&(usize, std::ops::Range<usize>), usize)| Definition {
        name: &mlir[name.clone()],
        text: &mlir[*start..end],
    };
    found.iter().zip(ends).map(definition).collect()
}

impl Definition<'_> {
    /// As LLVM IR spells it, which for C's is not at all.
    fn convention(&self) -> &str {
        let stated = pattern!(r"^\s*(?:.*#llvm\.cconv<(\w+)>|llvm\.func (?:\w+ )*?(\w+cc) )").captures(self.text);
        match stated.and_then(|found| found.get(1).or(found.get(2))).map_or("ccc", |own| own.as_str()) {
            _ if pattern!(r"[{ ]nvvm\.kernel\b").is_match(self.text) => KERNEL_CONVENTION,
            "ptx_kernelcc" => KERNEL_CONVENTION,
            "ptx_devicecc" => "ptx_device",
            "ccc" => "",
            other => other,
        }
    }

    fn serialized_name(&self) -> String {
        self.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    }

    /// Whether the serializer compiles it as it is meant.
    pub fn survives(&self) -> bool {
        let is_never_inlined = pattern!(r"no_?inline|optimize_none|optnone").is_match(self.text);
        self.convention() == KERNEL_CONVENTION && self.serialized_name() == self.name && !is_never_inlined
    }
}

/// The module that the serializer made of a whole source, with the functions as that defines them.
pub fn restored(linked: &str, source: &Source) -> String {
    let mlir = if source.layer == Layer::Mlir { source.text() } else { String::new() };
    let functions: HashMap<_, _> = definitions(&mlir).into_iter().map(|own| (own.serialized_name(), own)).collect();
    let convention = |found: &Captures| match functions.get(&found[3]).map(Definition::convention) {
        Some("") => format!("{}{}", &found[1], &found[2]),
        Some(convention) => format!("{}{convention} {}", &found[1], &found[2]),
        None => found[0].into(),
    };
    let name = |found: &Captures| match functions.get(&found[1]) {
        Some(function) if function.name != &found[1] => format!("@\"{}\"", function.name),
        _ => found[0].into(),
    };
    let module = pattern!(r"(?m)^(define [^@\n]*?)ptx_kernel ([^@\n]*@(\w+)\()").replace_all(linked, convention);
    without_attributes(&pattern!(r"@([-$.\w]+)").replace_all(&module, name), &["alwaysinline"])
}
