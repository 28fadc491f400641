//! Splits a PTX module into its functions, and joins kernels into one module.

use crate::{
    Failure, How,
    joined::{self, Joined},
    pattern,
};
use nvconform_isa::{DEVICE_FUNCTION, KERNEL, PtxVersion, Stage, Target};
use std::collections::BTreeSet;

/// PTX text cut at the start of each function that has a body.
pub struct Module<'a> {
    /// The directives and declarations before the first function.
    pub head: &'a str,
    /// By name.
    pub functions: Vec<(&'a str, &'a str)>,
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a str) -> Module<'a> {
        let module = nvconform_ptx::Module::parse(text);
        let found: Vec<_> = module.functions().map(|function| (function.offset, function.name())).collect();
        let end = |i: usize| found.get(i).map_or(text.len(), |&(start, _)| start);
        let functions = found.iter().enumerate().map(|(i, &(start, name))| (name, &text[start..end(i + 1)])).collect();
        Module { head: &text[..end(0)], functions }
    }

    pub fn target(text: &str) -> Option<(Target, PtxVersion)> {
        nvconform_ptx::Module::target(text)
    }

    /// The directives, one to a line, and the declarations.
    fn split_head(&self) -> (String, Vec<String>) {
        let head = without_comments(self.head);
        let (directives, rest): (Vec<_>, Vec<_>) = head
            .split_inclusive('\n')
            .partition(|line| [".version", ".target", ".address_size"].iter().any(|word| line.starts_with(word)));
        (directives.concat(), rest.concat().split_inclusive(";\n").map(String::from).collect())
    }
}

fn without_comments(text: &str) -> String {
    let code = text.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code).trim_end());
    code.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

/// Each of a batch's kernels as a module of its own, the same whatever else was in the batch.
pub fn split(text: &str, count: usize) -> Vec<Result<String, Failure>> {
    let module = Module::parse(text);
    let (directives, declarations) = module.split_head();
    let symbol = |declaration: &'_ str| {
        declaration.split(['[', '(', ';', '=']).next()?.split_whitespace().last().map(String::from)
    };
    let declarations: Vec<_> = declarations.iter().map(|declaration| (symbol(declaration), declaration)).collect();
    let mut bodies = joined::by_kernel(module.functions);
    let kernel = |index| {
        let lost = || Failure::new(Stage::Llc, How::Crashed, "the tool emitted no kernel, and gave no error");
        let body = without_comments(&bodies.remove(&index).ok_or_else(lost)?);
        let body = pattern!(r"(\$L__BB|__local_depot)[0-9]+").replace_all(&body, "${1}0");
        let used = declarations.iter().filter(|(symbol, _)| symbol.as_ref().is_none_or(|symbol| body.contains(symbol)));
        let used: String = used.map(|(_, text)| text.as_str()).collect();
        Ok(joined::unnumbered(&format!("{directives}{used}\n{body}")))
    };
    (0..count).map(kernel).collect()
}

/// Whether the text is one generated kernel, which can share a module with others.
pub fn is_generated(text: &str) -> bool {
    text.matches(".entry").count() == 1
        && text.contains(&format!(".entry {KERNEL}("))
        && text.matches(".func").count() == text.matches(&format!(".func {DEVICE_FUNCTION}")).count()
}

/// One module with all these kernels, which have the same directives. Returns the lines before each kernel too.
pub fn join(kernels: &[&str]) -> (Joined, Vec<usize>) {
    let cut = |text: &str| {
        let first_function = text.find(".func").into_iter().chain(text.find(".entry")).min();
        first_function.and_then(|at| text[..at].rfind('\n')).map_or(0, |at| at + 1)
    };
    let heads: BTreeSet<_> = kernels.iter().map(|text| &text[..cut(text)]).collect();
    let heads: Vec<_> = heads.into_iter().map(|head| Module { head, functions: Vec::new() }.split_head()).collect();
    let mut joined = Joined::default();
    heads.first().into_iter().for_each(|(directives, _)| joined.shared(directives));
    heads
        .iter()
        .flat_map(|(_, declarations)| declarations)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .for_each(|text| joined.shared(text));
    for (i, text) in kernels.iter().enumerate() {
        joined.kernel(&text[cut(text)..].replace(KERNEL, &joined::name(i)));
    }
    (joined, kernels.iter().map(|text| text[..cut(text)].lines().count()).collect())
}
