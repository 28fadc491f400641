//! Compiled kernels in one file, for a GPU host that has no compiler.

use super::survey::{Codes, Survey, surveyed_prefix};
use crate::{Bench, Campaign, Judged, Lab, RunOptions, Sampling, Trial, Verdict, container, files, results::Tool};
use anyhow::{Context, Result, bail, ensure};
use nvconform_device::Code;
use nvconform_isa::{Stage, Target};
use nvconform_ops::{Generator, Interface, Kernel};
use nvconform_toolchain::{Cubin, Depth, Ptxas};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    path::Path,
};

/// Format 2 has added the two lists of the survey.
const ADDED_LISTS: &[usize] = &[2];

/// Results list these two where a toolchain would stand, so that neither is taken for a compiler's evidence.
pub const REFERENCE: &str = "(reference)";
pub const TWIN: &str = "(twin)";

#[derive(Default, Serialize, Deserialize)]
pub struct Bundle {
    pub(crate) seed: u64,
    pub(crate) toolchains: Vec<Tool>,
    pub(crate) ptxas: String,
    /// By the hash of each.
    cubins: BTreeMap<u128, ByteBuf>,
    pub(crate) jobs: Vec<Job>,
    pub(super) survey: Survey<Codes>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    pub kernel: Kernel,
    /// Where the PTX comes from: a toolchain, [`REFERENCE`] or [`TWIN`].
    pub origin: String,
    pub interface: Interface,
    pub target: Target,
    pub ptx: String,
    /// A cubin's key and a function in it: at the default level, at `-O0`, and for the reference.
    codes: [(u128, String); 3],
}

/// A job before ptxas.
struct Draft {
    job: Job,
    reference: String,
}

impl Job {
    pub fn generator(&self) -> Generator {
        let twin = self.kernel.twin(&self.interface).filter(|_| self.origin == TWIN);
        twin.map_or_else(
            || self.kernel.generator(self.interface.clone()),
            |(_, generator, _, _)| generator.with_interface(self.interface.clone()),
        )
    }
}

impl Draft {
    fn new(kernel: Kernel, origin: &str, interface: Interface, target: Target, ptx: &str, reference: &str) -> Draft {
        Draft {
            job: Job { kernel, origin: origin.into(), interface, target, ptx: ptx.into(), codes: Default::default() },
            reference: reference.into(),
        }
    }

    /// What a GPU of compute capability `chip` can show about a judged kernel.
    fn of(judged: &Judged, toolchain: &str, chip: u16) -> Option<Draft> {
        let kernel = Some(judged.kernel).filter(Kernel::runs)?;
        let interface = Some(kernel.program().interface).filter(Interface::is_safe_on_gpu)?;
        if !kernel.target().runs_on(chip) {
            let (program, _, target, version) =
                kernel.twin(&interface).filter(|&(_, _, target, _)| target.runs_on(chip))?;
            let (text, plain) = (program.reference(target, version), interface.pins_nothing());
            return plain.then(|| Draft::new(kernel, TWIN, program.interface, target, &text, &text));
        }
        let (origin, ptx) = match (&judged.verdict, &judged.ptx) {
            (Verdict::Pass(Stage::Emulator), Some(ptx)) => (toolchain, ptx.as_str()),
            // A form that the toolchain cannot spell still tests the emulator.
            (Verdict::Unsupported(_) | Verdict::Declined(..), _) if kernel.route() == nvconform_ops::Route::Mlir => {
                (REFERENCE, &*judged.reference)
            }
            _ => return None,
        };
        Some(Draft::new(kernel, origin, interface, kernel.target(), ptx, &judged.reference))
    }
}

