//! What real GPUs gave for single instructions, against the emulator, through PTX text.
//!
//! The tables were published by others and are not part of the project. `NVCONFORM_TABLES` names their folder.

mod common;

use nvconform_numerics::float::{Approximation, Bound, Format, Function};
use std::{fs, path::Path};

const MATRIX_OPCODES: [&str; 4] = ["mma", "wmma", "wgmma", "tcgen05"];

/// The operands and the result of one instruction, a row for each execution.
struct Table {
    instruction: String,
    /// The bits of each column. The last one is the result.
    widths: Vec<u32>,
    rows: Vec<Vec<u64>>,
}

impl Table {
    /// Gives `None` for a matrix instruction, and panics on a file that is no table.
    fn read(path: &Path) -> Option<Table> {
        let name = path.display();
        let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{name}: {error}"));
        let header = |key: &str| {
            let value = text.lines().find_map(|line| line.strip_prefix("# ")?.strip_prefix(key)?.strip_prefix(": "));
            value.unwrap_or_else(|| panic!("{name} has no `{key}` in its header"))
        };
        let instruction = header("Instruction").to_owned();
        if MATRIX_OPCODES.contains(&opcode(&instruction)) {
            return None;
        }
        let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        assert!(header("Rows").starts_with(&format!("{}.", lines.len())), "{name} has {} rows", lines.len());
        let widths_of = |line: &str| line.split(' ').map(|cell| 4 * cell.len() as u32).collect::<Vec<_>>();
        let widths = widths_of(lines.first().unwrap_or_else(|| panic!("{name} is empty")));
        let row = |line: &&str| {
            let row: Option<Vec<_>> = line.split(' ').map(|cell| u64::from_str_radix(cell, 16).ok()).collect();
            row.filter(|_| widths_of(line) == widths).unwrap_or_else(|| panic!("{name} has the bad row `{line}`"))
        };
        let rows = lines.iter().map(row).collect();
        Some(Table { instruction, widths, rows })
    }

    fn emulate(&self) -> Vec<u64> {
        let (&output, inputs) = self.widths.split_last().unwrap();
        let body = format!("{} d, {};", self.instruction, ["a", "b", "c"][..inputs.len()].join(", "));
        let operands: Vec<_> = self.rows.iter().map(|row| &row[..inputs.len()]).collect();
        common::evaluate(&body, inputs, output, &operands)
    }

    fn approximation(&self) -> Option<Approximation> {
        let (opcode, qualifiers) = self.instruction.split_once(".approx")?;
        let function = Function::from_opcode(opcode).filter(|_| qualifiers.ends_with(".f32") && self.widths.len() == 2);
        let function = function.unwrap_or_else(|| panic!("no bound is known for {}", self.instruction));
        Some(Approximation { function, format: Format::F32, flush: qualifiers.contains(".ftz") })
    }
}

fn opcode(instruction: &str) -> &str {
    instruction.split(['.', ' ']).next().unwrap_or_default()
}

#[test]
#[ignore = "needs the folder that NVCONFORM_TABLES names"]
fn every_recorded_row_is_matched() {
    let folder = std::env::var_os("NVCONFORM_TABLES").expect("NVCONFORM_TABLES must name the folder of the tables");
    let entries = fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("txt".as_ref()));
    let tables: Vec<_> = paths.filter_map(|path| Table::read(&path)).collect();
    assert!(!tables.is_empty(), "{} has no table of an instruction other than the matrix ones", folder.display());

    let (mut exact, mut bounded, mut unbounded, mut misses) = (0, 0, 0, Vec::new());
    for table in &tables {
        let approximation = table.approximation();
        for (row, ours) in table.rows.iter().zip(table.emulate()) {
            let recorded = row[row.len() - 1];
            let (count, is_matched) = match approximation {
                None => (&mut exact, ours == recorded),
                // Holding the GPU to the same bound shows that the bound, and the function under it, are the right ones.
                Some(form) => (
                    if form.bound([row[0], 0]) == Bound::Unspecified { &mut unbounded } else { &mut bounded },
                    [ours, recorded].iter().all(|&result| form.allows([row[0], 0], result)),
                ),
            };
            *count += 1;
            if !is_matched {
                misses.push(format!("{} {row:x?}: the emulator gives {ours:x}", table.instruction));
            }
        }
    }
    assert!(misses.is_empty(), "{} rows differ, such as:\n{}", misses.len(), misses[..misses.len().min(20)].join("\n"));
    println!(
        "{} tables, {} rows: {exact} bit for bit, {bounded} within the ISA's bound, {unbounded} where it states none",
        tables.len(),
        exact + bounded + unbounded
    );
}
