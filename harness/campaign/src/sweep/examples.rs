//! Forms from a user's own MLIR, for the search to start from.

use super::form::Form;
use crate::{
    Bench, UserFile,
    legality::gist,
    text::{chunks, items},
};
use anyhow::{Result, bail, ensure};
use nvconform_isa::Layer;
use nvconform_toolchain::{Arity, Definition, Role, pattern};
use std::collections::HashMap;

/// The files' text in generic form. A chunk that this toolchain cannot parse is left out, but some
/// chunk of each file must parse.
pub fn read(bench: Bench, files: &[UserFile]) -> Result<String> {
    let mut text = String::new();
    for file in files {
        ensure!(file.layer == Layer::Mlir, "{} is no .mlir file", file.path.display());
        let own = file.text(bench.toolchain)?.map_err(anyhow::Error::msg)?;
        let parsed = bench.toolchain.normalise(&chunks(&own))?;
        if let Some(Err(failure)) = parsed.first().filter(|_| parsed.iter().all(Result::is_err)) {
            bail!("{} cannot parse {}: {}", bench.toolchain.name, file.path.display(), gist(&failure.message));
        }
        text.extend(parsed.into_iter().flatten());
    }
    Ok(text)
}

pub fn of(definition: &Definition, text: &str) -> Vec<Form> {
    let name = format!("\"{}\"(", definition.name);
    text.lines().filter_map(|line| form(definition, line.split_once(&name)?.1)).collect()
}

fn form(definition: &Definition, op: &str) -> Option<Form> {
    let parts = pattern!(r"^[^)]*\)(?: <\{(.*)\}>)?.* : \((.*)\) -> (?:\((.*)\)|(.*))$").captures(op)?;
    let list = |group: usize| items(parts.get(group).map_or("", |part| part.as_str()));
    let properties: HashMap<_, _> =
        list(1).into_iter().map(|item| item.split_once(" = ").unwrap_or((item, "unit"))).collect();
    let sizes = properties.get("operandSegmentSizes").map_or("", |sizes| sizes.trim_start_matches("array<i32:"));
    let mut sizes = sizes.trim_end_matches('>').split(',').filter_map(|size| size.trim().parse().ok());
    let (mut operands, mut results) = (list(2), [list(3), list(4)].concat());
    let mut values = Vec::new();
    for (i, field) in definition.fields.iter().enumerate() {
        let types = match field.role {
            Role::Operand => &mut operands,
            Role::Result => &mut results,
            _ => {
                values.push(properties.get(field.name.as_str()).map(|value| value.to_string()).into_iter().collect());
                continue;
            }
        };
        // Without segments, only one field has a choice, and it gets what the later ones leave.
        let later = definition.fields[i + 1..].iter().filter(|later| later.role == field.role).count();
        let free = if field.arity == Arity::One { 1 } else { types.len().checked_sub(later)? };
        let count = if definition.segmented && field.role == Role::Operand { sizes.next()? } else { free };
        values.push(types.drain(..count.min(types.len())).map(String::from).collect());
    }
    Some(Form(values))
}
