//! Resizes images. The CPU's own code lists the positions and the weights along each axis.

use flexlite_runtime::ElementType::{self, F32, I32};
use flexlite_runtime::Result;
use flexlite_runtime::kernels::resize::{Blend, Lerp, Resize, Stretch, Weight};

use super::movement::{picking, picking_runs};
use super::no_shader;
use crate::dispatch::{Code, Value};
use crate::flow::Step;

/// Two positions in the input, and the bits of their weights.
type Entry = fn(&Stretch, usize) -> [u32; 4];

const COMMON: &str = include_str!("../wgsl/resize.wgsl");

pub fn nearest(step: &mut Step) -> Result<()> {
    let resize: Resize = step.params()?;
    let (code, element) = picking_runs(COMMON, step.input(0), resize.channels.into());
    let code = code
        .declare("alias Output = Input;")
        .declare("fn blend(it: Corners) -> Output { return it.top_left; }");
    let resize = Resize { channels: resize.channels / element.size() as u32, ..resize };
    emit(step, code, resize, |stretch, at| [stretch.nearest(at) as u32, 0, 0, 0], element)
}

pub fn bilinear(step: &mut Step, element: ElementType, weight: &str) -> Result<()> {
    let (entry, blend, result): (Entry, _, _) = match (element, weight) {
        (F32, "f32") => (entry::<f32>, "weighted(it)", F32),
        (_, "f32") => (entry::<f32>, "vec4i(floor(weighted(it) + 0.5))", element),
        (_, "i32") => (entry::<i32>, "in_fixed_point(it)", element),
        (_, "Lerp") => (entry::<Lerp>, "partway(it)", F32),
        _ => return Err(no_shader(weight)),
    };
    let resize: Resize = step.params()?;
    let code = picking(COMMON, step.input(0), element, resize.channels.is_multiple_of(4))
        .declare(format_args!("alias Output = vec4<{}>;", crate::source::scalar(result)))
        .declare(format_args!("fn blend(it: Corners) -> Output {{ return {blend}; }}"));
    emit(step, code, resize, entry, result)
}

fn entry<W: Weight>(stretch: &Stretch, position: usize) -> [u32; 4] {
    let Blend { positions: [first, second], weights } = W::blend(stretch, position);
    let [near, far] = weights.map(bytemuck::cast);
    [first as u32, second as u32, near, far]
}

fn emit(
    step: &mut Step,
    code: Code,
    Resize { rows, columns, channels }: Resize,
    entry: Entry,
    result: ElementType,
) -> Result<()> {
    let mut entries = step.budget.vec(rows.output as usize + columns.output as usize)?;
    for stretch in [rows, columns] {
        entries.extend((0..stretch.output as usize).map(|position| entry(&stretch, position)));
    }
    let code = code.input("entries", Value::data(&entries), I32).sizes([
        ("input_height", rows.input),
        ("input_width", columns.input),
        ("height", rows.output),
        ("width", columns.output),
        ("channels", channels),
    ]);
    step.fill(("resize", code), result);
    Ok(())
}
