//! The heuristic: every attribute and every operand should show in the PTX.

use super::{Item, form::Form};
use crate::text::SLOT_BYTES;
use nvconform_toolchain::{Definition, Role, pattern};
use std::collections::BTreeMap;

/// Among the forms of one definition that compiled, each with its PTX: the index of one, and what is lost in it.
pub fn find(definition: &Definition, compiled: &[(&Item, &str)]) -> Vec<(usize, String)> {
    let mut found = Vec::new();
    for (index, field) in definition.fields.iter().enumerate() {
        let lost = match field.role {
            Role::Operand => dropped(definition, index, compiled).map(|i| (i, "never reaches the PTX".into())),
            Role::Attribute | Role::Immediate => ignored(definition, index, compiled),
            Role::Result => None,
        };
        found.extend(lost.map(|(i, how)| (i, format!("its {} {how}", field.name.replace('#', "operand ")))));
    }
    found
}

/// A flag may turn an operand off, so one form that loads it is enough.
fn dropped(definition: &Definition, index: usize, compiled: &[(&Item, &str)]) -> Option<usize> {
    let loads = |(item, ptx): &(&Item, &str)| {
        let slot = item.form.operands(definition).position(|(field, _)| field == index)?;
        Some(ptx.contains(&format!("+{}]", SLOT_BYTES * (slot + 1))))
    };
    let never = !compiled.iter().filter_map(loads).any(|loads| loads);
    compiled.iter().position(|form| loads(form).is_some()).filter(|_| never)
}

/// An absent attribute has a default, so it is compared only where the one other choice is presence.
fn ignored(definition: &Definition, index: usize, compiled: &[(&Item, &str)]) -> Option<(usize, String)> {
    let flag = definition.fields[index].choices == ["unit"];
    let rest = |form: &Form| form.with(definition, index, Vec::new());
    let mut pairs = BTreeMap::new();
    for (i, (a, a_ptx)) in compiled.iter().enumerate().filter(|(_, (a, _))| !a.form.0[index].is_empty()) {
        let comparable = |b: &Item| {
            let value = &b.form.0[index];
            *value < a.form.0[index]
                && (flag || !value.is_empty())
                && b.rung == a.rung
                && rest(&b.form) == rest(&a.form)
        };
        for (b, b_ptx) in compiled.iter().filter(|(b, _)| comparable(b)) {
            pairs.entry((&a.form.0[index], &b.form.0[index])).or_insert((i, true)).1 &= a_ptx == b_ptx;
        }
    }
    let ((a, b), (i, _)) = pairs.into_iter().find(|(_, (_, always_same))| *always_same)?;
    let word = |values: &[String]| {
        let value = values.first().and_then(|value| pattern!(r"([-\w]+)(?:>| : \w+)?$").captures(value));
        value.map_or("nothing".into(), |found| found[1].to_string())
    };
    Some((i, format!("gives the same PTX for {} and {}", word(b), word(a))))
}
