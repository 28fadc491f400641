//! One thread of a function on the core. The function's only parameter points to a buffer.

use nvconform_ir::{Dialect, Interpreter, Module, Program};
use nvconform_isa::{
    Invocation,
    invocation::{Contents, Reference},
};
use nvconform_machine::{Linkage, Options, Stop, buffer_address};
use std::ops::Range;

pub struct Run {
    interpreter: Interpreter,
    /// The buffer afterwards.
    pub memory: Vec<u8>,
}

impl Run {
    pub fn of(module: &Module, function: &str, memory: &[u8]) -> Result<Run, Stop> {
        let program = Program::link(module, function, Dialect::default(), Linkage::default())
            .unwrap_or_else(|reason| panic!("{reason}:\n{}", module.pruned(function)));
        let pointer = Reference { at: 0, buffer: 0, offset: 0, map: None };
        let invocation = Invocation {
            grid: [1; 3],
            block: Some([1; 3]),
            arguments: vec![Contents { bytes: vec![0; 8], references: vec![pointer] }],
            buffers: vec![("io".into(), Contents { bytes: memory.into(), references: Vec::new() })],
            ..Invocation::default()
        };
        let mut interpreter = Interpreter::default();
        let grid = interpreter.machine.prepare(&program.linkage, &invocation).unwrap();
        let options = Options { seed: 0, steps: 100_000, waits_time_out: true, records_events: false };
        interpreter.launch(&program, &grid, &options).map_err(|ending| ending.stop)?;
        let memory = interpreter.machine.buffers(&invocation).next().unwrap().1.to_vec();
        Ok(Run { interpreter, memory })
    }

    pub fn has_open_values(&self) -> bool {
        self.interpreter.notes().has_open_values
    }

    pub fn first_mismatch(&self, actual: &[u8]) -> Option<Range<usize>> {
        self.interpreter.first_mismatch(buffer_address(0), &self.memory, actual)
    }

    /// Whether a correct compiler may leave these bytes at an offset.
    pub fn allows(&self, offset: usize, actual: &[u8]) -> bool {
        let expected = &self.memory[offset..][..actual.len()];
        self.interpreter.first_mismatch(buffer_address(0) + offset as u64, expected, actual).is_none()
    }

    /// Whether a change to any one bit of these bytes would be noticed.
    pub fn is_exact(&self, bytes: Range<usize>) -> bool {
        (0..8 * bytes.len()).all(|bit| {
            let mut changed = self.memory[bytes.clone()].to_vec();
            changed[bit / 8] ^= 1 << (bit % 8);
            !self.allows(bytes.start, &changed)
        })
    }
}
