//! The little that is read of MLIR and LLVM IR as text.

use nvconform_toolchain::pattern;

/// Cuts at the commas that no bracket encloses, up to the end or to the bracket that closes the list.
pub fn items(list: &str) -> Vec<&str> {
    let (mut depth, mut start, mut parts) = (0, 0, Vec::new());
    for (at, c) in list.char_indices().chain([(list.len(), ')')]) {
        depth += i32::from("([{<".contains(c)) - i32::from(")]}>".contains(c));
        if depth < 0 || (depth == 0 && c == ',') {
            parts.extend(Some(list[start..at].trim()).filter(|part| !part.is_empty()));
            start = at + 1;
        }
        if depth < 0 {
            break;
        }
    }
    parts
}

/// The NVVM op or intrinsic that a line of MLIR or IR uses.
pub fn op_on(line: &str) -> Option<&str> {
    let name = pattern!(r#"(?:@|intrin = "|call_intrinsic ")(llvm\.nvvm\.[\w.]+)|^\s*(?:%.* = )?"?(nvvm\.[\w.]+)"#)
        .captures(line)?;
    Some(name.get(1).or(name.get(2))?.as_str())
}

/// The parts of a test for `--split-input-file`.
pub fn chunks(text: &str) -> Vec<&str> {
    pattern!(r"(?m)^[ \t]*// -----.*\n?").split(text).collect()
}
