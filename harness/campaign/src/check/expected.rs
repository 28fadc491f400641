//! The `expected-error` comments of an MLIR test.

use crate::Verdict;
use nvconform_toolchain::pattern;

/// The functions that a text defines or declares, each with where its name stands.
pub fn function_names(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let header = pattern!(r#"(?m)^[^/\n]*?\.func(?:\b[^@\n]*@"?([-$.\w]+)|".*sym_name = "([^"]*)")"#);
    header
        .captures_iter(text)
        .filter_map(|found| found.get(1).or(found.get(2)))
        .map(|name| (name.start(), name.as_str()))
}

#[derive(Clone, Default)]
pub struct ExpectedErrors {
    /// A part of each message.
    messages: Vec<String>,
    /// The functions that the comments point into.
    pub functions: Vec<String>,
}

impl ExpectedErrors {
    pub fn of(chunk: &str) -> ExpectedErrors {
        let (mut expected, names) = (ExpectedErrors::default(), function_names(chunk).collect::<Vec<_>>());
        for found in pattern!(r"expected-error(-re)? *(@[-+\w]+)? *\{\{(.*)\}\}").captures_iter(chunk) {
            // With `-re` the message holds patterns in further braces. The text before the first is enough here.
            let message = if found.get(1).is_some() { found[3].split("{{").next() } else { Some(&found[3]) };
            expected.messages.push(message.unwrap_or_default().into());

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
        let is_expected = |text: &str| self.messages.iter().any(|message| text.contains(message));
        let mut errors = said.lines().filter(|line| line.starts_with("error: "));
        is_expected(said) && (*stage != nvconform_isa::Stage::MlirVerify || errors.all(is_expected))
    }
}
