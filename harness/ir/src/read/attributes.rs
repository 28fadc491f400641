//! Attributes, and the other words that stand around a declaration. None needs to be known in order to be read.

use super::{Read, Reader, tokens::Token};
use crate::{Attribute, Attributes};

impl Attributes {
    /// Adds one that the module states elsewhere, so that it is not printed here.
    pub(super) fn note(&mut self, name: &str) {
        self.0.push(Attribute { name: name.into(), argument: "".into(), ty: None, text: "".into() });
    }
}

impl<'a> Reader<'_, '_, 'a> {
    pub(super) fn attribute(&mut self) -> Read<Attribute> {
        let (start, mut ty) = (self.at, None);
        let name = match self.peek() {
            Some(Token::Word(name) | Token::Text(name) | Token::Group(name)) => name,
            Some(_) => "",
            None => return self.expected("an attribute"),
        };
        self.skip_group();
        let argument_start = self.at;
        match self.peek() {
            Some(Token::Sign("(")) if name == "byval" => {
                self.at += 1;
                ty = Some(self.ty()?);
                self.expect(")")?;
            }
            Some(Token::Sign("(")) if !name.is_empty() => self.skip_group(),
            Some(Token::Sign("=")) if self.ahead(1).is_some() => self.at += 2,
            Some(Token::Word(_)) if ["align", "cc"].contains(&name) => self.at += 1,
            _ => {}
        }
        let argument = self.since(argument_start).trim_matches(['(', ')', '=', '"', ' ']);
        Ok(Attribute { name: name.into(), argument: argument.into(), ty, text: self.since(start).into() })
    }

    /// A group is followed by its members, which print as nothing.
    pub(super) fn attributes_until(&mut self, is_end: impl Fn(&Self) -> bool) -> Read<Attributes> {
        let mut attributes = Vec::new();
        while self.peek().is_some() && !is_end(self) {
            let attribute = self.attribute()?;
            let group = self.definitions.nodes.get(&*attribute.text).filter(|_| attribute.name.starts_with('#'));
            attributes.push(attribute);
            let mut members = self.on(group.copied().unwrap_or_default());
            while members.peek().is_some() {
                attributes.push(Attribute { text: "".into(), ..members.attribute()? });
            }
        }
        Ok(Attributes(attributes))
    }
}
