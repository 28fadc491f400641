//! Finds forms of an op that the verifier takes.
//!
//! It changes one field at a time. A valid form is kept if it shows a value that no kept form has. A refused one is
//! a step forward if the verifier's complaint is new, and the types and numbers in that complaint are tried next.

use super::form::Form;
use anyhow::Result;
use nvconform_toolchain::{Arity, Definition, Failure, Field, Role, Toolchain, UNKNOWN_TYPE, pattern, types_described};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

/// The verifier's answers for one op.
const MOST_TRIES: usize = 6000;
/// After the first valid form, refused ones are followed only this far, and valid ones twice as far.
const ENOUGH_TRIES: usize = 600;
const MOST_FORMS: usize = 64;
const FEW_CALLS: usize = 28;
/// Each death of the verifier costs several processes.
const MOST_DEATHS: usize = 200;
const COUNTS: [usize; 7] = [0, 1, 2, 3, 4, 5, 8];

pub struct Search {
    pub definition: Definition,
    /// Those that the verifier takes.
    pub forms: Vec<Form>,
    /// The first that it dies of.
    pub fatal: Option<Form>,
    /// The last new complaint.
    pub complaint: String,
    waiting: Vec<Form>,
    /// Forms whose neighbours are still to be tried, each with the complaint about it.
    frontier: VecDeque<(Form, String)>,
    tried: FxHashSet<Form>,
    /// Each check that has refused a form; also by the check before it, and whether that one's hint was followed.
    heard: FxHashSet<(Option<(String, bool)>, String)>,
    /// The check that refused the form whose neighbours are being tried, and those of them that follow its hints.
    expanding: String,
    hinted: FxHashSet<Form>,
    shown: FxHashSet<(usize, Vec<String>)>,
    /// For a field's first value, whether the verifier has ever lived through a form with it.
    survived: FxHashMap<(usize, Option<String>), bool>,
    deaths: usize,
    /// How many forms had been tried when one was valid.
    first_valid: Option<usize>,
}

fn firsts(form: &Form) -> impl Iterator<Item = (usize, Option<String>)> {
    form.0.iter().map(|values| values.first().cloned()).enumerate()
}

/// An intrinsic needs no search: its definition says all that the verifier checks.
pub fn calls(definition: &Definition) -> Vec<Form> {
    let free = || definition.fields.iter().enumerate().filter(|(_, field)| field.tied.is_none());
    let few = free().try_fold(1, |count: usize, (_, field)| count.checked_mul(field.choices.len()));
    let mut forms = vec![Form::first(definition)];
    for (i, field) in free() {
        // All combinations if they are few, and otherwise one change at a time.
        let bases = forms[..if few.is_some_and(|count| count <= FEW_CALLS) { forms.len() } else { 1 }].to_vec();
        for choice in &field.choices[1..] {
            forms.extend(bases.iter().map(|base| base.with(definition, i, vec![choice.clone()])));
        }
    }
    forms
}

impl Search {
    pub fn new(definition: Definition, examples: Vec<Form>) -> Search {
        let waiting = [examples, vec![Form::first(&definition)]].concat();
        Search {
            definition,
            forms: Vec::new(),
            fatal: None,
            complaint: String::new(),
            tried: waiting.iter().cloned().collect(),
            waiting,
            frontier: VecDeque::new(),
            heard: FxHashSet::default(),
            shown: FxHashSet::default(),
            survived: FxHashMap::default(),
            expanding: String::new(),
            hinted: FxHashSet::default(),
            deaths: 0,
            first_valid: None,
        }
    }

    /// Runs all searches side by side, so that they share the verifier's processes.
    pub fn run(searches: &mut [Search], toolchain: &Toolchain) -> Result<()> {
        loop {
            let asked: Vec<_> = searches.iter_mut().map(Search::next).collect();
            let texts = searches
                .iter()
                .zip(&asked)
                .flat_map(|(search, forms)| forms.iter().map(|form| form.bare(&search.definition)));
            let texts: Vec<_> = texts.collect();
            if texts.is_empty() {
                return Ok(());
            }
            let mut answers = toolchain.diagnose(&texts)?.into_iter();
            for (search, forms) in searches.iter_mut().zip(asked) {
                forms.into_iter().zip(&mut answers).for_each(|(form, answer)| search.hear(form, answer));
            }
        }
    }

