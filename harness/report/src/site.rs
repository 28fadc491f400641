//! Puts a report into a folder that may hold an earlier one, and files of the user's.

use anyhow::Result;
use nvconform_campaign::store::OwnedFolder;
use std::{collections::BTreeSet, fs, path::Path};

/// Changes nothing if a file that is not ours is in the way.
pub fn publish(out: &Path, pages: Vec<(String, String)>) -> Result<()> {
    let mut folder = OwnedFolder::open(out, "report")?;
    if folder.names().is_empty() {
        unlisted_report(out).into_iter().for_each(|name| folder.adopt(name));
    }
    folder.refuse_foreign(&pages)?;
    folder.write(&pages)?;
    // Pages of an earlier report would pass for current ones.
    let current: BTreeSet<_> = pages.into_iter().map(|(name, _)| name).collect();
    folder.remove(&folder.names().into_iter().filter(|name| !current.contains(name)).collect::<Vec<_>>())
}

/// The files of a report that has no manifest, because the first release wrote it or a copy left that behind.
fn unlisted_report(out: &Path) -> Vec<String> {
    let index = fs::read_to_string(out.join("index.html")).unwrap_or_default();
    if !index.contains("<title>NVPTX conformance</title>") || !out.join("matrix-data.js").is_file() {
        return Vec::new();
    }
    let shared = ["index.html", "style.css", "matrix.js", "matrix-data.js", "junit.xml", "summary.md"];
    let own = [
        "index.html",
        "issue.md",
        "case.toml",
        "run.sh",
        "repro.mlir",
        "repro.ll",
        "repro.ptx",
        "repro.cpp",
        "kernel.ptx",
    ];
    let ids =
        index.split("href=\"findings/").skip(1).filter_map(|link| link.split_once("/index.html")).map(|(id, _)| id);
    let ids = ids.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let names = ids.flat_map(|id| own.map(|name| format!("findings/{id}/{name}"))).chain(shared.map(String::from));
    names.filter(|name| out.join(name).is_file()).collect()
}
