//! Inline assembly: the constraints and the template string of the LangRef's "Inline Assembler Expressions".

use super::site::{Outcome, Site};
use crate::{Assembly, Type, Value};
use regex::Regex;
use std::{fmt::Write, sync::LazyLock};

/// What `$N` stands for.
#[derive(Clone)]
enum Operand {
    Register { name: String, bits: u32 },
    Immediate(i128),
}

pub fn translate(assembly: &Assembly, site: &mut Site) -> Outcome<String> {
    let constraints = String::from_utf8_lossy(&assembly.constraints);
    let mut binder = Binder { site, operands: Vec::new(), outputs: 0, prologue: String::new() };
    // A clobber takes no operand, and the core keeps nothing in a place that one could name.
    for constraint in constraints.split(',').filter(|own| !own.is_empty() && !own.starts_with('~')) {
        let operand = match constraint.strip_prefix('=') {
            Some(codes) => binder.output(codes)?,
            None => binder.input(constraint)?,
        };
        binder.operands.push(operand);
    }
    Ok(binder.prologue + &substitute(&String::from_utf8_lossy(&assembly.text), &binder.operands)?)
}

/// The bits of the first register class that a constraint offers.
fn register_bits(codes: &str) -> Outcome<u32> {
    let class = |code| match code {
        'b' => Some(1),
        'c' | 'h' => Some(16),
        'r' | 'f' => Some(32),
        'l' | 'N' | 'd' => Some(64),
        'q' => Some(128),
        _ => None,
    };
    let is_direct = !codes.contains(['*', '{']);
    codes
        .chars()
        .find_map(class)
        .filter(|_| is_direct)
        .ok_or_else(|| format!("with the constraint `{codes}` is not run"))
}

struct Binder<'s, 'a> {
    site: &'s mut Site<'a>,
    operands: Vec<Operand>,
    outputs: usize,
    /// The statements that put inputs where the assembly expects them.
    prologue: String,
}

impl Binder<'_, '_> {
    /// Every operand has a register of its own, so an early clobber changes nothing.
    fn output(&mut self, codes: &str) -> Outcome<Operand> {
        let (bits, member) = (register_bits(codes)?, self.outputs as u64);
        let leaves = match self.site.ty(None)? {
            ty @ Type::Struct { .. } => ty.leaves_before(member) as usize..ty.leaves_before(member + 1) as usize,
            _ if member == 0 => self.site.leaves(None)?,
            _ => return Err("has more outputs than results".into()),
        };
        self.outputs += 1;
        Ok(Operand::Register { name: self.site.register(None, leaves, Some(bits))?, bits })
    }

    fn input(&mut self, codes: &str) -> Outcome<Operand> {
        let index = self.operands.len() - self.outputs;
        if let Ok(output) = codes.parse::<usize>() {
            let Some(Operand::Register { name, bits }) = self.operands[..self.outputs].get(output).cloned() else {
                return Err(format!("ties an input to operand {output}, which is not an output"));
            };
            let (source, ty) = (self.register(index, bits)?, register_type(bits));
            let _ = write!(self.prologue, "mov.{ty} {name}, {source}; ");
            return Ok(Operand::Register { name, bits });
        }
        let argument = self.site.consume(index)?;
        if let (&Type::Int(bits @ 1..=128), Value::Bits(_) | Value::Zero) = (&argument.ty, &argument.value)
            && codes.contains(['n', 'i'])
        {
            // An immediate is printed with its sign, except that true is 1.
            let spare = if bits == 1 { 0 } else { 128 - bits };
            return Ok(Operand::Immediate((self.site.constant(index)? << spare) as i128 >> spare));
        }
        let bits = register_bits(codes)?;
        Ok(Operand::Register { name: self.register(index, bits)?, bits })
    }

    /// A wider integer or pointer is cut. Triton relies on that to pass addresses of shared memory as `r`.
    fn register(&mut self, index: usize, bits: u32) -> Outcome<String> {
        let (leaves, ty) = (self.site.leaves(Some(index))?, self.site.ty(Some(index))?);
        let own = self.site.bits(Some(index), leaves.clone())?;
        if !(matches!(ty, Type::Int(_) | Type::Pointer(_)) && 1 < bits && bits < own && own <= 64) {
            return self.site.register(Some(index), leaves, Some(bits));
        }
        let (whole, part) = (self.site.register(Some(index), leaves, Some(64))?, format!("%host_cut_{index}"));
        let _ = write!(self.prologue, ".reg .b{bits} {part}; cvt.u{bits}.u64 {part}, {whole}; ");
        Ok(part)
    }
}

fn register_type(bits: u32) -> String {
    if bits == 1 { "pred".into() } else { format!("b{bits}") }
}

/// Replaces each `$` escape of the template string.
fn substitute(text: &str, operands: &[Operand]) -> Outcome<String> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:([0-9]+)|\{([0-9]*)(?::([a-z]+))?\}|\$|)").expect("the pattern is valid"));
    super::template::replace(&ESCAPE, text, |escape| {
        let number = escape.get(1).or(escape.get(2)).and_then(|number| number.as_str().parse::<usize>().ok());
        let modifier = escape.get(3).map(|modifier| modifier.as_str());
        Ok(match (number.map(|number| operands.get(number)), modifier) {
            (Some(Some(Operand::Register { name, .. })), None | Some("r")) => name.clone(),
            (Some(Some(Operand::Immediate(value))), None | Some("r" | "c")) => value.to_string(),
            (Some(Some(Operand::Immediate(value))), Some("n")) => value.wrapping_neg().to_string(),
            // Each fragment is a scope of its own, so any number is unique.
            (None, Some("uid")) => "0".into(),
            (None, Some("comment")) => "//".into(),
            (None, Some("private")) => "$L__".into(),
            _ if &escape[0] == "$$" => "$".into(),
            _ => return Err(format!("has the escape `{}`, which stands for nothing", &escape[0])),
        })
    })
}
