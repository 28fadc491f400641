//! What all tensor copies share: their form, their operands, and the ways to get those wrong.

mod data;

pub use data::Wishes;

use crate::{
    Broken,
    axis::{Axis, Choices},
    builder::Builder,
    lang::{I16, I32, I64, Space, Value},
    op::{braces, when},
    setup::CACHE_POLICIES,
};
use nvconform_isa::{Direction, Mode, Named, named};

named! {
    pub enum Override {
        None = "none",
        Address = "address",
        /// The address, the sizes and, above one dimension, the strides.
        Sizes = "sizes",
    }
}

named! {
    pub enum Flaw {
        CoordinateLess = "coordinate-less",
        CoordinateMore = "coordinate-more",
        OffsetLess = "offset-less",
        OffsetMore = "offset-more",
        SizeLess = "size-less",
        SizeMore = "size-more",
        NoStrides = "no-strides",
        StrideLess = "stride-less",
        StrideMore = "stride-more",
        NoUpperStride = "no-upper-stride",
        StrayUpperStride = "stray-upper-stride",
        StrayStrides = "stray-strides",
    }
}

impl Flaw {
    pub const COORDINATES: &[Flaw] = Flaw::ALL.split_at(2).0;
    pub const OF_LOADS: &[Flaw] = Flaw::ALL.split_at(4).0;
    pub const OVERRIDES: &[Flaw] = Flaw::ALL.split_at(4).1;
}

#[derive(Clone, Copy, Debug)]
pub struct TensorCopy {
    pub direction: Direction,
    pub mode: Mode,
    pub rank: usize,
    pub overrides: Override,
    pub hint: bool,
    pub flaw: Option<Flaw>,
    /// Whether the overrides go into the map, and the instruction has none.
    pub twin: bool,
}

#[derive(Clone)]
pub struct TensorOperands {
    pub map: Value,
    pub address: Option<Value>,
    pub sizes: Vec<Value>,
    pub lower_strides: Vec<Value>,
    pub upper_stride: Option<Value>,
    pub coordinates: Vec<Value>,
    pub offsets: Vec<Value>,
    pub hint: Option<Value>,
}

fn mode_name(mode: Mode, direction: Direction) -> &'static str {
    match (mode, direction) {
        (Mode::FourRows, Direction::Load) => "gather4",
        (Mode::FourRows, _) => "scatter4",
        _ => mode.name(),
    }
}

/// The cache policy operand.
pub fn hint(b: &mut Builder, present: bool) -> Option<Value> {
    present.then(|| b.integer("hint", I64, CACHE_POLICIES[1], |_| true))
}

impl TensorCopy {
    pub fn tile(direction: Direction, rank: usize) -> TensorCopy {
        TensorCopy {
            direction,
            mode: Mode::Tile,
            rank,
            overrides: Override::None,
            hint: false,
            flaw: None,
            twin: false,
        }
    }

    pub fn axes(direction: Direction) -> [Axis; 3] {
        let modes = Mode::ALL.iter().filter(|&&mode| direction == Direction::Load || mode != Mode::Wide128);
        [Axis::new("mode", modes.map(|&mode| mode_name(mode, direction))), Axis::new("rank", 1..=5), Axis::flag("hint")]
    }

    pub fn read(choices: Choices, direction: Direction) -> Option<TensorCopy> {
        let copy = TensorCopy {
            mode: *Mode::ALL.iter().find(|&&mode| choices.text("mode") == Some(mode_name(mode, direction)))?,
            overrides: choices.get("override").unwrap_or(Override::None),
            hint: choices.flag("hint"),
            flaw: choices.get("flaw"),
            ..TensorCopy::tile(direction, choices.number("rank")?)
        };
        let sizes_fit = copy.overrides != Override::Sizes || copy.mode == Mode::Tile;
        // Only stores have an MLIR op in which sizes can meet another mode.
        let exists =
            copy.mode.has_rank(copy.rank) && (sizes_fit || (direction != Direction::Load && copy.flaw.is_none()));
        (exists && copy.flaw.is_none_or(|flaw| copy.can_have(flaw))).then_some(copy)
    }

