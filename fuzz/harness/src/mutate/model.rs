//! Changes what a model means: shapes, types, options, attributes, values and wiring. Data is made
//! to fit again, so that most changes get past the checks at load and reach an op.

use fastrand::Rng;
use flexlite::runtime::model::{Element, flexbuffer, schema};
use flexlite::{Budget, ElementType, Tensor};

use super::tree;
use crate::cases::{self, Place};
use crate::one_of;
use crate::tree::{MODEL, Node, number, slot::*};

/// The most bytes that a tensor's data grows to.
const MOST_DATA: u64 = 1 << 16;

/// Damages a file in any way.
pub fn damage(file: &mut Vec<u8>, random: &mut Rng) {
    let Some(mut model) = Node::of_model(file) else { return super::bytes(file, random) };
    if random.u8(..10) == 0 {
        return damage_bytes(file, &model, random);
    }
    for _ in 0..one_of(random, &[1, 1, 1, 2, 2, 3, 4]) {
        // Not every change applies to every model.
        (0..8).find_map(|_| change(&mut model, random));
    }
    *file = model.file();
}

/// Gives a sound model other sizes, scales and constants, with which it is often still sound.
pub fn vary(file: &mut Vec<u8>, random: &mut Rng) {
    let Some(mut model) = Node::of_model(file) else { return };
    for _ in 0..random.usize(1..=3) {
        let Some(place) = random.choice(cases::places(&model)) else { return };
        match random.u8(..6) {
            0 => toggle_constant(&mut model, place),
            1 => requantize(&mut model, place, random),
            _ => {
                let most = one_of(random, &[4, 9, 20, 40, 70, 140]);
                replace_size(&mut model, place, random.i64(1..=most), random)
            }
        };
    }
    *file = model.file();
}

/// Overwrites bytes as a bad disk would, but seldom those of weights, which matter least.
fn damage_bytes(file: &mut Vec<u8>, model: &Node, random: &mut Rng) {
    if random.u8(..8) == 0 || model.get(BUFFERS).items().is_empty() {
        return super::bytes(file, random);
    }
    let view = flexlite::runtime::model::Model::read(file).expect("it has a tree");
    let weights = view.buffers().iter().map(|buffer| buffer.data()).filter(|data| data.len() > 64);
    let weights = Vec::from_iter(weights.map(<[u8]>::as_ptr_range));
    let (first, len) = (file.as_ptr(), file.len());
    for _ in 0..random.usize(1..=4) {
        let is_weight = |at: &usize| weights.iter().any(|it| it.contains(&first.wrapping_add(*at)));
        let width = one_of(random, &[1, 2, 4, 4]);
        let mut places = (0..1000).map(|_| random.usize(..len / width) * width);
        let at = places.find(|at| !is_weight(at)).unwrap_or(0);
        super::overwrite(&mut file[at..at + width], random);
    }
}

/// Changes one operator, or one of its operands.
fn change(model: &mut Node, random: &mut Rng) -> Option<()> {
    let graph = random.choice(0..model.get(SUBGRAPHS).items().len())?;
    let codes = model.get(OPERATOR_CODES).items().len();
    let subgraph = &mut model.list(SUBGRAPHS)[graph];
    let tensors = subgraph.get(TENSORS).items().len() as i64;
    let operator = random.choice(subgraph.list(OPERATORS).iter_mut())?;
    let side = if random.u8(..5) == 0 { OUTPUTS } else { INPUTS };
    let mut operands = operator.get(side).values();
    let position = random.choice(0..operands.len());
    let place = position.map(|position| (graph, operands[position] as usize));
    match random.u8(..32) {
        0..5 => [OPTIONS, OPTIONS_2]
            .into_iter()
            .find_map(|slot| tree::change_field(operator, schema::Operator::KIND, slot, random))
            .or_else(|| custom_options(operator.field(CUSTOM_OPTIONS)?, random)),
        5 | 6 => {
            match random.u8(..4) {
                0 => super::items(&mut operands, 1, random),
                _ => operands[position?] = random.i64(-1..tensors),
            }
            operator.set(side, Node::of_ints(operands));
            Some(())
        }
        7 if random.bool() => {
            operator.set(OPCODE_INDEX, Node::Number(4, random.choice(0..codes)? as i64));
            Some(())
        }
        7 => {
            let code = random.choice(model.list(OPERATOR_CODES).iter_mut())?;
            *code = Node::table([(3, Node::Number(4, random.i64(0..210)))]);
            Some(())
        }
        8..12 => reshape(model, place?, random),
        12..17 => replace_size(model, place?, size(random), random),
        17..24 => change_values(model, place?, random),
        24 | 25 => retype(model, place?, random),
        26 => tree::change_field(
            cases::tensor(model, place?)?,
            schema::Tensor::KIND,
            QUANTIZATION,
            random,
        ),
        27 => {
            let quantization = cases::tensor(model, place?)?.field(QUANTIZATION)?;
            let slot = one_of(random, &[SCALE, SCALE, ZERO_POINT]);
            tree::change_field(quantization, schema::QuantizationParameters::KIND, slot, random)
        }
        28 => toggle_constant(model, place?),
        29 => cases::tensor(model, place?).map(|it| tree::change(it, schema::Tensor::KIND, random)),
        30 => {
            tree::change(subgraph, schema::SubGraph::KIND, random);
            Some(())
        }
        _ => {
            tree::change(model, MODEL, random);
            Some(())
        }
    }
}

