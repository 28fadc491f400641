//! The little that is read of MLIR and LLVM IR as text.

use nvconform_isa::Layer;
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

/// What a line inside a function does: its op or opcode, or the intrinsic that it calls.
pub fn instruction_on(layer: Layer, line: &str) -> Option<&str> {
    let found = match layer {
        Layer::Mlir => pattern!(r#"^\s*(?:%.*? = )?"?([a-z]+\.[\w.]+)"#).captures(line),
        Layer::Llvm => {
            pattern!(r#"^\s*(?:%\S+\s*=\s*)?(?:(?:must|no)?tail )?(?:call [^@]*@(llvm\.[\w.]+)|([a-z_]+)(?:\s|$))"#)
                .captures(line)
        }
        Layer::Ptx => pattern!(r"^\s*(?:@\S+\s+)?([a-z][\w.:]*)[^{}]*(?:\{.*\}.*)?;").captures(line),
    }?;
    let name = found.get(1).or(found.get(2))?.as_str();
    let is_outside = pattern!(
        r"^(define|declare|attributes|target|source_filename|module|type|\w+\.(func|module)|llvm\.mlir\.global)$"
    );
    (!is_outside.is_match(name)).then(|| op_on(line).unwrap_or(name))
}

/// The parts of a test for `--split-input-file`.
pub fn chunks(text: &str) -> Vec<&str> {
    pattern!(r"(?m)^[ \t]*// -----.*\n?").split(text).collect()
}
