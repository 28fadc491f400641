//! Results as text.

use nvconform_campaign::{
    Change, Diff, Standing,
    results::{Count, Finding, Results},
};
use nvconform_isa::{Named, Stage};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

/// Prints a line. Tools and files choose some of the words, so control characters do not get through, and a reader
/// that has gone away is no error.
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write;
        _ = writeln!(std::io::stdout(), "{}", $crate::summary::printable(&format!($($argument)*)));
    }};
}
pub(crate) use say;

const MOST_NOTES: usize = 8;

pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{FFFD}")
}

/// The first column is flush left, and the others flush right.
pub fn table(rows: &[Vec<String>]) {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    for row in rows {
        let cell = |(i, cell): (usize, &String)| {
            if i == 0 { format!("{cell:<0$}", width(0)) } else { format!("  {cell:>0$}", width(i)) }
        };
        say!("{}", row.iter().enumerate().map(cell).collect::<String>().trim_end());
    }
}

fn verdicts(results: &Results, toolchain: &str) {
    let (mut families, mut columns) = (BTreeMap::<&str, BTreeMap<_, u64>>::new(), BTreeSet::new());
    for form in results.forms.iter().filter(|form| form.toolchain == toolchain) {
        for &Count(_, standing, stage, count) in &form.counts {
            *families.entry(&form.family).or_default().entry((standing, stage)).or_default() += count;
            columns.insert((standing, stage));
        }
    }
    // These are shown even at zero: their absence is what a reader wants to know.
    columns.extend([Standing::Unsupported, Standing::Inconclusive, Standing::NotRun].map(|standing| (standing, None)));
    type Column = (Standing, Option<Stage>);
    let row = |first: &str, cell: &dyn Fn(&Column) -> String| {
        [first.to_string()].into_iter().chain(columns.iter().map(cell)).collect::<Vec<_>>()
    };
    let mut rows = vec![
        row(toolchain, &|(standing, _)| standing.to_string()),
        row("", &|(_, stage)| stage.map_or("", Stage::name).into()),
    ];
    rows.extend(
        families
            .iter()
            .map(|(family, counts)| row(family, &|column| counts.get(column).map_or("-".into(), u64::to_string))),
    );
    table(&rows);
    say!("");
}

fn findings<'a>(heading: &str, findings: impl IntoIterator<Item = &'a Finding>, out: Option<&Path>) {
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    findings.into_iter().for_each(|finding| {
        by_id.entry((finding.signature.kind, &finding.title, &finding.id)).or_default().push(finding)
    });
    if by_id.is_empty() {
        return;
    }
    say!("{heading} ({}):", by_id.len());
    for ((kind, title, id), shown) in by_id {
        let places: Vec<_> =
            shown.iter().map(|finding| format!("{} on {}", finding.count, finding.toolchain)).collect();
        say!("  {id}  {kind}: {title} [{}]", places.join(", "));
        shown[0]
            .evidence
            .pass
            .iter()
            .for_each(|pass| say!("              The first pass that makes it wrong is {pass}."));
        out.iter().for_each(|out| say!("              {}", out.join(&shown[0].case).display()));
    }
    say!("");
}

fn notes(results: &Results) {
    let mut reasons = BTreeMap::<_, (u64, &str)>::new();
    for note in results.notes.iter().filter(|note| note.standing != Standing::Unsupported) {
        reasons.entry((note.standing, &note.toolchain, &note.reason)).or_insert((0, &note.example)).0 += note.count;
    }
    for ((standing, toolchain, reason), (count, example)) in reasons.iter().take(MOST_NOTES) {
        say!("{count} {standing} on {toolchain}: {reason}");
        if *standing == Standing::Inconclusive {
            say!("  such as {example}");
        }
    }
    if reasons.len() > MOST_NOTES {
        say!("results.json has {} more reasons.", reasons.len() - MOST_NOTES);
    }
}

pub fn lists(results: &Results, out: &Path) {
    findings("Known findings", results.findings.iter().filter(|finding| finding.known), None);
    findings("Suspects, from a heuristic", results.suspects.iter().filter(|finding| !finding.known), Some(out));
    findings("New findings", results.new_findings(), Some(out));
    results.fixed.iter().for_each(|fixed| say!("Fixed on {}: {}  {}", fixed.toolchain, fixed.id, fixed.title));
}

/// The last lines, which say why the exit status may be 3.
pub fn close(results: &Results, out: &Path) {
    results.unjudged.iter().for_each(|sentence| say!("{sentence}"));
    say!("Results: {}", out.join(nvconform_campaign::results::FILE).display());
}

