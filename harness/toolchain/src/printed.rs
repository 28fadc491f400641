//! Finds the ops in MLIR as its printer lays them out.

use crate::pattern;

/// An op in printed MLIR.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    pub text: &'a str,
}

impl<'a> Operation<'a> {
    /// In generic form, the op's name.
    pub fn name(&self) -> &'a str {
        self.text.split('"').nth(1).unwrap_or_default()
    }

    /// In generic form, the symbol that it defines.
    pub fn symbol(&self) -> Option<&'a str> {
        let first = self.text.lines().next()?;
        Some(pattern!(r#"sym_name = "([^"]*)""#).captures(first)?.get(1)?.as_str())
    }

    pub fn has_body(&self) -> bool {
        self.text.lines().count() > 2
    }
}

/// The ops directly inside the printed op `text`. The printer indents by two spaces for each level.
pub fn operations(text: &str) -> Vec<Operation<'_>> {
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let inner = text.lines().next().map_or(0, indent) + 2;
    let (mut found, mut start, mut position) = (Vec::new(), None, 0);
    for line in text.split_inclusive('\n') {
        let continues = indent(line) > inner || (indent(line) == inner && line[inner..].starts_with(['}', '^']));
        if !continues {
            found.extend(start.take().map(|start| Operation { text: &text[start..position] }));
            start = (indent(line) == inner).then_some(position);
        }
        position += line.len();
    }
    found
}
