//! The steps by which a kernel gets simpler.

use crate::{Class, Kernel, Query, Route, dimension::AUTO};
use nvconform_isa::Target;

impl Kernel {
    /// The axes in the order in which they count towards simplicity.
    fn ranked_axes(&self) -> Vec<usize> {
        let (family, flaw) = (self.family(), self.family().axis("flaw"));
        let ptx = family.axis("ptx");
        let common = (flaw + 1..family.axes.len()).filter(|&axis| axis != ptx);
        std::iter::once(flaw).chain(0..flaw).chain([ptx]).chain(common).collect()
    }

    /// Every shrinking step lowers this, so shrinking ends.
    pub fn complexity(&self) -> Vec<u8> {
        let composite = u8::from(self.is_composite());
        std::iter::once(composite).chain(self.ranked_axes().into_iter().map(|axis| self.values[axis])).collect()
    }

    fn changed(&self, axis: usize, value: u8, free: &[usize]) -> Option<Kernel> {
        let mut values = self.values;
        values[axis] = value;
        Query::whole(self.family()).repair(values, free, 2).filter(|kernel| kernel != self)
    }

    fn steps(&self, values: impl Fn(u8) -> std::ops::Range<u8>) -> Vec<Kernel> {
        let (ranked, flaw) = (self.ranked_axes(), self.family().axis("flaw"));
        let mut steps = Vec::new();
        for (i, &axis) in ranked.iter().enumerate() {
            // A new mode can need another rank. Only axes that count less may give way.
            let free: Vec<_> = ranked[i + 1..].iter().copied().filter(|&other| other < flaw).collect();
            steps.extend(values(self.values[axis]).filter_map(|value| self.changed(axis, value, &free)));
        }
        steps.retain(|step| step.complexity() < self.complexity());
        steps
    }

    /// The kernels with one dimension at its simplest value.
    pub fn resets(&self) -> Vec<Kernel> {
        self.steps(|value| 0..value.min(1))
    }

    /// The kernels with one dimension at another simpler value.
    pub fn smaller(&self) -> Vec<Kernel> {
        // Where a guard is missing altogether, too old a version and the wrong chip are one cause.
        let too_old = matches!(self.class(), Class::WrongTarget(need) if need.is_on(self.target()));
        let lowest = self.with("ptx", AUTO).filter(|_| too_old);
        let mut chips = Target::all().filter_map(|target| lowest?.with("target", &target.to_string()));
        let chip = chips.find(|other| other.class() == self.class());
        // MLIR may check the chip where the back end does not.
        let on_chip = chip.into_iter().flat_map(|chip| [Some(chip), chip.with("route", "intrinsic")]).flatten();
        self.steps(|value| 1..value).into_iter().chain(on_chip).collect()
    }

    /// Whether `step` changes one of the op's own dimensions, and passes over the value that `other` changes it to.
    pub fn passes_over(&self, step: &Kernel, other: &Kernel) -> bool {
        let first_change =
            |kernel: &Kernel| self.ranked_axes().into_iter().find(|&axis| kernel.values[axis] != self.values[axis]);
        first_change(step).is_some_and(|axis| {
            axis < self.family().axis("flaw")
                && first_change(other) == Some(axis)
                && other.values[axis] > step.values[axis]
        })
    }

    /// This kernel with every change that any of `steps` makes, if that exists.
    pub fn merged(&self, steps: &[Kernel]) -> Option<Kernel> {
        let values = std::array::from_fn(|i| {
            steps.iter().map(|step| step.values[i]).find(|&value| value != self.values[i]).unwrap_or(self.values[i])
        });
        Kernel::new(self.family(), values).filter(|merged| merged.complexity() < self.complexity())
    }

    /// The kernels that differ in one of the op's own dimensions or in the route, nearest first.
    pub fn neighbours(&self) -> Vec<Kernel> {
        let family = self.family();
        let own = (0..family.axis("flaw"))
            .flat_map(|axis| (0..family.axes[axis].values.len() as u8).map(move |value| (axis, value)));
        let routes = (0..=Route::Call as u8).map(|route| (family.axis("route"), route));
        routes.chain(own).filter_map(|(axis, value)| self.changed(axis, value, &[])).collect()
    }

    /// Whether `other` has this kernel's value in each dimension that `minimal` could not do without.
    pub fn shares_cause(&self, minimal: &Kernel, other: &Kernel) -> bool {
        if minimal.family().index != self.family().index {
            // This one shrank to one of its steps, so another shares the cause through such a step of its own.
            return other == self || other.parts().iter().any(|part| minimal.shares_cause(minimal, part));
        }
        let (target, ptx) = (self.family().axis("target"), self.family().axis("ptx"));
        let moved_chip = self.values[target] < minimal.values[target];
        let agrees = |i: usize| {
            (minimal.values[i] == 0 && !(moved_chip && i == ptx))
                || other.values[i] == self.values[i]
                || other.values[i] == minimal.values[i]
        };
        other.family().index == self.family().index && (0..self.values.len()).all(agrees)
    }
}
