//! Rewrites a user's IR, without changing what it computes, so that `llvm-as` reads it and the serializer links it.

use crate::pattern;
use regex::Captures;
use rustc_apfloat::{
    Float,
    ieee::{BFloat, Double, Half, Single},
};
use std::collections::HashSet;

pub fn linkable(module: &str) -> String {
    let module = without_attributes(&with_calls_not_inlined(module), &["noinline", "optnone"]);
    module.split_inclusive('\n').map(with_older_floats).collect()
}

/// Whether the line gives attributes to functions, as opposed to one call.
fn describes_function(line: &str) -> bool {
    ["define ", "declare ", "attributes "].iter().any(|start| line.trim_start().starts_with(start))
}

/// The module with no function that has one of these attributes.
pub fn without_attributes(module: &str, names: &[&str]) -> String {
    let keep = |found: &Captures| if names.contains(&found[0].trim_start()) { String::new() } else { found[0].into() };
    let strip = |line: &str| match describes_function(line) {
        true => pattern!(r#""[^"]*"|[ \t]*[-%@$.\w]+"#).replace_all(line, keep).into_owned(),
        false => line.into(),
    };
    let module: String = module.split_inclusive('\n').map(strip).collect();
    // A group must not be empty, so it goes, with every mention of it.
    let empty_group = pattern!(r"(?m)^\s*attributes (#\d+) = \{\s*\}.*");
    let empty: HashSet<_> = empty_group.captures_iter(&module).map(|found| format!(" {}", &found[1])).collect();
    let keep = |found: &Captures| if empty.contains(&found[0]) { String::new() } else { found[0].into() };
    pattern!(r#""[^"\n]*"| #\d+"#).replace_all(&empty_group.replace_all(&module, ""), keep).into_owned()
}

/// The serializer adds `alwaysinline` to every function, and then refuses one that is also `noinline`. On a call the
/// attribute has the same effect, and draws no complaint.
fn with_calls_not_inlined(module: &str) -> String {
    let groups = pattern!(r"(?m)^\s*attributes (#\d+) = .*\bnoinline\b").captures_iter(module);
    let marks: HashSet<_> = groups.map(|found| found.extract::<1>().1[0]).chain(["noinline"]).collect();
    let definitions = pattern!(r#"(?m)^\s*define [^@]*(@"[^"]*"|@[-$.\w]+)\s*\(([^\n]*)"#).captures_iter(module);
    let marked = definitions
        .map(|found| found.extract().1)
        .filter_map(|[name, rest]| rest.split([' ', ')', '{']).any(|word| marks.contains(word)).then_some(name));
    let marked: HashSet<_> = marked.collect();
    let (mut text, mut copied) = (String::new(), 0);
    for call in pattern!(r#"\bcall [^@\n]*(@"[^"]*"|@[-$.\w]+)\("#).captures_iter(module) {
        let (start, mut depth) = (call.get_match().end(), 1);
        let closes = |c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        };
        if let Some(length) = module[start..].find(closes).filter(|_| start > copied && marked.contains(&call[1])) {
            text.extend([&module[copied..=start + length], " noinline"]);
            copied = start + length + 1;
        }
    }
    text + &module[copied..]
}

/// LLVM 24 writes floats as `f0x3F800000`, `+inf`, `-snan(0x1)` or a decimal that needs rounding. LLVM 22 takes none of
/// these, so each becomes hexadecimal. A literal's type is the last one before it.
fn with_older_floats(line: &str) -> String {
    let mut format = String::new();
    let token = pattern!(r#""[^"]*"|[-+]s?nan\(0x\w+\)|[-+]?\d+\.\d*(?:[eE][-+]?\d+)?|[-+%@!$.\w]+"#);
    let rewrite = |found: &Captures| {
        let word = &found[0];
        if ["half", "bfloat", "float", "double", "fp128", "x86_fp80", "ppc_fp128"].contains(&word) {
            format = word.into();
        }
        let older = match format.as_str() {
            "half" => bits::<Half>(word).map(|bits| format!("0xH{bits:04X}")),
            "bfloat" => bits::<BFloat>(word).map(|bits| format!("0xR{bits:04X}")),
            "float" => bits::<Single>(word).map(|bits| format!("0x{:016X}", widened(bits as u32))),
            "double" => bits::<Double>(word).map(|bits| format!("0x{bits:016X}")),
            _ => None,
        };
        older.unwrap_or_else(|| word.into())
    };
    token.replace_all(line, rewrite).into_owned()
}

fn bits<F: Float>(literal: &str) -> Option<u128> {
    if let Some(digits) = literal.strip_prefix("f0x") {
        return u128::from_str_radix(digits, 16).ok();
    }
    let magnitude = literal.trim_start_matches(['+', '-']);
    let payload = |name: &str| u128::from_str_radix(magnitude.strip_prefix(name)?.strip_suffix(')')?, 16).ok();
    let value = match magnitude {
        _ if pattern!(r"^\d+\.").is_match(magnitude) => magnitude.parse().ok()?,
        _ if magnitude == literal => return None,
        "inf" => F::INFINITY,
        "qnan" => F::qnan(None),
        _ if let Some(payload) = payload("nan(0x") => F::qnan(Some(payload)),
        _ => F::snan(Some(payload("snan(0x")?)),
    };
    Some(if literal.starts_with('-') { -value } else { value }.to_bits())
}

/// The bits of the same value as a double. A conversion would make a signalling NaN quiet.
fn widened(bits: u32) -> u64 {
    match f32::from_bits(bits) {
        value if value.is_nan() => u64::from(bits >> 31) << 63 | 0x7FF << 52 | u64::from(bits & 0x7F_FFFF) << 29,
        value => f64::from(value).to_bits(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_keep_their_bits() {
        let lines = [
            ("fadd float %x1.5, 1.000000e-01", "fadd float %x1.5, 0x3FB99999A0000000"),
            ("{ float -snan(0x1), double +inf }", "{ float 0xFFF0000020000000, double 0x7FF0000000000000 }"),
            ("<half f0x3C01, half -qnan>, i32 1", "<half 0xH3C01, half 0xHFE00>, i32 1"),
            ("bfloat +nan(0x1), \"1.5\", float 0x0", "bfloat 0xR7FC1, \"1.5\", float 0x0"),
        ];
        lines.into_iter().for_each(|(newer, older)| assert_eq!(with_older_floats(newer), older));
    }

    #[test]
    fn noinline_moves_from_a_function_to_its_calls() {
        let module = "define void @f(ptr %noinline) #1 {\n  call void @f(ptr byval(i8) null) #2\n  call void @g()\n}\n\
            attributes #1 = { noinline optnone }\nattributes #2 = { cold }\n";
        let moved = "define void @f(ptr %noinline) {\n  call void @f(ptr byval(i8) null) noinline #2\n  call void @g()\n}\n\
            \nattributes #2 = { cold }\n";
        assert_eq!(linkable(module), moved);
    }
}
