//! JUnit XML: a suite for each toolchain, with a test for each family and each finding.

use anyhow::Result;
use nvconform_campaign::{Standing, results::Results};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use std::collections::BTreeMap;

pub fn xml(results: &Results) -> Result<String> {
    let mut families = BTreeMap::<_, BTreeMap<Standing, u64>>::new();
    for form in &results.forms {
        for count in &form.counts {
            let total = families.entry((&form.toolchain, &form.family)).or_default().entry(count.1).or_default();
            *total = total.saturating_add(count.3);
        }
    }
    let mut suites = BTreeMap::new();
    let mut add = |toolchain: &String, name: String, mut status: TestCaseStatus, message: &str, text: &str| {
        status.set_message(message);
        let mut case = TestCase::new(name, status);
        case.set_classname(toolchain.as_str()).set_system_out(text);
        suites.entry(toolchain.clone()).or_insert_with(|| TestSuite::new(toolchain.as_str())).add_test_case(case);
    };
    for ((toolchain, family), counts) in &families {
        let text = counts.iter().map(|(standing, count)| format!("{count} {standing}")).collect::<Vec<_>>().join(", ");
        let status = match () {
            _ if counts.contains_key(&Standing::Inconclusive) => TestCaseStatus::non_success(NonSuccessKind::Error),
            _ if counts.contains_key(&Standing::Pass) || counts.contains_key(&Standing::Refused) => {
                TestCaseStatus::success()
            }
            _ => TestCaseStatus::skipped(),
        };
        add(toolchain, family.to_string(), status, &text, &text);
        for (standing, count) in
            counts.iter().filter(|(standing, _)| matches!(standing, Standing::Unsupported | Standing::NotRun))
        {
            add(toolchain, format!("{family}: {standing}"), TestCaseStatus::skipped(), &format!("{count} cases"), "");
        }
    }
    for finding in &results.findings {
        let status = if finding.known {
            TestCaseStatus::skipped()
        } else {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        };
        let message = finding.reason.as_ref().map_or(finding.title.clone(), |reason| format!("known: {reason}"));
        add(
            &finding.toolchain,
            format!("{} {}", finding.id, finding.title),
            status,
            &message,
            &finding.evidence.message,
        );
    }
    if !results.scope.complete {
        add(
            &"nvconform".into(),
            "the run finishes".into(),
            TestCaseStatus::non_success(NonSuccessKind::Error),
            "it did not, or a part is missing",
            "",
        );
    }
    if !results.is_conclusive() {
        let (name, status) =
            ("all that was asked is judged".into(), TestCaseStatus::non_success(NonSuccessKind::Error));
        add(&"nvconform".into(), name, status, "some of it was not", &results.unjudged.join("\n"));
    }
    let mut report = Report::new("nvconform");
    report.add_test_suites(suites.into_values());
    Ok(report.to_string()?)
}
