//! Which kernels a run tests.

use crate::{Around, Class, Kernel, Query, Route, kernel::Values};
use nvconform_isa::PtxVersion;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

impl Query {
    /// Every form on every route, every flaw, the target matrix, and all pairs of the other dimensions.
    pub fn plan(&self, seed: u64) -> Vec<Kernel> {
        let mut rng = fastrand::Rng::with_seed(seed ^ self.family.index as u64);
        // The kernels without an addition are planned as if there were none, since the inputs of the fuzz target
        // `execute` select among them by position.
        let original = self.without_additions();
        let (forms, mut kernels) = (original.forms(), BTreeSet::new());
        original.each_form(&forms, &mut rng, &mut kernels);
        original.each_extra(&mut kernels);
        original.each_flaw(&forms, &mut kernels);
        original.each_pair(&forms, &mut rng, &mut kernels);
        self.each_target(&forms, &mut kernels);
        self.each_addition(&forms, &mut kernels);
        self.each_pair(&forms, &mut rng, &mut kernels);
        kernels.into_iter().filter(|kernel| self.matches(kernel)).collect()
    }

    /// The values to test. `route=call` is there for blame, and is run only when asked for.
    pub(crate) fn planned(&self, axis: usize) -> Vec<u8> {
        let mut values = self.allowed(axis);
        if axis == self.family.axis("route") && self.asked[axis].is_empty() {
            values.retain(|&route| route != Route::Call as u8);
        }
        values
    }

    fn vary(&self, values: Values, axis: usize) -> impl Iterator<Item = Values> + use<> {
        self.planned(axis).into_iter().map(move |value| {
            let mut values = values;
            values[axis] = value;
            values
        })
    }

    /// Every combination of the op's own dimensions, on each target that was asked for.
    fn forms(&self) -> Vec<Values> {
        let target = self.family.axis("target");
        let forms = |axis: usize| match &self.asked[axis][..] {
            [] => self.family.axes[axis].forms,
            _ if axis == target || axis < self.family.axis("flaw") => u8::MAX,
            _ => 0,
        };
        let widen = |all: Vec<Values>, axis| {
            all.into_iter().flat_map(|form| self.vary(form, axis)).filter(|form| form[axis] < forms(axis)).collect()
        };
        (0..self.family.axes.len()).filter(|&axis| forms(axis) > 0).fold(vec![self.base()], widen)
    }

    fn each_form(&self, forms: &[Values], rng: &mut fastrand::Rng, kernels: &mut BTreeSet<Kernel>) {
        let (route, opt) = (self.family.axis("route"), self.family.axis("opt"));
        for &form in forms {
            // The routes alternate between the optimisation levels, so that each form meets both.
            let (levels, first) = (self.allowed(opt), rng.usize(..2));
            for (i, mut values) in self.vary(form, route).enumerate() {
                values[opt] = levels[(first + i) % levels.len()];
                kernels.extend(self.kernel(values));
            }
        }
    }

    /// The family's own values that make no form, each on every route and on the simplest form that has it.
    fn each_extra(&self, kernels: &mut BTreeSet<Kernel>) {
        let (flaw, route) = (self.family.axis("flaw"), self.family.axis("route"));
        for axis in 0..flaw {
            let free: Vec<_> = (0..flaw).filter(|&other| other != axis).collect();
            let extra = self.vary(self.base(), axis).filter(|values| values[axis] >= self.family.axes[axis].forms);
            kernels.extend(
                extra.flat_map(|values| self.vary(values, route)).filter_map(|values| self.repair(values, &free, 2)),
            );
        }
    }

    /// Each flaw with each value of each form dimension, on the simplest form that has both.
    fn each_flaw(&self, forms: &[Values], kernels: &mut BTreeSet<Kernel>) {
        let (flaw, target) = (self.family.axis("flaw"), self.family.axis("target"));
        for value in self.planned(flaw).into_iter().filter(|&value| value != 0) {
            // A wrong type is wrong whatever the form, so one form is enough for it.
            let own = usize::from(value) <= (self.family.definition.flaws)().len();
            let others: Vec<_> = (0..if own { flaw } else { 0 }).chain([target]).collect();
            self.with_each_value((flaw, value), &others, forms, kernels);
        }
    }