    fn next(&mut self) -> Vec<Form> {
        while self.waiting.is_empty()
            && self.tried.len() < MOST_TRIES
            && self.forms.len() < MOST_FORMS
            && self.deaths < MOST_DEATHS
        {
            let Some((form, complaint)) = self.frontier.pop_front() else { break };
            let since_valid = self.first_valid.map_or(0, |tried| self.tried.len() - tried);
            if since_valid < ENOUGH_TRIES * if complaint.is_empty() { 2 } else { 1 } {
                let plain = self.neighbours(&form, "");
                let all = self.neighbours(&form, &complaint);
                self.hinted = &all.iter().cloned().collect::<FxHashSet<_>>() - &plain.into_iter().collect();
                self.expanding = check_of(&complaint);
                all.into_iter().for_each(|form| self.queue(form));
            }
        }
        std::mem::take(&mut self.waiting)
    }

    fn queue(&mut self, form: Form) {
        self.waiting.extend(self.tried.insert(form.clone()).then_some(form));
    }

    fn hear(&mut self, form: Form, answer: Option<Failure>) {
        let lived = answer.as_ref().is_none_or(|failure| !failure.how.is_death());
        firsts(&form).for_each(|value| *self.survived.entry(value).or_default() |= lived);
        match answer {
            None => {
                let new = form.0.iter().cloned().enumerate().filter(|value| self.shown.insert(value.clone())).count();
                if (new > 0 || self.forms.is_empty()) && self.forms.len() < MOST_FORMS {
                    self.forms.push(form.clone());
                    let place = if self.first_valid.is_none() { 0 } else { self.frontier.len() };
                    self.first_valid.get_or_insert(self.tried.len());
                    self.frontier.insert(place, (form, String::new()));
                }
            }
            Some(failure) if failure.how.is_death() => {
                // Verifiers die of what is absent, so the search goes on from a form that has everything.
                let given = |(field, own): (&Field, &Vec<String>)| match field.role {
                    Role::Attribute if own.is_empty() => field.choices.iter().take(1).cloned().collect(),
                    _ => own.clone(),
                };
                self.queue(Form(self.definition.fields.iter().zip(&form.0).map(given).collect()));
                self.fatal.get_or_insert(form);
                self.deaths += 1;
            }
            Some(failure) => {
                let complaint = crate::legality::gist(&failure.message);
                if let Some(corrected) = self.learn_type(&form, &complaint) {
                    self.queue(corrected);
                } else if !pattern!(r"#\d+ must be|failed to satisfy").is_match(&complaint) || self.tried.len() < 16 {
                    // A right step can bring back an earlier complaint, so a new way to one counts too, but less.
                    let (check, before) = (check_of(&complaint), self.expanding.clone());
                    let hinted = self.hinted.contains(&form);
                    if self.heard.insert((None, check.clone())) {
                        self.frontier.push_front((form, complaint.clone()));
                        self.complaint = complaint;
                    } else if check != before && self.heard.insert((Some((before, hinted)), check)) {
                        let place = if hinted { 0 } else { self.frontier.len() };
                        self.frontier.insert(place, (form, complaint));
                    }
                }
            }
        }
    }

    /// Where a field's types were unknown, the complaint describes them.
    fn learn_type(&mut self, form: &Form, complaint: &str) -> Option<Form> {
        let found = pattern!(r"(operand|result) #(\d+) must be (.*), but got").captures(complaint)?;
        let roles = [if &found[1] == "operand" { Role::Operand } else { Role::Result }];
        let (index, _) = form
            .values(&self.definition, &roles)
            .nth(found[2].parse().ok()?)
            .filter(|(_, name)| *name == UNKNOWN_TYPE)?;
        let types = types_described(&found[3]);
        let corrected = form.with(&self.definition, index, vec![types[0].clone(); form.0[index].len()]);
        self.definition.fields[index].choices = types;
        Some(corrected)
    }

