//! The assembler.

use crate::{
    ELF_MAGIC, Failure, Home, How, PTXAS, Package, Runner,
    batch::{self, Attempt, Work},
    joined, pattern,
    process::{Invocation, Wanted},
    ptx::{self, Module},
};
use anyhow::{Result, bail, ensure};
use nvconform_isa::{KERNEL, PtxVersion, Stage, Target};
use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

const CUBIN: &str = "output.cubin";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Twenty times cheaper. It can refuse a kernel but not pass one.
    Parse,
    Assemble,
    /// Assembles, and keeps the machine code.
    Cubin {
        optimise: bool,
    },
}

/// A kernel in a batch's machine code.
#[derive(Clone, Debug)]
pub struct Cubin {
    pub bytes: Arc<Vec<u8>>,
    pub function: String,
}

pub type Assembled = Result<Option<Cubin>, Failure>;

pub struct Ptxas {
    path: PathBuf,
    runner: Arc<Runner>,
    pub version: String,
    targets: Mutex<HashMap<(Target, PtxVersion), bool>>,
    has_32_bit_addresses: OnceLock<bool>,
    /// The hashes of users' modules that were assembled. Several configurations of a file often give one text.
    accepted: Mutex<HashSet<blake3::Hash>>,
}

fn empty_kernel(target: Target, version: PtxVersion) -> String {
    format!(".version {version}\n.target {target}\n.address_size 64\n.visible .entry {KERNEL}()\n{{\nret;\n}}\n")
}

impl Home {
    /// The program that `--ptxas` means: a path, a name on the `PATH`, or a release, which is installed on first use.
    pub fn ptxas(&self, chosen: Option<&Path>) -> Result<PathBuf> {
        let Some(chosen) = chosen else { return Ok(self.install(PTXAS)?.join(PTXAS)) };
        let (shown, release) = (chosen.display(), Package::named(&format!("{PTXAS}-{}", chosen.display())));
        let (found, here) = (which::which(chosen).ok(), which::which(Path::new(".").join(chosen)).ok());
        let real = |path: &Option<PathBuf>| path.as_ref()?.canonicalize().ok();
        ensure!(
            here.is_none() || (release.is_none() && (found.is_none() || real(&here) == real(&found))),
            "ptxas `{shown}` is both a program here and a release or one on the PATH; write ./{shown} for the first"
        );
        match (release, found.or(here)) {
            (Some(release), _) => Ok(self.install(&release.name)?.join(PTXAS)),
            (None, Some(path)) => Ok(path),
            (None, None) => bail!("ptxas `{shown}` is no program, and no release such as 13.0.88"),
        }
    }
}

