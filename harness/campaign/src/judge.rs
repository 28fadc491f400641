//! Takes kernels through a toolchain and both oracles.
//!
//! Kernels that differ only in their way through the compilers form a group, which shares one program, one
//! reference and one run of that reference for each data set. Groups go in waves, large enough for full batches.

use crate::{
    Bench, Kind, Verdict, legality,
    meaning::{Checker, Reference, parse_compiled},
};
use anyhow::Result;
use nvconform_isa::{Assumptions, Stage};
use nvconform_ops::{Class, Data, Entropy, Generator, Kernel, Program, Route};
use nvconform_toolchain::{Compiled, Depth, Failure, How, Missing, Unit};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

/// The kernels of a wave, where one that is expected to fail counts double: it may need a process of its own.
const WAVE_WEIGHT: usize = 2048;
const DOOMED_WEIGHT: usize = 2;

/// A twin guards the semantics and not a compiler, so a few data sets for each kernel add up to plenty.
const TWIN_DATA_SETS: usize = 4;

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

/// The order that makes the best waves. Kernels that should compile share modules, so they go by target. The others
/// have a module each, so they go by form: one source then meets all its targets in one wave.
pub fn wave_order(kernel: &Kernel) -> impl Ord + Send + use<> {
    let key = kernel.reference_key();
    ((!is_doomed(&key.class())).then_some((key.target(), key.version())), key)
}