    fn neighbours(&self, form: &Form, complaint: &str) -> Vec<Form> {
        let (definition, hints) = (&self.definition, Hints::of(complaint));
        let mut forms = Vec::new();
        for (i, field) in definition.fields.iter().enumerate() {
            for values in alternatives(field, &form.0[i], &hints) {
                // Fields that must agree change together: those of one kind, and those that agree now.
                let alike = |j: usize| {
                    let other = &definition.fields[j];
                    other.choices == field.choices && (field.role == Role::Attribute || form.0[j] == form.0[i])
                };
                let all = (0..form.0.len()).map(|j| if j == i || alike(j) { &values } else { &form.0[j] }.clone());
                forms.push(Form(all.collect()));
                forms.push(form.with(definition, i, values));
            }
        }
        let fits = |(field, values): (&Field, &Vec<String>)| match field.arity {
            Arity::One => values.len() == 1 || field.choices.is_empty(),
            Arity::Optional => values.len() <= 1,
            Arity::Many => true,
        };
        let harmless = |form: &Form| firsts(form).all(|value| self.survived.get(&value) != Some(&false));
        forms.retain(|form| definition.fields.iter().zip(&form.0).all(fits) && harmless(form));
        forms
    }
}

/// What tells one of the verifier's checks from the next: its words, and the field that it names.
fn check_of(complaint: &str) -> String {
    let incidental = pattern!(r"(but )?(got|found|has) .*|'.*?'|<.*>|\b[if]\d+\b|\d+|[=:;].*");
    let own = complaint.split_once("' op ").map_or(complaint, |(_, rest)| rest);
    incidental.replace_all(own, "").into_owned() + pattern!(r"#\d+|'\w+'").find(own).map_or("", |name| name.as_str())
}

/// What a complaint mentions.
struct Hints {
    types: Vec<String>,
    counts: Vec<usize>,
}

impl Hints {
    fn of(complaint: &str) -> Hints {
        let wanted = complaint.split(" got ").next().unwrap_or(complaint);
        let name = pattern!(r"!llvm\.struct<\(.*?\)>|vector<\w+>|(?:\b|x)([if](?:16|32|64))\b");
        let types = name.captures_iter(wanted).filter_map(|found| Some(found.get(1).or(found.get(0))?.as_str().into()));
        let counts = pattern!(r"[ (](\d+)").captures_iter(wanted).filter_map(|found| found[1].parse().ok());
        Hints { types: types.collect(), counts: counts.filter(|count| (1..=128).contains(count)).collect() }
    }
}

fn alternatives(field: &Field, now: &[String], hints: &Hints) -> Vec<Vec<String>> {
    let mut all: Vec<_> = field.choices.iter().map(|choice| vec![choice.clone(); now.len().max(1)]).collect();
    all.push(Vec::new());
    let Some(own) = now.first().or(field.choices.first()).filter(|_| field.role != Role::Attribute) else { return all };
    if field.arity == Arity::Many {
        all.extend(COUNTS.map(|count| vec![own.clone(); count]));
        for &count in &hints.counts {
            all.extend(hints.types.iter().chain([own]).map(|name| vec![name.clone(); count]));
        }
    }
    if field.choices.iter().any(|choice| choice.contains("struct")) {
        all.extend(hints.types.iter().map(|name| vec![name.clone(); now.len().max(1)]));
        if field.arity != Arity::Many {
            let elements = hints.types.iter().map(String::as_str).chain(["f32", "i32"]);
            for name in elements.filter(|name| !name.contains("struct")) {
                let structure = |&count: &usize| vec![format!("!llvm.struct<({})>", vec![name; count].join(", "))];
                all.extend(hints.counts.iter().chain(&[2, 4]).map(structure));
            }
        }
    }
    all
}
