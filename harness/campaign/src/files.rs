//! The one place where users' files are read and ours are written.

use anyhow::{Context, Result, bail, ensure};
use std::{
    fs,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// Past this depth, links to folders are taken to form a loop.
const MOST_DEPTH: usize = 16;

/// A file that is of no use when it is empty.
pub fn read(path: &Path, most: u64) -> Result<Vec<u8>> {
    unless_empty(read_data(path, most)?, path)
}

/// The same for what is no file, and goes by this name in messages.
pub fn read_stream(stream: impl Read, name: &Path, most: u64) -> Result<Vec<u8>> {
    unless_empty(read_to_limit(stream, name, most)?, name)
}

fn unless_empty(bytes: Vec<u8>, path: &Path) -> Result<Vec<u8>> {
    ensure!(!bytes.trim_ascii().is_empty(), "{} is empty", path.display());
    Ok(bytes)
}

fn check_size(size: u64, path: &Path, most: u64) -> Result<()> {
    ensure!(size <= most, "{} is larger than the limit of {} MiB", path.display(), most >> 20);
    Ok(())
}

pub fn read_data(path: &Path, most: u64) -> Result<Vec<u8>> {
    let file = fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    check_size(file.metadata()?.len(), path, most)?;
    read_to_limit(file, path, most)
}

fn read_to_limit(stream: impl Read, path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(most + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
    check_size(bytes.len() as u64, path, most).map(|()| bytes)
}

pub fn read_text(path: &Path, most: u64) -> Result<String> {
    decode_text(read(path, most)?, path)
}

/// UTF-8 text, with or without a byte-order mark and with any kind of line end.
pub fn decode_text(bytes: Vec<u8>, path: &Path) -> Result<String> {
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text =
        text.with_context(|| format!("{} is binary, or text that is not UTF-8; save it as UTF-8", path.display()))?;
    Ok(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// The wanted files in a folder, at any depth and in the order of their names.
pub fn below(folder: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let (mut files, mut open) = (Vec::new(), vec![(folder.to_path_buf(), 0)]);
    while let Some((path, depth)) = open.pop() {
        ensure!(depth < MOST_DEPTH, "folders nest more than {MOST_DEPTH} deep at {}", path.display());
        for entry in fs::read_dir(&path).with_context(|| format!("cannot read {}", path.display()))? {
            match entry?.path() {
                inner if inner.is_dir() => open.push((inner, depth + 1)),
                file => files.extend(is_wanted(&file).then_some(file)),
            }
        }
    }
    files.sort_unstable();
    Ok(files)
}

/// Linux follows no more links than this in one path.
const MOST_LINKS: usize = 40;

/// The file that a path leads to through symbolic links. It need not exist.
fn link_target(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_path_buf();
    for _ in 0..MOST_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path = folder_of(&path).join(target);
    }
    bail!("its links form a loop")
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// An empty file that can take the place of `path`, with the same permissions.
fn replacement(path: &Path) -> Result<tempfile::NamedTempFile> {
    let existing = path.metadata().ok();
    ensure!(existing.as_ref().is_none_or(fs::Metadata::is_file), "it is no plain file");
    ensure!(existing.as_ref().is_none_or(|own| !own.permissions().readonly()), "it is read-only");
    fs::create_dir_all(folder_of(path))?;
    let file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder_of(path))?;
    existing.into_iter().try_for_each(|own| file.as_file().set_permissions(own.permissions()))?;
    Ok(file)
}

/// Fails as [`write`] would, ahead of the work that makes the contents.
pub fn check_writable(path: &Path) -> Result<()> {
    link_target(path)
        .and_then(|target| replacement(&target))
        .map(drop)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Replaces the file in one step. A symbolic link stays, and the file that it leads to is replaced.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let attempt = || -> Result<()> {
        let target = link_target(path)?;
        let mut file = replacement(&target)?;
        file.write_all(bytes)?;
        Ok(file.persist(target).map(drop)?)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Creates the folder, and waits until no other process holds it. Dropping the result releases it.
pub fn lock_folder(folder: &Path) -> Result<fs::File> {
    let attempt = || {
        fs::create_dir_all(folder)?;
        let handle = fs::File::open(folder)?;
        handle.lock().map(|()| handle)
    };
    attempt().with_context(|| format!("cannot write to {}", folder.display()))
}

pub fn check_format(found: u32, own: u32) -> Result<()> {
    ensure!(
        found == own,
        "it has format {found}, and this release reads format {own}{}",
        if found > own { "; upgrade nvconform" } else { "" }
    );
    Ok(())
}

/// A TOML file whose `format` is checked before anything else, since a later one may differ in everything.
pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str, format: u32) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Header {
        format: u32,
    }
    check_format(toml::from_str::<Header>(text)?.format, format)?;
    Ok(toml::from_str(text)?)
}
