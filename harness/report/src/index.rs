//! The front page.

use crate::{
    Cause, Headline,
    page::{date, frame, number},
    trend,
};
use maud::{Markup, html};
use nvconform_campaign::{
    Standing,
    results::{Coverage, Depth, ExtentCount, Form, Repertoire, Results},
};
use nvconform_isa::{Assumption, Named};
use std::collections::BTreeMap;

/// What a list on the first screen shows before it points further down.
const FIRST_SCREEN: usize = 5;

pub fn page(results: &Results, headline: &Headline, causes: &[Cause], history: &[&Results]) -> Markup {
    let (scope, totals) = (&results.scope, &results.totals);
    let (suspects, findings): (Vec<_>, Vec<_>) = causes.iter().partition(|cause| cause.suspect);
    let body = html! {
        header {
            h1 { "NVPTX conformance" }
            p.meta {
                (date(scope.started)) " · "
                @for tool in &scope.toolchains { (tool.name) " (" (tool.version) ") · " }
                @if !scope.ptxas.is_empty() { "ptxas " (scope.ptxas) " · " }
                (scope.command) ", seed " (scope.seed)
            }
            p { (number(results.judged())) " cases judged, " (number(totals.executions)) " executions, " (findings.len()) " findings." }
            nav { @for (id, name) in [("matrix", "Matrix"), ("findings", "Findings"), ("coverage", "Coverage"), ("assumptions", "Assumptions")] { a href={ "#" (id) } { (name) } } }
        }
        (first_screen(results, headline))
        section #matrix {
            h2 { "Matrix" }
            form #filters {
                label { "Query " input #query type="search" placeholder="tma.reduce:op=min,rank=2" autocomplete="off"; }
                label { "Verdict " select #verdict { option value="" { "any" } @for standing in Standing::ALL { option { (standing) } } } }
            }
            p.legend {
                "How far the evidence goes: " b { "C" } " compiled, " b { "A" } " assembled, " b { "E" } " emulated, " b { "G" } " run on a GPU. "
                b { "r" } " only refused, rightly. " b { "✗" } " a finding, " b { "?" } " inconclusive, " b { "∅" } " not run, " b { "–" }
                " unsupported. Choose a cell or a row for its forms and stages."
            }
            div.scroll { table #cells {} }
            div #forms aria-live="polite" {}
            noscript { "The matrix needs JavaScript." }
        }
        section #findings { h2 { "Findings" } (list(&findings)) }
        @if !suspects.is_empty() {
            section { h2 { "Suspects" } p { "These come from a heuristic, and never fail a run." } (list(&suspects)) }
        }
        @if !history.is_empty() { section { h2 { "Trend" } (trend::chart(history, results)) } }
        section #coverage { h2 { "Coverage" } (not_executed(results)) (unspelled(results)) @for coverage in &results.coverage { (swept(coverage)) } (instructions(results)) (reached(&results.coverage)) (reasons(results)) }
        section #assumptions { h2 { "Assumptions" } (assumptions(results)) }
        script src="matrix-data.js" {}
        script src="matrix.js" {}
    };
    frame("NVPTX conformance", "", body)
}

/// What these results do not cover, in sentences.
pub fn gaps(results: &Results, headline: &Headline) -> Vec<String> {
    let (totals, scope) = (&results.totals, &results.scope);
    let gpu = match (totals.hardware_executions, scope.gpus.is_empty()) {
        (0, true) => Some("No GPU ran any case: meaning was judged by the emulator alone.".to_string()),
        (0, false) => Some("No GPU ran any case; the emulator was checked against recordings.".into()),
        _ => None,
    };
    let cases_at = |depth| extents_at(results, depth).fold(0, |sum: u64, (_, own)| sum.saturating_add(own.cases));
    let counts = [
        (cases_at(Depth::Compiled), "cases were only compiled, so their meaning was not judged."),
        (cases_at(Depth::Requests), "cases were executed only as far as their requests to the asynchronous units."),
        (totals.inconclusive, "cases were inconclusive."),
        (totals.not_run, "cases or their GPU runs were left out."),
        (totals.unsupported, "cases have a form, route or chip that the toolchain lacks."),
        (headline.lost.iter().map(|change| change.cases as u64).sum(), "cases that passed before were not judged."),
        (headline.untested.len() as u64, "earlier findings were not looked for."),
    ];
    let sentences = [
        (!scope.complete).then(|| "The run did not finish, or a part of it is missing.".to_string()),
        scope.shard.map(|shard| format!("This is shard {shard} only.")),
        (!scope.queries.is_empty() || !scope.targets.is_empty())
            .then(|| format!("Only this was asked for: {}.", [&scope.queries[..], &scope.targets].concat().join(", "))),
        gpu,
    ];
    let counted =
        counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{} {what}", number(count)));
    sentences.into_iter().flatten().chain(results.unjudged.iter().cloned()).chain(counted).collect()
}

fn first_screen(results: &Results, headline: &Headline) -> Markup {
    let Headline { new, fixed, .. } = headline;
    let fixed_items: Vec<_> = fixed
        .values()
        .map(|(title, toolchains)| html! { li { (title) " " small { (toolchains.join(", ")) } } })
        .collect();
    let new_items = new.iter().map(|cause| html! { li { (cause.link()) " " small { (cause.toolchains()) } } });
    let new_items: Vec<_> = new_items.chain(headline.refusals().map(|refusal| html! { li { (refusal) } })).collect();
    let items = |items: &[Markup], none: &str| {
        let (first, rest) = items.split_at(items.len().min(FIRST_SCREEN));
        html! {
            @if items.is_empty() { p { (none) } } @else { ul { @for item in first { (item) } } }
            @if !rest.is_empty() { details { summary { (rest.len()) " more" } ul { @for item in rest { (item) } } } }
        }
    };
    html! {
        div.cards {
            section.card.alarm[!new_items.is_empty()] #new { h2 { b { (new_items.len()) } " new" } (items(&new_items, "No finding is new.")) }
            section.card #fixed { h2 { b { (fixed.len()) } " fixed" } (items(&fixed_items, "No earlier finding has gone.")) }
            section.card #untested {
                h2 { "Not tested" }
                ul { @for gap in gaps(results, headline) { li { (gap) } } }
                a href="#coverage" { "What and why" }
            }
        }
    }
}

