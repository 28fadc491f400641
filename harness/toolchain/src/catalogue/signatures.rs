//! Learns the signatures of the wheel's intrinsics. Each is called, and the call is corrected from the translator's
//! or the verifier's complaint until there is none.

use super::{Arity, Definition, Field, Role, type_of, types::types_of_ir};
use crate::{Toolchain, Unit, mlir::SEPARATOR, pattern, process::Ending, wheel};
use anyhow::{Result, ensure};
use nvconform_isa::{KERNEL, Layer, PtxVersion, Source, Target};
use rayon::prelude::*;
use std::collections::BTreeSet;

/// Every round corrects one operand.
const MOST_ROUNDS: usize = 48;

/// It is outside nearly every range, so the verifier says what the range is.
const OUTLIER: i64 = 113;

#[derive(Default)]
struct Guess {
    name: String,
    results: Vec<Field>,
    operands: Vec<Field>,
    /// Results first, the positions that can have several types.
    overloaded: Vec<usize>,
    /// The immediates whose range has not been heard.
    unranged: BTreeSet<usize>,
    obstacle: Option<String>,
    unknown: bool,
    done: bool,
}

pub fn learn(toolchain: &Toolchain, names: BTreeSet<String>) -> Result<Vec<Definition>> {
    let mut guesses: Vec<_> = names.into_iter().map(|name| Guess { name, ..Guess::default() }).collect();
    for _ in 0..MOST_ROUNDS {
        let mut open: Vec<_> = guesses.iter_mut().filter(|guess| !guess.done).collect();
        open.par_chunks_mut(toolchain.runner.limits.batch).try_for_each(|batch| ask(toolchain, batch))?;
    }
    let define = |guess: Guess| Definition {
        obstacle: guess.obstacle.or((!guess.done).then(|| "its signature is not known".into())),
        ..Definition::new(&guess.name, [guess.results, guess.operands].concat())
    };
    Ok(guesses.into_iter().filter(|guess| !guess.unknown).map(define).collect())
}

fn ask(toolchain: &Toolchain, mut batch: &mut [&mut Guess]) -> Result<()> {
    let pipeline = wheel::pipeline(&[wheel::SERIALIZE]);
    let arguments = [crate::chunks::SPLIT, "--mlir-print-op-on-diagnostic=false", &pipeline];
    while !batch.is_empty() {
        let text = batch.iter().map(|guess| guess.call()).collect::<Vec<_>>().join(SEPARATOR);
        let output = toolchain.mlir_opt(&text, &arguments, batch.len())?;
        let complaints: Vec<_> = output.stderr.split(wheel::UNTRANSLATED).collect();
        let (answered, rest) = batch.split_at_mut(complaints.len() - 1);
        answered.iter_mut().zip(complaints).for_each(|(guess, complaint)| guess.correct(complaint));
        let Some((fatal, rest)) = rest.split_first_mut() else { break };
        ensure!(output.ending != Ending::Exited(1), "{} does not tell its intrinsics' signatures", toolchain.name);
        fatal.killed_the_tool();
        batch = rest;
    }
    Ok(())
}

fn fields(role: Role, types: impl IntoIterator<Item = Vec<String>>) -> Vec<Field> {
    types.into_iter().enumerate().map(|(i, types)| Field::new(&format!("#{i}"), role, Arity::One, types)).collect()
}

impl Guess {
    /// The last call in it never verifies, so that no back end runs.
    fn call(&self) -> String {
        let first_type = |field: &Field| type_of(&field.choices[0]).to_string();
        let types: Vec<_> = self.operands.iter().map(first_type).collect();
        let (mut constants, mut values) = (String::new(), Vec::new());
        for (i, (field, name)) in self.operands.iter().zip(&types).enumerate() {
            values.push(format!("%{}{i}", if field.role == Role::Immediate { "c" } else { "a" }));
            let constant = if self.unranged.contains(&i) { &format!("{OUTLIER} : {name}") } else { &field.choices[0] };
            if field.role == Role::Immediate {
                constants += &format!("%c{i} = llvm.mlir.constant({constant}) : {name}\n");
            }
        }
        let (assign, result) = match &self.results.iter().map(first_type).collect::<Vec<_>>()[..] {
            [] => ("", "()".into()),
            [one] => ("%r = ", one.clone()),
            several => ("%r = ", format!("!llvm.struct<({})>", several.join(", "))),
        };
        let parameters: String = types.iter().enumerate().map(|(i, name)| format!("%a{i}: {name}, ")).collect();
        let body = format!(
            "llvm.func @{KERNEL}({parameters}%last: i1) {{\n{constants}\
             {assign}llvm.call_intrinsic \"{}\"({}) : ({}) -> {result}\n\
             %never = llvm.call_intrinsic \"llvm.ctlz\"(%last, %last) : (i1, i1) -> i1\nllvm.return\n}}\n",
            self.name,
            values.join(", "),
            types.join(", ")
        );
        let source = Source { layer: Layer::Mlir, declarations: Vec::new(), body, whole: false };
        let unit = Unit::new(source, Target::plain(80), PtxVersion(70));
        wheel::wrap(wheel::ALONE, &unit, [&unit.source].into_iter()).text
    }

