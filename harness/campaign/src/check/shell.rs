//! The commands on a test's `RUN:` lines, as `lit` would give them to a shell. None is ever run.

use nvconform_toolchain::pattern;

#[derive(Debug, Default, PartialEq)]
pub struct Command {
    /// Without its folder or a release's number.
    pub tool: String,
    /// Whether a `not` stands before it.
    pub must_fail: bool,
    /// Each with one dash, and any value after an equals sign. That of `-o` is left out.
    pub flags: Vec<String>,
    /// The files that it reads.
    pub inputs: Vec<String>,
}

/// Commands that are joined by pipes, with the number of the line on which they start.
pub fn pipelines(text: &str) -> Vec<(usize, Vec<Command>)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let Some(found) = pattern!(r"^\W*RUN:(.*)").captures(line) else { continue };
        match lines.last_mut() {
            Some((_, open)) if open.ends_with('\\') => {
                *open = format!("{} {}", &open[..open.len() - 1], found[1].trim())
            }
            _ => lines.push((number, found[1].trim().into())),
        }
    }
    let mut all = Vec::new();
    for (number, line) in lines {
        // What `lit` runs under a condition counts whether or not that holds.
        let line = pattern!(r"%if\b.*?%\{|%else\s*%\{|%\}").replace_all(&line, ";");
        let word = pattern!(r#"[0-9&]?>>?(?:&[0-9])?|&&|\|\||[<|;]|(?:'[^']*'|"[^"]*"|<O.>|[^\s|&;<>'"])+"#);
        let words: Vec<_> = word.find_iter(&line).map(|found| found.as_str()).collect();
        for pipeline in words.split(|word| ["&&", "||", ";"].contains(word)).filter(|words| !words.is_empty()) {
            all.push((number, pipeline.split(|&word| word == "|").map(command).collect()));
        }
    }
    all
}

fn command(words: &[&str]) -> Command {
    let (mut words, mut command) =
        (words.iter().map(|word| word.replace(['\'', '"'], "")).peekable(), Command::default());
    while let Some(word) = words.next_if(|word| pattern!(r"^(not|--crash|env|\w+=.*)$").is_match(word)) {
        command.must_fail |= word == "not";
    }
    command.tool = pattern!(r"^.*/|^%|-\d+$").replace_all(&words.next().unwrap_or_default(), "").into();
    while let Some(word) = words.next() {
        if pattern!(r"^(--?o|[0-9&]?>>?)$").is_match(&word) {
            words.next();
        } else if pattern!(r"^(<|-|[0-9]?>&[0-9]|--?o=.*)$").is_match(&word) {
            continue;
        } else if word.starts_with('-') {
            let value = words.next_if(|next| !word.contains('=') && pattern!(r"^[+a-zA-Z_][^./]*$").is_match(next));
            let value = value.map_or(String::new(), |value| format!("={value}"));
            command.flags.push(format!("-{}{value}", word.trim_start_matches('-')));
        } else {
            command.inputs.push(word);
        }
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_as_a_shell_would() {
        let text = "; no RUN: here\n; RUN: %if a && b %{ not --crash bin/llc-22 <%s --mcpu sm_80 \\\n\
            ; RUN: -o - -passes='a|b' 2>&1|FileCheck %s %} && opt %t > %t.out\n";
        let spell = |own: &Command| format!("{} {} {:?} {:?}", own.must_fail, own.tool, own.flags, own.inputs);
        let read: Vec<_> =
            pipelines(text).iter().map(|(line, all)| (*line, all.iter().map(spell).collect::<Vec<_>>())).collect();
        let first = [r#"true llc ["-mcpu=sm_80", "-passes=a|b"] ["%s"]"#, r#"false FileCheck [] ["%s"]"#];
        assert_eq!(read, [(2, first.map(String::from).into()), (2, vec![r#"false opt [] ["%t"]"#.into()])]);
    }
}
