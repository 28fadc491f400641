//! The envelope of bundles and recordings: a line that names the file and its format, then one checksummed frame.

use crate::files;
use anyhow::{Context, Result, bail};
use serde::{Serialize, de::DeserializeOwned};
use std::io::{Read, Write};

pub const MOST_BYTES: u64 = 1 << 30;

fn format_after(added: &[usize]) -> u32 {
    1 + added.len() as u32
}

/// For `added`, see [`unpack`].
pub fn pack(what: &str, added: &[usize], value: &impl Serialize) -> Result<Vec<u8>> {
    let format = format_after(added);
    let mut encoder = zstd::Encoder::new(format!("nvconform {what} {format}\n").into_bytes(), 12)?;
    encoder.include_checksum(true)?;
    encoder.write_all(&postcard::to_stdvec(value)?)?;
    Ok(encoder.finish()?)
}

/// What the file says that it is.
pub fn kind(bytes: &[u8]) -> Option<(&str, u32, &[u8])> {
    let (line, frame) = bytes.split_at(bytes.iter().take(40).position(|&byte| byte == b'\n')? + 1);
    let (what, format) = str::from_utf8(line).ok()?.strip_prefix("nvconform ")?.trim_end().split_once(' ')?;
    Some((what, format.parse().ok()?, frame))
}

/// Each later format has added lists at the end. `added` has their number for each format from 2 on.
pub fn unpack<T: DeserializeOwned>(what: &str, added: &[usize], bytes: &[u8]) -> Result<T> {
    let Some((found, found_format, frame)) = kind(bytes) else { bail!("it is no {what} of nvconform") };
    anyhow::ensure!(found == what, "it is a {found} and no {what}");
    let format = format_after(added);
    files::check_format(if (1..format).contains(&found_format) { format } else { found_format }, format)?;
    let mut plain = Vec::new();
    zstd::Decoder::new(frame)?.take(MOST_BYTES).read_to_end(&mut plain).context("it is truncated or damaged")?;
    // An empty list is one zero byte, so this turns an earlier format into the present one.
    plain.resize(plain.len() + added[found_format as usize - 1..].iter().sum::<usize>(), 0);
    postcard::from_bytes(&plain).context("it is truncated, damaged, or larger than 1 GiB unpacked")
}