fn size(random: &mut Rng) -> i64 {
    match random.u8(..8) {
        0 | 1 => 0,
        2 => 1,
        3 => one_of(random, &[1 << 8, 1 << 16, 46_341, 1 << 30, i32::MAX.into()]),
        4 => random.i64(0..70),
        _ => random.i64(1..9),
    }
}

/// The `NodeDef` in the options of a Flex operator.
pub fn node_def(options: &[u8]) -> Option<&[u8]> {
    let root = flexbuffer::Value::root(options).ok().filter(|root| root.as_map().is_err())?;
    root.as_vector().ok()?.get(1).ok()?.as_bytes().ok()
}

fn custom_options(options: &mut Node, random: &mut Rng) -> Option<()> {
    let Node::Numbers(_, bytes) = options else { return None };
    let Some(mut node_def) = node_def(bytes).map(Vec::from) else {
        // A map's values lie near its end.
        let start = bytes.len() / 2 * random.usize(..2);
        super::values(&mut bytes[start..], one_of(random, &[1, 2, 4]), random);
        return Some(());
    };
    super::proto::change(&mut node_def, random);
    // A FlexBuffer of 32-bit words: a string, and a vector of a null and that string.
    let len = node_def.len() as u32;
    let words = [2, 0, len + 8].map(u32::to_le_bytes).concat();
    *bytes =
        [&len.to_le_bytes()[..], &node_def, &words, &[0, 5 << 2 | 2, 10, 10 << 2 | 2, 1]].concat();
    Some(())
}

/// Repeats or cuts a tensor's data to fill its shape.
fn refit(model: &mut Node, place: Place) -> Option<()> {
    let (element, shape) =
        (cases::element(model, place)?, cases::tensor(model, place)?.get(SHAPE).values());
    let count = shape.iter().fold(1u32, |count, &size| count.saturating_mul(size as u32)) as usize;
    let (len, data) = (element.bytes_for(count), cases::data(model, place)?);
    if element == ElementType::String && count <= 1 << 10 {
        let old = strings(data).unwrap_or_default().into_iter().chain([Vec::new()]);
        *data = string_data(&Vec::from_iter(old.cycle().take(count)))?;
    } else if element.bits() > 0 && len <= MOST_DATA.max(2 * data.len() as u64) {
        data.resize(data.len().max(1), 0);
        while data.len() < len as usize {
            data.extend_from_within(..);
        }
        data.truncate(len as usize);
    }
    Some(())
}

fn strings(data: &[u8]) -> Option<Vec<Vec<u8>>> {
    let shape = [number(data.get(..4)?) as u32 as usize];
    let tensor = Tensor::from_bytes(ElementType::String, &shape, data, &Budget::default()).ok()?;
    Some(tensor.strings().ok()?.iter().map(Vec::from).collect())
}

fn string_data(strings: &[Vec<u8>]) -> Option<Vec<u8>> {
    Some(Tensor::from_strings(&[strings.len()], strings, &Budget::default()).ok()?.bytes().into())
}

