//! Ops that resize images.

use crate::ElementType::{F8E4M3, F8E5M2, F32, I8, I16, U8};
use crate::model::schema::{
    BuiltinOperator as Code, ResizeBilinearOptions, ResizeNearestNeighborOptions,
};
use crate::ops::resize::{Method, Resize, Sampling};
use crate::{OpRow, Types};

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::RESIZE_BILINEAR, Types::of(&[F32, I8, I16, U8]), |node| {
        let options: ResizeBilinearOptions = node.options();
        node.lower_to(Resize {
            method: Method::Bilinear,
            sampling: Sampling {
                align_corners: options.align_corners(),
                half_pixel_centers: options.half_pixel_centers(),
            },
        })
    }),
    OpRow::builtin(Code::RESIZE_NEAREST_NEIGHBOR, Types::PLAIN.and(&[F8E4M3, F8E5M2]), |node| {
        let options: ResizeNearestNeighborOptions = node.options();
        node.lower_to(Resize {
            method: Method::Nearest,
            sampling: Sampling {
                align_corners: options.align_corners(),
                half_pixel_centers: options.half_pixel_centers(),
            },
        })
    }),
];