    /// Each value of an added axis with each value of each form dimension. A lowering often takes another path for
    /// one option of an op, so all routes are tried.
    fn each_addition(&self, forms: &[Values], kernels: &mut BTreeSet<Kernel>) {
        let others: Vec<_> = (0..self.family.axis("flaw")).chain([self.family.axis("target")]).collect();
        for axis in (0..self.family.axes.len()).filter(|&axis| self.family.axes[axis].is_added) {
            self.added(axis).into_iter().for_each(|value| self.with_each_value((axis, value), &others, forms, kernels));
        }
    }

    /// One value of an axis with each value of the `others`, on every route of the simplest form that has both.
    fn with_each_value(
        &self,
        (axis, value): (usize, u8),
        others: &[usize],
        forms: &[Values],
        kernels: &mut BTreeSet<Kernel>,
    ) {
        let (route, mut covered) = (self.family.axis("route"), FxHashSet::default());
        for mut form in forms.iter().copied() {
            form[axis] = value;
            let pairs = || others.iter().map(|&other| (other, form[other]));
            if pairs().all(|pair| covered.contains(&pair)) {
                continue;
            }
            let found: Vec<_> = self.vary(form, route).filter_map(|values| self.kernel(values)).collect();
            if !found.is_empty() {
                covered.extend(pairs());
            }
            kernels.extend(found);
        }
    }

    /// One form for each set of needs, bare, on every target and on both sides of each version threshold. Where
    /// the chip has the form, it is also tried with no version, and then runs if it can.
    fn each_target(&self, forms: &[Values], kernels: &mut BTreeSet<Kernel>) {
        let [route, around, target, ptx] = ["route", "around", "target", "ptx"].map(|name| self.family.axis(name));
        let routes: Vec<_> = self.planned(route).into_iter().filter(|&route| route != Route::Legacy as u8).collect();
        let mut seen = FxHashSet::default();
        for form in forms.iter().filter_map(|&form| self.kernel(form)) {
            let rules = form.rules();
            if rules.broken.is_some() || rules.cannot_run || !seen.insert((form.op(), rules.needs.clone())) {
                continue;
            }
            let threshold = rules.needs.iter().map(|need| need.first_version()).max();
            let versions = [threshold, threshold.and_then(PtxVersion::previous)].into_iter().flatten();
            let versions: Vec<_> =
                versions.filter_map(|version| self.family.axes[ptx].position(&version.to_string())).collect();
            for mut values in self.vary(form.values, target).flat_map(|values| self.vary(values, route)) {
                values[around] = Around::Bare as u8;
                let has_chip = |kernel: &Kernel| rules.needs.iter().all(|need| need.is_on(kernel.target()));
                let Some(usual) = self.kernel(values).filter(|kernel| kernel.route() != Route::Legacy) else {
                    continue;
                };
                kernels.insert(usual);
                for &version in versions.iter().filter(|_| has_chip(&usual)) {
                    values[ptx] = version;
                    kernels.extend(self.kernel(values));
                }
                // The back end chooses the version whatever the route, so the targets take the routes in turn.
                let has_turn = values[route] == routes[usize::from(values[target]) % routes.len()];
                for version in self.added(ptx).into_iter().filter(|_| has_chip(&usual) && has_turn) {
                    (values[around], values[ptx]) = (self.base()[around], version);
                    kernels.extend(self.kernel(values));
                }
            }
        }
    }