fn reshape(model: &mut Node, place: Place, random: &mut Rng) -> Option<()> {
    let tensor = cases::tensor(model, place)?;
    let mut shape = tensor.get(SHAPE).values();
    match (random.u8(..8), random.choice(0..shape.len())) {
        (0, _) | (_, None) => shape.insert(random.usize(..=shape.len()), size(random)),
        (1 | 2, _) => super::items(&mut shape, 1, random),
        // It has no elements, so nothing but care bounds its other axes.
        (3, Some(axis)) => {
            shape.iter_mut().for_each(|own| *own = one_of(random, &[*own, 1 << 15, 1 << 30]));
            shape[axis] = 0;
        }
        (_, Some(axis)) => shape[axis] = size(random),
    }
    tensor.set(SHAPE, Node::of_ints(shape));
    refit(model, place).or(Some(()))
}

/// Replaces one of a tensor's sizes in every shape, so that operands still agree.
fn replace_size(model: &mut Node, place: Place, new: i64, random: &mut Rng) -> Option<()> {
    let old = random.choice(cases::tensor(model, place)?.get(SHAPE).values())?;
    let replaced = |values: Vec<i64>| values.into_iter().map(|it| if it == old { new } else { it });
    let also_lists = random.bool();
    for place in cases::places(model) {
        let tensor = cases::tensor(model, place)?;
        let shape = tensor.get(SHAPE).values();
        let is_list = shape.len() == 1
            && shape[0] <= 8
            && tensor.get(TYPE).value() == ElementType::I32 as i64;
        if is_list
            && also_lists
            && let Some(data) = cases::data(model, place)
        {
            *data = Node::of_ints(replaced(Node::Numbers(4, data.clone()).values())).bytes().into();
        } else if shape.contains(&old) {
            let tensor = cases::tensor(model, place)?;
            for slot in [SHAPE, SHAPE_SIGNATURE] {
                tensor.set(slot, Node::of_ints(replaced(tensor.get(slot).values())));
            }
            for slot in [SCALE, ZERO_POINT] {
                if let Some(Node::Numbers(width, bytes)) =
                    tensor.field(QUANTIZATION).and_then(|it| it.field(slot))
                    && old > 1
                    && bytes.len() == old as usize * *width
                    && new < 1 << 12
                {
                    *bytes = bytes.iter().copied().cycle().take(new as usize * *width).collect();
                }
            }
            refit(model, place);
        }
    }
    Some(())
}

fn change_values(model: &mut Node, place: Place, random: &mut Rng) -> Option<()> {
    let (element, data) = (cases::element(model, place)?, cases::data(model, place)?);
    let Some(mut strings) = strings(data).filter(|_| element == ElementType::String) else {
        super::values(data, element.size().clamp(1, 8), random);
        return Some(());
    };
    let change = one_of(random, &[super::text, super::bytes, super::proto::change]);
    change(random.choice(strings.iter_mut())?, random);
    *data = string_data(&strings)?;
    Some(())
}

/// Gives another type to a tensor, or to all that have its type.
fn retype(model: &mut Node, place: Place, random: &mut Rng) -> Option<()> {
    let (old, new) = (cases::element(model, place)?, one_of(random, ElementType::ALL));
    for place in if random.bool() { vec![place] } else { cases::places(model) } {
        if cases::element(model, place) == Some(old) {
            cases::tensor(model, place)?.set(TYPE, Node::Number(1, new as i64));
            refit(model, place);
        }
    }
    Some(())
}

/// Multiplies a tensor's scales by one factor.
fn requantize(model: &mut Node, place: Place, random: &mut Rng) -> Option<()> {
    let factor = one_of(random, &[2f32, 2.0, 1.37, 1.01]).powi(random.i32(-12..=12));
    let scales = cases::tensor(model, place)?.field(QUANTIZATION)?.field(SCALE)?;
    let scaled = |bits: i64| (f32::from_bits(bits as u32) * factor).to_bits().into();
    *scales = Node::of_ints(scales.values().into_iter().map(scaled));
    Some(())
}

/// Makes a constant of an input of the main subgraph, or an input of a constant.
fn toggle_constant(model: &mut Node, place: Place) -> Option<()> {
    let buffer = cases::buffer(model, place).filter(|_| place.0 == 0)?;
    let main = &mut model.list(SUBGRAPHS)[0];
    let mut inputs = main.get(INPUTS).values();
    let position = inputs.iter().position(|&index| index == place.1 as i64);
    match position {
        Some(position) => _ = inputs.remove(position),
        None => inputs.push(place.1 as i64),
    }
    main.set(INPUTS, Node::of_ints(inputs));
    model.list(SIGNATURES).clear();
    cases::tensor(model, place)?.set(BUFFER, Node::Number(4, position.map_or(0, |_| buffer)));
    cases::attach(model, place.1, buffer);
    Some(())
}
