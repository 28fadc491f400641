//! A warp's registers.

use super::undefined::Undefined;
use crate::lane::{Input, Kernel, Row, Slot, Target, blend};
use multiversion::multiversion;
use nvconform_machine::lanes_where;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Registers {
    /// There may be more than the program uses, and a row keeps the bits of an earlier warp until it is written.
    pub(super) rows: Vec<Row>,
    /// For each row, the lanes in which it has undefined bits.
    pub(super) undefined: Vec<u32>,
    /// Which bits those are and why, unless the register was never written.
    pub(super) details: FxHashMap<Slot, Box<[Undefined; 32]>>,
}

#[multiversion(targets("x86_64+avx2"))]
fn where_equal(row: &Row, value: u32) -> u32 {
    lanes_where(|lane| row.0[lane] == value)
}

impl Registers {
    pub fn reset(&mut self, slots: usize) {
        self.rows.resize(self.rows.len().max(slots), Row::default());
        self.undefined.clear();
        self.undefined.resize(slots, u32::MAX);
        self.details.clear();
    }

    #[inline]
    pub fn rows(&self) -> &[Row] {
        &self.rows[..self.undefined.len()]
    }

    #[inline]
    pub fn row(&self, slot: Slot) -> &[u32; 32] {
        &self.rows[slot as usize].0
    }

    pub fn preset(&mut self, slot: Slot, row: Row) {
        (self.rows[slot as usize], self.undefined[slot as usize]) = (row, 0);
    }

    /// Gives lanes a defined value.
    #[inline(always)]
    pub fn write(&mut self, target: Target, lanes: u32, value: impl Fn(usize) -> u32) {
        blend(&mut self.rows[target.slot as usize], lanes, |lane| value(lane) & target.mask);
        self.undefined[target.slot as usize] &= !lanes;
    }

    /// The lanes in which any of these rows is undefined.
    #[inline(always)]
    pub fn undefined_among(&self, slots: &[Slot]) -> u32 {
        // The lists are so short that a loop made for long ones would cost more than it saves.
        match *slots {
            [a] => self.undefined[a as usize],
            [a, b] => self.undefined[a as usize] | self.undefined[b as usize],
            [a, b, c] => self.undefined[a as usize] | self.undefined[b as usize] | self.undefined[c as usize],
            _ => slots.iter().fold(0, |lanes, &slot| lanes | self.undefined[slot as usize]),
        }
    }

    /// Runs an instruction whose inputs are defined.
    #[inline(always)]
    pub fn compute(&mut self, kernel: &Kernel, targets: &[Target], lanes: u32) {
        kernel(&mut self.rows, lanes);
        match targets {
            [target] => self.undefined[target.slot as usize] &= !lanes,
            _ => targets.iter().for_each(|target| self.undefined[target.slot as usize] &= !lanes),
        }
    }

    #[inline]
    pub fn where_true(&self, predicate: Input) -> u32 {
        where_equal(&self.rows[predicate.low as usize], u32::from(!predicate.is_negated))
    }

    /// Those of the lanes that have the same values in these rows as the first of them.
    pub fn alike(&self, slots: &[Slot], lanes: u32) -> u32 {
        if lanes.is_power_of_two() {
            return lanes;
        }
        let rows = slots.iter().map(|&slot| &self.rows[slot as usize]);
        rows.fold(lanes, |alike, row| alike & where_equal(row, row.0[lanes.trailing_zeros() as usize]))
    }
}