fn list(causes: &[&Cause]) -> Markup {
    html! {
        @if causes.is_empty() { p { "There are none." } } @else {
            table.list {
                thead { tr { th { "Kind" } th { "What is wrong" } th { "Toolchains" } th.number { "Cases" } th { "Status" } } }
                tbody { @for cause in causes { tr {
                    td.kind { (cause.first().signature.kind) }
                    td { (cause.link()) }
                    td.nowrap { (cause.toolchains()) }
                    td.number { (number(cause.shown.iter().fold(0, |sum: u64, finding| sum.saturating_add(finding.count)))) }
                    td { (cause.status()) }
                } } }
            }
        }
    }
}

fn extents_at(results: &Results, depth: Depth) -> impl Iterator<Item = (&Form, &ExtentCount)> {
    let all = results.forms.iter().flat_map(|form| form.extents.iter().map(move |own| (form, own)));
    all.filter(move |(_, own)| own.depth == depth)
}

/// A user's functions that compiled and were not executed in full, by reason and from the commonest.
fn not_executed(results: &Results) -> Markup {
    let mut reasons = BTreeMap::<_, Vec<_>>::new();
    for (form, own) in extents_at(results, Depth::Compiled).chain(extents_at(results, Depth::Requests)) {
        let heading =
            own.reason.as_ref().map_or("only requests compared".into(), |why| format!("only compiled: {why}"));
        let place = format!("{}: {} ({}, {})", form.family, form.form, form.toolchain, own.target);
        reasons.entry(heading).or_default().push(place);
    }
    let mut reasons = Vec::from_iter(reasons);
    reasons.sort_by_key(|(_, places)| std::cmp::Reverse(places.len()));
    html! {
        @if !reasons.is_empty() { h3 { "Functions that were not executed in full" } }
        @for (heading, places) in &reasons { details { summary { (places.len()) " " (heading) } pre { (places.join("\n")) } } }
    }
}

