//! Makes a finding a known one.

use super::{Entry, FORMAT, Known, MOST_BYTES};
use crate::{
    Case, CaseFile, Kind, Signature, files,
    ledger::CaseId,
    results::{Finding, Results, Tool},
};
use anyhow::{Context, Result, bail, ensure};
use std::{collections::BTreeSet, path::Path};

impl Known {
    /// Enters a finding in `corpus/known.toml`, and stores its case in `corpus/regressions/`. The rest of the list,
    /// comments included, stays as it is.
    pub fn accept<'a>(corpus: &Path, results: &'a Results, id: &str, reason: Option<&str>) -> Result<&'a Finding> {
        let shown: Vec<_> = results.with_id(id).collect();
        let Some(&finding) = shown.first() else { bail!("the results have no finding {id}") };
        ensure!(
            finding.signature.kind != Kind::HardwareMismatch || results.scope.gpus.iter().any(|gpu| gpu.is_hardware()),
            "finding {id} comes from a stand-in for a GPU, so it does not belong in the corpus"
        );
        // Two of these at once would otherwise each write the list without the other's entry.
        let (_lock, path) = (files::lock_folder(corpus)?, corpus.join("known.toml"));
        let text = if path.exists() { files::read_text(&path, MOST_BYTES)? } else { format!("format = {FORMAT}\n") };
        let known = Known::parse(&text).with_context(|| format!("{} is no list of known findings", path.display()))?;
        let earlier = known.get(id);
        let reason = reason.or(earlier.map(|entry| entry.reason.as_str())).filter(|reason| !reason.trim().is_empty());
        let reason = reason.context("say why it is accepted, with --reason")?.to_string();
        let release = |finding: &&Finding| {
            let tool = results.scope.toolchains.iter().find(|tool| tool.name == finding.toolchain);
            tool.map_or(finding.toolchain.clone(), Tool::release)
        };
        let listed = earlier.into_iter().flat_map(|entry| entry.toolchains.clone());
        let toolchains = shown.iter().map(release).chain(listed).collect::<BTreeSet<_>>().into_iter().collect();

        // A suspect is a comparison between cases, which no single one can replay.
        let mut cases: BTreeSet<_> = earlier.into_iter().flat_map(|entry| entry.cases.clone()).collect();
        files::check_writable(&path)?;
        for finding in results.findings.iter().filter(|finding| finding.id == id) {
            cases.extend(store_case(&corpus.join("regressions"), finding)?);
        }
        let (kernel, data) = match CaseFile::parse(&finding.stored)?.case {
            Case::Generated { kernel, data } => (Some(kernel), data),
            _ => (None, None),
        };
        let Signature { kind, stage, op, rule, dimensions } = finding.signature.clone();
        let cases = cases.into_iter().collect();
        let mut entry = Entry {
            id: id.into(),
            kind,
            stage,
            op,
            rule,
            dimensions,
            reason,
            toolchains,
            kernel,
            cases,
            forms: Vec::new(),
            data,
        };
        entry.data = entry.data.take().or(entry.needs_data().then(Default::default));
        let text = if earlier.is_some() { updated(&text, &entry)? } else { appended(&text, &entry)? };
        Known::parse(&text).context("the list would not read back")?;
        files::write(&path, text.as_bytes()).map(|()| finding)
    }
}

/// Stores the finding's case under a free name, unless the folder has it already. Returns its hash if it is text.
fn store_case(folder: &Path, finding: &Finding) -> Result<Option<CaseId>> {
    let (id, case) = (&finding.id, CaseFile::parse(&finding.stored)?.case);
    let is_kernel = |case: &Case| matches!(case, Case::Generated { .. });
    for number in 1.. {
        let path = folder.join(if number == 1 { format!("{id}.toml") } else { format!("{id}-{number}.toml") });
        if path.symlink_metadata().is_err() {
            files::write(&path, finding.stored.as_bytes())?;
            break;
        }
        // A kernel is spelled anew for each toolchain, so one is enough. Text is not, so each different one is kept.
        let serves = |stored: CaseFile| {
            is_kernel(&stored.case) && is_kernel(&case) || CaseId::of(&stored.case) == CaseId::of(&case)
        };
        if CaseFile::read(&path).is_ok_and(serves) {
            break;
        }
    }
    Ok((!is_kernel(&case)).then(|| CaseId::of(&case)))
}

fn appended(list: &str, entry: &Entry) -> Result<String> {
    let mut table = toml::to_string(entry)?.parse::<toml_edit::DocumentMut>()?;
    // A `[data]` header would end the entry, so the data goes on one line.
    table.get_mut("data").into_iter().for_each(toml_edit::Item::make_value);
    table.fmt();
    Ok(format!("{}\n\n[[finding]]\n{table}", list.trim_end()))
}

fn updated(list: &str, entry: &Entry) -> Result<String> {
    let mut document: toml_edit::DocumentMut = list.parse()?;
    let tables = document["finding"].as_array_of_tables_mut().context("write each entry as a [[finding]] table")?;
    for table in tables.iter_mut().filter(|table| table["id"].as_str() == Some(&entry.id)) {
        let mut set = |key: &str, mut value: toml_edit::Value| {
            // The decor holds a comment on the same line.
            table
                .get(key)
                .and_then(toml_edit::Item::as_value)
                .into_iter()
                .for_each(|old| *value.decor_mut() = old.decor().clone());
            table[key] = value.into();
        };
        set("reason", (&entry.reason).into());
        set("toolchains", entry.toolchains.iter().collect());
        if !entry.cases.is_empty() {
            set("cases", entry.cases.iter().map(CaseId::to_string).collect());
        }
    }
    Ok(document.to_string())
}
