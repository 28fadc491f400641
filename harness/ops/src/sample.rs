//! Random kernels, for a fuzzer and for the time that is left after the plan.

use crate::{Kernel, Query, kernel::Values};
use arbitrary::Unstructured;

impl Query {
    /// How many bytes choose among the values of the first release.
    pub const ORIGINAL_BYTES: usize = size_of::<Values>();

    /// How many bytes after those choose among the additions.
    pub const ADDITION_BYTES: usize = 3;

    /// A kernel from bytes. Each dimension has its own byte, so a small change of bytes is a small change of kernel.
    pub fn arbitrary(&self, bytes: &mut Unstructured) -> Option<Kernel> {
        let mut kernel = self.without_additions().arbitrary_values(bytes.arbitrary().unwrap_or_default())?;
        let raw: [u8; Query::ADDITION_BYTES] = bytes.arbitrary().unwrap_or_default();
        let extended = self.family.axes.iter().enumerate().filter(|(_, axis)| axis.values.len() > axis.original.into());
        for ((i, axis), byte) in extended.zip(raw) {
            // Few targets have a default version in which a kernel can run.
            let (added, usual) = (self.added(i), if axis.name == "ptx" { 232 } else { 160 });
            if byte >= usual && !added.is_empty() {
                let mut values = kernel.values;
                values[i] = added[usize::from(byte) % added.len()];
                kernel = self.kernel(values).unwrap_or(kernel);
            }
        }
        Some(kernel)
    }

    fn arbitrary_values(&self, raw: Values) -> Option<Kernel> {
        let mut values = self.base();
        for (i, axis) in self.family.axes.iter().enumerate() {
            // Most kernels should run, and in large batches.
            let usual = match axis.name {
                "flaw" => 240,
                "target" => 208,
                "ptx" => 232,
                "operands" | "pointers" | "short" | "around" | "predicate" => 96,
                _ => 0,
            };
            let planned = self.planned(i);
            if raw[i] >= usual || !self.asked[i].is_empty() {
                // The spare bytes at the end widen the few values that are left above the threshold.
                let spare = if usual > 200 { raw[raw.len() - 1] } else { 0 };
                values[i] = planned[(usize::from(raw[i]) + usize::from(spare)) % planned.len()];
            }
        }
        let free = self.repairable();
        self.repair(values, &free, 1).or_else(|| {
            let base = self.base();
            ["flaw", "ptx"].map(|name| self.family.axis(name)).into_iter().for_each(|axis| values[axis] = base[axis]);
            self.repair(values, &free, 3)
        })
    }
}
