//! Kernels and functions: their headers, scopes and statements.

use super::{
    Declaration, Item, Operand, StateSpace,
    tokens::{Cursor, Token},
};
use crate::error::{ParseError, Parsed};
use nvconform_machine::Bounds;
use rustc_hash::FxHashMap;

#[derive(Debug)]
pub struct Statement<'a> {
    pub line: u32,
    pub guard: Option<Operand<'a>>,
    pub opcode: &'a str,
    /// Without their dots.
    pub qualifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
    pub scope: usize,
}

impl Statement<'_> {
    /// The opcode with its qualifiers, such as `add.rn.f32`.
    pub fn form(&self) -> String {
        self.qualifiers.iter().fold(self.opcode.into(), |form: String, qualifier| form + "." + qualifier)
    }
}

#[derive(Debug)]
pub enum Label<'a> {
    /// The statement that follows it.
    Code(usize),
    BranchTargets(Vec<&'a str>),
    /// A `.callprototype` or `.calltargets`. A call is checked against the function that it reaches instead.
    CallTargets,
}

#[derive(Debug, Default)]
pub struct Scope<'a> {
    parent: Option<usize>,
    /// Indices into the function's declarations, each with the first statement that can see it.
    declared: FxHashMap<&'a str, (usize, usize)>,
    /// The same for declarations with a count, since `%r<4>` and `%r` are different names.
    counted: FxHashMap<&'a str, (usize, usize)>,
    labels: FxHashMap<&'a str, Label<'a>>,
}

#[derive(Debug, Default)]
pub struct Function<'a> {
    /// The results, then the parameters, then all that the body declares.
    pub declarations: Vec<Declaration<'a>>,
    pub results: usize,
    pub parameters: usize,
    pub bounds: Bounds,
    pub statements: Vec<Statement<'a>>,
    pub last_line: u32,
    scopes: Vec<Scope<'a>>,
}

impl<'a> Function<'a> {
    fn chain(&self, scope: usize) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(&self.scopes[scope]), |scope| Some(&self.scopes[scope.parent?]))
    }

    pub fn label(&self, scope: usize, name: &str) -> Option<&Label<'a>> {
        self.chain(scope).find_map(|scope| scope.labels.get(name))
    }

    /// The declaration that a name in a statement refers to, and its number if that declares several.
    pub fn resolve(&self, statement: usize, name: &str) -> Option<(usize, u64)> {
        // The stem of `%r12` may be `%r` or `%r1`, and the first is by far the likelier.
        let digits = name.trim_end_matches(|c: char| c.is_ascii_digit()).len()..name.len();
        let is_visible = |&&(_, from): &&(usize, usize)| from <= statement;
        self.chain(self.statements[statement].scope).find_map(|scope| {
            let counted = digits.clone().find_map(|at| {
                let (&(index, _), number) =
                    (scope.counted.get(&name[..at]).filter(is_visible)?, name[at..].parse().ok()?);
                (Some(number) < self.declarations[index].count).then_some((index, number))
            });
            counted.or_else(|| scope.declared.get(name).filter(is_visible).map(|&(index, _)| (index, 0)))
        })
    }

    fn declare(&mut self, scope: usize, declaration: Declaration<'a>) -> Parsed<()> {
        let (own, Declaration { name, line, .. }) = (&mut self.scopes[scope], &declaration);
        let names = if declaration.count.is_some() { &mut own.counted } else { &mut own.declared };
        if names.insert(name, (self.declarations.len(), self.statements.len())).is_some() && *name != "_" {
            return Err(ParseError::malformed(*line, format!("`{name}` is declared twice")));
        }
        self.declarations.push(declaration);
        Ok(())
    }
}

impl<'a> Item<'a> {
    /// The kernel or function of an item that has a body.
    pub(crate) fn function(&self) -> Parsed<Function<'a>> {
        let (mut cursor, mut function) =
            (self.cursor(), Function { scopes: vec![Scope::default()], ..Function::default() });
        while let Some(word) = cursor.dotted() {
            if word == "attribute" {
                cursor.skip_past(")")?;
                cursor.accept(")");
            }
        }
        function.results = cursor.parameters(&mut function)?;
        cursor.name()?;
        function.parameters = cursor.parameters(&mut function)?;
        while let Some(directive) = cursor.dotted() {
            cursor.tuning(directive, &mut function.bounds)?;
        }
        cursor.expect("{")?;
        cursor.block(&mut function, 0)?;
        Ok(Function { last_line: cursor.line, ..function })
    }
}

