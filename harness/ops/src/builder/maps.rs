//! How a kernel gets at its tensor maps.

use super::Builder;
use crate::{
    dimension::Pointers,
    lang::{Expr, Space, Type, Value},
};
use nvconform_isa::{
    MAP_BYTES,
    launch::{MapSpace, map_offset},
};

impl Builder {
    /// The generic address of a tensor map. A form must ask for the last of the maps that its data has, since that
    /// settles how many parameters the kernel takes.
    pub fn map(&mut self, index: usize) -> Value {
        self.map_in(index, Space::Generic)
    }

    /// Its address in `space`, which is the generic one or the one that the map lies in.
    pub fn map_in(&mut self, index: usize, space: Space) -> Value {
        let pointer = match self.style.maps {
            MapSpace::Global if self.style.pointers == Pointers::Parameter => {
                self.offset_by(self.record, map_offset(index) as i64)
            }
            MapSpace::Global => self.global(("map", index), space),
            MapSpace::Param => {
                while self.map_parameters.len() <= index {
                    let parameter = self.fresh(Type::Pointer(Space::Generic));
                    self.map_parameters.push(parameter);
                }
                self.map_parameters[index]
            }
            MapSpace::Constant => {
                let maps = self.define(Type::Pointer(Space::Constant), Expr::ConstantMaps);
                self.offset_by(maps, (index * MAP_BYTES) as i64)
            }
        };
        self.in_space(pointer, space)
    }

    pub fn has_global_maps(&self) -> bool {
        self.style.maps == MapSpace::Global
    }
}
