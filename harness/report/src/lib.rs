//! Results as a static site, JUnit, Markdown and reproducers. It reads results and runs nothing.

mod cuda;
mod finding;
mod index;
mod junit;
mod markdown;
mod matrix;
mod page;
mod reproducer;
mod site;
mod trend;

use anyhow::Result;
use nvconform_campaign::{
    Change, Diff,
    results::{Finding, Results},
};
use std::{collections::BTreeMap, path::Path};

/// One finding, on every toolchain that shows it. The first supplies the texts.
struct Cause<'a> {
    shown: Vec<&'a Finding>,
    suspect: bool,
}

impl<'a> Cause<'a> {
    fn first(&self) -> &'a Finding {
        self.shown[0]
    }

    /// Wrong code before all else, since nothing else tells its users.
    fn all(findings: impl IntoIterator<Item = &'a Finding>, suspect: bool) -> Vec<Cause<'a>> {
        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        for finding in findings {
            by_id
                .entry((std::cmp::Reverse(finding.signature.kind), &finding.signature.op, &finding.id))
                .or_default()
                .push(finding);
        }
        // The newest toolchain is the one that a maintainer would fix.
        by_id.values_mut().for_each(|shown| shown.sort_by(|a, b| b.toolchain.cmp(&a.toolchain)));
        by_id.into_values().map(|shown| Cause { shown, suspect }).collect()
    }
}

/// What a reader wants first.
struct Headline<'a> {
    new: Vec<Cause<'a>>,
    /// By id, the title and the toolchains.
    fixed: BTreeMap<&'a str, (&'a str, Vec<&'a str>)>,
    /// Findings of the last results that these did not look for.
    untested: Vec<Cause<'a>>,
    /// Cases that passed in the last results, and are now refused or not judged.
    regressions: Vec<Change<'a>>,
    lost: Vec<Change<'a>>,
}

impl<'a> Headline<'a> {
    fn new(results: &'a Results, last: Option<&'a Results>) -> Headline<'a> {
        let diff = last.map(|last| Diff::between(last, results)).unwrap_or_default();
        let new = results
            .findings
            .iter()
            .filter(|finding| !finding.known || diff.new.iter().any(|new| std::ptr::eq(*new, *finding)));
        let retested = results.fixed.iter().map(|fixed| (&fixed.id, &fixed.title, &fixed.toolchain));
        let mut fixed = BTreeMap::<_, (_, Vec<_>)>::new();
        for (id, title, toolchain) in
            retested.chain(diff.fixed.iter().map(|finding| (&finding.id, &finding.title, &finding.toolchain)))
        {
            let toolchains = &mut fixed.entry(id.as_str()).or_insert((title.as_str(), Vec::new())).1;
            toolchains.extend((!toolchains.contains(&toolchain.as_str())).then_some(toolchain.as_str()));
        }
        let (new, Diff { untested, regressions, lost, .. }) = (Cause::all(new, false), diff);
        Headline { new, fixed, untested: Cause::all(untested, false), regressions, lost }
    }

    /// A sentence for each regression.
    fn refusals(&self) -> impl Iterator<Item = String> {
        self.regressions
            .iter()
            .map(|Change { toolchain, label, .. }| format!("{label} passed before, and {toolchain} now refuses it"))
    }
}

/// Writes the site into `out`. `history` holds earlier results, in any order.
pub fn write(results: &Results, history: &[Results], out: &Path) -> Result<()> {
    let mut history: Vec<_> = history.iter().filter(|earlier| earlier.scope != results.scope).collect();
    history.sort_by_key(|earlier| earlier.scope.started);
    let headline = Headline::new(results, history.last().copied());
    // A finding and a suspect can share an id, and with it a folder, which then is the finding's.
    let suspects = results.suspects.iter().filter(|suspect| results.findings.iter().all(|own| own.id != suspect.id));
    let causes: Vec<_> = Cause::all(&results.findings, false).into_iter().chain(Cause::all(suspects, true)).collect();
    let mut pages = Vec::new();
    for cause in &causes {
        let (folder, files) = (format!("findings/{}", cause.first().id), reproducer::files(cause, results));
        pages.push((format!("{folder}/index.html"), finding::page(cause, &files).0));
        pages.extend(files.into_iter().map(|(name, text)| (format!("{folder}/{name}"), text)));
    }
    let shared = [
        ("style.css", include_str!("assets/style.css").into()),
        ("matrix.js", include_str!("assets/matrix.js").into()),
        ("matrix-data.js", matrix::data(results)),
        ("junit.xml", junit::xml(results)?),
        ("summary.md", markdown::summary(results, &headline)),
        ("index.html", index::page(results, &headline, &causes, &history).0),
    ];
    pages.extend(shared.map(|(name, text)| (name.into(), text)));
    site::publish(out, pages)
}
