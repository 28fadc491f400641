//! A tensor map in a launch file, with the fields of the driver's three encoders.

use anyhow::{Context, Result, anyhow, bail, ensure};
use nvconform_isa::{Element, Geometry, Interleave, Swizzle, TensorMap};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Map {
    pub buffer: String,
    #[serde(default)]
    pub offset: i64,
    element: Element,
    dim: Vec<u64>,
    /// Without it the tensor is dense.
    stride: Option<Vec<u64>>,
    element_stride: Option<Vec<u32>>,
    #[serde(rename = "box")]
    box_dim: Option<Vec<u32>>,
    im2col: Option<Im2col>,
    im2col_wide: Option<Wide>,
    interleave: Option<Interleave>,
    swizzle: Option<Swizzle>,
    #[serde(default)]
    nan_fill: bool,
    /// It only concerns the cache.
    #[serde(rename = "l2_promotion")]
    _l2_promotion: Option<Promotion>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Im2col {
    lower: Vec<i32>,
    upper: Vec<i32>,
    channels: u32,
    pixels: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wide {
    lower: i32,
    upper: i32,
    channels: u32,
    pixels: u32,
    #[serde(default)]
    w128: bool,
}

#[derive(Deserialize)]
enum Promotion {
    #[serde(rename = "none")]
    None,
    #[serde(rename = "64B")]
    B64,
    #[serde(rename = "128B")]
    B128,
    #[serde(rename = "256B")]
    B256,
}

/// A list of exactly `count` entries, padded.
fn entries<T: Copy, const N: usize>(name: &str, list: &[T], count: usize, padding: T) -> Result<[T; N]> {
    ensure!(list.len() == count, "the map's `{name}` has {} entries, and its rank asks for {count}", list.len());
    Ok(std::array::from_fn(|index| list.get(index).copied().unwrap_or(padding)))
}

impl Map {
    /// The map, with its offset in place of its address.
    pub fn resolve(&self) -> Result<TensorMap> {
        let rank = self.dim.len();
        ensure!((1..=5).contains(&rank), "a map has 1 to 5 entries in `dim`");
        let geometry = match (&self.box_dim, &self.im2col, &self.im2col_wide) {
            (Some(sizes), None, None) => Geometry::Tiled { box_dim: entries("box", sizes, rank, 1)? },
            (None, Some(Im2col { lower, upper, channels, pixels }), None) => {
                let spatial = rank.saturating_sub(2);
                let (lower, upper) = (entries("lower", lower, spatial, 0)?, entries("upper", upper, spatial, 0)?);
                Geometry::Im2col { lower, upper, channels: *channels, pixels: *pixels }
            }
            (None, None, &Some(Wide { lower, upper, channels, pixels, w128 })) => {
                Geometry::Wide { lower, upper, channels, pixels, w128 }
            }
            _ => bail!("a map needs exactly one of `box`, `im2col` and `im2col_wide`"),
        };
        let mut map = TensorMap {
            address: self.offset as u64,
            element: self.element,
            rank,
            dim: entries("dim", &self.dim, rank, 1)?,
            stride: [0; 4],
            element_stride: entries("element_stride", self.element_stride.as_ref().unwrap_or(&vec![1; rank]), rank, 1)?,
            geometry,
            interleave: self.interleave.unwrap_or(Interleave::None),
            swizzle: self.swizzle.unwrap_or(Swizzle::None),
            nan_fill: self.nan_fill,
        };
        let strides = self.stride.clone().or_else(|| dense_strides(&map)).context("the tensor is too large")?;
        map.stride = entries("stride", &strides, rank - 1, 0)?;
        map.validate().map_err(|rule| anyhow!("the driver refuses the map, by the rule that {rule}"))?;
        Ok(map)
    }
}

fn dense_strides(map: &TensorMap) -> Option<Vec<u64>> {
    let element_bits = map.interleave.slice_bytes().map_or(map.element.bits(), |slice| 8 * slice);
    let bits_below =
        |axis: usize| map.dim[..axis].iter().try_fold(element_bits.into(), |bits: u64, &size| bits.checked_mul(size));
    (1..map.rank).map(|axis| Some(bits_below(axis)? / 8)).collect()
}
