//! The survey: every form of every instruction that computes a value, each alone in a kernel, on edge values.
//!
//! It exists so that one visit to a GPU records the instruction set. The templates name more forms than any target
//! has, and ptxas says which of them exist. No compiler is involved.
//!
//! A kernel's one parameter points to an *arena* of columns with a row for each thread: first the operands, then the
//! results, and then scratch memory that is not compared.

mod edges;
mod pattern;
mod templates;

use edges::Kind;
use nvconform_isa::{KERNEL, PtxVersion, Target, launch::Shape};
use serde::{Deserialize, Serialize};
use std::{fmt::Write, ops::Range};

pub const ROWS: usize = 1024;
const THREADS: u32 = 128;

/// The global and the shared memory of each thread, to which `%global` and `%shared` point.
const SCRATCH_BYTES: usize = 32;

/// What results start as, so that a kernel which never ran matches nothing.
const POISON: u8 = 0xA5;

/// One form, before it has a target.
pub struct Candidate {
    /// The instruction under test, with its operands.
    pub instruction: String,
    /// That and the statements around it.
    body: String,
    operands: Vec<Kind>,
    results: Vec<Kind>,
}

/// A form as a kernel. It holds all that running it takes, so that a recording outlives the templates.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Specimen {
    pub instruction: String,
    pub target: Target,
    pub ptx: String,
    /// The bytes of one row of each column.
    pub operands: Vec<usize>,
    pub results: Vec<usize>,
    /// For each result that is a float, the bits of one element and of its infinity.
    floats: Vec<Option<(u32, u64)>>,
    /// The blocks in a cluster.
    blocks: u32,
}

/// The opcode with its qualifiers.
pub fn form_of(instruction: &str) -> &str {
    instruction.split([' ', ';']).next().unwrap_or_default()
}

/// The forms that each template names.
pub fn candidates() -> impl Iterator<Item = Vec<Candidate>> {
    templates::all()
        .into_iter()
        .map(|template| pattern::expand(&template).iter().map(|text| Candidate::new(text)).collect())
}

impl Candidate {
    /// Gives each `in(type)` and `out(type)` a register of its own.
    fn new(text: &str) -> Candidate {
        let (text, operands) = name_registers(text, "in(", 'a');
        let (text, results) = name_registers(&text, "out(", 'd');
        let marked = text.split_once(templates::UNDER_TEST).map_or(&*text, |(_, rest)| rest);
        let instruction = marked.split_inclusive(';').next().unwrap_or_default().trim().into();
        Candidate { instruction, body: text.replace(templates::UNDER_TEST, ""), operands, results }
    }

    /// The columns of its operands, back to back.
    pub fn operand_table(&self) -> Vec<u8> {
        edges::table(&self.operands)
    }

    /// Forms that have the same key have the same table.
    pub fn table_key(&self) -> String {
        format!("{:?}", self.operands)
    }

    pub fn specimen(&self, target: Target, version: PtxVersion) -> Specimen {
        let (mut declarations, mut loads, mut stores, mut start) = (String::new(), String::new(), String::new(), 0);
        let operands = self.operands.iter().zip(0..).map(|(kind, index)| (kind, format!("%a{index}"), true));
        let results = self.results.iter().zip(0..).map(|(kind, index)| (kind, format!("%d{index}"), false));
        for (kind, register, is_operand) in operands.chain(results) {
            let (bits, cell) = (kind.bits(), format!("[%at+{start}]"));
            let statements = if is_operand { &mut loads } else { &mut stores };
            _ = writeln!(statements, "mad.wide.u32 %at, %row, {}, %arena;", kind.bytes());
            _ = match (is_operand, bits) {
                (true, 1) => writeln!(statements, "ld.global.u8 %t, {cell};\nsetp.ne.u32 {register}, %t, 0;"),
                (true, _) => writeln!(statements, "ld.global.b{bits} {register}, {cell};"),
                (false, 1) => writeln!(statements, "selp.u32 %t, 1, 0, {register};\nst.global.u8 {cell}, %t;"),
                (false, _) => writeln!(statements, "st.global.b{bits} {cell}, {register};"),
            };
            _ = writeln!(
                declarations,
                ".reg {} {register};",
                if bits == 1 { ".pred".into() } else { format!(".b{bits}") }
            );
            start += ROWS * kind.bytes();
        }
        if self.body.contains("%global") {
            _ = writeln!(
                loads,
                "mad.wide.u32 %global, %row, {SCRATCH_BYTES}, %arena;\nadd.u64 %global, %global, {start};"
            );
        }
        if self.body.contains("%shared") {
            _ = writeln!(
                declarations,
                ".shared .align {SCRATCH_BYTES} .b8 scratch[{}];",
                THREADS as usize * SCRATCH_BYTES
            );
            _ = writeln!(
                loads,
                "mov.u32 %t, %tid.x;\nmov.u64 %shared, scratch;\nmad.wide.u32 %shared, %t, {SCRATCH_BYTES}, %shared;"
            );
        }
        let body = self.body.replace("; ", ";\n");
        let ptx = format!(
            ".version {version}\n.target {target}\n.address_size 64\n.visible .entry {KERNEL}(.param .u64 arena)\n{{\n\
             .reg .b64 %arena, %at, %global, %shared, %x, %y;\n.reg .b32 %row, %t, %u;\n.reg .pred %p;\n{declarations}\
             ld.param.u64 %arena, [arena];\ncvta.to.global.u64 %arena, %arena;\n\
             mov.u32 %row, %ctaid.x;\nmov.u32 %t, %tid.x;\nmad.lo.u32 %row, %row, {THREADS}, %t;\n\
             {loads}{body}\n{stores}ret;\n}}\n"
        );
        let sizes = |kinds: &[Kind]| kinds.iter().map(Kind::bytes).collect();
        let blocks = if self.body.contains("barrier.cluster") { 2 } else { 1 };
        let (operands, results) = (sizes(&self.operands), sizes(&self.results));
        let floats = self.results.iter().map(Kind::float_layout).collect();
        Specimen { floats, instruction: self.instruction.clone(), target, ptx, operands, results, blocks }
    }
}

