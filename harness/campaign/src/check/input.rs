//! The files that a user names: one by one, in folders, or on standard input.

use super::Stages;
use crate::files;
use anyhow::{Context, Result, ensure};
use nvconform_isa::Layer;
use nvconform_ptx::Module as PtxModule;
use nvconform_toolchain::{Toolchain, pattern};
use std::{
    borrow::Cow,
    collections::HashSet,
    path::{Path, PathBuf},
};

const MOST_BYTES: u64 = 4 << 20;
const STANDARD_INPUT: &str = "-";
const EXTENSIONS: &str = ".mlir, .ll, .llir, .bc or .ptx";

/// How bitcode starts, bare and in its wrapper.
const BITCODE_MAGIC: [&[u8]; 2] = [b"BC\xC0\xDE", b"\xDE\xC0\x17\x0B"];

enum Contents {
    Text(String),
    Bitcode(Vec<u8>),
    /// Why a file in a folder cannot be used. That does not keep the others from being checked.
    Unusable(String),
}

pub struct UserFile {
    pub(crate) path: PathBuf,
    pub(crate) layer: Layer,
    /// Whether the user named it, and not just its folder.
    pub(crate) is_named: bool,
    contents: Contents,
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn layer_by_name(path: &Path) -> Option<Layer> {
    match extension(path).as_str() {
        "mlir" => Some(Layer::Mlir),
        "ll" | "llir" | "bc" => Some(Layer::Llvm),
        "ptx" => Some(Layer::Ptx),
        _ => None,
    }
}

fn layer_by_contents(text: &str) -> Layer {
    match text {
        _ if pattern!(r"(?m)^\s*\.version\s").is_match(text) => Layer::Ptx,
        _ if pattern!(r"(?m)^\s*(?:define |declare |target \w+\s*=|@\S+\s*=|;)").is_match(text) => Layer::Llvm,
        _ => Layer::Mlir,
    }
}

impl UserFile {
    /// Whether the path stands for source code, as opposed to a case file.
    pub fn is_source(path: &Path) -> bool {
        path == STANDARD_INPUT || layer_by_name(path).is_some()
    }

    pub fn read(path: &Path) -> Result<UserFile> {
        let (path, bytes, layer) = if path == STANDARD_INPUT {
            let name = Path::new("stdin");
            (name, files::read_stream(std::io::stdin(), name, MOST_BYTES)?, None)
        } else {
            let bytes = files::read(path, MOST_BYTES)?;
            let layer =
                layer_by_name(path).with_context(|| format!("{} is not a {EXTENSIONS} file", path.display()))?;
            (path, bytes, Some(layer))
        };
        let file = |layer, contents| UserFile { path: path.into(), layer, is_named: true, contents };
        let is_bitcode = BITCODE_MAGIC.iter().any(|magic| bytes.starts_with(magic));
        if extension(path) == "bc" || (layer.is_none() && is_bitcode) {
            ensure!(is_bitcode, "{} is no LLVM bitcode", path.display());
            return Ok(file(Layer::Llvm, Contents::Bitcode(bytes)));
        }
        let text = files::decode_text(bytes, path)?;
        let layer = layer.unwrap_or_else(|| layer_by_contents(&text));
        ensure!(
            layer != Layer::Ptx || PtxModule::target(&text).is_some(),
            "{} has no .version and .target, or has one that is malformed",
            path.display()
        );
        Ok(file(layer, Contents::Text(text)))
    }

    /// Each file once, and of a folder the sources at any depth.
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<UserFile>> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for path in paths {
            if path == STANDARD_INPUT || !path.is_dir() {
                all.extend(seen.insert(path.clone()).then(|| UserFile::read(path)).transpose()?);
                continue;
            }
            // The folder may hold the `--out` of an earlier check.
            let is_ours = |file: &Path| file.ancestors().take_while(|own| own != path).any(Stages::are_kept_in);
            let found = files::below(path, &|file| layer_by_name(file).is_some() && !is_ours(file))?;
            ensure!(!found.is_empty(), "{} has no {EXTENSIONS} file", path.display());
            for path in found.into_iter().filter(|own| !paths.contains(own) && seen.insert(own.clone())) {
                let (layer, contents) = match UserFile::read(&path) {
                    Ok(file) => (file.layer, file.contents),
                    Err(error) => (Layer::Llvm, Contents::Unusable(format!("{error:#}"))),
                };
                all.push(UserFile { path, layer, is_named: false, contents });
            }
        }
        Ok(all)
    }

    /// Its text, which for bitcode takes the toolchain, or why it has none.
    pub(crate) fn text(&self, toolchain: &Toolchain) -> Result<Result<Cow<'_, str>, String>> {
        Ok(match &self.contents {
            Contents::Text(text) => Ok(text.into()),
            Contents::Bitcode(bytes) => toolchain.disassemble(bytes)?.map(Cow::Owned),
            Contents::Unusable(reason) => Err(reason.clone()),
        })
    }
}
