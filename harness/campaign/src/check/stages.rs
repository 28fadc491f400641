//! What each stage made of one compile, and the folder in which `check` keeps those texts.

use super::CheckedFile;
use crate::{judge::stable_hash, store::OwnedFolder, text::TextJudged};
use anyhow::Result;
use nvconform_isa::{Layer, Target};
use nvconform_toolchain::Compiled;
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

/// The folder under `--out`, and the purpose of its manifest.
const STAGES: &str = "stages";

const MOST_NAME_BYTES: usize = 60;

pub struct StageText {
    pub heading: &'static str,
    pub file_name: String,
    pub text: String,
}

/// The functions that were compiled together share one.
#[derive(Default)]
pub struct Stages {
    /// Where the texts are kept, relative to `--out`.
    pub folder: PathBuf,
    pub texts: Vec<StageText>,
}

/// A folder's name for a path that the user chose. Unless the path is a plain name already, its last part is made
/// plain and gets the hash of the whole after a `+`, which no plain name has. So two paths never share a name.
fn folder_name(path: &Path) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let last = path.file_name().unwrap_or_default().to_string_lossy().replace(|c| !is_plain(c), "_");
    let plain = last[last.len().saturating_sub(MOST_NAME_BYTES)..].trim_start_matches(['.', '-']);
    if !plain.is_empty() && path.as_os_str() == plain {
        return plain.into();
    }
    format!("{plain}+{:010x}", stable_hash(&format!("{path:?}")) >> 24)
}

impl Stages {
    const PTX: &str = "compiled.ptx";

    pub(super) fn of(judged: &TextJudged) -> Stages {
        let (mut stages, source) = (Stages::default(), &judged.unit.source);
        stages.add("Source", &format!("source.{}", source.layer), Some(source.text()));
        let translated = judged.ir.clone().filter(|_| source.layer == Layer::Mlir);
        stages.add("LLVM IR, as translated", "translated.ll", translated);
        stages.add("LLVM IR, after opt", "optimised.ll", judged.optimised.clone());
        stages.add("PTX", Stages::PTX, judged.ptx.clone());
        stages
    }

    fn add(&mut self, heading: &'static str, file_name: &str, text: Option<String>) {
        self.texts.extend(text.map(|text| StageText { heading, file_name: file_name.into(), text }));
    }

    /// Adds the module that has a kernel around each function, unless it is the one that is here already.
    pub(super) fn add_executed(&mut self, source: String, compiled: Compiled) {
        if compiled.ptx.as_deref().ok() != self.ptx() {
            self.add("LLVM IR, as executed", "executed.ll", Some(source));
            self.add("LLVM IR, as executed after opt", "executed-optimised.ll", compiled.optimised);
            self.add("PTX, as executed", "executed.ptx", compiled.ptx.ok());
        }
    }

    /// The folder for all compiles of a file on a toolchain, relative to `--out`.
    pub(super) fn folder_of(file: &Path, toolchain: &str) -> PathBuf {
        Path::new(STAGES).join(folder_name(file)).join(folder_name(toolchain.as_ref()))
    }

    /// Makes it the compile with this number in such a folder.
    pub(super) fn placed(self, folder: &Path, number: usize, target: Target) -> Stages {
        Stages { folder: folder.join(format!("{number}-{target}")), ..self }
    }

    pub(super) fn ptx(&self) -> Option<&str> {
        self.texts.iter().find(|own| own.file_name == Stages::PTX).map(|own| own.text.as_str())
    }

    /// The PTX, or the folder if there is none, relative to `--out`.
    pub fn place(&self) -> PathBuf {
        self.ptx().map_or_else(|| self.folder.clone(), |_| self.folder.join(Stages::PTX))
    }

    /// Whether texts are kept in this folder, so that they are not taken for the user's own.
    pub(super) fn are_kept_in(folder: &Path) -> bool {
        folder.ends_with(STAGES) && OwnedFolder::exists(folder, STAGES)
    }

    /// Writes the texts of these files under `out`, in place of those of the last `check`.
    pub fn keep(checked: &[CheckedFile], out: &Path) -> Result<()> {
        let root = out.join(STAGES);
        let mut wanted = Vec::new();
        for stages in checked.iter().flat_map(|file| &file.compiles) {
            let folder = stages.folder.strip_prefix(STAGES)?.display();
            wanted.extend(stages.texts.iter().map(|own| (format!("{folder}/{}", own.file_name), &own.text)));
        }
        let mut folder = OwnedFolder::open(&root, STAGES)?;
        let names: HashSet<_> = wanted.iter().map(|(name, _)| name).collect();
        // A kept text may itself be what was checked.
        let inputs: HashSet<_> = checked.iter().filter_map(|file| file.path.canonicalize().ok()).collect();
        let is_input = |name: &String| root.join(name).canonicalize().is_ok_and(|path| inputs.contains(&path));
        let stale: Vec<_> = folder.names().into_iter().filter(|own| !names.contains(own) && !is_input(own)).collect();
        folder.remove(&stale)?;
        folder.write(&wanted)
    }
}

#[test]
fn names_are_plain_and_distinct() {
    let long = "x".repeat(300);
    let paths = ["a.ll", "b/a.ll", "../a.ll", ".a.ll", "a b.ll", "a_b.ll", "ä.ll", "ö.ll", "..", ".", "-", "/", &long];
    let names: HashSet<_> = paths.iter().map(|path| folder_name(path.as_ref())).collect();
    assert_eq!(names.len(), paths.len());
    assert!(names.contains("a.ll"));
    assert!(names.iter().all(|name| name.len() < 80 && !name.contains(['/', ' ']) && !name.starts_with(['.', '-'])));
}
