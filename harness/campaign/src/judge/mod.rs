//! Takes kernels through a toolchain and both oracles.
//!
//! Kernels that differ only in their way through the compilers form a group, which shares one program, one
//! reference and one run of that reference for each data set. Groups go in waves, large enough for full batches.

mod doubt;
mod emulate;

use crate::{Bench, Verdict, legality, meaning::Checker};
use anyhow::Result;
use emulate::emulate;
use nvconform_isa::{Assumptions, Layer, PtxVersion, Stage, Target};
use nvconform_ops::{Class, Data, Generator, Kernel, Program, Route};
use nvconform_toolchain::{Compiled, Depth, Failure, Unit};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

/// The kernels of a wave, where one that is expected to fail counts double: it may need a process of its own.
pub(crate) const WAVE_WEIGHT: usize = 2048;
const DOOMED_WEIGHT: usize = 2;

#[derive(Clone, Debug)]
pub struct Trial {
    pub kernel: Kernel,
    /// Data to run before the sampled sets.
    pub data: Option<Data>,
}

impl From<Kernel> for Trial {
    fn from(kernel: Kernel) -> Trial {
        Trial { kernel, data: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub seed: u64,
    /// The number of data sets, as a multiple of the family's own.
    pub scale: usize,
}

impl Sampling {
    /// The entropy of a kernel's data sets. It depends on nothing else in the run, so shards agree with the whole.
    pub fn entropy(self, kernel: &Kernel) -> impl Iterator<Item = [u8; Generator::ENTROPY_BYTES]> + use<> {
        let mut rng = fastrand::Rng::with_seed(self.seed ^ stable_hash(&kernel.reference_key().to_string()));
        std::iter::repeat_with(move || {
            let mut bytes = [0; Generator::ENTROPY_BYTES];
            rng.fill(&mut bytes);
            bytes
        })
    }
}

/// The same on every machine and in every release.
pub fn stable_hash(text: &str) -> u64 {
    u64::from_le_bytes(*blake3::hash(text.as_bytes()).as_bytes().first_chunk().expect("a hash has 32 bytes"))
}

/// What was done to reach a verdict. Work shared with another kernel counts for the first of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub compiled: bool,
    pub distinct_ptx: bool,
    pub executions: u64,
    /// Executions in which the reference changes result memory.
    pub changing: u64,
    pub twins: u64,
    pub assumed: Assumptions,
}

#[derive(Clone, Debug)]
pub struct Judged {
    pub kernel: Kernel,
    pub verdict: Verdict,
    pub work: Work,
    pub unit: Option<Unit>,
    pub ir: Option<String>,
    pub ptx: Option<String>,
    /// Empty for an ill-formed op.
    pub reference: Arc<str>,
}

impl Judged {
    /// With nothing that a tool made.
    pub(crate) fn new(kernel: Kernel, verdict: Verdict) -> Judged {
        Judged { kernel, verdict, work: Work::default(), unit: None, ir: None, ptx: None, reference: "".into() }
    }
}

struct Group<'t> {
    key: Kernel,
    class: Class,
    program: Program,
    /// With their places among all trials.
    trials: Vec<(usize, &'t Trial)>,
}

impl<'t> Group<'t> {
    /// In the order of waves.
    fn all(trials: &'t [Trial]) -> Vec<Group<'t>> {
        let mut grouped = BTreeMap::<_, Vec<_>>::new();
        for (index, trial) in trials.iter().enumerate() {
            let place = (wave_order(&trial.kernel), trial.data.is_some().then_some(index));
            grouped.entry(place).or_default().push((index, trial));
        }
        let build = |(_, trials): (_, Vec<(usize, &'t Trial)>)| {
            let key = trials[0].1.kernel.reference_key();
            Group { key, class: key.class(), program: key.program(), trials }
        };
        grouped.into_par_iter().map(build).collect()
    }
}

fn is_doomed(class: &Class) -> bool {
    matches!(class, Class::WrongTarget(_) | Class::IllFormed(_))
}

/// The order that makes the best waves. Kernels that should compile come first, in case time runs out. They share
/// modules, so they go by target. The others have a module each, so they go by form: one source then meets all its
/// targets in one wave.
pub fn wave_order(kernel: &Kernel) -> impl Ord + Send + use<> {
    let key = kernel.reference_key();
    let doomed = is_doomed(&key.class());
    (doomed, (!doomed).then_some((key.target(), key.version())), key)
}

impl Bench<'_> {
    fn missing(&self, kernel: &Kernel) -> Option<Verdict> {
        let lacks = |layer| self.toolchain.lacks(layer, kernel.optimised(), kernel.short_pointers());
        // A device function reaches every back end as IR.
        let for_function = || lacks(Layer::Llvm).filter(|_| kernel.calls_device_function());
        lacks(kernel.route().layer()).or_else(for_function).map(Verdict::from)
    }

    /// One verdict for each trial, in order.
    pub fn judge(&self, trials: &[Trial], sampling: Sampling) -> Result<Vec<Judged>> {
        let all = Mutex::new(Vec::new());
        self.judge_waves(trials, sampling, WAVE_WEIGHT, &|wave| {
            all.lock().expect("no holder panics").extend(wave);
            Ok(())
        })?;
        let mut all = all.into_inner().expect("no holder panics");
        all.sort_unstable_by_key(|&(index, _)| index);
        Ok(all.into_iter().map(|(_, judged)| judged).collect())
    }

    /// Hands each wave's verdicts to `sink`, with their trials' indices.
    pub(crate) fn judge_waves(
        &self,
        trials: &[Trial],
        sampling: Sampling,
        wave_weight: usize,
        sink: &(dyn Fn(Vec<(usize, Judged)>) -> Result<()> + Sync),
    ) -> Result<()> {
        let groups = Group::all(trials);
        self.learn_about(&groups)?;
        // The two sorts share few batches, so even a small job is two waves, for two cores.
        let sorts = groups.chunk_by(|a, b| is_doomed(&a.class) == is_doomed(&b.class));
        let waves = sorts.flat_map(|groups| {
            let mut weight = 0;
            groups.split_inclusive(move |group| {
                weight += group.trials.len() * if is_doomed(&group.class) { DOOMED_WEIGHT } else { 1 };
                weight >= wave_weight && std::mem::take(&mut weight) > 0
            })
        });
        let waves: Vec<_> = waves.collect();
        waves.into_par_iter().with_max_len(1).try_for_each(|wave| sink(self.wave(wave, sampling)?))
    }

    /// Finds out what the toolchain can spell of these trials. Judging does so too.
    pub fn learn(&self, trials: &[Trial]) -> Result<()> {
        self.learn_about(&Group::all(trials))
    }

    fn learn_about(&self, groups: &[Group]) -> Result<()> {
        // Asked up front and in one order, the probes make the same batches in every run, which the cache then has.
        let possible = || {
            groups
                .par_iter()
                .flat_map_iter(|group| group.trials.iter().map(move |(_, trial)| (group, trial.kernel)))
                .filter(|(_, kernel)| self.missing(kernel).is_none())
        };
        let probes = possible().fold(FxHashSet::default, |mut probes, (group, kernel)| {
            group.program.probes(kernel.route(), |probe| _ = probes.insert(probe));
            probes
        });
        self.toolchain.learn(probes.collect::<Vec<_>>().into_iter().flatten())?;
        let targets = possible().flat_map_iter(|(_, kernel)| {
            let unnamed = (!kernel.names_version()).then_some((kernel.target(), None));
            unnamed.into_iter().chain([(kernel.target(), Some(kernel.version()))])
        });
        self.toolchain.learn_targets(targets.collect::<FxHashSet<_>>())
    }

    /// The unit for a program that stands for `kernel`, with the limit that its lowering declares.
    fn prepare(
        &self,
        kernel: &Kernel,
        program: &Program,
        doomed: bool,
    ) -> Result<(Unit, Option<&'static str>), Verdict> {
        if let Some(verdict) = self.missing(kernel) {
            return Err(verdict);
        }
        let route = kernel.route();
        let outlined = kernel.calls_device_function().then(|| program.clone().outlined());
        let printed = outlined.as_ref().unwrap_or(program).print(route, |probe| self.toolchain.support(&probe));
        let printed = printed
            .map_err(|_| Verdict::Unsupported(format!("the toolchain cannot spell the form on route {route}")))?;
        if !self.toolchain.has_target(kernel.target(), kernel.version()) {
            return Err(Verdict::Unsupported("the toolchain lacks the chip or the PTX version".into()));
        }
        // The rules were applied to the target's first version. A back end may choose any other that has the target,
        // but one that lacks it is a fault, which ptxas then shows.
        let is_other_choice =
            |(target, version): (Target, PtxVersion)| target.exists_in(version) && version != kernel.version();
        if !kernel.names_version() && self.toolchain.default_for(kernel.target()).is_some_and(is_other_choice) {
            return Err(Verdict::Unsupported("the toolchain's default PTX version is not the target's first".into()));
        }
        let unit = Unit {
            default_version: !kernel.names_version(),
            lower: route == Route::Inline,
            optimise: kernel.optimised(),
            short_pointers: kernel.short_pointers(),
            check_target: true,
            round_trip: route == Route::Mlir,
            doomed: doomed || printed.limit.is_some(),
            ..Unit::new(printed.source, kernel.target(), kernel.version())
        };
        Ok((unit, printed.limit))
    }

    /// Compiles and assembles. Each result comes with the first failure, if there was one.
    pub(crate) fn build(&self, units: &[Unit]) -> Result<Vec<(Compiled, Option<Failure>)>> {
        let compiled = self.toolchain.compile(units)?;
        let emitted: Vec<_> = compiled.iter().filter_map(|compiled| compiled.ptx.as_deref().ok()).collect();
        let mut assembled = self.ptxas.assemble(&emitted, Depth::Assemble)?.into_iter();
        let pair = |compiled: Compiled| {
            let failure = compiled.ptx.clone().and_then(|_| assembled.next().expect("each PTX has an answer")).err();
            (compiled, failure)
        };
        Ok(compiled.into_iter().map(pair).collect())
    }

    fn wave(&self, groups: &[Group], sampling: Sampling) -> Result<Vec<(usize, Judged)>> {
        let start = |group: &Group| {
            let ill_formed = matches!(group.class, Class::IllFormed(_));
            let reference: Arc<str> = if ill_formed {
                "".into()
            } else {
                group.program.reference(group.key.target(), group.key.version()).into()
            };
            let one = |&(_, trial): &(usize, &Trial)| {
                let (verdict, unit, limit) = match self.prepare(&trial.kernel, &group.program, is_doomed(&group.class))
                {
                    Ok((unit, limit)) => (Verdict::Pass(Stage::MlirVerify), Some(unit), limit),
                    Err(verdict) => (verdict, None, None),
                };
                (Judged { unit, reference: reference.clone(), ..Judged::new(trial.kernel, verdict) }, limit)
            };
            group.trials.iter().map(one).unzip()
        };
        let (mut judged, limits): (Vec<Vec<Judged>>, Vec<Vec<_>>) = groups.par_iter().map(start).unzip();

        let units: Vec<_> = judged.iter().flatten().filter_map(|judged| judged.unit.clone()).collect();
        let (mut built, mut seen) = (self.build(&units)?.into_iter(), FxHashSet::default());
        for ((group, judged), limits) in groups.iter().zip(&mut judged).zip(limits) {
            for (judged, limit) in judged.iter_mut().zip(limits).filter(|(judged, _)| judged.unit.is_some()) {
                let (compiled, failure) = built.next().expect("each unit has an answer");
                judged.verdict = match (legality::judge(&group.class, limit, failure.as_ref()), compiled.misprint) {
                    (Verdict::Pass(_), Some(misprint)) => crate::text::misprinted(misprint),
                    (Verdict::Pass(_), _)
                        if let Some(wrong) = legality::annotation(&group.program, &compiled.annotations) =>
                    {
                        wrong
                    }
                    (verdict, _) => verdict,
                };
                (judged.ir, judged.ptx, judged.work.compiled) = (compiled.ir, compiled.ptx.ok(), compiled.fresh);
                judged.work.distinct_ptx =
                    compiled.fresh && judged.ptx.as_ref().is_some_and(|ptx| seen.insert(stable_hash(ptx)));
            }
        }
        self.check_controls(groups, &mut judged)?;
        self.check_rules(groups, &mut judged)?;
        let runs = |group: &Group| group.key.runs();
        let running = groups.par_iter().zip(&mut judged).filter(|(group, _)| runs(group));
        running.for_each_init(Checker::default, |checker, (group, judged)| emulate(checker, group, judged, sampling));
        Ok(groups
            .iter()
            .flat_map(|group| &group.trials)
            .map(|&(index, _)| index)
            .zip(judged.into_iter().flatten())
            .collect())
    }
}