impl Bench<'_> {
    fn missing(&self, kernel: &Kernel) -> Option<Verdict> {
        Some(match self.toolchain.lacks(kernel.route().layer(), kernel.optimised(), kernel.short_pointers())? {
            Missing::Unsupported(reason) => Verdict::Unsupported(reason.into()),
            Missing::NotInstalled(reason) => Verdict::NotRun(reason.into()),
        })
    }

    /// One verdict for each trial, in order.
    pub fn judge(&self, trials: &[Trial], sampling: Sampling) -> Result<Vec<Judged>> {
        let all = Mutex::new(Vec::new());
        self.judge_waves(trials, sampling, &|| true, &|wave| {
            all.lock().expect("no holder panics").extend(wave);
            Ok(())
        })?;
        let mut all = all.into_inner().expect("no holder panics");
        all.sort_unstable_by_key(|&(index, _)| index);
        Ok(all.into_iter().map(|(_, judged)| judged).collect())
    }

    /// Hands each wave's verdicts to `sink`, with their trials' indices. A wave starts only if `go_on` says so.
    pub fn judge_waves(
        &self,
        trials: &[Trial],
        sampling: Sampling,
        go_on: &(dyn Fn() -> bool + Sync),
        sink: &(dyn Fn(Vec<(usize, Judged)>) -> Result<()> + Sync),
    ) -> Result<()> {
        let groups = Group::all(trials);
        self.learn_about(&groups)?;
        let mut weight = 0;
        let waves: Vec<_> = (groups.split_inclusive(|group| {
            weight += group.trials.len() * if is_doomed(&group.class) { DOOMED_WEIGHT } else { 1 };
            weight >= WAVE_WEIGHT && std::mem::take(&mut weight) > 0
        }))
        .collect();
        waves
            .into_par_iter()
            .with_max_len(1)
            .try_for_each(|wave| if go_on() { sink(self.wave(wave, sampling)?) } else { Ok(()) })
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
        self.toolchain
            .learn_targets(possible().map(|(_, kernel)| (kernel.target(), kernel.version())).collect::<FxHashSet<_>>())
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
        let printed = program.print(route, |probe| self.toolchain.support(&probe));
        let printed = printed
            .map_err(|_| Verdict::Unsupported(format!("the toolchain cannot spell the form on route {route}")))?;
        if !self.toolchain.has_target(kernel.target(), kernel.version()) {
            return Err(Verdict::Unsupported("the toolchain lacks the chip or the PTX version".into()));
        }
        let unit = Unit {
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
                (
                    Judged {
                        kernel: trial.kernel,
                        verdict,
                        work: Work::default(),
                        unit,
                        ir: None,
                        ptx: None,
                        reference: reference.clone(),
                    },
                    limit,
                )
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

    /// An op is blamed for a kernel that does not build only if it fails alone, or the kernel builds without it.
    /// Scaffolding that is refused gets a second try as inline PTX.
    fn check_controls(&self, groups: &[Group], judged: &mut [Vec<Judged>]) -> Result<()> {
        let mut doubted = Vec::new();
        for (group, judged) in groups.iter().zip(judged).filter(|(group, _)| group.key.runs()) {
            for judged in judged
                .iter_mut()
                .filter(|judged| judged.verdict.failure().is_some_and(|fail| fail.symptom.kind != Kind::WrongCode))
            {
                let bare = judged.kernel.with("around", "bare").map(|bare| bare.program());
                let pair = [Some(group.key.control()), bare]
                    .map(|program| Some(self.prepare(&judged.kernel, &program?, false).ok()?.0));
                if let [Some(control), Some(bare)] = pair {
                    doubted.push((judged, Unit { round_trip: false, ..control }, Unit { doomed: true, ..bare }));
                }
            }
        }
        let controls = self.build(&doubted.iter().map(|(_, control, _)| control.clone()).collect::<Vec<_>>())?;
        let doubted: Vec<_> = doubted
            .into_iter()
            .zip(controls)
            .filter_map(|((judged, _, bare), (_, failure))| Some((judged, bare, failure?)))
            .collect();
        let alone = self.build(&doubted.iter().map(|(_, bare, _)| bare.clone()).collect::<Vec<_>>())?;
        let innocent = doubted.into_iter().zip(alone).filter(|(_, (_, alone))| alone.is_none());
        let (mut retried, mut units) = (Vec::new(), Vec::new());
        for ((judged, _, failure), _) in innocent {
            let gist = legality::gist(&failure.message);
            judged.verdict =
                Verdict::Inconclusive(format!("the code around the op fails at {}: {gist}", failure.stage));
            let inline = self.prepare(&judged.kernel, &judged.kernel.program().with_inline_scaffolding(), false);
            if let (Ok((unit, _)), How::Refused) = (inline, failure.how) {
                retried.push(judged);
                units.push(unit);
            }
        }
        for ((judged, (compiled, failure)), unit) in retried.into_iter().zip(self.build(&units)?).zip(units) {
            if failure.is_none() {
                (judged.verdict, judged.unit) = (Verdict::Pass(Stage::Ptxas), Some(unit));
                (judged.ir, judged.ptx) = (compiled.ir, compiled.ptx.ok());
            }
        }
        Ok(())
    }

    /// Our rules must agree with ptxas on the reference. Where they do not, the odd one out is us.
    fn check_rules(&self, groups: &[Group], judged: &mut [Vec<Judged>]) -> Result<()> {
        let ruled =
            groups.iter().zip(judged).filter(|(group, _)| matches!(group.class, Class::Valid | Class::WrongTarget(_)));
        let mut ruled: Vec<_> = ruled.map(|(group, judged)| (group, judged, None)).collect();
        for depth in [Depth::Parse, Depth::Assemble] {
            // Where ptxas took a compiler's PTX for the form, it has already said that the form is legal.
            let settled = |judged: &[Judged]| {
                judged.iter().any(|judged| matches!(judged.verdict, Verdict::Pass(_)))
                    && judged.iter().all(|judged| judged.verdict.failure().is_none())
            };
            let mut open: Vec<_> = ruled
                .iter_mut()
                .filter(|(_, judged, refusal)| refusal.is_none() && (depth == Depth::Parse || !settled(judged)))
                .collect();
            let answers = self
                .ptxas
                .assemble(&open.iter().map(|(_, judged, _)| &*judged[0].reference).collect::<Vec<_>>(), depth)?;
            open.iter_mut().zip(answers).for_each(|((_, _, refusal), answer)| *refusal = answer.err());
        }
        for (group, judged, refusal) in ruled {
            let verdict = match (refusal, group.class == Class::Valid) {
                (Some(failure), _) if let Some(verdict) = legality::death(&failure) => verdict,
                (Some(_), _) if !self.ptxas.knows(group.key.target(), group.key.version())? => {
                    Verdict::NotRun("ptxas lacks the chip or the PTX version".into())
                }
                (Some(failure), true) => Verdict::Inconclusive(format!(
                    "our rules allow a form that ptxas refuses: {}",
                    legality::gist(&failure.message)
                )),
                (None, false) => Verdict::Inconclusive("our rules forbid a form that ptxas accepts".into()),
                _ => continue,
            };
            judged.iter_mut().for_each(|judged| judged.verdict = verdict.clone());
        }
        Ok(())
    }
}

/// Runs the meaning oracle on the group's kernels that are legal so far. Equal PTX runs once.
fn emulate(checker: &mut Checker, group: &Group, judged: &mut [Judged], sampling: Sampling) {
    let legal: Vec<usize> = (0..judged.len()).filter(|&i| matches!(judged[i].verdict, Verdict::Pass(_))).collect();
    let first_equal = |&i: &usize| legal.iter().copied().find(|&j| judged[j].ptx == judged[i].ptx).unwrap_or(i);
    let originals: Vec<usize> = legal.iter().map(first_equal).collect();
    let mut running = Vec::new();
    for (&i, _) in legal.iter().zip(&originals).filter(|(i, original)| i == original) {
        match parse_compiled(judged[i].ptx.as_deref().unwrap_or_default()) {
            Ok(program) => running.push((i, program)),
            Err(verdict) => judged[i].verdict = verdict,
        }
    }
    if !running.is_empty() {
        let ending = execute(checker, group, judged, &mut running, sampling)
            .map_or_else(|verdict| verdict, |()| Verdict::Pass(Stage::Emulator));
        running.iter().for_each(|&(i, _)| judged[i].verdict = ending.clone());
    }
    legal.into_iter().zip(originals).for_each(|(i, original)| judged[i].verdict = judged[original].verdict.clone());
}

/// A program that fails gets its verdict and leaves `running`. An error is the verdict of all that are left.
fn execute(
    checker: &mut Checker,
    group: &Group,
    judged: &mut [Judged],
    running: &mut Vec<(usize, nvconform_emulator::Program)>,
    sampling: Sampling,
) -> Result<(), Verdict> {
    let (kernel, interface) = (group.key, &group.program.interface);
    let (reference, generator) =
        (Reference::parse(judged[0].reference.to_string())?, kernel.generator(interface.clone()));
    let twin = kernel.twin(interface).map(|(program, generator, target, version)| {
        Ok((Reference::parse(program.reference(target, version))?.program, generator.limited_to(kernel.target())))
    });
    let twin = twin.transpose()?;
    let sampled: Vec<_> = sampling.entropy(&kernel).take(sampling.scale * kernel.data_sets()).collect();
    let stored = group.trials[0].1.data.iter().map(Entropy::Stored);
    for (set, entropy) in stored.chain(sampled.iter().map(|bytes| Entropy::Bytes(bytes))).enumerate() {
        let launch = generator.launch(entropy);
        checker.expect(&reference.program, &launch)?;
        if let (Some((twin, generator)), Some(&(first, _)), true) = (&twin, running.first(), set < TWIN_DATA_SETS) {
            if !checker.agrees(twin, &generator.launch(entropy)) {
                return Err(Verdict::Inconclusive(
                    "the emulator disagrees with itself: the op's twin leaves other memory".into(),
                ));
            }
            judged[first].work.twins += 1;
        }
        let changing = u64::from(checker.changes_memory());
        running.retain(|(i, program)| {
            let result = checker.compare(&reference, program, &launch);
            let work = &mut judged[*i].work;
            (work.executions, work.changing) = (work.executions + 1, work.changing + changing);
            work.assumed.extend(checker.expected.assumed);
            let Err(mut verdict) = result else { return true };
            if let Verdict::Fail(fail) = &mut verdict {
                fail.data = Some(generator.record(entropy).data());
            }
            judged[*i].verdict = verdict;
            false
        });
        if running.is_empty() {
            break;
        }
    }
    Ok(())
}
