//! Makes a finding a known one.

use super::{Entry, FORMAT, Known, MOST_BYTES};
use crate::{
    Case, CaseFile, Signature, files,
    results::{Finding, Results, Tool},
};
use anyhow::{Context, Result, bail};
use std::path::Path;

impl Known {
    /// Enters a finding in `corpus/known.toml`, and stores its case in `corpus/regressions/`. The rest of the list,
    /// comments included, stays as it is.
    pub fn accept<'a>(corpus: &Path, results: &'a Results, id: &str, reason: Option<&str>) -> Result<&'a Finding> {
        let shown: Vec<_> =
            results.findings.iter().chain(&results.suspects).filter(|finding| finding.id == id).collect();
        let Some(&finding) = shown.first() else { bail!("the results have no finding {id}") };
        let path = corpus.join("known.toml");
        let mut text =
            if path.exists() { files::read_text(&path, MOST_BYTES)? } else { format!("format = {FORMAT}\n") };
        let known = Known::parse(&text).with_context(|| format!("{} is no list of known findings", path.display()))?;
        let release = |finding: &&Finding| {
            results
                .scope
                .toolchains
                .iter()
                .find(|tool| tool.name == finding.toolchain)
                .map_or(finding.toolchain.clone(), Tool::release)
        };
        let mut toolchains: Vec<_> = shown
            .iter()
            .map(release)
            .chain(known.get(id).into_iter().flat_map(|entry| entry.toolchains.clone()))
            .collect();
        toolchains.sort_unstable();
        toolchains.dedup();
        let reason =
            reason.or(known.get(id).map(|entry| entry.reason.as_str())).filter(|reason| !reason.trim().is_empty());
        let reason = reason.context("say why it is accepted, with --reason")?;

        if known.get(id).is_some() {
            let mut document: toml_edit::DocumentMut = text.parse()?;
            let tables =
                document["finding"].as_array_of_tables_mut().context("write each entry as a [[finding]] table")?;
            for table in tables.iter_mut().filter(|table| table["id"].as_str() == Some(id)) {
                table["reason"] = toml_edit::value(reason);
                table["toolchains"] = toml_edit::value(toolchains.iter().collect::<toml_edit::Array>());
            }
            text = document.to_string();
        } else {
            let Signature { kind, stage, op, rule, dimensions } = finding.signature.clone();
            let kernel = if let Case::Generated { kernel, .. } = CaseFile::parse(&finding.stored)?.case {
                Some(kernel)
            } else {
                None
            };
            let entry =
                Entry { id: id.into(), kind, stage, op, rule, dimensions, reason: reason.into(), toolchains, kernel };
            text = format!("{}\n\n[[finding]]\n{}", text.trim_end(), toml::to_string(&entry)?);
        }
        Known::parse(&text).context("the list would not read back")?;
        // A suspect is a comparison between cases, which no single one can replay.
        let mut stored = Vec::new();
        for finding in results.findings.iter().filter(|finding| finding.id == id) {
            // A kernel is spelled anew for each toolchain. Text is not, so each different one is kept.
            let text = match CaseFile::parse(&finding.stored)?.case {
                Case::Text(text) => Some((text.body, text.target)),
                _ => None,
            };
            let name = if stored.is_empty() { id.into() } else { format!("{id}-{}", stored.len() + 1) };
            let case = corpus.join(format!("regressions/{name}.toml"));
            if !stored.contains(&text) && !case.exists() {
                files::write(&case, finding.stored.as_bytes())?;
            }
            stored.extend((!stored.contains(&text)).then_some(text));
        }
        files::write(&path, text.as_bytes()).map(|()| finding)
    }
}
