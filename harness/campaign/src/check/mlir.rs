//! A user's MLIR, cut into functions. The toolchain parses it, so any syntax that it knows will do.

use super::module::{Item, Module};
use crate::{
    Bench, Verdict, legality,
    text::{Expectation, chunks},
};
use anyhow::Result;
use nvconform_isa::{Layer, PtxVersion, Stage, Target};
use nvconform_toolchain::{Operation, operations, pattern};

fn expectation(chunk: &str) -> Expectation {
    if chunk.contains("expected-error") { Expectation::Refusal } else { Expectation::Nothing }
}

pub fn modules(bench: Bench, text: &str) -> Result<Vec<Module>> {
    let chunks = chunks(text);
    let settled = |i: usize, verdict| {
        let mut module = Module::new(Layer::Mlir, vec![Item::function(&format!("(chunk {})", i + 1), chunks[i])]);
        (module.settled, module.expect) = (Some(verdict), expectation(chunks[i]));
        module
    };
    if let Some(missing) = bench.toolchain.lacks(Layer::Mlir, false, false) {
        return Ok(vec![settled(0, missing.into())]);
    }
    let mut modules = Vec::new();
    for (i, parsed) in bench.toolchain.normalise(&chunks)?.into_iter().enumerate() {
        let expect = expectation(chunks[i]);
        match parsed {
            Ok(generic) => collect(&generic, None, expect, &mut modules),
            Err(failure) => {
                let verdict = legality::death(&failure).unwrap_or_else(|| match expect {
                    Expectation::Refusal => Verdict::Refused(Stage::MlirVerify, failure.message),
                    _ => Verdict::Inconclusive(format!(
                        "the toolchain cannot parse it: {}",
                        legality::gist(&failure.message)
                    )),
                });
                modules.push(settled(i, verdict));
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

fn collect(text: &str, target: Option<(Target, Option<PtxVersion>)>, expect: Expectation, modules: &mut Vec<Module>) {
    let (inner, ops): (Vec<_>, Vec<_>) =
        operations(text).into_iter().partition(|op| ["builtin.module", "gpu.module"].contains(&op.name()));
    inner.iter().for_each(|inner| collect(inner.text, target_of(inner).or(target), expect, modules));
    // An expected error may be in any function, so they stay together, under the name of the first.
    let (common, mut named) = (expect == Expectation::Refusal, false);
    let item = |op: &Operation| {
        let checked = op.name().ends_with(".func") && op.has_body() && !(common && std::mem::replace(&mut named, true));
        let subject = checked.then(|| as_llvm_function(op.text));
        Item { symbol: op.symbol().map(String::from), text: op.text.into(), common, subject }
    };
    let mut module = Module::new(Layer::Mlir, ops.iter().map(item).collect());
    (module.target, module.expect) = (target, expect);
    modules.push(module);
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
    let result = if &found[2] == "()" { "void" } else { &found[2] };
    let head = format!("\"llvm.func\"() <{{function_type = !llvm.func<{result} ({})>, {}}}>", &found[1], &found[3]);
    text.replacen(&found[0], &head, 1).replace("\"func.return\"", "\"llvm.return\"")
}
