//! The one place where users' files are read and ours are written.

use anyhow::{Context, Result, ensure};
use std::{
    fs,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

pub fn read(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let too_large = || format!("{} is larger than the limit of {} MiB", path.display(), most >> 20);
    let file = fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(file.metadata()?.len() <= most, too_large());
    file.take(most + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() as u64 <= most, too_large());
    ensure!(!bytes.trim_ascii().is_empty(), "{} is empty", path.display());
    Ok(bytes)
}

/// UTF-8 text, with or without a byte-order mark and with either kind of line end.
pub fn read_text(path: &Path, most: u64) -> Result<String> {
    let text = String::from_utf8(read(path, most)?).ok().filter(|text| !text.contains('\0'));
    let text =
        text.with_context(|| format!("{} is binary, or text that is not UTF-8; save it as UTF-8", path.display()))?;
    Ok(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n"))
}

/// Replaces the file in one step.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let attempt = || -> Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(bytes)?;
        Ok(file.persist(path).map(drop)?)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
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