impl Bundle {
    pub fn read(path: &Path) -> Result<Bundle> {
        Bundle::parse(&files::read(path, container::MOST_BYTES)?)
            .with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn parse(bytes: &[u8]) -> Result<Bundle> {
        let bundle: Bundle = container::unpack("bundle", ADDED_LISTS, bytes)?;
        let whole = |job: &Job| {
            job.kernel.runs()
                && job.interface.is_plausible()
                && job.codes.iter().all(|(key, _)| bundle.cubins.contains_key(key))
        };
        let is_surveyable =
            bundle.survey.is_whole(|_, codes| codes.iter().all(|(key, _)| bundle.cubins.contains_key(key)));
        ensure!(bundle.jobs.iter().all(whole) && is_surveyable, "it is damaged: a kernel is incomplete");
        Ok(bundle)
    }

    /// Fails unless a bundle can be written there, and would replace nothing but a bundle.
    pub fn check_destination(path: &Path) -> Result<()> {
        files::check_writable(path)?;
        let mut start = Vec::new();
        std::fs::File::open(path).into_iter().try_for_each(|file| file.take(64).read_to_end(&mut start).map(drop))?;
        let replaceable = start.is_empty() || container::kind(&start).is_some_and(|(what, ..)| what == "bundle");
        ensure!(replaceable, "{} is no bundle, so it will not be replaced by one", path.display());
        Ok(())
    }

    /// Returns the file's size.
    pub fn write(&self, path: &Path) -> Result<usize> {
        Bundle::check_destination(path)?;
        let bytes = container::pack("bundle", ADDED_LISTS, self)?;
        files::write(path, &bytes).map(|()| bytes.len())
    }

    pub fn kernels(&self) -> usize {
        self.jobs.len() + self.survey.entries.len()
    }

    /// The default cubin, the `-O0` one, and the reference's.
    pub(crate) fn codes<'a>(&'a self, job: &'a Job) -> [Code<'a>; 3] {
        job.codes.each_ref().map(|code| self.code(code))
    }

    pub(super) fn code<'a>(&'a self, (key, function): &'a (u128, String)) -> Code<'a> {
        Code { key: *key, cubin: &self.cubins[key], function }
    }

    /// Assembles those of the kernels that a GPU of compute capability `chip` runs. Equal PTX goes in once.
    pub(crate) fn add(&mut self, bench: Bench, judged: &[Judged], chip: u16) -> Result<()> {
        let mut seen: BTreeSet<_> = self.jobs.iter().map(|job| (job.ptx.clone(), job.kernel.family().name())).collect();
        let drafts = judged.iter().filter_map(|judged| Draft::of(judged, &bench.toolchain.name, chip));
        let drafts: Vec<_> =
            drafts.filter(|draft| seen.insert((draft.job.ptx.clone(), draft.job.kernel.family().name()))).collect();
        let (texts, references): (Vec<_>, Vec<_>) =
            drafts.iter().map(|draft| (draft.job.ptx.as_str(), draft.reference.as_str())).unzip();
        let codes = [
            self.assemble(bench.ptxas, &texts, true)?,
            self.assemble(bench.ptxas, &texts, false)?,
            self.assemble(bench.ptxas, &references, true)?,
        ];
        let finish =
            |(i, draft): (usize, Draft)| Job { codes: codes.each_ref().map(|codes| codes[i].clone()), ..draft.job };
        self.jobs.extend(drafts.into_iter().enumerate().map(finish));
        Ok(())
    }

    pub(super) fn assemble(&mut self, ptxas: &Ptxas, texts: &[&str], optimise: bool) -> Result<Vec<(u128, String)>> {
        let mut keys = BTreeMap::new();
        let cubins = ptxas.assemble(texts, Depth::Cubin { optimise })?;
        let keep = |cubin: &nvconform_toolchain::Assembled| {
            let cubin = cubin
                .as_ref()
                .map_err(|failure| anyhow::anyhow!("ptxas fails on a kernel that passed: {}", failure.message))?;
            let Cubin { bytes, function } = cubin.as_ref().context("ptxas wrote no cubin")?;
            let hash =
                || u128::from_le_bytes(*blake3::hash(bytes).as_bytes().first_chunk().expect("a hash has 32 bytes"));
            let key = *keys.entry(bytes.as_ptr()).or_insert_with(hash);
            self.cubins.entry(key).or_insert_with(|| ByteBuf::from(bytes.to_vec()));
            Ok((key, function.clone()))
        };
        cubins.iter().map(keep).collect()
    }

