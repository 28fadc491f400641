//! Shrinks failing cases, many at a time, and settles which stage is to blame.
//!
//! Each round judges every candidate of every case in one call, so they share batches. A case always moves to its
//! simplest failing candidate, and data is sampled from a fixed seed, so one cause ends at one minimal kernel
//! whichever run found it.

use crate::{
    Bench, Judged, Kind, Sampling, Signature, Trial, Verdict,
    meaning::{Checker, Reference, parse_compiled},
    verdict::Fail,
};
use anyhow::Result;
use nvconform_isa::{Layer, Stage};
use nvconform_ops::{Data, Entropy, Generator, Kernel, Made, Route};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

pub const FIXED_SAMPLING: Sampling = Sampling { seed: 0, scale: 2 };

/// Kernels tried, after those that shrinking tried anyway, in search of one that passes.
const MOST_NEIGHBOURS: usize = 6;

pub struct Minimal {
    pub judged: Judged,
    pub signature: Signature,
    /// The nearest kernel that passes.
    pub neighbour: Option<Kernel>,
}

/// One case on its way down.
struct Descent {
    current: Judged,
    /// Whether resetting a dimension is exhausted, and smaller values are being tried.
    thorough: bool,
    /// All the changes that kept the failure in the last round, at once.
    leap: Option<Kernel>,
    done: bool,
}

impl Descent {
    fn fail(&self) -> &Fail {
        self.current.verdict.failure().expect("only failures are shrunk")
    }

    fn candidates(&self) -> Vec<Kernel> {
        let kernel = self.current.kernel;
        match (self.done, self.thorough) {
            (true, _) => Vec::new(),
            (_, true) => kernel.smaller(),
            _ => [kernel.resets(), kernel.parts(), self.leap.into_iter().collect()].concat(),
        }
    }

    fn is_same(&self, other: &Judged) -> bool {
        let (own, kernel) = (&self.fail().symptom, self.current.kernel);
        let any_op = own.scaffolding.is_some() || kernel.is_composite();
        other.verdict.failure().is_some_and(|fail| fail.symptom == *own) && (any_op || other.kernel.op() == kernel.op())
    }
}

/// Verdicts by kernel and by the data that it had to run first.
#[derive(Default)]
struct Memory(BTreeMap<(Kernel, String), Judged>);

impl Memory {
    fn key(kernel: Kernel, descent: &Descent) -> (Kernel, String) {
        (kernel, descent.fail().data.as_ref().map_or(String::new(), |data| format!("{data:?}")))
    }

    fn learn(&mut self, bench: Bench, descents: &[Descent], wanted: impl Fn(&Descent) -> Vec<Kernel>) -> Result<()> {
        let mut fresh = BTreeMap::new();
        for descent in descents {
            let unknown = wanted(descent)
                .into_iter()
                .map(|kernel| Memory::key(kernel, descent))
                .filter(|key| !self.0.contains_key(key));
            fresh.extend(unknown.map(|key| (key.clone(), Trial { kernel: key.0, data: descent.fail().data.clone() })));
        }
        let (keys, trials): (Vec<_>, Vec<_>) = fresh.into_iter().unzip();
        self.0.extend(keys.into_iter().zip(bench.judge(&trials, FIXED_SAMPLING)?));
        Ok(())
    }

    fn get(&self, kernel: Kernel, descent: &Descent) -> Option<&Judged> {
        self.0.get(&Memory::key(kernel, descent))
    }
}

impl Bench<'_> {
    /// Each of `failures` must have a failing verdict.
    pub fn minimise(&self, failures: Vec<Judged>) -> Result<Vec<Minimal>> {
        let mut descents: Vec<_> =
            failures.into_iter().map(|current| Descent { current, thorough: false, leap: None, done: false }).collect();
        let mut memory = Memory::default();
        while descents.iter().any(|descent| !descent.done) {
            memory.learn(*self, &descents, Descent::candidates)?;
            for descent in descents.iter_mut().filter(|descent| !descent.done) {
                let judged: Vec<_> =
                    descent.candidates().into_iter().filter_map(|kernel| memory.get(kernel, descent)).collect();
                // Two values that fail alike, with one between them that passes, are more likely two causes than one.
                let cut_off = |step: &Judged| {
                    let mut passing = judged.iter().filter(|other| matches!(other.verdict, Verdict::Pass(_)));
                    descent.thorough
                        && passing.any(|other| descent.current.kernel.passes_over(&step.kernel, &other.kernel))
                };
                let failing: Vec<_> =
                    judged.iter().copied().filter(|judged| descent.is_same(judged) && !cut_off(judged)).collect();
                let Some(&best) = failing.iter().min_by_key(|judged| judged.kernel.complexity()) else {
                    descent.done = std::mem::replace(&mut descent.thorough, true);
                    continue;
                };
                let own: Vec<_> = failing
                    .iter()
                    .map(|judged| judged.kernel)
                    .filter(|kernel| kernel.family().name() == descent.current.kernel.family().name())
                    .collect();
                let leap =
                    descent.current.kernel.merged(&own).filter(|leap| leap.complexity() < best.kernel.complexity());
                *descent = Descent { current: best.clone(), thorough: false, leap, done: false };
            }
        }

        let nearby = |descent: &Descent| {
            let kernel = descent.current.kernel;
            let others =
                kernel.neighbours().into_iter().filter(|other| other.route() == kernel.route()).take(MOST_NEIGHBOURS);
            (self.other_route(kernel).into_iter().chain(others)).collect::<Vec<_>>()
        };
        memory.learn(*self, &descents, nearby)?;
        let finish = |descent: &Descent| {
            let (kernel, fail) = (descent.current.kernel, descent.fail());
            let far_enough = if fail.seen == Stage::Emulator { Stage::Emulator } else { Stage::Llc };
            let passes = |other: &Kernel| {
                memory
                    .get(*other, descent)
                    .is_some_and(|judged| matches!(judged.verdict, Verdict::Pass(stage) if stage >= far_enough))
            };
            let neighbour = [kernel.resets(), kernel.smaller(), nearby(descent)].concat().into_iter().find(passes);
            let elsewhere = self
                .other_route(kernel)
                .and_then(|other| memory.get(other, descent))
                .is_some_and(|other| descent.is_same(other));
            Minimal {
                signature: signature(kernel, fail, elsewhere),
                neighbour,
                judged: shrink_data(descent.current.clone()),
            }
        };
        Ok(descents.par_iter().map(finish).collect())
    }

    /// The same kernel with the intrinsic written out, so that no lowering, translation or upgrade chooses it.
    fn other_route(&self, kernel: Kernel) -> Option<Kernel> {
        match kernel.route() {
            Route::Intrinsic | Route::Call => None,
            _ if self.toolchain.lacks(Layer::Llvm, false, false).is_some() => kernel.with("route", "call"),
            _ => kernel.with("route", "intrinsic"),
        }
    }
}

