//! Case files: readable, and independent of how the generator reads its bytes.

use crate::{Signature, files, text::TextCase};
use anyhow::{Context, Result, bail};
use nvconform_isa::TensorMap;
use nvconform_ops::{Data, Entropy, Kernel};
use serde::{Deserialize, Serialize};
use std::path::Path;

const FORMAT: u32 = 1;
pub const MOST_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug)]
pub enum Case {
    Generated {
        kernel: Kernel,
        data: Option<Data>,
    },
    /// A user's function, or one of the sweep.
    Text(TextCase),
    /// A tensor map on which the driver and our rules disagree.
    Map(TensorMap),
}

impl Case {
    /// Whether the verdict `refused` on it is one that the rules or its test expect.
    pub(crate) fn is_refusable(&self) -> bool {
        !matches!(self, Case::Text(text) if !text.expect.allows_refusal())
    }
}

#[derive(Clone, Debug)]
pub struct CaseFile {
    pub case: Case,
    /// The finding that it is the minimal case of.
    pub finding: Option<Signature>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: u32,
    kernel: Option<Kernel>,
    finding: Option<Signature>,
    data: Option<Data>,
    text: Option<TextCase>,
    map: Option<TensorMap>,
}

impl CaseFile {
    pub fn new(case: Case, finding: Option<Signature>) -> CaseFile {
        CaseFile { case, finding }
    }

    pub fn read(path: &Path) -> Result<CaseFile> {
        CaseFile::parse(&files::read_text(path, MOST_BYTES)?)
            .with_context(|| format!("{} is no case file", path.display()))
    }

    pub fn parse(text: &str) -> Result<CaseFile> {
        let Stored { kernel, finding, data, text: source, map, .. } = files::parse_toml(text, FORMAT)?;
        let case = match (kernel, source, map, data) {
            (Some(kernel), None, None, data) => {
                let made = data
                    .as_ref()
                    .filter(|_| kernel.runs())
                    .map(|data| kernel.generator(kernel.program().interface).record(Entropy::Stored(data)));
                if let Some(error) = made.and_then(|made| made.error) {
                    let is_its = |line: &str| {
                        line.split('=').next().is_some_and(|key| key.trim().trim_matches('"') == error.name)
                    };
                    bail!("line {}: {error}", text.lines().position(is_its).map_or(1, |index| index + 1));
                }
                Case::Generated { kernel, data }
            }
            (None, Some(source), None, None) => Case::Text(source),
            (None, None, Some(map), None) => Case::Map(map),
            _ => bail!("a case has either `kernel`, with an optional [data] table, or a [text] or [map] table"),
        };
        Ok(CaseFile { case, finding })
    }

    pub fn to_toml(&self) -> String {
        let mut stored =
            Stored { format: FORMAT, kernel: None, finding: self.finding.clone(), data: None, text: None, map: None };
        match self.case.clone() {
            Case::Generated { kernel, data } => (stored.kernel, stored.data) = (Some(kernel), data),
            Case::Text(text) => stored.text = Some(text),
            Case::Map(map) => stored.map = Some(map),
        }
        let title = self
            .finding
            .as_ref()
            .map_or(String::new(), |finding| format!("# {}\n", finding.title().replace(char::is_control, " ")));
        title + &toml::to_string(&stored).expect("a case is a table")
    }
}
