//! Checks of the table as a whole, which need to see its rows.

use super::ROWS;
use crate::{Instruction, Layout, Module, meanings::Meaning};
use nvconform_ptx::{Fragment, Fragments};
use regex::{Captures, Regex};

/// One text for each way to take the choices in brackets.
fn expand(line: &str) -> Vec<String> {
    let Some((before, (choices, after))) =
        line.split_once('[').and_then(|(before, rest)| Some((before, rest.split_once(']')?)))
    else {
        return vec![line.into()];
    };
    choices.split('|').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}

fn calls() -> Vec<Instruction> {
    let pointer = Regex::new(r"(^|[( ])p([0-9]+)\b").unwrap();
    let without_value = Regex::new(r"([( ](?:i[0-9]+|half|b?float|double|p[0-9]+)|>)([,)])").unwrap();
    let name = Regex::new(r" ([a-z][\w.]*\()").unwrap();
    let write = |call: String| {
        let (result, rest) = call.split_at(name.find(&call).unwrap().start());
        let call = format!("{result} @llvm.nvvm.{}", without_value.replace_all(&rest[1..], "$1 poison$2"));
        format!(
            "call {}\n",
            pointer.replace_all(&call, |own: &Captures| format!("{}ptr addrspace({})", &own[1], &own[2]))
        )
    };
    let lines = include_str!("calls.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let body: String = lines.flat_map(expand).map(write).collect();
    let module = Module::read(&format!("define void @calls() {{\n{body}ret void\n}}"));
    let function = module.function("calls").unwrap_or_else(|| panic!("{:?}", module.text("@calls").unwrap().obstacle));
    function.instructions().filter(|own| !own.is_terminator()).cloned().collect()
}

#[test]
fn each_call_has_one_row_and_each_row_has_a_call() {
    let calls = calls();
    let names: Vec<_> = calls.iter().filter_map(Instruction::callee).collect();
    for name in &names {
        let rows: Vec<_> =
            ROWS.iter().filter(|(pattern, _)| pattern.is_match(name)).map(|(_, row)| row.pattern).collect();
        assert_eq!(rows.len(), 1, "{name} has the rows {rows:?}");
    }
    for (pattern, row) in ROWS.iter() {
        assert!(names.iter().any(|name| pattern.is_match(name)), "no call reaches {}", row.pattern);
    }
}

#[test]
fn the_ptx_of_each_call_links_with_pointers_of_either_width() {
    let mut failures = Vec::new();
    for call in calls() {
        for short_pointers in [false, true] {
            let linked = Meaning::of_intrinsic(&call, Layout { short_pointers }).and_then(|meaning| {
                let registers = meaning.registers.iter().map(|binding| binding.bits).collect();
                let fragment = Fragment { text: meaning.text, registers, line: 1, resume: Fragments::HOST_CODE };
                Fragments::link(&[fragment]).map_err(|error| format!("{:?}: {error}", call.callee()))
            });
            failures.extend(linked.err());
        }
    }
    failures.dedup();
    assert!(failures.is_empty(), "{failures:#?}");
}
