//! Lays a graph out as a history of commits is: one vertex to a row, with its edges in lanes beside
//! the labels. Text never has to shrink, however large the graph or narrow the screen.

use std::fmt::Write;

use crate::outline::Vertex;

/// In CSS pixels, as `page.css` has it.
pub const ROW_HEIGHT: usize = 24;
const MARGIN: f64 = 12.0;
const WIDEST_LANE: f64 = 12.0;
/// Lanes move closer together to stay within this.
const ALL_LANES: f64 = 84.0;

pub struct Drawing {
    /// Each row's vertex, and where its dot is from the left.
    pub rows: Vec<(usize, f64)>,
    /// All edges, as the data of an SVG path.
    pub edges: String,
    pub width: f64,
}

impl Drawing {
    /// A vertex for which `is_folded` holds is left out, unless it reads one that is drawn.
    pub fn of(vertices: &[Vertex], is_folded: &dyn Fn(usize) -> bool) -> Self {
        let order = order(vertices, is_folded);
        let (mut row_of, mut last_read) = (vec![None; vertices.len()], vec![0; vertices.len()]);
        for (row, &vertex) in order.iter().enumerate() {
            (row_of[vertex], last_read[vertex]) = (Some(row), row);
            vertices[vertex].sources.iter().for_each(|&source| last_read[source] = row);
        }
        // A result holds its lane down to its last reader, which may take the lane over.
        let (mut lanes, mut held_until) = (Vec::new(), Vec::new());
        for (row, &vertex) in order.iter().enumerate() {
            let free = held_until.iter().position(|&last| last <= row).unwrap_or(held_until.len());
            held_until.resize(held_until.len().max(free + 1), 0);
            held_until[free] = last_read[vertex];
            lanes.push(free);
        }
        let gaps = held_until.len().saturating_sub(1) as f64;
        let pitch = WIDEST_LANE.min(ALL_LANES / gaps);
        let x = |row: usize| MARGIN + pitch * lanes[row] as f64;

        let (mut edges, half) = (String::new(), ROW_HEIGHT / 2);
        for (row, &vertex) in order.iter().enumerate() {
            let (to, top) = (x(row), row * ROW_HEIGHT);
            for above in vertices[vertex].sources.iter().filter_map(|&source| row_of[source]) {
                let (from, start) = (x(above), above * ROW_HEIGHT + half);
                _ = write!(edges, "M{from:.1} {start}V{top}q0 {half} {:.1} {half}", to - from);
            }
        }
        let rows = order.iter().enumerate().map(|(row, &vertex)| (vertex, x(row))).collect();
        Self { rows, edges, width: 2.0 * MARGIN + pitch * gaps }
    }
}

/// Puts each vertex as soon before its first reader as it can be, which keeps the lanes few.
fn order(vertices: &[Vertex], is_folded: &dyn Fn(usize) -> bool) -> Vec<usize> {
    // The longest way back to a start, or 0 for what is not drawn. An input comes after its
    // readers in the list, so it has to start with its depth.
    let mut depths: Vec<_> = (0..vertices.len()).map(|it| usize::from(!is_folded(it))).collect();
    let mut is_read = vec![false; vertices.len()];
    for (position, Vertex { sources, .. }) in vertices.iter().enumerate() {
        for &source in sources {
            is_read[source] = true;
            if depths[source] > 0 {
                depths[position] = depths[position].max(depths[source] + 1);
            }
        }
    }
    let (mut order, mut stack) = (Vec::new(), Vec::new());
    for end in (0..vertices.len()).filter(|&vertex| !is_read[vertex]) {
        stack.extend((depths[end] > 0).then_some(end));
        while let Some(&vertex) = stack.last() {
            let waiting = vertices[vertex].sources.iter().filter(|&&source| depths[source] > 0);
            if let Some(&deepest) = waiting.rev().max_by_key(|&&source| depths[source]) {
                stack.push(deepest);
            } else {
                depths[vertex] = 0;
                order.extend(stack.pop());
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draw(sources: &[&[usize]], folded: &[usize]) -> Drawing {
        let vertex = |sources: &&[usize]| Vertex {
            name: "".into(),
            detail: String::new(),
            sources: sources.to_vec(),
        };
        Drawing::of(&Vec::from_iter(sources.iter().map(vertex)), &|it| folded.contains(&it))
    }

    #[test]
    fn a_branch_takes_a_lane_until_it_joins() {
        let drawing = draw(&[&[2], &[2, 0], &[]], &[]);
        assert_eq!(drawing.rows, [(2, 12.0), (0, 24.0), (1, 12.0)]);
        let edges = "M12.0 12V24q0 12 12.0 12M12.0 12V48q0 12 0.0 12M24.0 36V48q0 12 -12.0 12";
        assert_eq!(drawing.edges, edges);
    }

    #[test]
    fn work_on_constants_is_left_out_and_the_rest_waits_for_its_reader() {
        let drawing = draw(&[&[], &[], &[5], &[0, 2], &[1, 3], &[]], &[0, 2]);
        assert_eq!(Vec::from_iter(drawing.rows.iter().map(|row| row.0)), [5, 2, 3, 1, 4]);
    }
}