/// The forms of which a toolchain could judge no case, on any route or target.
fn unspelled(results: &Results) -> Markup {
    let mut families = BTreeMap::<_, (usize, Vec<&str>)>::new();
    // A form of a family is a list of dimensions, unlike a swept op or a user's function.
    for form in results.forms.iter().filter(|form| form.form.contains('=') && !form.form.contains("flaw=")) {
        let (total, lacking) = families.entry((&form.toolchain, &form.family)).or_default();
        *total += 1;
        lacking.extend(form.counts.iter().all(|count| count.1 == Standing::Unsupported).then_some(form.form.as_str()));
    }
    families.retain(|_, (_, lacking)| !lacking.is_empty());
    html! {
        h3 { "Forms of the ISA that a toolchain cannot spell" }
        @if families.is_empty() { p { "There are none among the forms that were tried." } }
        @for ((toolchain, family), (total, lacking)) in &families {
            @if lacking.len() == *total { p.flat { (toolchain) " · " (family) ": all " (total) " forms" } } @else {
                details { summary { (toolchain) " · " (family) ": " (lacking.len()) " of " (total) " forms" } pre { (lacking.join("\n")) } }
            }
        }
    }
}

fn swept(Coverage { toolchain, what, entries }: &Coverage) -> Markup {
    let missed: Vec<_> =
        entries.iter().filter_map(|entry| Some(format!("{}: {}", entry.name, entry.unreached.as_ref()?))).collect();
    html! {
        h3 { (toolchain) ": " (number((entries.len() - missed.len()) as u64)) " of " (number(entries.len() as u64)) " " (what) " reach ptxas" }
        details { summary { (missed.len()) " not reached" } pre { (missed.join("\n")) } }
    }
}

/// The forms that the emulator lacks.
fn instructions(results: &Results) -> Markup {
    html! {
        @for (toolchain, forms) in &results.instructions {
            h3 { (toolchain) ": " (forms.headline()) }
            @for &group in Repertoire::ALL.iter().rev().filter(|&&group| group != Repertoire::Emulated) {
                @let names: Vec<_> = forms.with(group).collect();
                @if !names.is_empty() { details { summary { (names.len()) " " (group) " forms" } pre { (names.join("\n")) } } }
            }
        }
    }
}

/// Each name once, under the toolchains that reach it.
fn reached(coverage: &[Coverage]) -> Markup {
    let mut toolchains = BTreeMap::<_, Vec<&str>>::new();
    for Coverage { toolchain, what, entries } in coverage {
        for entry in entries.iter().filter(|entry| entry.unreached.is_none()) {
            toolchains.entry((what, entry.executed, &entry.name)).or_default().push(toolchain);
        }
    }
    let mut groups = BTreeMap::<_, Vec<&str>>::new();
    for ((what, executed, name), on) in toolchains {
        let label = if executed { "executed" } else { "swept" };
        groups.entry((what, label, on.join(", "))).or_default().push(name.trim_start_matches("llvm.nvvm."));
    }
    html! {
        @if !groups.is_empty() { h3 { "What was reached" } }
        @for ((what, label, on), names) in groups {
            details { summary { (names.len()) " " (what) " " (label) " on " (on) } p.names { (names.join(" ")) } }
        }
    }
}

fn reasons(results: &Results) -> Markup {
    let mut reasons = BTreeMap::<_, u64>::new();
    for note in &results.notes {
        let count = reasons.entry((std::cmp::Reverse(note.standing), &note.toolchain, &note.reason)).or_default();
        *count = count.saturating_add(note.count);
    }
    html! {
        h3 { "Why cases were not judged" }
        details open[results.totals.inconclusive + results.totals.not_run > 0] {
            summary { (reasons.len()) " reasons" }
            table.list {
                thead { tr { th { "Verdict" } th { "Toolchain" } th { "Reason" } th.number { "Cases" } } }
                tbody { @for ((standing, toolchain, reason), count) in &reasons { tr { td.kind { (standing.0) } td { (toolchain) } td { (reason) } td.number { (number(*count)) } } } }
            }
        }
    }
}

fn assumptions(results: &Results) -> Markup {
    html! {
        p { "Where the ISA is silent, the emulator follows these. Both sides of a comparison do, so a wrong one raises no false alarm against a compiler. A GPU confirms one only with a case on which the rival reading gives other bytes." }
        table.list {
            thead { tr { th { "Name" } th { "Statement" } th { "Rival reading" } th { "Outside evidence" } th { "Here" } } }
            tbody { @for &assumption in Assumption::ALL { tr id={ "assume-" (assumption) } {
                td.kind { (assumption) }
                td { (assumption.statement()) }
                td { (assumption.rival()) }
                td { (assumption.standing()) }
                td { (results.assumptions.iter().find(|used| used.name == assumption).map_or("no case rested on it".into(), |used| used.standing())) }
            } } }
        }
    }
}
