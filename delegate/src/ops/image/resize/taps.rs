//! Which input positions make each output position of a resized axis, and with what weights.

use bytemuck::{Pod, Zeroable};
use flexlite_runtime::kernels::math;
use flexlite_runtime::kernels::resize::{Lerp, Resize, Stretch, Weight};
use flexlite_runtime::{Call, Fault, Planner, Result, Storage, kernel};

/// How a resized axis is sampled. Its number is that of its taps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Filter {
    Nearest = 1,
    Linear = 2,
    Cubic = 4,
}

/// The sources of one output position. A filter with fewer than four uses the first ones.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Taps {
    pub positions: [u32; 4],
    pub weights: [f32; 4],
}

/// The parameters of steps that use taps.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Filtering {
    pub resize: Resize,
    /// The number of a [`Filter`].
    pub taps: u32,
}

impl Filtering {
    /// The taps of each output row, and then of each output column. A step writes a long table,
    /// which would be too much for a plan to hold.
    pub fn tabulate(&self, node: &mut Planner) -> Result<Storage> {
        const MOST_PLANNED: u64 = 4096;
        let count = u64::from(self.resize.rows.output) + u64::from(self.resize.columns.output);
        if count <= MOST_PLANNED {
            let mut table = alloc::vec![Taps::default(); count as usize];
            self.write(&mut table);
            return Ok(node.data(&table));
        }
        let table = node.scratch(count * size_of::<Taps>() as u64);
        node.emit(kernel!(tabulate), self, &[], &[table]).and(Ok(table))
    }

    #[inline(never)]
    fn write(&self, table: &mut [Taps]) {
        let filter = match self.taps {
            1 => nearest,
            2 => linear,
            _ => cubic,
        };
        let (rows, columns) = table.split_at_mut(self.resize.rows.output as usize);
        for (table, stretch) in [(rows, &self.resize.rows), (columns, &self.resize.columns)] {
            // TensorFlow does not align the corners of a single pixel.
            let aligns_corners = if stretch.input > 1 { stretch.aligns_corners } else { 0 };
            let stretch = Stretch { aligns_corners, ..*stretch };
            table.iter_mut().zip(0..).for_each(|(taps, at)| *taps = filter(&stretch, at));
        }
    }
}

fn tabulate(call: &mut Call) -> Result<(), Fault> {
    call.params::<Filtering>().write(call.output(0));
    Ok(())
}

fn nearest(stretch: &Stretch, position: usize) -> Taps {
    Taps { positions: [stretch.nearest(position) as u32; 4], weights: [1.0; 4] }
}

fn linear(stretch: &Stretch, position: usize) -> Taps {
    let blend = Lerp::blend(stretch, position);
    let ([low, high], [a, b]) = (blend.positions, blend.weights);
    Taps { positions: [low as u32, high as u32, 0, 0], weights: [a.0, b.0, 0.0, 0.0] }
}

/// Cubic convolution. With half-pixel centres it is Keys's, and taps outside the image are left
/// out; otherwise it is sharper, and they repeat the edge.
fn cubic(stretch: &Stretch, position: usize) -> Taps {
    /// TensorFlow looks its weights up in a table with this many steps to a pixel.
    const STEPS: f32 = 1024.0;
    let is_keys = stretch.has_half_pixel_centers == 1;
    let a = if is_keys { -0.5 } else { -0.75 };
    let near = |x: f64| (((a + 2.0) * x - (a + 3.0)) * x * x + 1.0) as f32;
    let far = |x: f64| (((a * x - 5.0 * a) * x + 8.0 * a) * x - 4.0 * a) as f32;
    let center = stretch.center(position);
    let floor = math::floor(center);
    let x = f64::from(math::round_ties_even((center - floor) * STEPS) / STEPS);
    let mut weights = [far(1.0 + x), near(x), near(1.0 - x), far(2.0 - x)];
    let wanted = [-1, 0, 1, 2].map(|offset| floor as i64 + offset);
    let positions = wanted.map(|at| stretch.clamp(at) as u32);
    if is_keys {
        (0..4)
            .filter(|&tap| wanted[tap] != positions[tap].into())
            .for_each(|tap| weights[tap] = 0.0);
        let total: f32 = weights.iter().sum();
        if total != 0.0 {
            weights = weights.map(|weight| weight * (1.0 / total));
        }
    }
    Taps { positions, weights }
}
