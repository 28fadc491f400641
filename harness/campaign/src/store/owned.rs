//! A folder that we share with its user.
//!
//! A manifest in it lists each file that we wrote, with the hash of its contents. Only a file that still has that
//! hash is ever replaced or removed. Any other file that is in the way is moved to `kept/`.

use crate::files;
use anyhow::{Context, Result, bail};
use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path, PathBuf},
};

const KEPT: &str = "kept";
const MOST_BYTES: u64 = 1 << 30;

/// While it exists, other processes wait for the folder.
pub struct OwnedFolder {
    root: PathBuf,
    manifest_path: PathBuf,
    /// By path, the contents that are ours. A file has two while it is replaced, in case we are killed just then.
    manifest: BTreeMap<String, Vec<String>>,
    _lock: fs::File,
}

fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].into()
}

fn manifest_path(root: &Path, purpose: &str) -> PathBuf {
    root.join(format!(".nvconform-{purpose}"))
}

impl OwnedFolder {
    /// Whether we have written to `root` for this purpose.
    pub fn exists(root: &Path, purpose: &str) -> bool {
        manifest_path(root, purpose).exists()
    }

    /// `purpose` names the manifest, so that results and a report can share a folder.
    pub fn open(root: &Path, purpose: &str) -> Result<OwnedFolder> {
        let (lock, manifest_path) = (files::lock_folder(root)?, manifest_path(root, purpose));
        let mut manifest = BTreeMap::<String, Vec<String>>::new();
        if manifest_path.exists() {
            manifest = serde_json::from_slice(&files::read(&manifest_path, MOST_BYTES)?)
                .with_context(|| format!("{} is damaged; delete it", manifest_path.display()))?;
        }
        manifest.retain(|name, _| Path::new(name).components().all(|part| matches!(part, Component::Normal(_))));
        Ok(OwnedFolder { root: root.into(), manifest_path, manifest, _lock: lock })
    }

    /// The files that we wrote.
    pub fn names(&self) -> Vec<String> {
        self.manifest.keys().cloned().collect()
    }

    /// Takes over a file that we wrote without a manifest. The user may have edited it since, so it will be kept.
    pub fn adopt(&mut self, name: String) {
        self.manifest.entry(name).or_default();
    }

    /// `None` if nothing is there. A link or a folder gets a hash that no file has.
    fn hash_on_disk(&self, name: &str) -> Result<Option<String>> {
        let path = self.root.join(name);
        match path.symlink_metadata() {
            Err(_) => Ok(None),
            Ok(metadata) if !metadata.is_file() || metadata.len() > MOST_BYTES => Ok(Some(String::new())),
            Ok(_) => Ok(Some(hash(&fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?))),
        }
    }

    /// Fails if one of these names is taken by a file that was never ours.
    pub fn refuse_foreign(&self, wanted: &[(String, impl AsRef<[u8]>)]) -> Result<()> {
        for (name, bytes) in wanted.iter().filter(|(name, _)| !self.manifest.contains_key(name)) {
            if self.hash_on_disk(name)?.is_some_and(|found| found != hash(bytes.as_ref())) {
                bail!(
                    "nvconform did not write {}, and will not replace it; choose another --out",
                    self.root.join(name).display()
                );
            }
        }
        Ok(())
    }

    /// Moves the file to `kept/` unless it is as we wrote it.
    fn keep_if_changed(&self, name: &str, found: Option<&String>) -> Result<()> {
        if found.is_none_or(|found| self.manifest.get(name).is_some_and(|own| own.contains(found))) {
            return Ok(());
        }
        let mut places = (1..).map(|number| self.root.join(KEPT).join(number.to_string()).join(name));
        let (path, place) = (self.root.join(name), places.find(|place| place.symlink_metadata().is_err()));
        let place = place.expect("a folder has finitely many files");
        fs::create_dir_all(place.parent().expect("it is inside the folder"))
            .and_then(|()| fs::rename(&path, &place))
            .with_context(|| format!("cannot move {} out of the way", path.display()))?;
        eprintln!("nvconform: {} may have changes of yours, and is kept as {}", path.display(), place.display());
        Ok(())
    }

    /// Writes the files in order. Each name is a path inside the folder.
    pub fn write(&mut self, wanted: &[(String, impl AsRef<[u8]>)]) -> Result<()> {
        let (mut changed, before) = (Vec::new(), self.manifest.clone());
        for (name, bytes) in wanted {
            let (new, found) = (hash(bytes.as_ref()), self.hash_on_disk(name)?);
            let mut ours = vec![new];
            if found.as_ref() != ours.first() {
                self.keep_if_changed(name, found.as_ref())?;
                ours.extend(found.filter(|found| before.get(name).is_some_and(|own| own.contains(found))));
                changed.push((name, bytes));
            }
            self.manifest.insert(name.clone(), ours);
        }
        if self.manifest != before {
            self.save_manifest()?;
        }
        changed.into_iter().try_for_each(|(name, bytes)| files::write(&self.root.join(name), bytes.as_ref()))
    }

    /// Removes files of ours, and the folders that this leaves empty.
    pub fn remove(&mut self, names: &[String]) -> Result<()> {
        for name in names {
            let path = self.root.join(name);
            self.keep_if_changed(name, self.hash_on_disk(name)?.as_ref())?;
            if path.exists() {
                fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
            }
            self.manifest.remove(name);
            _ = path.ancestors().skip(1).take_while(|folder| *folder != self.root).try_for_each(fs::remove_dir);
        }
        if names.is_empty() { Ok(()) } else { self.save_manifest() }
    }

    fn save_manifest(&self) -> Result<()> {
        files::write(&self.manifest_path, &serde_json::to_vec_pretty(&self.manifest)?)
    }
}
