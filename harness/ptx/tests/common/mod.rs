//! Small kernels for tests.

// Each test file uses only some of this.
#![allow(dead_code)]

use nvconform_machine::{Ending, Grid, Options, memory::ALLOCATION_SPACING};
use nvconform_ptx::{Emulator, Program};

pub const OPTIONS: Options = Options { seed: 0, steps: 1 << 24, waits_time_out: true, records_events: false };

pub fn grid(blocks: u32, threads: u32) -> Grid {
    Grid { blocks: [blocks, 1, 1], block: [threads, 1, 1], ..Grid::default() }
}

/// Runs the only kernel of a module, whose one parameter points to `memory`, and returns what that then holds.
pub fn launch(text: &str, grid: &Grid, options: &Options, memory: &[u8]) -> Result<Vec<u8>, Box<Ending>> {
    let program = Program::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let mut emulator = Emulator::default();
    let bytes = emulator.machine.global.allocate(ALLOCATION_SPACING, memory.len());
    emulator.machine.global.image[bytes.clone()].copy_from_slice(memory);
    emulator.machine.parameters = ALLOCATION_SPACING.to_le_bytes().into();
    emulator.launch(&program, grid, options).map(|()| emulator.machine.global.image[bytes].into())
}

pub fn module(declarations: &str, body: &str) -> String {
    format!(".version 9.4\n.target sm_107a\n.address_size 64\n{declarations}\n.entry k(.param .u64 p) {{\n{body}\n}}")
}

/// A kernel in which thread `i` loads operands `a`, `b`, ... of these widths from row `i`, runs `body`, and leaves `d`.
/// A width of 1 is a predicate.
pub fn row_kernel(body: &str, inputs: &[u32], output: u32) -> String {
    let declare = |name: char, bits: u32| {
        if bits == 1 { format!(".reg .pred {name};") } else { format!(".reg .b{bits} {name};") }
    };
    let load = |(index, (&bits, name)): (usize, (&u32, char))| match bits {
        1 => format!("{} ld.global.b32 t_, [at_+{}]; setp.ne.b32 {name}, t_, 0;\n", declare(name, 1), 8 * index),
        _ => format!("{} ld.global.b{bits} {name}, [at_+{}];\n", declare(name, bits), 8 * index),
    };
    let loads: String = inputs.iter().zip("abcefg".chars()).enumerate().map(load).collect();
    let store = if output == 1 {
        "selp.b32 t_, 1, 0, d; st.global.b32 [at_], t_;".into()
    } else {
        format!("st.global.b{output} [at_], d;")
    };
    let start = format!(
        ".reg .b64 at_; .reg .b32 t_; ld.param.u64 at_, [p]; mov.u32 t_, %ctaid.x; mad.lo.u32 t_, t_, 32, %tid.x;\n\
         mad.wide.u32 at_, t_, {}, at_;",
        8 * inputs.len()
    );
    module("", &format!("{start}\n{loads}{}\n{body}\nst.global.b64 [at_], 0; {store}", declare('d', output)))
}

/// The `d` that [`row_kernel`] leaves for each row of operands.
pub fn evaluate(body: &str, inputs: &[u32], output: u32, rows: &[impl AsRef<[u64]>]) -> Vec<u64> {
    let mut memory: Vec<u8> = rows.iter().flat_map(|row| row.as_ref()).flat_map(|value| value.to_le_bytes()).collect();
    memory.resize(8 * inputs.len() * rows.len().next_multiple_of(32), 0);
    let memory =
        launch(&row_kernel(body, inputs, output), &grid(rows.len().div_ceil(32) as u32, 32), &OPTIONS, &memory);
    let memory = memory.unwrap_or_else(|ending| panic!("{body}: {ending:?}"));
    memory.as_chunks().0.iter().step_by(inputs.len()).take(rows.len()).map(|word| u64::from_le_bytes(*word)).collect()
}

/// Whether the decoder knows an instruction on those operands.
pub fn is_known(body: &str, inputs: &[u32], output: u32) -> bool {
    Program::parse(&row_kernel(body, inputs, output)).is_ok()
}
