//! Generated programs on the core, against `lli` on the host and against their own optimised forms.

use crate::{
    generate::Case,
    run::Run,
    tools::{lli, opt},
};
use nvconform_ir::{Entity, Module};
use nvconform_isa::Fault;
use nvconform_machine::Stop;

/// The programs in one module, which spares starting a tool for each.
const BATCH: usize = 250;

fn program_count() -> usize {
    std::env::var("NVCONFORM_IR_PROGRAMS").map_or(2000, |count| count.parse().unwrap())
}

/// Batches of the first programs that have no undefined behaviour.
fn defined_batches(count: usize) -> impl Iterator<Item = Vec<(Case, Run)>> {
    let mut defined = (0..2 * count as u64).map(Case::generate).filter_map(|case| {
        match Run::of(&Module::read(&case.text), &case.name, &case.memory) {
            Ok(run) => Some((case, run)),
            Err(Stop::Fault(Fault::Undefined(_))) => None,
            Err(stop) => panic!("{stop}:\n{}", case.text),
        }
    });
    (0..count / BATCH).map(move |_| (0..BATCH).map(|_| defined.next().expect("most programs are defined")).collect())
}

fn joined(batch: &[(Case, Run)]) -> String {
    batch.iter().map(|(case, _)| case.text.as_str()).collect()
}

/// A module that runs each program on its own buffer, and writes the buffers out in order.
fn for_host(batch: &[(Case, Run)]) -> String {
    let (mut buffers, mut calls) = (String::new(), String::new());
    for (Case { name, memory, .. }, _) in batch {
        let (size, bytes) = (memory.len(), memory.iter().map(|byte| format!("\\{byte:02X}")).collect::<String>());
        buffers += &format!("@{name}.io = global [{size} x i8] c\"{bytes}\", align 64\n");
        calls += &format!("call void @{name}(ptr @{name}.io)\ncall i64 @write(i32 1, ptr @{name}.io, i64 {size})\n");
    }
    let runtime = include_str!("runtime.ll");
    format!("{}{buffers}{runtime}define i32 @main() {{\n{calls}ret i32 0\n}}\n", joined(batch))
}

/// The first output that the core does not allow, in words.
fn difference(case: &Case, run: &Run, actual: &[u8]) -> Option<String> {
    let start = run.first_mismatch(actual)?.start;
    let output = case.outputs.iter().find(|output| output.bytes.contains(&start));
    let (source, bytes) = output.map_or(("memory", start..start + 1), |own| (&own.source, own.bytes.clone()));
    let (expected, actual) = (&run.memory[bytes.clone()], &actual[bytes]);
    Some(format!("@{}: {source}\n  the core has {expected:02x?}, and not {actual:02x?}", case.name))
}

#[test]
fn lli_gives_what_the_core_allows_and_the_core_allows_little_else() {
    let (mut differences, mut outputs, mut exact) = (Vec::new(), 0, 0);
    for batch in defined_batches(program_count()) {
        let written = lli(&for_host(&batch));
        let mut rest = &written[..];
        for (case, run) in &batch {
            differences.extend(difference(case, run, rest.split_off(..case.memory.len()).unwrap()));
            outputs += case.outputs.len();
            exact += case.outputs.iter().filter(|output| run.is_exact(output.bytes.clone())).count();
        }
    }
    println!("{exact} of {outputs} outputs are exact");
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(4 * exact > 3 * outputs, "only {exact} of {outputs} outputs are exact");
}

#[test]
fn an_optimised_program_gives_what_the_core_allows() {
    let mut differences = Vec::new();
    for batch in defined_batches(program_count() / 2) {
        let optimised = Module::read(&opt("default<O2>", &joined(&batch)));
        for (case, run) in &batch {
            differences.extend(match Run::of(&optimised, &case.name, &case.memory) {
                Ok(later) => difference(case, run, &later.memory),
                // The optimiser may branch on a frozen value, and the core follows no branch on an open one.
                Err(_) if run.has_open_values() => None,
                Err(stop) => Some(format!("@{}: {stop}", case.name)),
            });
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// All that the reader keeps of an entity but its line numbers, which printing changes.
fn unnumbered(entity: &Entity) -> String {
    nvconform_toolchain::pattern!("line: [0-9]+").replace_all(&format!("{entity:?}"), "").into()
}

/// Shows only the first difference, since the lists are long.
fn assert_same(first: &[String], second: &[String]) {
    first.iter().zip(second).for_each(|(first, second)| assert_eq!(first, second));
    assert_eq!(first.len(), second.len());
}

#[test]
fn what_is_printed_reads_back_equal_and_is_the_same_module_to_llvm() {
    let source: String = (0..100).map(|seed| Case::generate(seed).text).collect();
    for text in [opt("default<O2>", &source), source] {
        let module = Module::read(&text);
        let printed = module.to_string();
        let entities = |module: &Module| module.entities.iter().map(unnumbered).collect::<Vec<_>>();
        assert_same(&entities(&module), &entities(&Module::read(&printed)));
        // The comments list a block's predecessors in no fixed order.
        let code = |text: &str| -> Vec<String> {
            opt("verify", text).lines().map(|line| line.split("; preds").next().unwrap().into()).collect()
        };
        assert_same(&code(&text), &code(&printed));
    }
}
