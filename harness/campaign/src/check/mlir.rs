//! A user's MLIR, cut into functions. The toolchain parses it, so any syntax that it knows will do.

use super::Function;
use crate::{Bench, Verdict, legality, text::Expectation};
use anyhow::Result;
use nvconform_isa::{Layer, PtxVersion, Stage, Target};
use nvconform_toolchain::{Operation, operations, pattern};

pub fn functions(bench: Bench, text: &str) -> Result<Vec<Function>> {
    let chunks: Vec<_> = pattern!(r"(?m)^[ \t]*// -----.*\n?").split(text).collect();
    let whole = |i: usize, verdict| Function {
        settled: Some(verdict),
        ..Function::new(&format!("(chunk {})", i + 1), vec![], chunks[i].into())
    };
    if bench.toolchain.lacks(Layer::Mlir, false, false).is_some() {
        return Ok(vec![whole(0, Verdict::Unsupported("the toolchain has no mlir-opt and mlir-translate".into()))]);
    }
    let mut functions = Vec::new();
    for (i, parsed) in bench.toolchain.normalise(&chunks)?.into_iter().enumerate() {
        let expects_error = chunks[i].contains("expected-error");
        let before = functions.len();
        match parsed {
            Ok(generic) if expects_error => {
                // The error may be in any function, so they stay together.
                collect(&generic, None, true, &mut functions);
                functions[before..].iter_mut().for_each(|function| function.expect = Expectation::Refusal);
            }
            Ok(generic) => collect(&generic, None, false, &mut functions),
            Err(failure) => functions.push(whole(
                i,
                legality::death(&failure).unwrap_or_else(|| match expects_error {
                    true => Verdict::Refused(Stage::MlirVerify, failure.message),
                    false => Verdict::Inconclusive(format!(
                        "the toolchain cannot parse it: {}",
                        legality::gist(&failure.message)
                    )),
                }),
            )),
        }
    }
    Ok(functions)
}

fn target_of(module: &Operation) -> Option<(Target, Option<PtxVersion>)> {
    let attribute = module.text.lines().next()?.split_once("#nvvm.target")?.1;
    let version = pattern!(r"\+ptx(\d\d)").captures(attribute).and_then(|found| found[1].parse().ok()).map(PtxVersion);
    Some((pattern!(r"sm_\d+[af]?").find(attribute)?.as_str().parse().ok()?, version))
}

fn collect(module: &str, target: Option<(Target, Option<PtxVersion>)>, together: bool, functions: &mut Vec<Function>) {
    let (modules, ops): (Vec<_>, Vec<_>) =
        operations(module).into_iter().partition(|op| ["builtin.module", "gpu.module"].contains(&op.name()));
    modules.iter().for_each(|inner| collect(inner.text, target_of(inner).or(target), together, functions));
    let defined = ops.iter().filter(|op| op.name().ends_with(".func") && op.has_body());
    for op in defined.take(if together { 1 } else { usize::MAX }) {
        // Whatever it refers to comes along, and whatever that refers to.
        let mut needed = vec![op];
        let refers = |needed: &[&Operation], other: &Operation| {
            other.symbol().is_some_and(|symbol| needed.iter().any(|op| mentions(op.text, symbol)))
        };
        while let Some(more) = ops
            .iter()
            .find(|other| !needed.iter().any(|op| std::ptr::eq(*op, *other)) && (together || refers(&needed, other)))
        {
            needed.push(more);
        }
        let declarations = needed[1..].iter().map(|op| op.text.trim_end().into()).collect();
        let body = if op.name() == "func.func" { as_llvm_function(op.text) } else { op.text.into() };
        functions.push(Function { target, ..Function::new(op.symbol().unwrap_or("(unnamed)"), declarations, body) });
    }
}

fn mentions(text: &str, symbol: &str) -> bool {
    let whole_name = |(at, _): (usize, &str)| {
        text[..at].trim_end_matches('"').ends_with('@')
            && !text[at + symbol.len()..].starts_with(|c: char| c.is_alphanumeric() || "_.$".contains(c))
    };
    text.match_indices(symbol).any(whole_name)
}

/// Dialect tests put NVVM ops in a `func.func`, which no translator takes. One with at most one result can be an
/// `llvm.func` just as well.
fn as_llvm_function(text: &str) -> String {
    let Some(found) =
        pattern!(r#""func\.func"\(\) <\{function_type = \((.*)\) -> (\(\)|[^(].*), (sym_name = "[^"]*")\}>"#)
            .captures(text)
    else {
        return text.into();
    };
    let result = if &found[2] == "()" { "void" } else { &found[2] };
    let head = format!("\"llvm.func\"() <{{function_type = !llvm.func<{result} ({})>, {}}}>", &found[1], &found[3]);
    text.replacen(&found[0], &head, 1).replace("\"func.return\"", "\"llvm.return\"")
}
