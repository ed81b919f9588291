//! Boxes within a tensor, which is how a large one is saved in pieces.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{ElementType, Invocation, Result, Tensor, ensure, invalid};

use super::damaged;
use super::proto::Message;

/// TensorFlow's `TensorSliceProto`.
#[derive(Clone, PartialEq, Message)]
pub struct Slice {
    #[prost(message, repeated, tag = "1")]
    extents: Vec<Extent>,
}

#[derive(Clone, PartialEq, Message)]
struct Extent {
    #[prost(int64, tag = "1")]
    start: i64,
    /// `None` is the whole axis.
    #[prost(int64, optional, tag = "2")]
    len: Option<i64>,
}

/// The positions that a slice has along each axis.
type Region = Vec<Range<i64>>;

/// Reads sizes and a slice from text such as `4 5 0,2:-`. No text means all of `usual`.
pub fn parse(spec: &[u8], usual: &[i64]) -> Result<(Vec<i64>, Slice)> {
    let extent = |text: &str| match text.split_once(',') {
        Some((start, len)) => {
            let len = len.parse().ok().filter(|&len| len > 0)?;
            Some(Extent { start: start.parse().ok()?, len: Some(len) })
        }
        None => (text == "-").then(Extent::default),
    };
    let parsed = || {
        let text = str::from_utf8(spec).ok().filter(|text| text.len() <= 1 << 12)?;
        let (sizes, extents) = text.rsplit_once(' ')?;
        let sizes = sizes.split(' ').map(|size| size.parse().ok()).collect::<Option<_>>()?;
        Some((sizes, Slice { extents: extents.split(':').map(extent).collect::<Option<_>>()? }))
    };
    match spec {
        [] => Ok((usual.into(), Slice::whole(usual.len()))),
        _ => parsed().ok_or_else(|| {
            let start = spec[..spec.len().min(80)].escape_ascii();
            invalid!("\"{start}\" is not a shape and a slice, such as \"4 5 0,2:-\"")
        }),
    }
}

impl Slice {
    pub fn whole(rank: usize) -> Self {
        Self { extents: vec![Extent::default(); rank] }
    }

    /// Whether it names no bound. One that happens to have every element is not whole.
    pub fn is_whole(&self) -> bool {
        self.extents.iter().all(|extent| extent.len.is_none())
    }

    /// Its shape within a tensor of these sizes.
    pub fn shape(&self, sizes: &[i64]) -> Result<Shape> {
        shape_of(&self.region(sizes)?)
    }

    /// The key of this slice of the named tensor, in TensorFlow's order-preserving code.
    pub fn key(&self, name: &[u8]) -> Vec<u8> {
        let mut key = vec![0];
        for &byte in name {
            key.push(byte);
            key.extend(matches!(byte, 0 | 0xff).then_some(!byte));
        }
        let rank = self.extents.len() as u64;
        let rank = &rank.to_be_bytes()[rank.leading_zeros() as usize / 8..];
        key.extend([0, 1, rank.len() as u8].iter().chain(rank));
        for value in self.extents.iter().flat_map(|extent| [extent.start, extent.len.unwrap_or(-1)])
        {
            // As many leading bits are flipped as the number has bytes.
            let len = (64 - value.max(!value).leading_zeros() as usize) / 7 + 1;
            let marked = i128::from(value) ^ ((1 << len) - 1) << (7 * len);
            key.extend(&marked.to_be_bytes()[16 - len..]);
        }
        key
    }

    fn region(&self, sizes: &[i64]) -> Result<Region> {
        /// TensorFlow's limit.
        const MOST_AXES: usize = 254;
        ensure!(sizes.len() <= MOST_AXES, "it has over {MOST_AXES} axes");
        let range = |(&Extent { start, len }, &size): (&Extent, &i64)| {
            let end = start.checked_add(len.unwrap_or(size))?;
            (0 <= start && start <= end && end <= size).then_some(start..end)
        };
        let region: Option<Region> = self.extents.iter().zip(sizes).map(range).collect();
        let region = region.filter(|_| self.extents.len() == sizes.len());
        region.ok_or_else(|| invalid!("a slice does not fit in shape {sizes:?}"))
    }
}

