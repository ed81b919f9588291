//! Walks over the windows of images and volumes, one row of positions at a time.

use core::ops::Range;

pub use flexlite_runtime::kernels::pooling::Windows;
use flexlite_runtime::kernels::window::Axis;

/// The positions in one row at which one tap is inside the input.
pub(super) struct Run {
    /// The tap's number in its window.
    pub tap: usize,
    pub columns: Range<usize>,
    /// The input pixel at the first column, and the step to the next.
    pub source: usize,
    pub stride: usize,
}

impl Run {
    /// Each column with its input pixel.
    #[inline(always)]
    pub fn pixels(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (first, source, stride) = (self.columns.start, self.source, self.stride);
        self.columns.clone().map(move |column| (column, source + (column - first) * stride))
    }
}

/// The rows and pixels of [`Windows`], which count through the batch.
pub(super) trait Walk {
    /// The rows of results for one image.
    fn image_rows(&self) -> usize;

    /// The pixels of one input image.
    fn image_pixels(&self) -> usize;

    /// The image, the depth and the height of a row.
    fn place(&self, row: usize) -> [usize; 3];

    /// The first pixel of a line of the input.
    fn line(&self, image: usize, z: usize, y: usize) -> usize;

    /// For each window of a row, the input pixel that is nearest to its first tap.
    fn corners(&self, row: usize) -> impl Iterator<Item = usize>;

    /// The runs of a row that is not empty, in the order of their taps.
    fn runs(&self, row: usize) -> Runs<'_>;
}

impl Walk for Windows {
    fn image_rows(&self) -> usize {
        self.axes[0].output as usize * self.axes[1].output as usize
    }

    fn image_pixels(&self) -> usize {
        self.axes.iter().map(|axis| axis.input as usize).product()
    }

    fn place(&self, row: usize) -> [usize; 3] {
        let [depth, height] = [0, 1].map(|axis| self.axes[axis].output as usize);
        [row / height / depth, row / height % depth, row % height]
    }

    fn line(&self, image: usize, z: usize, y: usize) -> usize {
        let [depth, height, width] = self.axes.map(|axis| axis.input as usize);
        ((image * depth + z) * height + y) * width
    }

    fn corners(&self, row: usize) -> impl Iterator<Item = usize> {
        let start = |axis: usize, position: usize| {
            let Axis { stride, padding, .. } = self.axes[axis];
            (position * stride as usize).saturating_sub(padding as usize)
        };
        let [image, z, y] = self.place(row);
        let line = self.line(image, start(0, z), start(1, y));
        (0..self.axes[2].output as usize).map(move |x| line + start(2, x))
    }

    fn runs(&self, row: usize) -> Runs<'_> {
        let ([depth, height, width], place) = (&self.axes, self.place(row));
        let across = width.taps(width.output as usize - 1).start..width.taps(0).end;
        let taps = [depth.taps(place[1]), height.taps(place[2]), across];
        let mut next = taps.each_ref().map(|taps| taps.start);
        if taps.iter().any(Range::is_empty) {
            next[0] = taps[0].end;
        }
        Runs { windows: self, place, taps, next, is_reversed: false }
    }
}

/// What [`Walk::runs`] gives.
pub(super) struct Runs<'a> {
    windows: &'a Windows,
    place: [usize; 3],
    taps: [Range<usize>; 3],
    next: [usize; 3],
    is_reversed: bool,
}

impl Runs<'_> {
    /// The same runs from the last tap to the first.
    pub fn reversed(self) -> Self {
        Self { is_reversed: true, ..self }
    }
}

impl Iterator for Runs<'_> {
    type Item = Run;

    fn next(&mut self) -> Option<Run> {
        let ([depth, height, width], [image, z, y]) = (&self.windows.axes, self.place);
        let (stride, padding) = (width.stride as usize, width.padding as usize);
        while self.next[0] < self.taps[0].end {
            let [deep, down, across] = self.next;
            self.next = if across + 1 < self.taps[2].end {
                [deep, down, across + 1]
            } else if down + 1 < self.taps[1].end {
                [deep, down + 1, self.taps[2].start]
            } else {
                [deep + 1, self.taps[1].start, self.taps[2].start]
            };
            let turn = |tap: usize, axis: usize| {
                let Range { start, end } = self.taps[axis];
                if self.is_reversed { end - 1 - (tap - start) } else { tap }
            };
            let [deep, down, across] = [turn(deep, 0), turn(down, 1), turn(across, 2)];
            let columns_before = |edge: usize| {
                let distance = edge.saturating_sub(across * width.dilation as usize);
                if stride == 1 { distance } else { distance.div_ceil(stride) }
            };
            let end = columns_before(padding + width.input as usize).min(width.output as usize);
            let columns = columns_before(padding)..end;
            if !columns.is_empty() {
                let line = self.windows.line(image, depth.source(z, deep), height.source(y, down));
                let tap = (deep * height.size as usize + down) * width.size as usize + across;
                let source = line + width.source(columns.start, across);
                return Some(Run { tap, columns, source, stride });
            }
        }
        None
    }
}

/// The pixel with this index.
#[inline(always)]
pub(super) fn pixel<T>(values: &[T], index: usize, channels: usize) -> &[T] {
    &values[index * channels..][..channels]
}

/// [`pixel`], to be changed.
#[inline(always)]
pub(super) fn pixel_mut<T>(values: &mut [T], index: usize, channels: usize) -> &mut [T] {
    &mut values[index * channels..][..channels]
}