impl<'a> Cursor<'a> {
    fn parameters(&mut self, function: &mut Function<'a>) -> Parsed<usize> {
        let parameters = if self.accept("(") { self.list(")", Cursor::parameter)? } else { Vec::new() };
        let count = parameters.len();
        parameters.into_iter().try_for_each(|parameter| function.declare(0, parameter)).map(|()| count)
    }

    fn sizes(&mut self) -> Parsed<[u32; 3]> {
        let mut sizes = [1; 3];
        for (axis, size) in sizes.iter_mut().enumerate() {
            if axis == 0 || self.accept(",") {
                *size = u32::try_from(self.integer()?).unwrap_or(u32::MAX);
            }
        }
        Ok(sizes)
    }

    /// A directive between a function's parameters and its body.
    fn tuning(&mut self, directive: &str, bounds: &mut Bounds) -> Parsed<()> {
        match directive {
            "maxntid" => bounds.most_threads = Some(self.sizes()?),
            "reqntid" => bounds.block = Some(self.sizes()?),
            "reqnctapercluster" => bounds.cluster = Some(self.sizes()?),
            "maxclusterrank" => bounds.most_cluster_blocks = Some(self.sizes()?[0]),
            "explicitcluster" => bounds.needs_cluster = true,
            "blocksareclusters" => bounds.counts_clusters = true,
            "noreturn" => {}
            "pragma" => self.skip_past(";")?,
            "maxnreg" | "minnctapersm" | "maxnctapersm" | "abi_preserve" | "abi_preserve_control" | "language" => {
                self.skip_operands()
            }
            _ => return Err(ParseError::unsupported(self.line, format!("unknown directive `.{directive}`"))),
        }
        Ok(())
    }

    /// The rest of a block whose brace has been taken.
    fn block(&mut self, function: &mut Function<'a>, scope: usize) -> Parsed<()> {
        while !self.accept("}") {
            if self.accept("{") {
                let inner = function.scopes.len();
                function.scopes.push(Scope { parent: Some(scope), ..Scope::default() });
                self.nested(|cursor| cursor.block(function, inner))?;
            } else if let Some(directive) = self.dotted() {
                self.directive(directive, function, scope)?;
            } else if !self.accept(";") {
                self.statement(function, scope)?;
            }
        }
        Ok(())
    }

    fn directive(&mut self, directive: &'a str, function: &mut Function<'a>, scope: usize) -> Parsed<()> {
        match directive {
            "pragma" => self.skip_past(";")?,
            "loc" | "loc_intermediate" | "file" => self.skip_operands(),
            _ if StateSpace::from_word(directive).is_some() || directive == "extern" => {
                self.declarations(Some(directive))?.into_iter().try_for_each(|own| function.declare(scope, own))?
            }
            _ => return Err(ParseError::unsupported(self.line, format!("unknown directive `.{directive}`"))),
        }
        Ok(())
    }

    fn statement(&mut self, function: &mut Function<'a>, scope: usize) -> Parsed<()> {
        let mut guard = None;
        if self.accept("@") {
            let (is_negated, name) = (self.accept("!"), Operand::Name(self.name()?, None));
            guard = Some(if is_negated { Operand::Not(Box::new(name)) } else { name });
        }
        if !matches!(self.peek(), Some(Token::Word(_))) {
            return self.expected("an instruction or `}`");
        }
        let (opcode, line) = (self.name()?, self.line);
        if guard.is_none() && self.accept(":") {
            let label = self.label(function.statements.len())?;
            return match function.scopes[scope].labels.insert(opcode, label) {
                Some(_) => Err(ParseError::malformed(line, format!("label `{opcode}` is defined twice"))),
                None => Ok(()),
            };
        }
        let qualifiers = std::iter::from_fn(|| self.dotted()).collect();
        let operands = self.list(";", |cursor| match opcode == "call" && cursor.accept("(") {
            true => cursor.list(")", Cursor::expression).map(Operand::List),
            false => cursor.operand(),
        })?;
        function.statements.push(Statement { line, guard, opcode, qualifiers, operands, scope });
        Ok(())
    }

    fn label(&mut self, next_statement: usize) -> Parsed<Label<'a>> {
        match self.peek() {
            Some(Token::Dotted("branchtargets")) => {
                self.advance();
                self.list(";", Cursor::name).map(Label::BranchTargets)
            }
            Some(Token::Dotted("callprototype" | "calltargets")) => self.skip_past(";").map(|()| Label::CallTargets),
            _ => Ok(Label::Code(next_statement)),
        }
    }
}
