//! Definitions from the `.td` files of an installed LLVM or a build tree.

use super::{Arity, Definition, Field, Role, attribute_choices, types, types_described};
use crate::{Toolchain, pattern, process::Invocation};
use anyhow::{Context, Result, bail};
use nvconform_isa::Stage;
use serde_json::Value;
use std::path::PathBuf;

pub fn read(toolchain: &Toolchain) -> Result<Vec<Definition>> {
    let (ops, intrinsics) = rayon::join(
        || Records::dump(toolchain, "mlir/Dialect/LLVMIR/NVVMOps.td"),
        || Records::dump(toolchain, "llvm/IR/Intrinsics.td"),
    );
    let (ops, intrinsics) = (ops?, intrinsics?);
    let own = |op: &&Value| op["opDialect"]["def"] == "NVVM_Dialect";
    let named = |intrinsic: &&Value| text(&intrinsic["!name"]).starts_with("int_nvvm_");
    let intrinsics = intrinsics.instances("Intrinsic").filter(named).map(|record| intrinsics.intrinsic(record));
    Ok(ops.instances("Op").filter(own).map(|record| ops.op(record)).chain(intrinsics).collect())
}

/// An install has the files beside its tools. A build tree names its sources in CMake's cache.
fn include_folders(toolchain: &Toolchain) -> Vec<PathBuf> {
    let root = toolchain.folder.join("..");
    let cache = std::fs::read_to_string(root.join("CMakeCache.txt")).unwrap_or_default();
    let sources = pattern!(r"(?m)^(?:LLVM|MLIR)_SOURCE_DIR:\w+=(.*)$").captures_iter(&cache);
    sources.map(|found| PathBuf::from(&found[1])).chain([root]).map(|folder| folder.join("include")).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn is(record: &Value, class: &str) -> bool {
    list(&record["!superclasses"]).any(|own| own == class)
}

struct Records(Value);

impl Records {
    fn dump(toolchain: &Toolchain, file: &str) -> Result<Records> {
        let (tool, folders) = (toolchain.folder.join("llvm-tblgen"), include_folders(toolchain));
        let Some(path) = folders.iter().map(|folder| folder.join(file)).find(|path| path.exists() && tool.exists())
        else {
            bail!(
                "a sweep of {} needs llvm-tblgen and include/{file}; on Debian they are in the -dev packages",
                toolchain.name
            );
        };
        // As an input the file is part of the cache's key, and so is the one that holds NVVM's intrinsics.
        let read = |path: PathBuf| std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()));
        let nested = path.with_file_name("IntrinsicsNVVM.td");
        let (main, nested) = (read(path)?, if nested.exists() { read(nested)? } else { Vec::new() });
        let includes = folders.iter().map(|folder| format!("-I{}", folder.display()));
        let output = toolchain.runner.run(Invocation {
            tool: &tool,
            arguments: ["--dump-json", "input.td"].map(String::from).into_iter().chain(includes).collect(),
            inputs: &[("input.td", &main), ("nested.td", &nested)],
            outputs: &[],
            kernels: 2000,
        })?;
        if let Some(failure) = output.failure(Stage::MlirVerify) {
            bail!("llvm-tblgen cannot read {file}: {}", failure.message);
        }
        Ok(Records(serde_json::from_str(&output.stdout).context("llvm-tblgen printed no JSON")?))
    }

    fn instances(&self, class: &str) -> impl Iterator<Item = &Value> {
        list(&self.0["!instanceof"][class]).map(|name| &self.0[text(name)])
    }

    fn get(&self, reference: &Value) -> &Value {
        &self.0[text(&reference["def"])]
    }

    fn op(&self, record: &Value) -> Definition {
        let fields = |dag: &str, role| {
            list(&record[dag]["args"]).map(move |pair| self.field(text(&pair[1]), self.get(&pair[0]), role))
        };
        let fields = fields("arguments", Role::Operand).chain(fields("results", Role::Result)).collect();
        Definition {
            segmented: list(&record["traits"]).any(|reference| reference["def"] == "AttrSizedOperandSegments"),
            ..Definition::new(&format!("nvvm.{}", text(&record["opName"])), fields)
        }
    }

    fn field(&self, name: &str, record: &Value, role: Role) -> Field {
        if is(record, "OpVariable") {
            return self.field(name, self.get(&record["constraint"]), role);
        }
        if is(record, "Attr") {
            let optional = record["isOptional"] == 1 || !record["defaultValue"].is_null();
            let arity = if optional { Arity::Optional } else { Arity::One };
            return Field::new(name, Role::Attribute, arity, self.attributes(record));
        }
        let arity = match record {
            _ if is(record, "Variadic") => Arity::Many,
            _ if is(record, "Optional") => Arity::Optional,
            _ => Arity::One,
        };
        Field::new(name, role, arity, types_described(text(&record["summary"])))
    }

    fn attributes(&self, record: &Value) -> Vec<String> {
        if !record["baseAttr"].is_null() {
            return self.attributes(self.get(&record["baseAttr"]));
        }
        if !is(record, "EnumAttr") {
            return attribute_choices(if is(record, "TypeAttrBase") { "TypeAttr" } else { text(&record["!name"]) });
        }
        let mnemonic = text(&record["mnemonic"]);
        let spell = |case: &Value| match text(&self.get(case)["str"]) {
            case if text(&record["assemblyFormat"]).contains('<') => format!("#nvvm.{mnemonic}<{case}>"),
            case => format!("#nvvm<{mnemonic} {case}>"),
        };
        list(&self.get(&record["enum"])["enumerants"]).map(spell).collect()
    }

    fn intrinsic(&self, record: &Value) -> Definition {
        let (mut fields, mut overloaded) = (Vec::<Field>::new(), Vec::new());
        for (key, role) in [("RetTypes", Role::Result), ("ParamTypes", Role::Operand)] {
            for (i, record) in list(&record[key]).map(|reference| self.get(reference)).enumerate() {
                let mut field = Field::new(&format!("#{i}"), role, Arity::One, type_choices(record));
                if is(record, "LLVMMatchType") {
                    field.tied = record["Number"].as_u64().and_then(|number| overloaded.get(number as usize).copied());
                    field.choices = field.tied.map_or(Vec::new(), |tied: usize| fields[tied].choices.clone());
                } else if is(record, "LLVMAnyType") {
                    overloaded.push(fields.len());
                }
                fields.push(field);
            }
        }
        let results = list(&record["RetTypes"]).count();
        let properties = || list(&record["IntrProperties"]).map(|reference| self.get(reference));
        for immediate in properties().filter(|property| is(property, "ImmArg")) {
            let range = properties().find(|range| is(range, "Range") && range["ArgNo"] == immediate["ArgNo"]);
            // Position 0 is the result.
            let index = immediate["ArgNo"].as_u64().map(|position| results + position as usize - 1);
            if let Some(field) = index.and_then(|index| fields.get_mut(index)).filter(|field| !field.choices.is_empty())
            {
                field.make_immediate(range.and_then(|range| range["Lower"].as_i64().zip(range["Upper"].as_i64())));
            }
        }
        let name = match text(&record["LLVMName"]) {
            "" => text(&record["!name"]).replacen("int_", "llvm_", 1).replace('_', "."),
            name => name.into(),
        };
        let untyped = fields.iter().any(|field| field.choices.is_empty());
        Definition { obstacle: untyped.then(|| "an operand is no value".into()), ..Definition::new(&name, fields) }
    }
}

fn type_choices(record: &Value) -> Vec<String> {
    match text(&record["VT"]["def"]) {
        "iPTR" => types::types_of_ir(&format!("ptr addrspace({})", record["Sig"][1].as_u64().unwrap_or(0))),
        "pAny" | "iPTRAny" => types::types_of_ir("any pointer"),
        "iAny" => types::types_of_ir("any integer"),
        "fAny" => types::types_of_ir("any fp"),
        "vAny" => types::types_of_ir("any vector"),
        name => match pattern!(r"^(?:v(\d+))?((?:i|b?f)\d+)$").captures(name) {
            Some(found) => vec![found.get(1).map_or(name.into(), |n| format!("vector<{}x{}>", n.as_str(), &found[2]))],
            None => Vec::new(),
        },
    }
}
