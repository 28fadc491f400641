//! The notation in which rows are written: PTX with holes.
//!
//! Words are filled in first. `N` is a group of the row's pattern, and `A` the index of an argument. The texts that a
//! hole chooses from may have simple holes of their own.
//!
//! | hole | is replaced by |
//! |---|---|
//! | `<N>` | the text of the group |
//! | `<type N>` | the PTX type that the group abbreviates, such as `u64` for `ull` |
//! | `<N:absent\|present>` | one of two texts, by whether the group took part |
//! | `<#A:zero\|one\|...>` | the text that a constant argument numbers |
//! | `<float>` | the PTX type of a floating-point result |
//! | `<bits>`, `<bits A>` | the width of the result or of an argument |
//! | `<space A>` | the state space of a pointer, with its dot; nothing if it is generic |
//!
//! Operands follow. `$d` is the result, and takes the same suffixes as an argument.
//!
//! | hole | is replaced by |
//! |---|---|
//! | `$A` | a register that holds the whole argument |
//! | `$A:64` | one of that width |
//! | `$A:members` | one that holds a membermask |
//! | `$A[1]`, `$A[*]` | a register for one leaf, or a list of one for each |
//! | `#A` | the value of a constant argument |
//! | `~A` | nothing: the documentation says that the argument is ignored |

use super::{
    Domain,
    site::{Outcome, Role, Site},
};
use crate::{CLUSTER, CONSTANT, GENERIC, GLOBAL, LOCAL, PARAMETER, SHARED, Type};
use nvconform_numerics::float::Format;
use regex::{Captures, Regex};
use std::sync::LazyLock;

static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<([a-z]*|#) ?([0-9]*)(?::([^<>]*))?>").expect("the pattern is valid"));
static OPERAND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([$#~])(d|[0-9]+)(?:\[([0-9]+|\*)\])?(?::([0-9]+|members))?").expect("the pattern is valid")
});

/// As [`Regex::replace_all`], for a replacement that can fail.
pub fn replace(pattern: &Regex, text: &str, mut fill: impl FnMut(&Captures) -> Outcome<String>) -> Outcome<String> {
    let (mut filled, mut end) = (String::new(), 0);
    for hole in pattern.captures_iter(text) {
        filled += &text[end..hole.get_match().start()];
        filled += &fill(&hole)?;
        end = hole.get_match().end();
    }
    Ok(filled + &text[end..])
}

/// The text of a group, which is empty if it took no part.
pub fn group<'t>(captures: &Captures<'t>, index: usize) -> &'t str {
    captures.get(index).map_or("", |group| group.as_str())
}

pub fn fill(template: &str, name: &Captures, site: &mut Site) -> Outcome<String> {
    let inner = replace(&WORD, template, |hole| word(hole, name, site))?;
    let worded = replace(&WORD, &inner, |hole| word(hole, name, site))?;
    replace(&OPERAND, &worded, |hole| operand(hole, site))
}

fn word(hole: &Captures, name: &Captures, site: &mut Site) -> Outcome<String> {
    let choices: Vec<_> = group(hole, 3).split('|').collect();
    Ok(match (&hole[1], hole[2].parse::<usize>().ok(), &choices[..]) {
        ("", Some(index), &[absent, present]) => if group(name, index).is_empty() { absent } else { present }.into(),
        ("", Some(index), _) => group(name, index).into(),
        ("type", Some(index), _) => abbreviated_type(group(name, index)).into(),
        ("#", Some(index), _) => site.choose(index, &choices)?.into(),
        ("float", None, _) => float_type(site.result, &name[0])?,
        ("bits", role, _) => site.bits(role, site.leaves(role)?)?.to_string(),
        ("space", role, _) => state_space(site.ty(role)?)?.into(),
        _ => unreachable!("a row has the unknown hole `{}`", &hole[0]),
    })
}

fn operand(hole: &Captures, site: &mut Site) -> Outcome<String> {
    let role: Role = hole[2].parse().ok();
    match (&hole[1], role, group(hole, 4)) {
        ("#", Some(index), _) => return site.constant(index).map(|value| value.to_string()),
        ("~", Some(index), _) => {
            site.ignore(index);
            return Ok(String::new());
        }
        (_, Some(index), "members") => site.restrict(index, Domain::Membermask),
        _ => {}
    }
    let (all, bits) = (site.leaves(role)?, group(hole, 4).parse().ok());
    match group(hole, 3) {
        "*" => Ok(all.map(|leaf| site.register(role, leaf..leaf + 1, bits)).collect::<Outcome<Vec<_>>>()?.join(", ")),
        leaf => site.register(role, leaf.parse().map_or(all, |leaf| leaf..leaf + 1), bits),
    }
}

/// The older names abbreviate C's types. The newer ones have PTX's own.
fn abbreviated_type(word: &str) -> &str {
    match word {
        "s" => "s16",
        "us" => "u16",
        "i" => "s32",
        "ui" => "u32",
        "ll" => "s64",
        "ull" => "u64",
        "h" => "f16",
        "f" | "ff" => "f32",
        "d" => "f64",
        _ => word,
    }
}

fn float_type(ty: &Type, name: &str) -> Outcome<String> {
    let element = match (ty.format(), ty) {
        (Some(Format::F16), _) => "f16",
        (Some(Format::Bf16), _) => "bf16",
        (Some(Format::F32), _) => "f32",
        (Some(Format::F64), _) => "f64",
        // Before LLVM had `bfloat`, these intrinsics took integers, and such calls are still read.
        (_, Type::Int(16)) if name.ends_with(".bf16") => "bf16",
        (_, Type::Int(32)) if name.ends_with(".bf16x2") => "bf16x2",
        _ => return Err(format!("has `{ty}` where a float is needed")),
    };
    Ok(ty.members().map_or(element.into(), |count| format!("{element}x{count}")))
}

fn state_space(ty: &Type) -> Outcome<&'static str> {
    Ok(match ty.address_space() {
        Some(GENERIC) => "",
        Some(GLOBAL) => ".global",
        Some(SHARED) => ".shared::cta",
        Some(CLUSTER) => ".shared::cluster",
        Some(CONSTANT) => ".const",
        Some(LOCAL) => ".local",
        Some(PARAMETER) => ".param",
        _ => return Err(format!("has `{ty}` where a pointer to memory is needed")),
    })
}
