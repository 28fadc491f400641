//! From values that may not go together to the nearest kernel that a query allows.

use crate::{
    Kernel, Query,
    kernel::{MAX_AXES, Values},
};

impl Query {
    pub(crate) fn allowed(&self, axis: usize) -> Vec<u8> {
        match &self.asked[axis][..] {
            [] if self.additions => (0..self.family.axes[axis].values.len() as u8).collect(),
            [] => (0..self.family.axes[axis].original).collect(),
            asked => asked.to_vec(),
        }
    }

    /// The values of an axis that this query allows, and [`Query::without_additions`] does not.
    pub(crate) fn added(&self, axis: usize) -> Vec<u8> {
        let is_added = |&value: &u8| self.asked[axis].is_empty() && value >= self.family.axes[axis].original;
        self.allowed(axis).into_iter().filter(is_added).collect()
    }

    /// The simplest values that the query allows, in a kernel that runs.
    pub(crate) fn base(&self) -> Values {
        let mut values = [0; MAX_AXES];
        values[self.family.axis("around")] = crate::Around::Plain as u8;
        for (value, asked) in values.iter_mut().zip(&self.asked) {
            *value = asked.first().copied().unwrap_or(*value);
        }
        values
    }

    /// The kernel with these values, bare if it must be and may be.
    pub(crate) fn kernel(&self, values: Values) -> Option<Kernel> {
        let around = &self.asked[self.family.axis("around")];
        if around.is_empty() || around.contains(&0) {
            Kernel::settle(self.family, values)
        } else {
            Kernel::new(self.family, values)
        }
    }

    /// The kernel with these values or, failing that, with the fewest changes (up to `depth`) to the `free` axes.
    pub(crate) fn repair(&self, values: Values, free: &[usize], depth: usize) -> Option<Kernel> {
        (0..=depth).find_map(|changes| self.search(values, free, changes))
    }

    fn search(&self, values: Values, free: &[usize], changes: usize) -> Option<Kernel> {
        if changes == 0 {
            return self.kernel(values);
        }
        free.iter().enumerate().find_map(|(i, &axis)| {
            self.allowed(axis).into_iter().filter(|&value| value != values[axis]).find_map(|value| {
                let mut changed = values;
                changed[axis] = value;
                self.search(changed, &free[i + 1..], changes - 1)
            })
        })
    }

    /// The axes that a repair may change: the op's own, and the route.
    pub(crate) fn repairable(&self) -> Vec<usize> {
        (0..self.family.axis("flaw")).chain([self.family.axis("route")]).collect()
    }
}