fn name_registers(text: &str, opening: &str, letter: char) -> (String, Vec<Kind>) {
    let mut pieces = text.split(opening);
    let (mut named, mut kinds) = (pieces.next().unwrap_or_default().to_string(), Vec::new());
    for piece in pieces {
        let (name, rest) = piece.split_once(')').expect("a template closes its brackets");
        _ = write!(named, "%{letter}{}{rest}", kinds.len());
        kinds.push(Kind::named(name));
    }
    (named, kinds)
}

/// The values that one row has in each of some columns.
pub fn row_of(sizes: &[usize], columns: &[u8], row: usize) -> Vec<u128> {
    let mut start = 0;
    let value = |&size: &usize| {
        let mut bytes = [0; 16];
        bytes[..size].copy_from_slice(&columns[start + row * size..][..size]);
        start += ROWS * size;
        u128::from_le_bytes(bytes)
    };
    sizes.iter().map(value).collect()
}

impl Specimen {
    pub fn form(&self) -> &str {
        form_of(&self.instruction)
    }

    /// The threads of a cluster, and the number of clusters.
    pub fn shape(&self) -> (Shape, u32) {
        (Shape { threads: THREADS, blocks: self.blocks, shared_bytes: 0 }, ROWS as u32 / THREADS / self.blocks)
    }

    /// Where the results lie in the arena.
    pub fn result_bytes(&self) -> Range<usize> {
        let start = ROWS * self.operands.iter().sum::<usize>();
        start..start + ROWS * self.results.iter().sum::<usize>()
    }

    pub fn arena(&self, table: &[u8]) -> Vec<u8> {
        let mut arena = table.to_vec();
        arena.resize(
            self.result_bytes().end + if self.ptx.contains("mad.wide.u32 %global") { ROWS * SCRATCH_BYTES } else { 0 },
            POISON,
        );
        arena
    }

    /// The table in which every thread has the operands of this row.
    pub fn table_of_row(&self, table: &[u8], row: usize) -> Vec<u8> {
        let column = |(value, &size): (u128, &usize)| value.to_le_bytes()[..size].repeat(ROWS);
        row_of(&self.operands, table, row).into_iter().zip(&self.operands).flat_map(column).collect()
    }

    /// Whether two rows of results differ only in which NaNs they have.
    pub fn differ_in_nans(&self, a: &[u128], b: &[u128]) -> bool {
        a.iter().zip(b).zip(&self.floats).all(|((&a, &b), layout)| {
            let Some((width, infinity)) = *layout else { return a == b };
            (0..128).step_by(width as usize).all(|shift| {
                let [a, b] = [a, b].map(|value| (value >> shift) as u64 & u64::MAX >> (64 - width));
                a == b || [a, b].iter().all(|value| value & u64::MAX >> (65 - width) > infinity)
            })
        })
    }

    /// Whether one that was read from a file can be trusted with this table.
    pub fn is_plausible(&self, table: &[u8]) -> bool {
        let columns = self.operands.iter().chain(&self.results);
        self.operands.len() + self.results.len() <= 64
            && columns.into_iter().all(|size| (1..=16).contains(size))
            && self.floats.len() == self.results.len()
            && self.floats.iter().flatten().all(|(width, _)| [16, 32, 64].contains(width))
            && (1..=2).contains(&self.blocks)
            && table.len() == self.result_bytes().start
    }
}