impl Ptxas {
    /// Fails unless the tool assembles an empty kernel and refuses a wrong one.
    pub fn open(path: &Path, runner: Arc<Runner>) -> Result<Ptxas> {
        let path = std::path::absolute(path)?;
        let said = runner.run(Invocation::version(&path))?;
        let version = pattern!(r", V([\d.]+)")
            .captures(&said.stdout)
            .map_or("of unknown version".into(), |found| found[1].to_string());
        let ptxas = Ptxas {
            path,
            runner,
            version,
            targets: Mutex::default(),
            has_32_bit_addresses: OnceLock::new(),
            accepted: Mutex::default(),
        };
        let empty = empty_kernel(Target::plain(80), PtxVersion(70));
        let assemble = |text: &str| anyhow::Ok(ptxas.assemble(&[text], Depth::Assemble)?.remove(0));
        if let Err(failure) = assemble(&empty)? {
            bail!("{} is broken: on an empty kernel, {}", ptxas.path.display(), failure.message);
        }
        let accepts_anything = assemble(&empty.replace("ret;", "no_such_instruction;"))?.is_ok();
        ensure!(!accepts_anything, "{} is broken: it accepts an instruction that does not exist", ptxas.path.display());
        Ok(ptxas)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether this release has the target and the version at all.
    pub fn knows(&self, target: Target, version: PtxVersion) -> Result<bool> {
        let known = || self.targets.lock().expect("no holder panics");
        if let Some(&answer) = known().get(&(target, version)) {
            return Ok(answer);
        }
        let answer = self.assemble(&[&empty_kernel(target, version)], Depth::Parse)?[0].is_ok();
        Ok(*known().entry((target, version)).or_insert(answer))
    }

    pub fn has_32_bit_addresses(&self) -> Result<bool> {
        if let Some(&answer) = self.has_32_bit_addresses.get() {
            return Ok(answer);
        }
        let empty = empty_kernel(Target::plain(80), PtxVersion(70)).replace(".address_size 64", ".address_size 32");
        let answer = self.assemble(&[&empty], Depth::Assemble)?[0].is_ok();
        Ok(*self.has_32_bit_addresses.get_or_init(|| answer))
    }

    /// Each module for the target that it names. Equal texts are assembled once.
    pub fn assemble(&self, modules: &[&str], depth: Depth) -> Result<Vec<Assembled>> {
        let (firsts, sets) = batch::distinct(modules);
        // Modules share a batch only if they declare their symbols alike.
        let key = |text: &str| {
            let head = text.split(".entry").next().unwrap_or_default();
            let declarations: Vec<_> = head
                .lines()
                .filter(|line| line.starts_with(".extern") && !line.ends_with(" 1024 .b8 arena[];"))
                .collect();
            Some((Module::target(text), declarations.concat())).filter(|_| ptx::is_generated(text))
        };
        let texts: Vec<_> = firsts.into_iter().map(|i| modules[i]).collect();
        let attempt = |batch: &[usize]| self.attempt(&batch.iter().map(|&i| texts[i]).collect::<Vec<_>>(), depth);
        let work = if depth == Depth::Parse { Work::Light } else { Work::Heavy };
        let answers = self.runner.answer(work, texts.iter().map(|text| key(text)), attempt)?;
        Ok(sets.into_iter().map(|set| answers[set].result.clone()).collect())
    }

    pub(crate) fn architecture(target: Target) -> String {
        // ptxas has dropped the chips before sm_75, but assembles their PTX for later ones.
        format!("-arch={}", target.assembled_as().max(Target::plain(75)))
    }

    fn attempt(&self, modules: &[&str], depth: Depth) -> Result<Attempt<Option<Cubin>>> {
        let alone = !ptx::is_generated(modules[0]);
        let hash = (alone && depth == Depth::Assemble).then(|| blake3::hash(modules[0].as_bytes()));
        let accepted = || self.accepted.lock().expect("no holder panics");
        if hash.is_some_and(|hash| accepted().contains(&hash)) {
            return Ok(Attempt::settled([Ok(None)], false));
        }
        let (joined, skipped) = if alone { Default::default() } else { ptx::join(modules) };
        let architecture =
            Ptxas::architecture(Module::target(modules[0]).map_or(Target::plain(75), |(target, _)| target));
        let mut arguments =
            vec![if depth == Depth::Parse { architecture.replace("sm_", "compute_") } else { architecture }];
        arguments.extend((depth == Depth::Cubin { optimise: false }).then(|| "-O0".into()));
        // A user's module may call functions that another one defines.
        arguments.extend(
            (alone && modules[0].contains(".func") && depth == Depth::Assemble).then(|| "--compile-only".into()),
        );
        arguments.extend(["input.ptx", "-o", CUBIN].map(String::from));
        let text = if alone { modules[0] } else { &joined.text };
        let outputs: &[_] = match depth {
            Depth::Parse => &[],
            Depth::Assemble => &[Wanted::Start(CUBIN)],
            Depth::Cubin { .. } => &[Wanted::Whole(CUBIN)],
        };
        let inputs = &[("input.ptx", text.as_bytes())];
        let mut output =
            self.runner.run(Invocation { tool: &self.path, arguments, inputs, outputs, kernels: modules.len() })?;

        let Some(mut failure) = output.failure(Stage::Ptxas) else {
            let bytes = output.files.pop().flatten().map(|bytes| Arc::new(bytes.into_vec()));
            ensure!(
                depth == Depth::Parse || bytes.as_ref().is_some_and(|bytes| bytes.starts_with(ELF_MAGIC)),
                "{} is broken: it reports success, and writes no cubin",
                self.path.display()
            );
            accepted().extend(hash);
            let bytes = bytes.filter(|_| depth != Depth::Assemble);
            let cubin = |i| Ok(bytes.clone().map(|bytes| Cubin { bytes, function: joined::name(i) }));
            return Ok(Attempt::settled((0..modules.len()).map(cubin), output.fresh));
        };
        // It reports every bad instruction with its line, which settles all those kernels at once.
        let mut messages = vec![String::new(); modules.len()];
        for found in
            pattern!(r"(?m)^ptxas input\.ptx, line (\d+); (?:error|fatal) *: (.*)").captures_iter(&output.stderr)
        {
            if let Some((kernel, line)) =
                found[1].parse().ok().and_then(|line| joined.locate(line)).filter(|_| failure.how == How::Refused)
            {
                messages[kernel] += &format!("line {}: {}\n", line + skipped[kernel], joined::unnumbered(&found[2]));
            }
        }
        let answers = messages
            .iter()
            .map(|message| (!message.is_empty()).then(|| Err(Failure::new(Stage::Ptxas, How::Refused, message))));
        failure.message = joined::unnumbered(&failure.message);
        Ok(Attempt {
            answers: answers.collect(),
            failure: Some(failure),
            suspects: joined::named_in(&output.stderr),
            fresh: output.fresh,
        })
    }
}
