//! Definitions from the wheel, which has no `.td` files: ops from its Python bindings, and the names of intrinsics
//! from its library.

use super::{Arity, Definition, Field, Role, UNKNOWN_TYPE, attribute_choices};
use crate::{Toolchain, pattern};
use anyhow::{Context, Result};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io::{BufRead, BufReader},
};

fn bindings(toolchain: &Toolchain, file: &str) -> Result<String> {
    let path = toolchain.folder.join("../dialects").join(file);
    std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
}

/// Each enum attribute's cases, by the name of its builder.
fn enums(text: &str) -> HashMap<&str, Vec<String>> {
    let mut classes = BTreeMap::new();
    for class in text.split("\nclass ") {
        let cases = pattern!(r#"return "(\w[^"]*)""#).captures_iter(class).map(|found| found[1].to_string());
        classes.insert(class.split('(').next().unwrap_or_default().to_lowercase(), cases.collect::<Vec<_>>());
    }
    let builder = pattern!(r#"builder\("(nvvm\.(\w+?)(?:Attr)?)"\)\n.*\n.*parse\(f'(.*)'"#);
    let attribute = |(_, [builder, class, spelling]): (_, [_; 3])| {
        let spell = |case: &String| str::replace(spelling, "{str(x)}", case);
        // The enum's name is the attribute's, or starts with it.
        let class = str::to_lowercase(class);
        let (_, cases) = classes.range(class.clone()..).next().filter(|(name, _)| name.starts_with(&class))?;
        Some((builder, cases.iter().map(spell).collect()))
    };
    builder.captures_iter(text).map(|found| found.extract()).filter_map(attribute).collect()
}

pub fn ops(toolchain: &Toolchain) -> Result<Vec<Definition>> {
    let (ops, enum_text) = (bindings(toolchain, "_nvvm_ops_gen.py")?, bindings(toolchain, "_nvvm_enum_gen.py")?);
    let enums = enums(&enum_text);
    let mut ops: Vec<_> = ops.split("\nclass ").filter_map(|class| op(class, &enums)).collect();
    // An enum with a constraint on top has no builder of its own. Other ops show what goes by that name.
    let attributes = ops.iter().flat_map(|op| &op.fields).filter(|field| field.role == Role::Attribute);
    let by_name: HashMap<_, _> = (attributes.filter(|field| !field.choices.is_empty()))
        .map(|field| (field.name.clone(), field.choices.clone()))
        .collect();
    for field in ops.iter_mut().flat_map(|op| &mut op.fields).filter(|field| field.choices.is_empty()) {
        field.choices = by_name.get(&field.name).cloned().unwrap_or_default();
    }
    Ok(ops)
}

fn op(class: &str, enums: &HashMap<&str, Vec<String>>) -> Option<Definition> {
    let name = pattern!(r#"OPERATION_NAME = "(.*)""#).captures(class)?.get(1)?.as_str();
    let (parameters, rest) = class.split_once("def __init__(self, ")?.1.split_once('\n')?;
    let (constructor, accessors) = rest.split_once("super().__init__")?;
    let annotation = |name: &str| {
        let rest = format!(" {parameters}").split_once(&format!(" {name}: ")).map(|(_, rest)| rest.to_string());
        rest.unwrap_or_default().split(':').next().unwrap_or_default().to_string()
    };
    let arity = |annotation: &str| match annotation {
        _ if annotation.contains("_Sequence") => Arity::Many,
        _ if annotation.starts_with("_Optional") => Arity::Optional,
        _ => Arity::One,
    };
    let typed = |name: &str, role| Field::new(name, role, arity(&annotation(name)), vec![UNKNOWN_TYPE.into()]);
    let attribute = |found: regex::Captures| {
        let (annotation, kind) = (annotation(&found[2]), found.get(3).map_or("UnitAttr", |kind| kind.as_str()));
        let plain = pattern!(r"(Integer|Type)Attr").find(&annotation).map_or("", |kind| kind.as_str());
        let choices = enums.get(kind).cloned().unwrap_or_else(|| attribute_choices(kind));
        let choices = if choices.is_empty() { attribute_choices(plain) } else { choices };
        Field::new(&found[1], Role::Attribute, arity(&annotation), choices)
    };
    let operands = pattern!(r"operands\.(?:append|extend)\((?:\w+\()?(\w+)\)").captures_iter(constructor);
    let mut fields: Vec<_> = operands.map(|found| typed(&found[1], Role::Operand)).collect();
    let attributes =
        pattern!(r#"attributes\["(\w+)"\] = (?:\((\w+) if \(\n.*\n.*contains\('([\w.]+)'\)|(_ods_ir)\.UnitAttr)"#);
    for found in attributes.captures_iter(constructor) {
        fields.push(match found.get(4) {
            Some(_) => Field::new(&found[1], Role::Attribute, Arity::Optional, attribute_choices("UnitAttr")),
            None => attribute(found),
        });
    }
    // A result whose type is inferred is no parameter, but every result has an accessor.
    for found in pattern!(r"def (\w+)\(self\) -> (\S*OpResult\S*):").captures_iter(accessors) {
        let arity = if found[2].contains("List") { Arity::Many } else { arity(&found[2]) };
        fields.push(Field { arity, ..typed(&found[1], Role::Result) });
    }
    Some(Definition { segmented: class.contains("_ODS_OPERAND_SEGMENTS = ["), ..Definition::new(name, fields) })
}

/// Every string of the library that reads like the name of an intrinsic.
pub fn intrinsics(toolchain: &Toolchain, wanted: &dyn Fn(&str) -> bool) -> Result<BTreeSet<String>> {
    let path = toolchain.folder.join("libIREECompiler.so");
    let file = std::fs::File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let (mut reader, mut piece, mut names) = (BufReader::with_capacity(1 << 20, file), Vec::new(), BTreeSet::new());
    let name = regex::bytes::Regex::new(r"(?-u)llvm\.nvvm\.[\w.]*\w\x00")?;
    // No name has a line end in it, so a piece that ends with one cuts none.
    while !reader.fill_buf()?.is_empty() {
        piece.clear();
        piece.extend(reader.buffer());
        reader.consume(piece.len());
        reader.read_until(b'\n', &mut piece)?;
        let found = name.find_iter(&piece).map(|found| String::from_utf8_lossy(&piece[found.start()..found.end() - 1]));
        names.extend(found.filter(|name| wanted(name)).map(String::from));
    }
    Ok(names)
}