fn shape_of(region: &Region) -> Result<Shape> {
    let shape = shape::from_ints(region.iter().map(|range| range.end - range.start))?;
    shape::element_count(&shape).map(|_| shape)
}

type Load<'a> = dyn Fn(&Slice, &[usize], &mut Invocation) -> Result<Tensor> + 'a;

/// The `wanted` slice of a tensor, from those of the `stored` ones that meet it.
pub fn assemble(
    element: ElementType,
    sizes: &[i64],
    wanted: &Slice,
    stored: &[Slice],
    invocation: &mut Invocation,
    load: &Load,
) -> Result<Tensor> {
    let (wanted, budget) = (wanted.region(sizes)?, invocation.session.pool.budget().clone());
    let shape = shape_of(&wanted)?;
    let (mut pieces, mut covered) = (budget.vec(stored.len())?, 0u64);
    for slice in stored {
        let region = slice.region(sizes)?;
        if region == wanted {
            return load(slice, &shape, invocation);
        }
        let meet = |(a, b): (&Range<i64>, &Range<i64>)| a.start.max(b.start)..a.end.min(b.end);
        let common: Region = region.iter().zip(&wanted).map(meet).collect();
        if !common.iter().any(Range::is_empty) {
            covered += shape_of(&common)?.iter().product::<usize>() as u64;
            pieces.push((slice, region, common));
        }
    }
    let count: usize = shape.iter().product();
    ensure!(
        covered == count as u64,
        "the stored slices overlap, or lack part of what is asked for"
    );

    // Strings are placed as pairs of a piece's number and a position in it.
    let (is_string, mut strings) = (element == ElementType::String, Vec::new());
    let mut places = budget.allocate(if is_string { 8 * count as u64 } else { 0 })?;
    let places: &mut [[u32; 2]] = bytemuck::cast_slice_mut(&mut places);
    let mut result =
        Tensor::zeros(if is_string { ElementType::Bool } else { element }, &shape, &budget)?;
    let (bytes, size) = (result.bytes_mut()?, element.size());
    let mut is_set = budget.allocate(count as u64)?;
    for (number, (slice, region, common)) in pieces.iter().enumerate() {
        invocation.check_cancelled()?;
        let piece = load(slice, &shape_of(region)?, invocation)?;
        let len = common.last().map_or(1, |range| (range.end - range.start) as usize);
        for (from, to) in runs(common, region).zip(runs(common, &wanted)) {
            if is_set[to..][..len].contains(&1) {
                return Err(damaged("slices overlap"));
            }
            is_set[to..][..len].fill(1);
            bytes[to * size..][..len * size]
                .copy_from_slice(&piece.bytes()[from * size..][..len * size]);
            let places = places.iter_mut().skip(to).take(len);
            places.zip(from..).for_each(|(place, from)| *place = [number as u32, from as u32]);
        }
        strings.extend(is_string.then_some(piece));
    }
    let string = |&[piece, position]: &[u32; 2]| {
        strings[piece as usize].strings().ok()?.get(position as usize)
    };
    match is_string {
        true => Tensor::from_strings(
            &shape,
            places.iter().map(|place| string(place).unwrap_or_default()),
            &budget,
        ),
        false => Ok(result),
    }
}

/// Where each row of `inner` starts in a dense array of `outer`.
fn runs<'a>(inner: &'a Region, outer: &'a Region) -> impl Iterator<Item = usize> + 'a {
    let len = |range: &Range<i64>| range.end - range.start;
    let rows: i64 = inner.iter().rev().skip(1).map(len).product();
    (0..rows).map(move |mut row| {
        let (mut position, mut stride) = (0, 1);
        for (axis, (inner, outer)) in inner.iter().zip(outer).rev().enumerate() {
            let steps = if axis == 0 { 1 } else { len(inner) };
            position += (inner.start - outer.start + row % steps) * stride;
            (row, stride) = (row / steps, stride * len(outer));
        }
        position as usize
    })
}
