//! `flexlite inspect --target`: what a model needs on a board, and whether it fits.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};

use super::report::{self, Report};
use crate::firmware::{Board, Build, Form, Needs};

pub struct Fit {
    board: Board,
    /// Absent if the model cannot be compiled for the board.
    needs: Option<Needs>,
    heap_reason: Option<String>,
    /// Why the model cannot run there.
    problem: Option<String>,
}

/// Parses the name of a board.
pub fn board_names() -> impl TypedValueParser<Value = Board> {
    PossibleValuesParser::new(Board::ALL.iter().map(|board| board.name))
        .try_map(|name| Board::named(&name))
}

impl Fit {
    pub fn new(model: Vec<u8>, board: Board) -> Self {
        let compiled = Build::new("").compile_bytes(model, board.kernels);
        let needs = compiled.as_ref().map(|compiled| compiled.needs()).map_err(Clone::clone);
        let checked = needs.clone().and_then(|needs| needs.check(board.ram, board.flash));
        let needs = needs.ok();
        let no_room = needs.filter(|needs| needs.flash() > board.flash);
        let problem = (checked.err().map(|error| error.to_string()))
            .or(no_room.map(|_| "its data may leave too little flash for its code".into()));
        let heap_reason = compiled.ok().and_then(|compiled| match compiled.form {
            Form::Planned(_) => None,
            Form::Loaded(loaded) => Some(loaded.reason),
        });
        Self { board, needs, heap_reason, problem }
    }

    pub fn json(&self) -> Value {
        let Self { board, needs, heap_reason, problem } = self;
        json!({
            "board": board.name, "kernels": board.kernels.name(),
            "board_ram_bytes": board.ram, "board_flash_bytes": board.flash,
            "needs_heap": needs.map(|_| heap_reason.is_some()), "heap_reason": heap_reason,
            "arena_bytes": needs.map(|needs| needs.arena), "ram_bytes": needs.map(Needs::ram),
            "data_bytes": needs.map(|needs| needs.data), "flash_bytes": needs.map(Needs::flash),
            "fits": problem.is_none(), "problem": problem,
        })
    }

    pub fn add_to(&self, report: &mut Report) {
        let Self { board, needs, heap_reason, problem } = self;
        let size = |bytes: usize| report::bytes(bytes as u64);
        let mut rows = vec![["kernels".into(), board.kernels.name().into()]];
        if let Some(needs) = needs {
            let [ram, arena, stack] = [needs.ram(), needs.arena, needs.stack].map(size);
            let [flash, data, code] = [needs.flash(), needs.data, needs.code].map(size);
            let (heap, arena, data) = match heap_reason {
                Some(reason) => (
                    format!("needed, since {reason}"),
                    format!("about {arena} of heap"),
                    format!("{data} of model file"),
                ),
                None => (
                    "not needed".into(),
                    format!("{arena} of arena"),
                    format!("{data} of weights and plan"),
                ),
            };
            let [all_ram, all_flash] = [board.ram, board.flash].map(size);
            rows.extend([
                ["heap".into(), heap],
                ["RAM".into(), format!("{ram} of {all_ram}: {arena}, {stack} allowed for stack")],
                [
                    "flash".into(),
                    format!("{flash} of {all_flash}: {data}, {code} allowed for code"),
                ],
            ]);
        }
        rows.push(["fits".into(), problem.as_ref().map_or("yes".into(), |it| format!("no: {it}"))]);
        report.section(&format!("On {}", board.name), rows.into_iter().map(Vec::from));
    }
}
