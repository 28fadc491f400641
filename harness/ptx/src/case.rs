//! Running a generated case, in the calling convention of [`nvconform_isa::launch`].

use crate::{Emulator, Program};
use nvconform_isa::{
    Assumption, Assumptions, Launch, MAP_BYTES, Reading, TensorMap,
    launch::{CONSTANT_MAPS, Island, MapSpace, RECORD_BYTES, Shape},
};
use nvconform_machine::{Ending, Events, Grid, Options, memory::ALLOCATION_SPACING};

/// The kernel's argument: where the records start. Buffer `i` lies at `i + 2` times that.
pub const ARENA_ADDRESS: u64 = ALLOCATION_SPACING;

/// Warp instructions in one case. The longest generated kernel takes under a tenth of this.
const STEPS: u64 = 1 << 20;

/// The result of one run. It is reused, to spare its allocations.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// `None` if the kernel ended cleanly.
    pub ending: Option<Ending>,
    /// The memory image at the end.
    pub memory: Vec<u8>,
    pub events: Events,
    pub assumed: Assumptions,
    /// The warp instructions that it took.
    pub steps: u64,
}

fn buffer_address(index: usize) -> u64 {
    (index as u64 + 2) * ARENA_ADDRESS
}

impl Emulator {
    /// From now on it follows the rival reading of this assumption, or of none.
    pub fn follow_rival(&mut self, rival: Option<Assumption>) {
        self.machine.reading = Reading::with_rival(rival);
    }

    /// Runs one case, starting from the memory image `initial`.
    pub fn run(&mut self, program: &Program, launch: &Launch, initial: &[u8], run: &mut Run) {
        let global = &mut self.machine.global;
        global.clear();
        global.image.extend_from_slice(initial);
        let record = global.allocate(ARENA_ADDRESS, RECORD_BYTES);
        let encode = |map: &TensorMap| Ok::<_, std::convert::Infallible>(map.to_bytes());
        let Ok(()) = launch.write_record((&mut global.image[record.clone()], ARENA_ADDRESS), buffer_address, encode);
        launch
            .buffers
            .iter()
            .enumerate()
            .for_each(|(index, buffer)| global.reserve(buffer_address(index), buffer.size));
        launch
            .islands()
            .for_each(|Island { buffer, offset, image }| global.map(buffer_address(buffer) + offset, image));

        let maps = match launch.map_space() {
            MapSpace::Global => Vec::new(),
            MapSpace::Param | MapSpace::Constant => launch.encoded_maps(&global.image[record]).to_vec(),
        };
        self.pass_arguments(program, launch.map_space(), &maps);
        run.ending = self.run_clusters(program, launch.shape, 1, true).err().map(|ending| *ending);
        (run.assumed, run.steps) = (self.machine.reading.assumed, self.machine.steps());
        std::mem::swap(&mut run.memory, &mut self.machine.global.image);
        std::mem::swap(&mut run.events, &mut self.machine.events);
        run.memory.truncate(initial.len());
    }

    /// Runs a grid as a GPU would, on one allocation at [`ARENA_ADDRESS`] that holds the records and all buffers.
    pub fn run_grid(
        &mut self,
        program: &Program,
        shape: Shape,
        clusters: u32,
        (space, maps): (MapSpace, &[u8]),
        arena: &mut [u8],
    ) -> Result<(), Box<Ending>> {
        let global = &mut self.machine.global;
        global.clear();
        let bytes = global.allocate(ARENA_ADDRESS, arena.len());
        global.image[bytes.clone()].copy_from_slice(arena);
        self.pass_arguments(program, space, maps);
        let result = self.run_clusters(program, shape, clusters, false);
        arena.copy_from_slice(&self.machine.global.image[bytes]);
        result
    }

    /// Loads the variables, and gives the kernel its records and those tensor maps that are not in global memory.
    fn pass_arguments(&mut self, program: &Program, space: MapSpace, maps: &[u8]) {
        let (machine, linkage) = (&mut self.machine, &program.linkage);
        machine.load_variables(linkage);
        machine.parameters.clear();
        machine.parameters.extend(ARENA_ADDRESS.to_le_bytes());
        match (space, linkage.variable(CONSTANT_MAPS)) {
            (MapSpace::Param, _) => {
                for (parameter, map) in linkage.parameters.iter().skip(1).zip(maps.chunks(MAP_BYTES)) {
                    machine.parameters.resize(parameter.bytes.start, 0);
                    machine.parameters.extend(map);
                }
            }
            (MapSpace::Constant, Some(variable)) => {
                machine.bytes_of(variable).iter_mut().zip(maps).for_each(|(byte, &value)| *byte = value)
            }
            _ => {}
        }
    }

    fn run_clusters(
        &mut self,
        program: &Program,
        shape: Shape,
        clusters: u32,
        records_events: bool,
    ) -> Result<(), Box<Ending>> {
        let grid = Grid {
            blocks: [clusters * shape.blocks, 1, 1],
            block: [shape.threads, 1, 1],
            cluster: (shape.blocks > 1).then_some([shape.blocks, 1, 1]),
            dynamic_shared_bytes: shape.shared_bytes,
            ..Grid::default()
        };
        // A generated wait only gives up in order to trap, so one that cannot end is best called a deadlock at once.
        let options = Options { seed: 0, steps: STEPS * u64::from(clusters), waits_time_out: false, records_events };
        self.launch_loaded(program, &grid, &options)
    }
}
