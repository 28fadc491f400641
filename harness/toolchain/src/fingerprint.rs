//! Identifies a tool by its contents, since version texts do not change when LLVM is rebuilt.

use crate::cache::Cache;
use anyhow::{Context, Result};
use std::{
    collections::{BTreeSet, HashMap},
    fs,
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Mutex,
};

type Fingerprint = [u8; 32];

pub struct Fingerprints {
    cache: Cache,
    known: Mutex<HashMap<PathBuf, Fingerprint>>,
}

impl Fingerprints {
    pub fn new(cache: Cache) -> Fingerprints {
        Fingerprints { cache, known: Mutex::default() }
    }

    /// Covers the tool, its shared libraries and, for a script, every program that it names.
    pub fn of(&self, tool: &Path) -> Result<Fingerprint> {
        let mut known = self.known.lock().expect("no holder panics");
        if let Some(&fingerprint) = known.get(tool) {
            return Ok(fingerprint);
        }
        let mut files = BTreeSet::new();
        collect(tool, &mut files).with_context(|| format!("cannot read {}", tool.display()))?;
        let mut hashes = files.iter().map(|file| self.of_file(file)).collect::<Result<Vec<_>>>()?;
        hashes.sort_unstable();
        // One binary can be several tools, told apart by its name.
        let mut hasher = blake3::Hasher::new();
        hasher.update(tool.file_name().unwrap_or_default().as_encoded_bytes()).update(hashes.as_flattened());
        Ok(*known.entry(tool.into()).or_insert(hasher.finalize().into()))
    }

    /// Hashing hundreds of megabytes is slow, so it is redone only when the file's change time moves.
    fn of_file(&self, path: &Path) -> Result<Fingerprint> {
        let file = fs::File::open(path)?;
        let meta = file.metadata()?;
        let key = blake3::hash(&postcard::to_stdvec(&(
            meta.dev(),
            meta.ino(),
            meta.size(),
            meta.ctime(),
            meta.ctime_nsec(),
        ))?);
        // A small file can be rewritten within one tick of the clock, and costs nothing to hash.
        let large = meta.size() > 1 << 20;
        if let Some(fingerprint) = large.then(|| self.cache.get(key)).flatten() {
            return Ok(fingerprint);
        }
        let fingerprint = blake3::Hasher::new().update_reader(file)?.finalize().into();
        if large {
            self.cache.put(key, &fingerprint)?;
        }
        Ok(fingerprint)
    }
}

fn collect(program: &Path, files: &mut BTreeSet<PathBuf>) -> Result<()> {
    if !files.insert(program.canonicalize()?) {
        return Ok(());
    }
    let mut start = Vec::new();
    fs::File::open(program)?.take(1 << 16).read_to_end(&mut start)?;
    if start.starts_with(b"\x7fELF") {
        let listing =
            duct::cmd!("ldd", program.canonicalize()?).stderr_null().unchecked().read().context("cannot run ldd")?;
        let paths = crate::pattern!(r"(?m)=> (/.*) \(0x").captures_iter(&listing);
        files.extend(paths.filter_map(|found| Path::new(&found[1]).canonicalize().ok()));
        return Ok(());
    }
    let (text, beside) = (String::from_utf8_lossy(&start), program.parent().unwrap_or(program));
    for word in crate::pattern!(r"[-+./\w]+").find_iter(&text).map(|word| word.as_str()).collect::<BTreeSet<_>>() {
        let candidates = [which::which(word), which::which(beside.join(word.trim_start_matches('/')))];
        candidates.into_iter().flatten().try_for_each(|named| collect(&named, files))?;
    }
    Ok(())
}
