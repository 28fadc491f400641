//! The values of a launch file. Arguments, buffers, variables and the members of structs are all written alike.

use super::map::Map;
use crate::{files, judge::stable_hash};
use anyhow::{Context, Result, bail, ensure};
use nvconform_isa::{invocation::Contents, launch::MAP_PARAMETER_ALIGNMENT};
use nvconform_numerics::float::{Conversion, Format, Mode, Number};
use serde::Deserialize;
use std::path::{Path, PathBuf};

/// The bytes of all values together.
const MOST_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Literal {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number or a list of numbers")]
enum Literals {
    One(Literal),
    Many(Vec<Literal>),
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Fill {
    Zeros,
    Random,
}

/// It has one key that says what it is, and perhaps that kind's option.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { u32 = 7 }, { buffer = \"x\" } or { bytes = 256 }")]
pub struct Value {
    u8: Option<Literals>,
    u16: Option<Literals>,
    u32: Option<Literals>,
    u64: Option<Literals>,
    s8: Option<Literals>,
    s16: Option<Literals>,
    s32: Option<Literals>,
    s64: Option<Literals>,
    f16: Option<Literals>,
    bf16: Option<Literals>,
    f32: Option<Literals>,
    f64: Option<Literals>,
    hex: Option<String>,
    file: Option<PathBuf>,
    bytes: Option<u64>,
    fill: Option<Fill>,
    buffer: Option<String>,
    offset: Option<i64>,
    map: Option<Map>,
    #[serde(rename = "struct")]
    members: Option<Vec<Value>>,
}

enum Kind<'a> {
    Numbers(Number, &'a Literals),
    Hex(&'a str),
    File(&'a Path),
    Filled(u64),
    Pointer(&'a str),
    Map(&'a Map),
    Struct(&'a [Value]),
}

impl Value {
    fn kind(&self) -> Result<Kind<'_>> {
        let integer = |bits, signed| Number::Integer { bits, signed };
        let numbers = [
            (integer(8, false), &self.u8),
            (integer(16, false), &self.u16),
            (integer(32, false), &self.u32),
            (integer(64, false), &self.u64),
            (integer(8, true), &self.s8),
            (integer(16, true), &self.s16),
            (integer(32, true), &self.s32),
            (integer(64, true), &self.s64),
            (Number::Float(Format::F16), &self.f16),
            (Number::Float(Format::Bf16), &self.bf16),
            (Number::Float(Format::F32), &self.f32),
            (Number::Float(Format::F64), &self.f64),
        ];
        let others = [
            self.hex.as_deref().map(Kind::Hex),
            self.file.as_deref().map(Kind::File),
            self.bytes.map(Kind::Filled),
            self.buffer.as_deref().map(Kind::Pointer),
            self.map.as_ref().map(Kind::Map),
            self.members.as_deref().map(Kind::Struct),
        ];
        let numbers = numbers.map(|(number, literals)| Some(Kind::Numbers(number, literals.as_ref()?)));
        let mut kinds = numbers.into_iter().chain(others).flatten();
        let (Some(kind), None) = (kinds.next(), kinds.next()) else {
            bail!("it needs exactly one of a type such as u32, hex, file, bytes, buffer, map and struct");
        };
        ensure!(self.fill.is_none() || self.bytes.is_some(), "`fill` goes only with `bytes`");
        ensure!(self.offset.is_none() || self.buffer.is_some(), "`offset` goes only with `buffer`");
        Ok(kind)
    }
}

impl Literal {
    fn encode(self, to: Number) -> Result<u64> {
        let (from, bits, whole) = match self {
            Literal::Signed(value) => {
                (Number::Integer { bits: 64, signed: true }, value as u64, Some(i128::from(value)))
            }
            Literal::Unsigned(value) => (Number::Integer { bits: 64, signed: false }, value, Some(value.into())),
            Literal::Float(value) => (Number::Float(Format::F64), value.to_bits(), None),
        };
        let Number::Integer { bits: width, signed } = to else {
            let rounded = Conversion::new(to, from, Mode::default()).apply(bits, 0);
            let widened = Conversion::new(Number::Float(Format::F64), to, Mode::default()).apply(rounded, 0);
            let is_finite = !matches!(self, Literal::Float(value) if !value.is_finite());
            ensure!(
                f64::from_bits(widened).is_finite() || !is_finite,
                "the number is too large for its type; for infinity, write inf"
            );
            return Ok(rounded);
        };
        let (whole, least) =
            (whole.context("an integer type takes no fraction")?, -(i128::from(signed) << (width - 1)));
        let most = least + (1 << width) - 1;
        ensure!((least..=most).contains(&whole), "{whole} is outside the type's range, {least} to {most}");
        Ok(bits)
    }
}

/// The array of a NumPy file, as it lies in memory.
fn numpy_data(mut bytes: &[u8]) -> Result<&[u8]> {
    let header = npyz::NpyHeader::from_reader(&mut bytes).context("it is no .npy file")?;
    let (dtype, is_flat) = (header.dtype(), header.shape().iter().filter(|&&size| size > 1).count() <= 1);
    ensure!(header.order() == npyz::Order::C || is_flat, "it is in Fortran order; save numpy.ascontiguousarray of it");
    ensure!(!dtype.descr().contains("'>"), "it is big-endian; save it as little-endian");
    let element = dtype.num_bytes().context("it holds Python objects")?;
    let size = header.shape().iter().fold(element as u64, |bytes, &size| bytes.saturating_mul(size));
    ensure!(bytes.len() as u64 == size, "its header promises {size} bytes, and {} follow", bytes.len());
    Ok(bytes)
}

/// Turns values into bytes.
pub struct Resolver<'a> {
    buffers: Vec<String>,
    folder: Option<&'a Path>,
    pub inputs: Vec<PathBuf>,
    /// The bytes that values may still take.
    room: u64,
    random_values: u64,
}

impl Resolver<'_> {
    pub fn new(buffers: Vec<String>, folder: Option<&Path>) -> Resolver<'_> {
        Resolver { buffers, folder, inputs: Vec::new(), room: MOST_BYTES, random_values: 0 }
    }

    pub fn contents(&mut self, value: &Value) -> Result<Contents> {
        self.aligned(value).map(|(contents, _)| contents)
    }

    fn buffer(&self, name: &str) -> Result<usize> {
        self.buffers.iter().position(|own| own == name).with_context(|| format!("[buffers] has no `{name}`"))
    }

    fn take_room(&mut self, bytes: u64) -> Result<()> {
        let left = self.room.checked_sub(bytes);
        self.room =
            left.with_context(|| format!("the launch passes the limit of {} MiB of memory", MOST_BYTES >> 20))?;
        Ok(())
    }

    /// A value with its alignment in a struct, as in C.
    fn aligned(&mut self, value: &Value) -> Result<(Contents, usize)> {
        Ok(match value.kind()? {
            Kind::Numbers(number, literals) => {
                let literals = match literals {
                    Literals::One(literal) => std::slice::from_ref(literal),
                    Literals::Many(literals) => literals,
                };
                let (size, mut bytes) = (number.bits() as usize / 8, Vec::new());
                for literal in literals {
                    bytes.extend(&literal.encode(number)?.to_le_bytes()[..size]);
                }
                (bytes.into(), size)
            }
            Kind::Hex(digits) => {
                let bytes = hex::decode(digits.split_whitespace().collect::<String>());
                (bytes.context("`hex` takes two digits for each byte, lowest address first, and no 0x")?.into(), 1)
            }
            Kind::File(path) => (self.file(path)?.into(), 1),
            Kind::Filled(size) => {
                self.take_room(size)?;
                let mut bytes = vec![0; size as usize];
                if value.fill == Some(Fill::Random) {
                    // The bytes follow from the file alone, so that another --seed changes only the schedule.
                    self.random_values += 1;
                    fastrand::Rng::with_seed(stable_hash(&self.random_values.to_string())).fill(&mut bytes);
                }
                (bytes.into(), 1)
            }
            Kind::Pointer(name) => (Contents::reference(self.buffer(name)?, value.offset.unwrap_or(0), None), 8),
            Kind::Map(map) => {
                let contents = Contents::reference(self.buffer(&map.buffer)?, map.offset, Some(map.resolve()?));
                (contents, MAP_PARAMETER_ALIGNMENT)
            }
            Kind::Struct(members) => {
                let (mut whole, mut strictest) = (Contents::default(), 1);
                for (member, number) in members.iter().zip(1..) {
                    let (contents, alignment) = self.aligned(member).with_context(|| format!("member {number}"))?;
                    whole.append(contents, alignment);
                    strictest = strictest.max(alignment);
                }
                whole.append(Contents::default(), strictest);
                (whole, strictest)
            }
        })
    }

    fn file(&mut self, path: &Path) -> Result<Vec<u8>> {
        let path = self.folder.context("no file can be read here")?.join(path);
        let mut bytes = files::read_data(&path, MOST_BYTES)?;
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) {
            let data = numpy_data(&bytes).with_context(|| format!("cannot use {}", path.display()))?;
            bytes.drain(..bytes.len() - data.len());
        }
        self.inputs.push(path);
        self.take_room(bytes.len() as u64).map(|()| bytes)
    }
}
