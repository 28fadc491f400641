//! Identifies a tool by its contents, since version texts do not change when LLVM is rebuilt.
//!
//! That works only for a program that is the compiler itself. What a script or a small launcher goes on to run
//! cannot be read from it, so it has no fingerprint, and nothing that it prints is cached.

use crate::{cache::Cache, pattern};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeSet, HashMap},
    fs,
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

/// The code of every LLVM tool holds the first of these texts, and that of ptxas the second. A launcher holds neither.
const COMPILER_MARKS: &str = "LLVM ERROR: |Ptx optimizing assembler";

/// The tools read options from variables whose names start like this.
const OPTION_VARIABLES: [&str; 4] = ["LLVM_", "MLIR_", "IREE_", "PTXAS_"];

/// Any write to a file changes this, whatever the writer does to its modification time.
#[derive(PartialEq, Serialize)]
struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> std::io::Result<Stamp> {
        let meta = fs::metadata(path)?;
        Ok(Stamp {
            device: meta.dev(),
            inode: meta.ino(),
            size: meta.size(),
            changed: (meta.ctime(), meta.ctime_nsec()),
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Contents {
    hash: [u8; 32],
    is_compiler: bool,
}

/// It covers the tool, its shared libraries and the variables that it reads.
pub struct Fingerprint {
    pub hash: [u8; 32],
    files: Vec<(PathBuf, Stamp)>,
}

impl Fingerprint {
    /// Whether none of the files has changed since it was taken.
    pub fn is_current(&self) -> bool {
        self.files.iter().all(|(path, stamp)| Stamp::of(path).is_ok_and(|now| now == *stamp))
    }
}

pub struct Fingerprints {
    cache: Cache,
    known: Mutex<HashMap<PathBuf, Option<Arc<Fingerprint>>>>,
}

impl Fingerprints {
    pub fn new(cache: Cache) -> Fingerprints {
        Fingerprints { cache, known: Mutex::default() }
    }

    /// `None` for a wrapper.
    pub fn of(&self, tool: &Path) -> Result<Option<Arc<Fingerprint>>> {
        let mut known = self.known.lock().expect("no holder panics");
        match known.get(tool) {
            Some(fingerprint) if fingerprint.as_ref().is_none_or(|own| own.is_current()) => Ok(fingerprint.clone()),
            _ => {
                let fingerprint = self.take(tool).with_context(|| format!("cannot read {}", tool.display()))?;
                Ok(known.entry(tool.into()).insert_entry(fingerprint.map(Arc::new)).get().clone())
            }
        }
    }

    fn take(&self, tool: &Path) -> Result<Option<Fingerprint>> {
        let mut start = Vec::new();
        fs::File::open(tool)?.take(4).read_to_end(&mut start)?;
        if start != crate::ELF_MAGIC {
            return Ok(None);
        }
        let listing =
            duct::cmd!("ldd", tool.canonicalize()?).stderr_null().unchecked().read().context("cannot run ldd")?;
        let libraries = pattern!(r"(?m)(?:^\s+|=> )(/.*) \(0x").captures_iter(&listing).map(|found| found[1].into());
        let (mut files, mut hashes, mut is_compiler) = (Vec::new(), BTreeSet::new(), false);
        for path in libraries.chain([PathBuf::from(tool)]) {
            let stamp = Stamp::of(&path)?;
            let contents = self.contents(&path, &stamp)?;
            hashes.insert(contents.hash);
            is_compiler |= contents.is_compiler;
            files.push((path, stamp));
        }
        let is_option = |name: &[u8]| OPTION_VARIABLES.iter().any(|start| name.starts_with(start.as_bytes()));
        let options: BTreeSet<_> = std::env::vars_os().filter(|(name, _)| is_option(name.as_encoded_bytes())).collect();
        // One binary can be several tools, told apart by its name.
        let hash = blake3::hash(&postcard::to_stdvec(&(tool.file_name(), hashes, options))?).into();
        Ok(is_compiler.then_some(Fingerprint { hash, files }))
    }

    /// Reading hundreds of megabytes is slow, so it is redone only when the file's stamp changes.
    fn contents(&self, path: &Path, stamp: &Stamp) -> Result<Contents> {
        let key = blake3::hash(&postcard::to_stdvec(stamp)?);
        // A small file can be rewritten within one tick of the clock, and costs nothing to hash.
        let large = stamp.size > 1 << 20;
        if let Some(contents) = large.then(|| self.cache.get(key)).flatten() {
            return Ok(contents);
        }
        let (marks, mut file) = (regex::bytes::Regex::new(COMPILER_MARKS)?, fs::File::open(path)?);
        let (mut hasher, mut window, mut is_compiler) = (blake3::Hasher::new(), Vec::new(), false);
        loop {
            // The end of the last piece stays in the window, so that a mark which spans two pieces is seen.
            window.drain(..window.len().saturating_sub(COMPILER_MARKS.len()));
            let kept = window.len();
            if (&mut file).take(1 << 20).read_to_end(&mut window)? == 0 {
                break;
            }
            hasher.update(&window[kept..]);
            is_compiler = is_compiler || marks.is_match(&window);
        }
        let contents = Contents { hash: hasher.finalize().into(), is_compiler };
        if large {
            self.cache.put(key, &contents)?;
        }
        Ok(contents)
    }
}
