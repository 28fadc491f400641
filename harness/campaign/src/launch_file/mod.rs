//! The launch file, in which a user says how to run a kernel.

mod map;
mod value;

use crate::files;
use anyhow::{Context, Result, ensure};
use nvconform_isa::{Invocation, invocation::Contents};
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use value::{Resolver, Value};

const FORMAT: u32 = 1;
const MOST_FILE_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    #[serde(rename = "format")]
    _format: u32,
    kernel: Option<String>,
    grid: Option<Vec<u32>>,
    block: Option<Vec<u32>>,
    cluster: Option<Vec<u32>>,
    #[serde(default)]
    shared: u32,
    #[serde(default)]
    arguments: Vec<Value>,
    #[serde(default)]
    buffers: BTreeMap<String, Value>,
    #[serde(default)]
    variables: BTreeMap<String, Value>,
}

pub struct LaunchFile {
    pub invocation: Invocation,
    /// The files of data that it has read.
    pub inputs: Vec<PathBuf>,
}

fn shape(name: &str, sizes: Option<Vec<u32>>) -> Result<Option<[u32; 3]>> {
    let Some(sizes) = sizes else { return Ok(None) };
    ensure!(sizes.len() <= 3, "the {name} has {} sizes, and there are only x, y and z", sizes.len());
    Ok(Some(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1))))
}

/// A buffer's name becomes that of a file.
fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-.$".contains(c);
    ensure!(
        (1..=200).contains(&name.len()) && name.chars().all(is_plain) && !name.starts_with('.'),
        "a name has 1 to 200 letters, digits and signs among _ - . $, and does not start with a dot"
    );
    Ok(())
}

impl LaunchFile {
    pub fn read(path: &Path) -> Result<LaunchFile> {
        let text = files::read_text(path, MOST_FILE_BYTES)?;
        LaunchFile::parse(&text, path.parent()).with_context(|| format!("in {}", path.display()))
    }

    /// The files that it names are in `folder`. With none, it may name no file.
    pub fn parse(text: &str, folder: Option<&Path>) -> Result<LaunchFile> {
        let stored: Stored = files::parse_toml(text, FORMAT)?;
        let mut resolver = Resolver::new(stored.buffers.keys().cloned().collect(), folder);
        let mut named = |what: &str, values: &BTreeMap<String, Value>| -> Result<Vec<(String, Contents)>> {
            let mut resolve = |name: &String, value| check_name(name).and_then(|()| resolver.contents(value));
            let entry = |(name, value)| {
                Ok((String::clone(name), resolve(name, value).with_context(|| format!("{what} `{name}`"))?))
            };
            values.iter().map(entry).collect()
        };
        let (buffers, variables) = (named("buffer", &stored.buffers)?, named("variable", &stored.variables)?);
        if let Some(name) = stored.variables.keys().find(|name| stored.buffers.contains_key(*name)) {
            anyhow::bail!("`{name}` names both a buffer and a variable");
        }
        let argument = |(value, number)| resolver.contents(value).with_context(|| format!("argument {number}"));
        let invocation = Invocation {
            kernel: stored.kernel,
            grid: shape("grid", stored.grid)?.unwrap_or([1; 3]),
            block: shape("block", stored.block)?,
            cluster: shape("cluster", stored.cluster)?,
            dynamic_shared_bytes: stored.shared,
            arguments: stored.arguments.iter().zip(1..).map(argument).collect::<Result<_>>()?,
            buffers,
            variables,
        };
        Ok(LaunchFile { invocation, inputs: resolver.inputs })
    }
}