    /// If an outlier did it, that becomes a case of the sweep, and small values stand in for the range.
    fn killed_the_tool(&mut self) {
        match self.unranged.pop_last().and_then(|index| self.operands.get_mut(index)) {
            Some(field) => {
                field.make_immediate(Some((0, 2)));
                field.beyond = vec![field.choices[0].replacen('0', &OUTLIER.to_string(), 1)];
            }
            None => (self.done, self.obstacle) = (true, Some("the tool dies of a call to it".into())),
        }
    }

    fn correct(&mut self, complaint: &str) {
        let number = |found: &regex::Captures, group: usize| found[group].parse::<usize>().unwrap_or_default();
        let words = |count: usize| vec![types_of_ir("i32"); count];
        let misfit = pattern!(
            r"(?m)intrinsic (call operand #|argument |return struct element |return )(\d*) ?(?:has |vector element )?type (?:\((matching )?overload type (\d+)\) )?.*?expect(?:s|ed) (.*?)(?:, but got .*)?$"
        );
        if let Some(found) = pattern!(r"actually returns (?:\{ )?(.*?)(?: \})?\n").captures(complaint) {
            self.results = fields(Role::Result, found[1].split(", ").filter(|&name| name != "void").map(types_of_ir));
        } else if let Some(found) =
            pattern!(r#"(?:operands but "\S+" expects|args\. Expected) (\d+)"#).captures(complaint)
        {
            self.operands = fields(Role::Operand, words(number(&found, 1)));
        } else if let Some(found) = pattern!(r"expected literal non-packed struct with (\d+)").captures(complaint) {
            self.results = fields(Role::Result, words(number(&found, 1)));
        } else if let Some(found) = misfit.captures(complaint) {
            let tied = found.get(3).and_then(|_| self.overloaded.get(number(&found, 4)).copied());
            let (index, is_result) = (number(&found, 2), found[1].starts_with("return"));
            if found.get(4).is_some() && found.get(3).is_none() {
                self.overloaded.push(if is_result { index } else { self.results.len() + index });
            }
            if &found[1] == "return " && self.results.len() != 1 {
                self.results = fields(Role::Result, words(1));
            }
            let own = if is_result { &mut self.results } else { &mut self.operands };
            let mut types = types_of_ir(&found[5]);
            if let Some(vector) = own.get(index).filter(|_| found[0].contains("vector element type")) {
                let length = vector.choices[0].split('x').next().unwrap_or_default();
                types = types.iter().map(|element| format!("{length}x{element}>")).collect();
            }
            // Neighbours mostly have one type, so the later ones change too.
            let later = own.iter_mut().skip(index);
            for (i, field) in later.enumerate().filter(|&(i, _)| i == 0 || types.len() == 1) {
                (field.choices, field.tied) = (types.clone(), tied.filter(|_| i == 0 || found.get(3).is_some()));
            }
        } else if let Some(found) = pattern!(r"for arg (\d+) out of range \[(-?\d+), ?(-?\d+)\)").captures(complaint) {
            self.unranged.remove(&number(&found, 1));
            self.operands[number(&found, 1)].make_immediate(found[2].parse().ok().zip(found[3].parse().ok()));
        } else if let Some(found) = pattern!(r"non-immediate parameter\n(\w+) %(\d+)").captures(complaint) {
            match self.operands.get_mut(number(&found, 2)) {
                Some(field) => field.make_immediate(None),
                None => self.done = true,
            }
            self.unranged.extend((&found[1] != "i1").then(|| number(&found, 2)));
        } else {
            self.unknown = complaint.contains("could not find LLVM intrinsic");
            let said = pattern!(r"error: (.*intrinsic.*)").captures(complaint).map(|found| found[1].to_string());
            self.obstacle = Some(format!("its signature is not known: {}", said.unwrap_or_default()));
        }
        if self.results.iter().chain(&self.operands).any(|field| field.choices.is_empty()) {
            self.obstacle = Some("an operand is no value".into());
        }
        self.done |= self.obstacle.is_some();
    }
}