    /// Adds kernels greedily until every two values that go together have met. Flaws and versions have had theirs.
    /// A query with additions takes only the pairs that have one.
    fn each_pair(&self, forms: &[Values], rng: &mut fastrand::Rng, kernels: &mut BTreeSet<Kernel>) {
        let [flaw, target, ptx] = ["flaw", "target", "ptx"].map(|name| self.family.axis(name));
        let is_fixed = |axis: usize| self.family.axes[axis].is_added && self.allowed(axis) == [0];
        let axes: Vec<_> =
            (0..self.family.axes.len()).filter(|&axis| axis != flaw && axis != ptx && !is_fixed(axis)).collect();
        let pair = |a: usize, x: u8, b: usize, y: u8| if a < b { (a, x, b, y) } else { (b, y, a, x) };
        let mut missing = BTreeSet::new();
        for (i, &a) in axes.iter().enumerate() {
            for &b in &axes[i + 1..] {
                missing.extend(
                    self.planned(a).into_iter().flat_map(|x| self.planned(b).into_iter().map(move |y| (a, x, b, y))),
                );
            }
        }
        missing.retain(|&(a, x, b, y)| !self.additions || self.added(a).contains(&x) || self.added(b).contains(&y));
        let well_formed = |kernel: &Kernel| self.base()[flaw] != 0 || !matches!(kernel.class(), Class::IllFormed(_));
        while let Some((a, x, b, y)) = missing.pop_last() {
            let mut values = self.base();
            (values[a], values[b]) = (x, y);
            let free: Vec<_> = self.repairable().into_iter().filter(|axis| ![a, b].contains(axis)).collect();
            let on_form = |&(mut form): &Values| {
                (form[a], form[b]) = (x, y);
                self.kernel(form).filter(well_formed)
            };
            let nearest = self.repair(values, &free, 2);
            let Some(repaired) =
                nearest.filter(well_formed).or_else(|| nearest.and_then(|_| forms.iter().find_map(on_form)))
            else {
                continue;
            };
            let around = self.family.axis("around");
            free.iter().chain([&around]).for_each(|&axis| values[axis] = repaired.values[axis]);
            if (values[a], values[b]) != (x, y) {
                continue;
            }
            let mut rest: Vec<_> = axes.iter().copied().filter(|axis| ![a, b].contains(axis)).collect();
            rng.shuffle(&mut rest);
            for axis in rest {
                let mut options: Vec<_> = self.vary(values, axis).collect();
                // Ties go to the usual target, whose batches are large, and are random elsewhere.
                if axis != target {
                    rng.shuffle(&mut options);
                }
                let gain = |option: &Values| {
                    axes.iter()
                        .filter(|&&other| missing.contains(&pair(axis, option[axis], other, option[other])))
                        .count()
                };
                options.sort_by_cached_key(|option| std::cmp::Reverse(gain(option)));
                // A kernel that every toolchain takes must not become one that some refuse or lack.
                let keeps_class = |option: &Values| {
                    Kernel::new(self.family, *option).is_some_and(|kernel| kernel.class() == repaired.class())
                        && !self.is_fragile(axis, option[axis])
                };
                values = options.into_iter().find(keeps_class).unwrap_or(values);
            }
            // A kernel that may stop early tests only the pairs of the value that stops it.
            let stops = |axis: usize| self.is_fragile(axis, values[axis]);
            let stopper = [a, b].into_iter().find(|&axis| stops(axis)).or_else(|| match repaired.class() {
                Class::Valid => None,
                _ if a == target || b == target => Some(target),
                _ => Some(b),
            });
            for (i, &a) in axes.iter().enumerate() {
                let others = axes[i + 1..].iter().filter(|&&b| stopper.is_none_or(|axis| axis == a || axis == b));
                others.for_each(|&b| _ = missing.remove(&(a, values[a], b, values[b])));
            }
            kernels.extend(self.kernel(values));
        }
    }

    /// Whether many toolchains lack the value, or it keeps the kernel from running.
    fn is_fragile(&self, axis: usize, value: u8) -> bool {
        let (axis, asked) = (&self.family.axes[axis], &self.asked[axis]);
        let pair = (axis.name, axis.values[usize::from(value)].as_str());
        asked.is_empty()
            && matches!(
                pair,
                ("short", "yes")
                    | ("route", "legacy")
                    | ("around", "bare")
                    | ("predicate", "true" | "false")
                    | ("map", "param-space" | "constant-space")
            )
    }
}
