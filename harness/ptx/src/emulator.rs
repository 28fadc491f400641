//! The machine with the PTX core on it.

use crate::{
    Looseness, Program,
    core::{PtxCore, State},
};
use nvconform_machine::{Ending, Grid, Machine, Options};

/// It is reused from launch to launch, to spare its allocations.
#[derive(Default)]
pub struct Emulator {
    /// Whoever launches fills its global memory and its parameters first.
    pub machine: Machine,
    state: State,
}

impl Emulator {
    /// Adds the program's variables to the machine's memory, and runs a grid that [`Grid::validate`] accepts.
    pub fn launch(&mut self, program: &Program, grid: &Grid, options: &Options) -> Result<(), Box<Ending>> {
        let Machine { global, constants, .. } = &mut self.machine;
        constants.clone_from(&program.constants);
        for variable in &program.globals {
            let bytes = global.allocate(variable.address, variable.size);
            global.image[bytes][..variable.initial.len()].copy_from_slice(&variable.initial);
        }
        self.state.loose.clear();
        let grid = Grid { static_shared_bytes: program.static_shared_bytes, ..*grid };
        self.machine.launch(&mut PtxCore { program, state: &mut self.state }, &grid, options)
    }

    /// The instructions of the last launch for which a GPU may give other bits, each with its line and its form.
    pub fn loose_results<'a>(&self, program: &'a Program) -> impl Iterator<Item = (Looseness, u32, &'a str)> {
        self.state.loose.iter().filter_map(|&pc| {
            let instruction = program.instructions.get(pc as usize)?;
            let notes = instruction.notes.as_ref()?;
            Some((notes.looseness?, instruction.line, notes.form.as_str()))
        })
    }
}
