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
        self.machine.load_variables(&program.linkage);
        self.launch_loaded(program, grid, options)
    }

    /// As [`Emulator::launch`], on a machine that has the variables already, as after [`Machine::prepare`].
    pub fn launch_loaded(&mut self, program: &Program, grid: &Grid, options: &Options) -> Result<(), Box<Ending>> {
        self.state.loose.clear();
        let grid = Grid { static_shared_bytes: program.linkage.static_shared_bytes, ..*grid };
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
