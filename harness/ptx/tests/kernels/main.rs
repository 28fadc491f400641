//! Whole kernels: modules, warps, atomics, asynchronous copies, and what threads may and may not do to each other.

#[path = "../common/mod.rs"]
mod common;

mod asynchronous;
mod atomics;
mod modules;
mod races;
mod threads;
mod warps;

use common::{OPTIONS, grid, launch, module};
use nvconform_machine::{Ending, Grid, Options};

/// Each test kernel has these registers. `t` is the thread's number in the grid, `base` points to the memory, and
/// `own` to the thread's word there.
const PROLOGUE: &str = ".reg .b32 t, a, b, c, d; .reg .b64 base, own, x, y; .reg .pred q, r; .reg .b16 h;
ld.param.u64 base, [p]; mov.u32 t, %ctaid.x; mov.u32 a, %ntid.x; mov.u32 b, %tid.x; mad.lo.u32 t, t, a, b;
mad.wide.u32 own, t, 4, base;";

const WORDS: usize = 1024;

struct Kernel {
    text: String,
    grid: Grid,
    memory: Vec<u32>,
}

fn kernel(threads: u32, body: &str) -> Kernel {
    with_declarations("", threads, body)
}

fn with_declarations(declarations: &str, threads: u32, body: &str) -> Kernel {
    Kernel {
        text: module(declarations, &format!("{PROLOGUE}\n{body}")),
        grid: grid(1, threads),
        memory: vec![0; WORDS],
    }
}

impl Kernel {
    fn blocks(self, blocks: u32) -> Kernel {
        Kernel { grid: Grid { blocks: [blocks, 1, 1], ..self.grid }, ..self }
    }

    fn cluster(self, blocks: u32) -> Kernel {
        Kernel { grid: Grid { cluster: Some([blocks, 1, 1]), ..self.grid }, ..self }.blocks(blocks)
    }

    fn memory(mut self, words: impl IntoIterator<Item = u32>) -> Kernel {
        self.memory.iter_mut().zip(words).for_each(|(word, value)| *word = value);
        self
    }

    fn run(&self, seed: u64) -> Result<Vec<u32>, Box<Ending>> {
        let bytes: Vec<u8> = self.memory.iter().flat_map(|word| word.to_le_bytes()).collect();
        let bytes = launch(&self.text, &self.grid, &Options { seed, ..OPTIONS }, &bytes)?;
        Ok(bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect())
    }

    /// Under several schedules, it ends cleanly and memory starts with these words.
    #[track_caller]
    fn gives(&self, words: impl IntoIterator<Item = u32>) {
        let words: Vec<u32> = words.into_iter().collect();
        for seed in 0..6 {
            match self.run(seed) {
                Ok(memory) => assert_eq!(memory[..words.len()], words, "seed {seed}\n{}", self.text),
                Err(ending) => panic!("seed {seed}: {ending:?}\n{}", self.text),
            }
        }
    }

    /// Under several schedules, it stops for a reason that has these words.
    #[track_caller]
    fn stops(&self, reason: &str) -> Ending {
        let endings = (0..6).map(|seed| match self.run(seed) {
            Err(ending) if ending.stop.to_string().contains(reason) => *ending,
            other => panic!("seed {seed}: wanted `{reason}`, and got {:?}\n{}", other.map(drop), self.text),
        });
        endings.collect::<Vec<_>>()[0]
    }

    fn line(&self, number: u32) -> &str {
        self.text.lines().nth(number as usize - 1).unwrap()
    }
}
