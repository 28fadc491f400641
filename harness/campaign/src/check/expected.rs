//! The `expected-error` comments of an MLIR test.

use crate::Verdict;
use nvconform_toolchain::pattern;
use regex::Regex;

/// The functions that a text defines or declares, each with where its name stands.
pub fn function_names(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let header = pattern!(r#"(?m)^[^/\n]*?\.func(?:\b[^@\n]*@"?([-$.\w]+)|".*sym_name = "([^"]*)")"#);
    header
        .captures_iter(text)
        .filter_map(|found| found.get(1).or(found.get(2)))
        .map(|name| (name.start(), name.as_str()))
}

/// With `-re`, a message holds regular expressions in further braces. One that is malformed stands for itself.
fn message_pattern(message: &str, has_patterns: bool) -> Option<Regex> {
    let part = |found: &regex::Captures| match found.get(1) {
        Some(inner) => format!("(?:{})", inner.as_str()),
        None => regex::escape(&found[0]),
    };
    let with_patterns = has_patterns.then(|| pattern!(r"\{\{(.*?)\}\}|.").replace_all(message, part));
    with_patterns.and_then(|own| Regex::new(&own).ok()).or_else(|| Regex::new(&regex::escape(message)).ok())
}

#[derive(Clone, Default)]
pub struct ExpectedErrors {
    /// What a part of each message must match.
    messages: Vec<Regex>,
    /// The functions that the comments point into.
    pub functions: Vec<String>,
}

impl ExpectedErrors {
    pub fn of(chunk: &str) -> ExpectedErrors {
        let (mut expected, names) = (ExpectedErrors::default(), function_names(chunk).collect::<Vec<_>>());
        // A directive is a whole comment. Prose that mentions one is none.
        let directive = pattern!(r"(?m)^[^/\n]*//+[ \t]*expected-error(-re)? *(@[-+\w]+)? *\{\{(.*)\}\}[ \t]*$");
        for found in directive.captures_iter(chunk) {
            expected.messages.extend(message_pattern(&found[3], found.get(1).is_some()));

            let (end, place) = (found.get_match().end(), found.get(2).map_or("", |place| place.as_str()));
            let lines_down = match place.strip_prefix("@+") {
                Some(number) => number.parse().unwrap_or(0),
                None if place == "@below" => {
                    1 + chunk[end..].lines().skip(1).take_while(|line| line.contains("expected-")).count()
                }
                None => 0,
            };
            let meant = end
                + chunk[end..].split_inclusive('\n').take(lines_down.saturating_add(1)).map(str::len).sum::<usize>();
            expected.functions.extend(names.iter().rfind(|(at, _)| *at < meant).map(|(_, name)| name.to_string()));
        }
        expected
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// Whether it is a refusal with an expected message. If MLIR itself refuses, each of its errors must be expected.
    pub fn account_for(&self, verdict: &Verdict) -> bool {
        let Verdict::Refused(stage, said) = verdict else { return false };
        let is_expected = |text: &str| self.messages.iter().any(|message| message.is_match(text));
        // The other lines quote the source, which may have the expected words.
        let errors = || said.lines().filter_map(|line| Some(line.split_once("error: ")?.1));
        match stage {
            nvconform_isa::Stage::MlirVerify => errors().next().is_some() && errors().all(is_expected),
            _ => errors().chain(said.lines().take(1)).any(is_expected),
        }
    }
}
