//! One use of an op or an intrinsic, and the kernels around it.

use crate::text::{Expectation, SLOT_BYTES, TextCase};
use nvconform_isa::{Layer, PtxVersion, Target};
use nvconform_toolchain::{Arity, Definition, Role, type_of};

/// For each field of a definition, what it is given: nothing, a type or an attribute, or several types.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Form(pub Vec<Vec<String>>);

/// Words that qualify an operation, and do not name it.
const MODIFIERS: [&str; 12] = ["rn", "rz", "rm", "rp", "rs", "ftz", "sat", "nan", "approx", "xorsign", "to", "sync"];

/// The name that siblings share, as `llvm.nvvm.fma` for `llvm.nvvm.fma.rn.ftz.f`. An op has none.
pub fn stem(name: &str) -> String {
    let Some(rest) = name.strip_prefix("llvm.nvvm.") else { return name.into() };
    let words: Vec<_> = rest.split('.').collect();
    let naming = |word: &&&str| !MODIFIERS.contains(word) && word.len() > 1 && !word.contains(char::is_numeric);
    let count = 1 + words[1..].iter().take(words.len().saturating_sub(2).min(3)).take_while(naming).count();
    format!("llvm.nvvm.{}", words[..count].join("."))
}

impl Form {
    /// The first choice for every field that needs one.
    pub fn first(definition: &Definition) -> Form {
        let given = definition
            .fields
            .iter()
            .map(|field| field.choices.iter().take(usize::from(field.arity != Arity::Optional)).cloned().collect());
        Form(given.collect())
    }

    pub fn with(&self, definition: &Definition, index: usize, values: Vec<String>) -> Form {
        let changes = |i: usize| i == index || definition.fields[i].tied == Some(index);
        Form(self.0.iter().enumerate().map(|(i, own)| if changes(i) { &values } else { own }.clone()).collect())
    }

    /// What the fields with these roles are given, each with its field's index.
    pub fn values<'a>(
        &'a self,
        definition: &'a Definition,
        roles: &'a [Role],
    ) -> impl Iterator<Item = (usize, &'a String)> {
        let fields = self.0.iter().enumerate().filter(|&(i, _)| roles.contains(&definition.fields[i].role));
        fields.flat_map(|(i, values)| values.iter().map(move |value| (i, value)))
    }

    pub fn operands<'a>(&'a self, definition: &'a Definition) -> impl Iterator<Item = (usize, &'a String)> {
        self.values(definition, &[Role::Operand, Role::Immediate])
    }

    /// The op on operands `%v0` and so on, and the types of its results `%r0` and so on.
    fn op(&self, definition: &Definition) -> (String, Vec<String>) {
        let types: Vec<_> = self.operands(definition).map(|(_, value)| type_of(value)).collect();
        let mut results: Vec<_> = self.values(definition, &[Role::Result]).map(|(_, name)| name.clone()).collect();
        if definition.is_intrinsic() && results.len() > 1 {
            results = vec![format!("!llvm.struct<({})>", results.join(", "))];
        }
        let numbered = |letter, count| (0..count).map(|i| format!("%{letter}{i}")).collect::<Vec<_>>().join(", ");
        let assign = if results.is_empty() { String::new() } else { numbered('r', results.len()) + " = " };
        let attributes = self.values(definition, &[Role::Attribute]);
        let mut properties: Vec<_> =
            attributes.map(|(i, value)| format!("{} = {value}", definition.fields[i].name)).collect();
        if definition.segmented {
            let operands = definition.fields.iter().zip(&self.0).filter(|(field, _)| field.role == Role::Operand);
            let sizes: Vec<_> = operands.map(|(_, types)| types.len().to_string()).collect();
            properties.push(format!("operandSegmentSizes = array<i32: {}>", sizes.join(", ")));
        }
        let call = if definition.is_intrinsic() { "llvm.call_intrinsic " } else { "" };
        let properties =
            if properties.is_empty() { String::new() } else { format!(" <{{{}}}>", properties.join(", ")) };
        let (name, values) = (&definition.name, numbered('v', types.len()));
        let signature = format!("({}) -> ({})", types.join(", "), results.join(", "));
        (format!("  {assign}{call}\"{name}\"({values}){properties} : {signature}\n"), results)
    }

    /// The op alone, on operands of any type, for the verifier.
    pub fn bare(&self, definition: &Definition) -> String {
        let make = |(i, (_, name))| format!("%v{i} = builtin.unrealized_conversion_cast to {name}\n");
        self.operands(definition).enumerate().map(make).chain([self.op(definition).0]).collect()
    }

    /// A kernel that loads each operand from a slot of its own, and stores the results.
    pub fn case(&self, definition: &Definition, (target, ptx): (Target, PtxVersion), expect: Expectation) -> TextCase {
        let operand = |(i, (field, value)): (usize, (usize, &String))| match definition.fields[field].role {
            Role::Immediate => format!("  %v{i} = llvm.mlir.constant({value}) : {}\n", type_of(value)),
            _ => format!(
                "  %slot{i} = llvm.getelementptr %p[{}] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8\n  \
                 %v{i} = llvm.load %slot{i} : !llvm.ptr<1> -> {value}\n",
                SLOT_BYTES * (i + 1)
            ),
        };
        let (op, results) = self.op(definition);
        let store = |(i, name)| format!("  llvm.store volatile %r{i}, %p : {name}, !llvm.ptr<1>\n");
        let op = op + &results.iter().enumerate().map(store).collect::<String>();
        // The same condition on both sides invites jump threading to copy what lies between.
        let branch = |next: &str| {
            format!(
                "  llvm.cond_br %low, ^before_{next}, ^{next}\n^before_{next}:\n  \
                 llvm.store volatile %thread, %p : i32, !llvm.ptr<1>\n  llvm.br ^{next}\n^{next}:\n"
            )
        };
        let op = match expect {
            Expectation::Convergence => format!(
                "  %thread = nvvm.read.ptx.sreg.tid.x : i32\n  %five = llvm.mlir.constant(5 : i32) : i32\n  \
                 %low = llvm.icmp \"ult\" %thread, %five : i32\n{}{op}{}",
                branch("op"),
                branch("end")
            ),
            _ => op,
        };
        let operands: String = self.operands(definition).enumerate().map(operand).collect();
        let body = format!("llvm.func ptx_kernelcc @kernel(%p: !llvm.ptr<1>) {{\n{operands}{op}  llvm.return\n}}\n");
        let case = TextCase::new(&definition.name, Layer::Mlir, (target, ptx), expect, body);
        TextCase { optimise: expect == Expectation::Convergence, ..case }
    }
}

#[test]
fn siblings_share_a_stem() {
    assert_eq!(stem("llvm.nvvm.fma.rn.ftz.f"), stem("llvm.nvvm.fma.rz.d"));
    assert_eq!(stem("llvm.nvvm.cp.async.bulk.tensor.s2g.tile.2d"), "llvm.nvvm.cp.async.bulk.tensor");
    assert_eq!(stem("llvm.nvvm.exit"), "llvm.nvvm.exit");
    assert_eq!(stem("nvvm.mma.sync"), "nvvm.mma.sync");
}
