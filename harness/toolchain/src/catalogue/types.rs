//! Types, from the words in which ODS and LLVM name them.

use crate::pattern;

/// No op takes it, so the verifier answers with the types that the op does take.
pub const UNKNOWN_TYPE: &str = "tensor<i7>";

/// What is tried where any type is allowed.
const ANY_TYPES: [&str; 14] = [
    "i32",
    "f32",
    "i64",
    "f64",
    "i16",
    "i1",
    "f16",
    "vector<2xf16>",
    "vector<2xi32>",
    "!llvm.ptr",
    "!llvm.ptr<1>",
    "!llvm.ptr<3>",
    "!llvm.struct<(i32, i1)>",
    "!llvm.struct<(f32, f32, f32, f32)>",
];

fn owned<'a>(types: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    types.into_iter().map(String::from).collect()
}

/// The type of a constant such as `1 : i32`. A type is its own.
pub fn type_of(value: &str) -> &str {
    value.rsplit(" : ").next().unwrap_or(value)
}

fn pointer(space: &str) -> String {
    if space == "0" { "!llvm.ptr".into() } else { format!("!llvm.ptr<{space}>") }
}

fn scalars_described(summary: &str) -> Vec<String> {
    let scalar = pattern!(r"(\d+)-bit (signless integer|float)|bfloat16|address space (\d+)|pointer type|struct");
    let types = |found: regex::Captures| match (found.get(2).map(|kind| kind.as_str()), &found[0]) {
        (Some("float"), _) => vec![format!("f{}", &found[1])],
        (Some(_), _) => vec![format!("i{}", &found[1])],
        (_, "bfloat16") => owned(["bf16"]),
        (_, "pointer type") => ["0", "1", "3"].map(pointer).into(),
        (_, "struct") => owned(ANY_TYPES.into_iter().filter(|name| name.contains("struct"))),
        _ => vec![pointer(&found[3])],
    };
    scalar.captures_iter(summary).flat_map(types).collect()
}

/// The types that meet a constraint with this summary, such as "vector of 16-bit float values of length 2/4".
pub fn types_described(summary: &str) -> Vec<String> {
    let vector = pattern!(r"vector of (.*?) values(?: of length ([\d/]+))?");
    let mut types = scalars_described(&vector.replace_all(summary, ""));
    for found in vector.captures_iter(summary) {
        for element in scalars_described(&found[1]) {
            let lengths = found.get(2).map_or("1/2/4/8/16", |lengths| lengths.as_str());
            types.extend(lengths.split('/').map(|length| format!("vector<{length}x{element}>")));
        }
    }
    if types.is_empty() { owned(ANY_TYPES) } else { types }
}

/// The types for a type of LLVM IR that is no struct, or for a class of them such as "any pointer type".
pub fn types_of_ir(name: &str) -> Vec<String> {
    if let Some(vector) = pattern!(r"^<(\d+) x (\w+)>$").captures(name) {
        return types_of_ir(&vector[2]).iter().map(|element| format!("vector<{}x{element}>", &vector[1])).collect();
    }
    match name {
        "half" => owned(["f16"]),
        "bfloat" => owned(["bf16"]),
        "float" => owned(["f32"]),
        "double" => owned(["f64"]),
        "ptr" => vec![pointer("0")],
        _ if let Some(space) = pattern!(r"^ptr addrspace\((\d+)\)$").captures(name) => vec![pointer(&space[1])],
        _ if let Some(length) = pattern!(r"^vector with (\d+)").captures(name) => {
            vec![format!("vector<{}xi32>", &length[1])]
        }
        _ if pattern!(r"^i\d+$").is_match(name) => owned([name]),
        _ if name.starts_with("any pointer") => ["0", "1", "3"].map(pointer).into(),
        _ if name.starts_with("any int") => owned(["i32", "i64", "i16"]),
        _ if name.starts_with("any fp") => {
            owned(["f32", "f64", "f16", "bf16", "vector<2xf16>", "vector<2xbf16>", "vector<2xf32>"])
        }
        _ if name.starts_with("any vector") => owned(["vector<2xi32>", "vector<4xi32>", "vector<4xi8>"]),
        _ if name.starts_with("any") => owned(ANY_TYPES),
        _ => Vec::new(),
    }
}

#[test]
fn summaries_become_types() {
    assert_eq!(
        types_described("32-bit signless integer or vector of 16-bit float or bfloat16 type values of length 2/4"),
        ["i32", "vector<2xf16>", "vector<4xf16>", "vector<2xbf16>", "vector<4xbf16>"]
    );
    assert_eq!(types_described("LLVM pointer in address space 0 or LLVM pointer in address space 7").len(), 2);
    assert_eq!(types_described("LLVM dialect-compatible type"), ANY_TYPES);
    assert_eq!(types_of_ir("<2 x bfloat>"), ["vector<2xbf16>"]);
    assert!(types_of_ir("metadata").is_empty());
}