    /// Whether the flaw makes this form ill-formed, and not another valid one.
    fn can_have(&self, flaw: Flaw) -> bool {
        let sized = self.overrides == Override::Sizes;
        match flaw {
            Flaw::CoordinateLess => !sized && !self.mode.has_rank(self.rank - 1),
            Flaw::CoordinateMore => !self.mode.has_rank(self.rank + 1) && !sized,
            Flaw::OffsetLess => self.offsets() > 0,
            Flaw::OffsetMore => true,
            Flaw::SizeMore | Flaw::StrideMore => sized,
            Flaw::SizeLess | Flaw::NoStrides | Flaw::NoUpperStride => sized && self.rank > 1,
            Flaw::StrideLess => sized && self.rank > 2,
            Flaw::StrayUpperStride | Flaw::StrayStrides => !sized || self.rank == 1,
        }
    }

    pub fn broken(&self) -> Option<Broken> {
        Some(Broken::in_mlir(match self.flaw {
            None if self.overrides == Override::Sizes && self.mode != Mode::Tile => {
                "overriding sizes outside tile mode"
            }
            None => return None,
            Some(Flaw::CoordinateLess | Flaw::CoordinateMore) => "a number of coordinates that its mode lacks",
            Some(Flaw::OffsetLess | Flaw::OffsetMore) => "a wrong number of im2col offsets",
            Some(Flaw::SizeLess | Flaw::SizeMore) => "a wrong number of sizes",
            Some(Flaw::NoStrides) => "sizes without strides",
            Some(Flaw::StrideLess | Flaw::StrideMore) => "a wrong number of strides",
            Some(Flaw::NoUpperStride) => "lower strides without an upper one",
            Some(Flaw::StrayUpperStride | Flaw::StrayStrides) => "strides that nothing uses",
        }))
    }

    pub fn has_operand(&self, name: &str) -> bool {
        match name {
            "hint" => self.hint,
            "offset" => self.offsets() > 0,
            "size" => self.overrides == Override::Sizes,
            _ => true,
        }
    }

    /// The overrides that the instruction carries.
    pub fn carried(&self) -> Override {
        if self.twin { Override::None } else { self.overrides }
    }

    fn offsets(&self) -> usize {
        if self.direction == Direction::Load { self.mode.offsets(self.rank) } else { 0 }
    }

    fn allows_coordinate(&self, i: usize, value: i64) -> bool {
        let load = self.direction == Direction::Load;
        match (self.mode, value) {
            // A scatter's rows must differ.
            (Mode::FourRows, 0) => load || i < 2,
            (_, 0) => true,
            _ if !load || self.overrides == Override::Sizes => false,
            (_, -1) => i > 0,
            (mode, _) => i == 0 || matches!(mode, Mode::Tile | Mode::FourRows),
        }
    }

    pub fn operands(&self, b: &mut Builder) -> TensorOperands {
        let is = |flaw| usize::from(self.flaw == Some(flaw));
        let sized = self.carried() == Override::Sizes;
        let coordinates = self.mode.coordinates(self.rank) + is(Flaw::CoordinateMore) - is(Flaw::CoordinateLess);
        let sizes = if sized { self.rank + is(Flaw::SizeMore) - is(Flaw::SizeLess) } else { 0 };
        let strides = if sized && is(Flaw::NoStrides) == 0 { self.rank - 1 } else { 0 };
        let strides = strides + is(Flaw::StrideMore) + is(Flaw::StrayStrides) - is(Flaw::StrideLess);
        let upper = (strides > 0 && is(Flaw::NoUpperStride) == 0) || is(Flaw::StrayUpperStride) == 1;
        let origin = i64::from(self.overrides != Override::Sizes);
        let wide_offsets = self.mode == Mode::Im2col && self.rank == 3;
        let map = b.map(0);
        TensorOperands {
            map: b.operand("map", map),
            address: (self.carried() != Override::None).then(|| {
                let address = b.global("address", Space::Global);
                b.operand("address", address)
            }),
            sizes: (0..sizes).map(|i| b.integer(("size", i), I16, [4, 2, 1, 3, 0, 0][i], |value| value == 0)).collect(),
            // Rows of a store must not overlap, so only the outermost stride can take an edge value.
            lower_strides: (0..strides)
                .map(|i| b.integer(("stride", i), I32, 8 << (3 * i), |value| value != 0 && i + 1 == strides))
                .collect(),
            upper_stride: upper
                .then(|| b.integer("upper", I16, 1 << (4 * (strides.clamp(1, 4) - 1)), |value| value == 0)),
            coordinates: (0..coordinates)
                .map(|i| {
                    b.integer(("coordinate", i), I32, origin * [16, 1, 2, 3, 4, 5][i], |value| {
                        self.allows_coordinate(i, value)
                    })
                })
                .collect(),
            offsets: (0..self.offsets() + is(Flaw::OffsetMore) - is(Flaw::OffsetLess))
                .map(|i| b.integer(("offset", i), I16, [2, 1, 0, 0][i], |value| value == 0 || wide_offsets))
                .collect(),
            hint: hint(b, self.hint),
        }
    }

