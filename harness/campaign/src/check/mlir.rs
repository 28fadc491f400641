//! A user's MLIR, cut into functions. The toolchain parses it, so any syntax that it knows will do.

use super::{
    expected::{ExpectedErrors, function_names},
    module::{Item, Module, Role},
};
use crate::{
    Bench, Verdict, legality,
    text::{Expectation, chunks},
};
use anyhow::Result;
use nvconform_isa::{Layer, PtxVersion, Stage, Target};
use nvconform_toolchain::{Operation, operations, pattern};

pub fn modules(bench: Bench, text: &str) -> Result<Vec<Module>> {
    let chunks = chunks(text);
    // Its functions keep their names, so that they can be compared with a run in which they did parse.
    let settled = |i: usize, verdict: Verdict| {
        let mut items: Vec<_> =
            function_names(chunks[i]).map(|(_, name)| Item::named(Role::Function, name, "")).collect();
        // A failure is the whole chunk's, and its case needs the text.
        if items.is_empty() || verdict.failure().is_some() {
            items = vec![Item::named(Role::Function, &format!("(chunk {})", i + 1), chunks[i])];
        }
        let mut module = Module::new(Layer::Mlir, items);
        (module.settled, module.expected_errors) = (Some(verdict), ExpectedErrors::of(chunks[i]));
        module
    };
    if let Some(missing) = bench.toolchain.lacks(Layer::Mlir, false, false) {
        return Ok((0..chunks.len()).map(|i| settled(i, missing.into())).collect());
    }
    let mut modules = Vec::new();
    for (i, parsed) in bench.toolchain.normalise(&chunks)?.into_iter().enumerate() {
        let expected = ExpectedErrors::of(chunks[i]);
        match parsed {
            Ok(generic) => collect(&generic, None, &expected, &mut modules),
            Err(failure) => {
                let refusal = Verdict::Refused(Stage::MlirVerify, failure.message.clone());
                let unparsed = || {
                    Verdict::Inconclusive(format!(
                        "the toolchain cannot parse it: {}",
                        legality::gist(&failure.message)
                    ))
                };
                let verdict = legality::death(&failure).or(expected.account_for(&refusal).then_some(refusal));
                modules.push(settled(i, verdict.unwrap_or_else(unparsed)));
            }
        }
    }
    Ok(modules)
}

fn target_of(module: &Operation) -> Option<(Target, Option<PtxVersion>)> {
    let attribute = module.text.lines().next()?.split_once("#nvvm.target")?.1;
    let version = pattern!(r"\+ptx(\d\d)").captures(attribute).and_then(|found| found[1].parse().ok()).map(PtxVersion);
    Some((pattern!(r"sm_\d+[af]?").find(attribute)?.as_str().parse().ok()?, version))
}

fn collect(
    text: &str,
    target: Option<(Target, Option<PtxVersion>)>,
    expected: &ExpectedErrors,
    modules: &mut Vec<Module>,
) {
    let (inner, ops): (Vec<_>, Vec<_>) =
        operations(text).into_iter().partition(|op| ["builtin.module", "gpu.module"].contains(&op.name()));
    inner.iter().for_each(|inner| collect(inner.text, target_of(inner).or(target), expected, modules));
    let mut add = |expect, is_subject: &dyn Fn(&Operation) -> bool| {
        let item = |op: &Operation| {
            let (common, mut text) = (expect == Expectation::Refusal, op.text.to_string());
            let role = match op.name() {
                _ if is_subject(op) => Role::Function,
                "llvm.mlir.global" | "llvm.mlir.alias" if expected.is_empty() => Role::Global,
                _ => Role::Support,
            };
            if role == Role::Function {
                text = as_llvm_function(&text);
            }
            Item { symbol: op.symbol().map(String::from), text, role, common }
        };
        let mut module = Module::new(Layer::Mlir, ops.iter().map(item).collect());
        (module.target, module.expect, module.expected_errors) = (target, expect, expected.clone());
        modules.push(module);
    };
    let is_function = |op: &Operation| op.name().ends_with(".func") && op.has_body();
    let is_marked = |op: &Operation| expected.functions.iter().any(|name| op.symbol() == Some(name));
    // An error can depend on anything in the module, so that stays whole, under the name of the first function that
    // expects one. Where no function does, the error is outside them, and the first stands for the module.
    let outside = !expected.is_empty() && expected.functions.is_empty();
    let first = ops.iter().find(|op| is_function(op) && (outside || is_marked(op))).map(|op| op.text.as_ptr());
    let is_first = |op: &Operation| Some(op.text.as_ptr()) == first;
    add(Expectation::Refusal, &is_first);
    add(Expectation::Nothing, &|op| is_function(op) && !is_marked(op) && !is_first(op));
}

/// Dialect tests put NVVM ops in a `func.func`, which no translator takes. One with at most one result can be an
/// `llvm.func` just as well.
fn as_llvm_function(text: &str) -> String {
    let Some(found) =
        pattern!(r#""func\.func"\(\) <\{function_type = \((.*)\) -> (\(\)|[^(].*), (sym_name = "[^"]*")\}>"#)
            .captures(text)
            .filter(|_| text.trim_start().starts_with("\"func.func\""))
    else {
        return text.into();
    };
    // Such a test may return a value that its function does not declare, which `llvm.return` lets pass there.
    let returned = pattern!(r#""llvm\.return"\(%[^)]*\) : \((.*)\) -> \(\)"#).captures(text);
    let result = match (&returned, &found[2]) {
        (Some(returned), _) => &returned[1],
        (None, declared) if declared == "()" || text.contains("\"llvm.return\"()") => "void",
        (None, declared) => declared,
    };
    let head = format!("\"llvm.func\"() <{{function_type = !llvm.func<{result} ({})>, {}}}>", &found[1], &found[3]);
    text.replacen(&found[0], &head, 1).replace("\"func.return\"", "\"llvm.return\"")
}