/// `elsewhere` says whether the minimal kernel fails alike with the intrinsic written out.
pub fn signature(kernel: Kernel, fail: &Fail, elsewhere: bool) -> Signature {
    let symptom = &fail.symptom;
    let stage = match kernel.route() {
        _ if symptom.stage != Stage::Llc || !matches!(symptom.kind, Kind::WrongCode | Kind::InvalidPtx) => {
            symptom.stage
        }
        Route::Mlir if !elsewhere => Stage::Translate,
        Route::Inline if !elsewhere => Stage::Lower,
        Route::Legacy if !elsewhere => Stage::LlvmVerify,
        _ if kernel.optimised() => Stage::Opt,
        _ => Stage::Llc,
    };
    // The stage says as much as the route, and toolchains differ in the first route that can spell an op. A flaw is
    // named by its rule. Scaffolding fails alike whatever op it serves.
    let own_axes = kernel.form_id();
    let kept = kernel.essentials().into_iter().filter(|(axis, value)| match *axis {
        "route" => value == "legacy" && stage != Stage::LlvmVerify,
        "around" => value != "plain",
        "flaw" => false,
        _ => symptom.scaffolding.is_none() || !own_axes.contains(&format!("{axis}=")),
    });
    let dimensions = kept.map(|(axis, value)| format!("{axis}={value}")).collect::<Vec<_>>().join(",");
    let op = symptom.scaffolding.clone().unwrap_or_else(|| kernel.op().into());
    Signature { kind: symptom.kind, stage, op, rule: symptom.rule.clone(), dimensions }
}

/// Lowers one choice after another for as long as `fails` holds. Every step makes a choice simpler, so it ends.
pub fn descend<T>(generator: &Generator, data: &Data, mut fails: impl FnMut(&Made) -> Option<T>) -> (Made, Option<T>) {
    let (mut best, mut result) = (generator.record(Entropy::Stored(data)), None);
    let mut tried = BTreeSet::new();
    'again: loop {
        for knob in &best.knobs {
            for simpler in &knob.simpler {
                let mut data = best.data();
                data.insert(knob.name.clone(), simpler.clone());
                let made = generator.record(Entropy::Stored(&data));
                if tried.insert(format!("{:?}", made.data()))
                    && let Some(failure) = fails(&made)
                {
                    (best, result) = (made, Some(failure));
                    continue 'again;
                }
            }
        }
        return (best, result);
    }
}

fn shrink_data(mut judged: Judged) -> Judged {
    let Verdict::Fail(fail) = &mut judged.verdict else { return judged };
    let programs =
        (Reference::parse(judged.reference.to_string()), parse_compiled(judged.ptx.as_deref().unwrap_or_default()));
    let (Some(data), (Ok(reference), Ok(compiled))) = (&fail.data, programs) else { return judged };
    let (generator, mut checker) = (judged.kernel.generator(judged.kernel.program().interface), Checker::default());
    let (made, smaller) = descend(&generator, data, |made| {
        checker.expect(&reference.program, &made.launch).ok()?;
        checker
            .compare(&reference, &compiled, &made.launch)
            .err()?
            .failure()
            .filter(|other| other.symptom == fail.symptom)
            .cloned()
    });
    **fail = Fail { data: Some(made.data()), ..smaller.unwrap_or_else(|| (**fail).clone()) };
    judged
}

/// Whether a signature is that of this very kernel, and not of one that its file was edited from.
pub fn describes(stored: &Signature, judged: &Judged) -> bool {
    judged.verdict.failure().is_some_and(|fail| {
        [false, true].into_iter().any(|elsewhere| signature(judged.kernel, fail, elsewhere) == *stored)
    })
}