    /// The mode as PTX, MLIR and the intrinsics spell it.
    pub fn mode_words(&self) -> [&'static str; 3] {
        match (self.mode, self.direction == Direction::Load) {
            (Mode::Tile, _) => ["tile"; 3],
            (Mode::Im2col, true) => ["im2col"; 3],
            (Mode::Im2col, false) => ["im2col_no_offs", "im2col", "im2col"],
            (Mode::FourRows, true) => ["tile::gather4", "tile_gather4", "tile.gather4"],
            (Mode::FourRows, false) => ["tile::scatter4", "tile_scatter4", "tile.scatter4"],
            (Mode::Wide, true) => ["im2col::w", "im2col_w", "im2col.w"],
            (Mode::Wide, false) => ["im2col_no_offs::w", "im2col_w", "im2col.w"],
            (Mode::Wide128, _) => ["im2col::w::128", "im2col_w_128", "im2col.w.128"],
        }
    }

    /// The end of an intrinsic's name, from the mode on.
    pub fn intrinsic_suffix(&self) -> String {
        let overrides = match (self.carried(), self.rank) {
            (Override::None, _) => "",
            (Override::Address, _) => ".override.addr",
            (Override::Sizes, 1) => ".override.addr.dim",
            (Override::Sizes, _) => ".override.addr.dim.stride",
        };
        format!("{}{overrides}.{}d", self.mode_words()[2], self.rank)
    }

    /// The qualifiers that every tensor instruction ends with.
    pub fn last_qualifiers(&self) -> String {
        let sizes = if self.rank == 1 { ".override::global_dim" } else { ".override::global_dim_stride" };
        let address = when(self.carried() != Override::None, ".override::global_address");
        [when(self.hint, ".L2::cache_hint"), address, when(self.carried() == Override::Sizes, sizes)].concat()
    }
}

impl TensorOperands {
    /// The map, the overrides and the coordinates, in the order of PTX and of the intrinsics.
    pub fn in_order(&self) -> Vec<Value> {
        [
            &[self.map],
            self.address.as_slice(),
            &self.sizes,
            &self.lower_strides,
            self.upper_stride.as_slice(),
            &self.coordinates,
        ]
        .concat()
    }

    pub fn bracket(&self) -> String {
        let one = |value: Option<Value>| value.map(|value| value.to_string());
        let parts = [
            one(Some(self.map)),
            one(self.address),
            list(&self.sizes),
            list(&self.lower_strides),
            one(self.upper_stride),
        ];
        format!("[{}, {}]", parts.into_iter().flatten().collect::<Vec<_>>().join(", "), braces(&self.coordinates))
    }

    /// The im2col offsets as a trailing operand.
    pub fn trailing_offsets(&self) -> String {
        list(&self.offsets).map_or(String::new(), |offsets| format!(", {offsets}"))
    }
}

fn list(values: &[Value]) -> Option<String> {
    (!values.is_empty()).then(|| braces(values))
}
