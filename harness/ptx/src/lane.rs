//! Registers as instructions see them.
//!
//! A warp's registers are *rows* of one 32-bit word for each lane. A 64-bit register is two rows and a 128-bit one
//! four. Narrower values are zero-extended, and a predicate is 0 or 1. Constants and special registers have rows too,
//! so every operand reads alike, and a loop over the lanes becomes a few vector instructions on the host.

use multiversion::multiversion;

/// The index of a row.
pub type Slot = u32;

/// The row that is always zero, and the one that takes what is written to `_`.
pub const ZERO: Slot = 0;
pub const SINK: Slot = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(align(32))]
pub struct Row(pub [u32; 32]);

/// An operand to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    pub low: Slot,
    /// [`ZERO`] for a register of up to 32 bits. The other two rows of 128 bits follow it.
    pub high: Slot,
    /// The width of the register, which may be more than the instruction's type.
    pub bits: u32,
    /// For a predicate written `!p`.
    pub is_negated: bool,
}

impl Input {
    pub fn new(slot: Slot, bits: u32) -> Input {
        Input { low: slot, high: if bits > 32 { slot + 1 } else { ZERO }, bits, is_negated: false }
    }

    pub fn slots(self) -> impl Iterator<Item = Slot> {
        self.low..self.low + self.bits.div_ceil(32)
    }
}

/// A register to write, or `_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    pub slot: Slot,
    pub bits: u32,
}

/// One row of an output, and the bits that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub slot: Slot,
    pub mask: u32,
}

impl Output {
    pub fn targets(self) -> impl Iterator<Item = Target> {
        let mask = u32::MAX >> 32_u32.saturating_sub(self.bits);
        (0..self.bits.div_ceil(32))
            .map(move |word| Target { slot: if self.slot == SINK { SINK } else { self.slot + word }, mask })
    }
}

/// One thread's registers.
#[derive(Clone, Copy)]
pub struct Lane<'a> {
    pub rows: &'a [Row],
    pub index: usize,
}

impl Lane<'_> {
    #[inline(always)]
    fn word(self, slot: Slot) -> u32 {
        self.rows[slot as usize].0[self.index % 32]
    }

    /// The low 32 bits of an operand.
    #[inline(always)]
    pub fn u32(self, input: Input) -> u32 {
        self.word(input.low)
    }

    /// An operand of up to 64 bits, zero-extended.
    #[inline(always)]
    pub fn u64(self, input: Input) -> u64 {
        u64::from(self.word(input.low)) | u64::from(self.word(input.high)) << 32
    }

    pub fn u128(self, input: Input) -> u128 {
        input.slots().zip(0..).fold(0, |value, (slot, word)| value | u128::from(self.word(slot)) << (32 * word))
    }

    #[inline(always)]
    pub fn test(self, predicate: Input) -> bool {
        (self.word(predicate.low) != 0) != predicate.is_negated
    }
}

/// What an instruction computes in one lane, as the words of its outputs in order.
pub trait Words<const N: usize> {
    fn words(self) -> [u32; N];
}

macro_rules! words {
    ($($type:ty, $count:literal: |$value:pat_param| $words:expr;)+) => {$(
        impl Words<$count> for $type {
            #[inline(always)]
            fn words(self) -> [u32; $count] {
                let $value = self;
                $words
            }
        }
    )+};
}

words! {
    bool, 1: |flag| [flag.into()];
    u32, 1: |value| [value];
    u64, 2: |value| [value as u32, (value >> 32) as u32];
    u128, 4: |value| [0, 32, 64, 96].map(|shift| (value >> shift) as u32);
    (bool, bool), 2: |(first, second)| [first.into(), second.into()];
    (u32, bool), 2: |(value, flag)| [value, flag.into()];
    (u64, bool), 3: |(value, flag)| [value as u32, (value >> 32) as u32, flag.into()];
}

impl<const N: usize> Words<N> for [u32; N] {
    #[inline(always)]
    fn words(self) -> [u32; N] {
        self
    }
}

/// Runs an instruction in the lanes of a mask.
pub type Kernel = Box<dyn Fn(&mut [Row], u32) + Send + Sync>;

/// Writes the lanes of a mask.
#[inline(always)]
pub fn blend(row: &mut Row, lanes: u32, value: impl Fn(usize) -> u32) {
    if lanes == u32::MAX {
        (0..32).for_each(|lane| row.0[lane] = value(lane));
    } else {
        for lane in 0..32 {
            let (new, old) = (value(lane), row.0[lane]);
            row.0[lane] = if lanes & 1 << lane != 0 { new } else { old };
        }
    }
}

/// The loop over all lanes around a function of one. It computes the lanes outside the mask too, so the function must
/// not panic on any value.
pub fn vectorise<const N: usize, W, F>(targets: [Target; N], function: F) -> Kernel
where
    W: Words<N>,
    F: Fn(Lane) -> W + Send + Sync + 'static,
{
    Box::new(move |rows, lanes| run_lanes(rows, lanes, &targets, &function))
}

/// It is compiled for the best vector instructions that the host has. That holds only for what is inlined here: a
/// closure that such a function returns is compiled for the oldest host.
#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt"))]
fn run_lanes<const N: usize, W, F>(rows: &mut [Row], lanes: u32, targets: &[Target; N], function: &F)
where
    W: Words<N>,
    F: Fn(Lane) -> W,
{
    let mut results = [Row::default(); N];
    for index in 0..32 {
        let words = (*function)(Lane { rows, index }).words();
        (0..N).for_each(|word| results[word].0[index] = words[word]);
    }
    for (result, &target) in results.iter().zip(targets) {
        blend(&mut rows[target.slot as usize], lanes, |lane| result.0[lane] & target.mask);
    }
}