pub fn print(results: &Results, out: &Path) {
    let (totals, scope) = (&results.totals, &results.scope);
    results
        .forms
        .iter()
        .map(|form| form.toolchain.as_str())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .for_each(|toolchain| verdicts(results, toolchain));
    lists(results, out);
    notes(results);
    for coverage in &results.coverage {
        let reached = coverage.entries.iter().filter(|entry| entry.unreached.is_none()).count();
        say!(
            "{}: {reached} of {} {} reach ptxas in a valid form.",
            coverage.toolchain,
            coverage.entries.len(),
            coverage.what
        );
    }
    results.instructions.iter().for_each(|(toolchain, forms)| say!("{toolchain}: {}.", forms.headline()));
    say!(
        "{} cases judged in {:.0} s: {} kernels compiled, {} executions.",
        results.judged(),
        scope.seconds,
        totals.kernels,
        totals.executions
    );
    if totals.changing_executions > 0 {
        let share =
            100.0 * totals.changing_executions as f64 / (totals.executions - totals.hardware_executions).max(1) as f64;
        say!(
            "{share:.1}% of the emulated data sets change result memory; {} were also checked against a twin.",
            totals.twin_executions
        );
    }
    let gpus: Vec<_> = scope.gpus.iter().map(|gpu| format!("{} ({})", gpu.name, gpu.driver)).collect();
    match totals.hardware_executions {
        0 if gpus.is_empty() => say!("Nothing ran on a GPU."),
        0 => say!("Nothing ran on a GPU; what is said of hardware comes from {}.", gpus.join(", ")),
        count => say!("{count} executions ran on {}.", gpus.join(", ")),
    }
    if let Some(speed) = scope.gpu_speed {
        say!("{:.0} a second, against {:.0} with one launch for each case.", speed.batched, speed.single);
    }
    for used in
        results.assumptions.iter().filter(|used| !gpus.is_empty() && (used.told_apart > 0 || !used.doubted.is_empty()))
    {
        say!("Assumption {}: {}", used.name, used.standing());
    }
    close(results, out);
}

pub fn print_minimal(results: &Results, out: &Path) {
    for finding in &results.findings {
        say!("{}\n{}", out.join(&finding.case).display(), finding.stored);
        finding.evidence.neighbour.iter().for_each(|neighbour| say!("The nearest case that passes: {neighbour}"));
        say!("Finding {} is {} on {}.\n", finding.id, if finding.known { "known" } else { "new" }, finding.toolchain);
    }
    if results.findings.is_empty() {
        say!("The case gives no finding, so there is nothing to minimise.");
        results.unjudged.iter().for_each(|sentence| say!("{sentence}"));
        results.notes.iter().for_each(|note| say!("It is {} on {}: {}", note.standing, note.toolchain, note.reason));
    }
}

fn changes(heading: &str, changes: &[Change]) {
    if !changes.is_empty() {
        say!("{heading} ({}):", changes.iter().map(|change| change.cases).sum::<usize>());
        changes.iter().for_each(|Change { toolchain, label, cases }| say!("  {label} [{cases} on {toolchain}]"));
        say!("");
    }
}

pub fn print_diff(diff: &Diff) {
    let groups = [
        ("New", &diff.new),
        ("Fixed", &diff.fixed),
        ("Unchanged", &diff.unchanged),
        ("Not looked for", &diff.untested),
    ];
    groups.iter().for_each(|(heading, list)| findings(heading, list.iter().copied(), None));
    changes("Passed before, and now refused", &diff.regressions);
    changes("Passed before, and now not judged", &diff.lost);
    if !diff.untested.is_empty() {
        say!("`nvconform replay OLD/results.json` looks for the older findings, on their own cases.");
    }
    diff.doubts.iter().for_each(|doubt| say!("{doubt}"));
    let distinct = |list: &[&Finding]| list.iter().map(|finding| &finding.id).collect::<BTreeSet<_>>().len();
    say!("{}", groups.map(|(heading, list)| format!("{} {}", distinct(list), heading.to_lowercase())).join(", "));
}

pub fn print_families() {
    let line = |(name, values): (&str, &[String])| say!("  {name:<10} {}", values.join(" "));
    for family in nvconform_ops::families() {
        say!("{}", family.name());
        family.dimensions().filter(|(name, _)| !nvconform_ops::is_common(name)).for_each(line);
    }
    say!("every family");
    nvconform_ops::families()[0].dimensions().filter(|(name, _)| nvconform_ops::is_common(name)).for_each(line);
}
