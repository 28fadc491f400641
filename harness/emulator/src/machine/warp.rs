//! A warp's registers and its stack of diverged lanes.

use crate::program::{Preset, Program};

pub type Lanes = [u64; 32];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Running,
    AtBarrier,
    AtCluster,
    Done,
}

/// Lanes that run together until they reach `join`.
#[derive(Clone, Copy, Debug)]
struct Path {
    pc: usize,
    lanes: u32,
    join: usize,
}

#[derive(Debug, Default)]
pub struct Warp {
    pub registers: Vec<Lanes>,
    pub predicates: Vec<u32>,
    pub status: Status,
    /// Whether it has arrived at the cluster barrier and not yet waited.
    pub arrived: bool,
    pub alive: u32,
    paths: Vec<Path>,
}

impl Warp {
    pub fn reset(&mut self, program: &Program, block: u64, warp_in_block: u64) {
        self.registers.clear();
        self.registers.resize(program.registers, [0; 32]);
        for &(register, preset) in &program.presets {
            self.registers[register] = match preset {
                Preset::Constant(value) => [value; 32],
                Preset::Thread => std::array::from_fn(|lane| 32 * warp_in_block + lane as u64),
                Preset::Block => [block; 32],
            };
        }
        self.predicates.clear();
        self.predicates.resize(program.predicates - 1, 0);
        self.predicates.push(!0);
        self.paths.clear();
        self.paths.push(Path { pc: 0, lanes: !0, join: usize::MAX });
        (self.status, self.arrived, self.alive) = (Status::Running, false, !0);
    }

    /// The next instruction and its lanes, unless the warp waits or is done.
    #[inline]
    pub fn next(&mut self) -> Option<(usize, u32)> {
        while self.status == Status::Running {
            match self.paths.last() {
                Some(path) if path.pc != path.join && path.lanes != 0 => return Some((path.pc, path.lanes)),
                Some(_) => drop(self.paths.pop()),
                None => self.status = Status::Done,
            }
        }
        None
    }

    #[inline]
    pub fn go_to(&mut self, pc: usize) {
        if let Some(path) = self.paths.last_mut() {
            path.pc = pc;
        }
    }

    /// Sends `taken` to `target`. The current path already points past the branch.
    pub fn branch(&mut self, taken: u32, target: usize, join: usize) {
        let Some(path) = self.paths.last_mut() else { return };
        if taken == path.lanes {
            path.pc = target;
            return;
        }
        let others = Path { pc: path.pc, lanes: path.lanes & !taken, join };
        path.pc = join;
        self.paths.extend([Path { pc: target, lanes: taken, join }, others]);
    }

    pub fn exit(&mut self, lanes: u32) {
        self.alive &= !lanes;
        self.paths.iter_mut().for_each(|path| path.lanes &= !lanes);
    }
}