    /// Fails on a query or a target that does not exist.
    pub fn check_selection(options: &RunOptions) -> Result<()> {
        let queries = options.queries.iter().filter(|query| surveyed_prefix(query).is_none()).cloned().collect();
        RunOptions { queries, ..options.clone() }.select().map(drop)
    }

    /// The planned kernels that pass the other oracles and the survey, for a GPU of compute capability `chip`. Also,
    /// by reason, the number of those that are missing because they could not be judged.
    pub fn build(lab: &Lab, options: &RunOptions, chip: u16) -> Result<(Bundle, BTreeMap<String, usize>)> {
        let toolchains = lab.toolchains.iter().map(Tool::of).collect();
        let mut bundle =
            Bundle { seed: options.seed, toolchains, ptxas: lab.ptxas.version.clone(), ..Bundle::default() };
        let (is_everything, mut left_out) = (options.queries.is_empty(), BTreeMap::new());
        let queries: Vec<_> =
            options.queries.iter().filter(|query| surveyed_prefix(query).is_none()).cloned().collect();
        if is_everything || !queries.is_empty() {
            bundle.add_families(lab, &RunOptions { queries, ..options.clone() }, chip, &mut left_out)?;
        }
        let prefixes = options.queries.iter().filter_map(|query| surveyed_prefix(query));
        let prefixes: Vec<_> = prefixes.chain(is_everything.then_some("")).collect();
        if !prefixes.is_empty() {
            let target = if chip >= 90 { Target::specific(chip) } else { Target::plain(chip) };
            for obstacle in bundle.add_survey(&lab.ptxas, target, &prefixes, options.shard)? {
                *left_out.entry(obstacle.to_string()).or_default() += 1;
            }
        }
        Ok((bundle, left_out))
    }

    fn add_families(
        &mut self,
        lab: &Lab,
        options: &RunOptions,
        chip: u16,
        left_out: &mut BTreeMap<String, usize>,
    ) -> Result<()> {
        let queries = RunOptions { targets: Vec::new(), ..options.clone() }.select()?;
        let wanted = |kernel: &Kernel| {
            let has_twin = || {
                kernel.route() == nvconform_ops::Route::Mlir
                    && kernel.twin(&Interface::default()).is_some_and(|(_, _, target, _)| target.runs_on(chip))
            };
            kernel.runs() && options.owns(kernel) && (kernel.target().runs_on(chip) || has_twin())
        };
        // A GPU that is newer than the usual targets needs kernels planned for its own.
        let usual = Target::plain(90).runs_on(chip);
        let own: Vec<_> =
            queries.iter().filter(|_| !usual).filter_map(|query| query.clone().on(&[Target::specific(chip)])).collect();
        let trials: Vec<_> =
            options.plan(&[queries, own].concat())?.into_iter().filter(wanted).map(Trial::from).collect();
        for bench in lab.benches() {
            let (name, judged) =
                (&bench.toolchain.name, bench.judge(&trials, Sampling { seed: options.seed, scale: 1 })?);
            // A twin is made without the toolchain, so only a kernel that the GPU runs itself can be missing.
            for own in judged.iter().filter(|own| own.kernel.target().runs_on(chip)) {
                if matches!(own.verdict, Verdict::NotRun(_) | Verdict::Inconclusive(_)) {
                    *left_out.entry(format!("on {name}, {}", own.verdict)).or_default() += 1;
                }
            }
            self.add(bench, &judged, chip)?;
        }
        ensure!(!self.jobs.is_empty(), "no kernel that was asked for runs on sm_{chip}");
        let all_targets = RunOptions { targets: Vec::new(), ..options.clone() };
        if let (Some(query), None) =
            (all_targets.unmatched(&trials.iter().map(|trial| trial.kernel).collect())?.first(), options.shard)
        {
            bail!("no kernel of `{query}` runs on sm_{chip}");
        }
        Ok(())
    }
}

impl Campaign {
    pub(crate) fn use_bundle(&self, bundle: &Bundle) {
        let scope = &mut self.tally().scope;
        (scope.seed, scope.toolchains, scope.ptxas) = (bundle.seed, bundle.toolchains.clone(), bundle.ptxas.clone());
    }
}
