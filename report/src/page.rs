//! A comparison as one HTML page, which needs no network and no script.

use std::fmt::{self, Display, Write};

use crate::configuration::{Figures, Leftover, Place};
use crate::drawing::{Drawing, ROW_HEIGHT};
use crate::outline::Subgraph;
use crate::summary::{self, Comparison, Ran, size, time};
use crate::text::{counted, plain};
use crate::trial::Trial;

/// A browser is slow with more vertices and edges than these, and nobody reads them.
const MOST_DRAWN: usize = 20_000;
/// The most rows that are kept in one column.
const SHORT: usize = 32;
/// `page.css` has this many colours for devices.
const DEVICE_COLOURS: usize = 4;

/// Text that stays text, between tags or in a quoted attribute.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        plain(self.0).chars().try_for_each(|letter| match "<>&\"'".contains(letter) {
            true => write!(f, "&#{};", u32::from(letter)),
            false => f.write_char(letter),
        })
    }
}

/// One configuration's row in a chart.
#[derive(Default)]
struct Bar {
    /// Lengths laid end to end, each with its CSS class.
    parts: Vec<(f64, &'static str)>,
    whisker: Option<(f64, f64)>,
    label: String,
}

struct Page<'a> {
    html: String,
    comparison: &'a Comparison,
    ran: &'a [Ran<'a>],
}

macro_rules! put {
    ($page:expr, $($format:tt)+) => { _ = write!($page.html, $($format)+) };
}

pub fn render(comparison: &Comparison) -> String {
    let mut page = Page { html: String::new(), comparison, ran: &comparison.ran() };
    let model = Text(&comparison.model);
    put!(
        page,
        "<!doctype html>\n<html lang=en><meta charset=utf-8>\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\
         <title>{model} on each device</title>\n<style>\n{}</style>\n\
         <header><h1>{model}</h1><p class=muted>{} &middot; flexlite {}</p>\
         <p class=verdict>{}</p><ul class=notes>",
        include_str!("page.css"),
        Text(&comparison.setting()),
        env!("CARGO_PKG_VERSION"),
        Text(&comparison.verdict()),
    );
    for (note, is_failure) in comparison.notes() {
        put!(page, "<li{}>{}", if is_failure { " class=failure" } else { "" }, Text(&note));
    }
    put!(page, "</ul></header>\n<main><div class=charts>");
    page.charts();
    put!(page, "</div>\n<h2>All figures</h2><div class=cards>");
    (0..page.ran.len()).for_each(|position| page.card(position));
    put!(
        page,
        "</div>\n<h2>Where each op runs</h2><p class=muted>Data flows down the lines, and on into the next \
         column. Each op has its number in the file, and its first result.</p>"
    );
    page.graphs();
    page.html + "</main></html>\n"
}

impl Page<'_> {
    /// The class that gives a configuration its colour.
    fn colour(&self, position: usize) -> String {
        let devices = self.ran[..position].iter().filter(|(it, _)| it.is_device()).count();
        match self.ran[position].0.trial {
            Trial::Runtime => "own-runtime".into(),
            Trial::Delegate => "own-delegate".into(),
            _ => format!("own-{}", devices % DEVICE_COLOURS),
        }
    }

    fn charts(&mut self) {
        let Some(&(_, usual)) = self.ran.first() else { return };
        self.chart("Latency", "The median invoke. The line spans 10% to 90% of the runs.", &|it| {
            let mut label = time(it.number("median_us"));
            if !std::ptr::eq(it, usual) {
                label = format!("{label}, {}", summary::speed(it, usual));
            }
            let whisker = Some((it.number("p10_us"), it.number("p90_us")));
            Bar { parts: vec![(it.number("median_us"), "")], whisker, label }
        });
        self.chart("Start-up", "Loading, then the first invoke (fainter).", &|it| {
            Bar::sum(it.number("init_us"), Some(it.number("first_invoke_us")), time)
        });
        self.chart(
            "Peak memory",
            "Its own process, then any that the device reports (fainter).",
            &|it| {
                Bar::sum(
                    it.number("peak_rss_bytes"),
                    it.device_bytes().map(|bytes| bytes as f64),
                    size,
                )
            },
        );
        if self.ran.iter().any(|(it, _)| it.is_device()) {
            self.chart("Copied in each invoke", "To the device, then back (fainter).", &|it| {
                Bar::sum(it.number("to_device_bytes"), Some(it.number("to_host_bytes")), size)
            });
        }
    }

    fn chart(&mut self, title: &str, caption: &str, bar: &dyn Fn(&Figures) -> Bar) {
        let bars: Vec<_> = self.ran.iter().map(|(_, figures)| bar(figures)).collect();
        let longest = bars.iter().map(Bar::length).fold(f64::MIN_POSITIVE, f64::max);
        let percent = |length: f64| 100.0 * length / longest;
        put!(self, "<section class=chart><h2>{title}</h2><p class=muted>{caption}</p>");
        for (position, Bar { parts, whisker, label }) in bars.into_iter().enumerate() {
            let (colour, name) = (self.colour(position), Text(&self.ran[position].0.name));
            put!(
                self,
                "<div class={colour}><p><span>{name}</span> <b>{label}</b></p><div class=bar>"
            );
            for (length, class) in parts.into_iter().filter(|part| part.0 > 0.0) {
                put!(self, "<i class='{class}' style=width:{:.2}%></i>", percent(length));
            }
            if let Some((low, high)) = whisker {
                let (left, width) = (percent(low), percent(high - low));
                put!(self, "<i class=whisker style=left:{left:.2}%;width:{width:.2}%></i>");
            }
            put!(self, "</div></div>");
        }
        put!(self, "</section>\n");
    }

    fn card(&mut self, position: usize) {
        let (colour, ran @ (configuration, figures)) = (self.colour(position), self.ran[position]);
        let meaning = match &configuration.trial {
            Trial::Runtime => "As it runs with no device".into(),
            Trial::Device(name) => format!("As with --device {name}"),
            _ => "Builtin ops too, to show what it costs".into(),
        };
        let (name, meaning) = (Text(&configuration.name), Text(&meaning));
        put!(
            self,
            "<section class='card {colour}'><h3>{name}</h3><p class=muted>{meaning}</p><dl>"
        );
        for (label, value) in self.comparison.facts(ran) {
            if let Some(value) = value {
                put!(self, "<div><dt>{}<dd>{}</div>", Text(&label), Text(&value));
            }
        }
        put!(self, "</dl>");
        for difference in &figures.differences {
            put!(self, "<p class=muted>{}</p>", Text(&difference.to_string()));
        }
        put!(self, "</section>\n");
    }

    fn graphs(&mut self) {
        let (subgraphs, ran) = (&self.comparison.outline.subgraphs, self.ran);
        let mut left = MOST_DRAWN;
        let mut drawings = Vec::new();
        for (index, Subgraph { vertices, op_count, .. }) in subgraphs.iter().enumerate() {
            let is_folded = |node: usize| {
                node < *op_count
                    && ran.iter().all(|(_, it)| it.places[index][node].0 == Place::Folded)
            };
            let size = vertices.iter().map(|vertex| 1 + vertex.sources.len()).sum();
            drawings.push(left.checked_sub(size).map(|rest| {
                left = rest;
                Drawing::of(vertices, &is_folded)
            }));
        }
        // Each configuration shows the same edges, so they are given once.
        put!(self, "<svg class=definitions aria-hidden=true><defs>");
        for (index, drawing) in drawings.iter().enumerate() {
            put!(
                self,
                "<path id=edges{index} d='{}'/>",
                drawing.as_ref().map_or("", |it| &it.edges)
            );
        }
        put!(self, "</defs></svg>\n");
        let shown = ran.iter().rposition(|(_, it)| it.count(Place::Device) > 0);
        let shown = shown.or(ran.iter().rposition(|(it, _)| it.is_device())).unwrap_or(0);
        for (position, (_, figures)) in ran.iter().enumerate() {
            self.overview(position, position == shown);
            put!(self, "<div class=graph>");
            for (index, drawing) in drawings.iter().enumerate() {
                self.subgraph(figures, index, drawing.as_ref());
            }
            put!(self, "</div></details>\n");
        }
    }

    /// Opens a configuration's graph, with what can be seen at a glance.
    fn overview(&mut self, position: usize, is_open: bool) {
        let (colour, (configuration, figures)) = (self.colour(position), self.ran[position]);
        let (open, name) = (if is_open { " open" } else { "" }, Text(&configuration.name));
        put!(self, "<details class={colour}{open}><summary><b>{name}</b><span class=legend>");
        for place in Place::ALL.into_iter().filter(|&place| figures.count(place) > 0) {
            put!(
                self,
                "<span class={}><i></i>{} {}</span> ",
                place.key(),
                figures.count(place),
                place.phrase()
            );
        }
        put!(self, "</span><span class=strip title='The ops that run, in the order of the file'>");
        let places = figures.places.iter().flatten().map(|op| op.0);
        let places: Vec<_> = places.filter(|&place| place != Place::Folded).collect();
        for run in places.chunk_by(|a, b| a == b) {
            put!(self, "<i class={} style=flex:{}></i>", run[0].key(), run.len());
        }
        put!(self, "</span></summary>");
        if !figures.leftovers.is_empty() {
            put!(self, "<h3>{}</h3><ul class=reasons>", Text(&configuration.leftovers_heading()));
            for (note, Leftover { op, reason, count }) in figures.leftovers.iter().enumerate() {
                let (note, op, reason) = (note + 1, Text(op), Text(reason));
                put!(
                    self,
                    "<li><sup>{note}</sup><span><b>{count} &times; {op}</b>: {reason}</span>"
                );
            }
            put!(self, "</ul>");
        }
    }

    fn subgraph(&mut self, figures: &Figures, index: usize, drawing: Option<&Drawing>) {
        let Subgraph { name, vertices, op_count } = &self.comparison.outline.subgraphs[index];
        let mut about = counted(*op_count, "op");
        let drawn = drawing.map(|it| it.rows.iter().filter(|row| row.0 < *op_count).count());
        match drawn.map(|drawn| op_count - drawn) {
            None => about += ": too many to draw",
            Some(0) => {}
            Some(hidden) => about += &format!(", less {hidden} folded into constants"),
        }
        let (rows, width) = drawing.map_or((&[][..], 0.0), |it| (&it.rows, it.width));
        // Short graphs share the page's columns. A long one has its own, and is cut into pieces.
        let (length, fence, class) = match rows.len() {
            ..=SHORT => (SHORT, "", ""),
            _ => (6, "</div><div class=graph>", " class=long"),
        };
        let name = Text(name);
        put!(
            self,
            "{fence}<h4{class}>Subgraph {index} <span class=muted>{name} &middot; {about}</span></h4>"
        );
        for (piece, rows) in rows.chunks(length).enumerate() {
            let (top, height) = (piece * length * ROW_HEIGHT, rows.len() * ROW_HEIGHT);
            put!(
                self,
                "<div class=piece style=--lanes:{width:.0}px><svg aria-hidden=true width={width:.0} \
                 height={height} viewBox='0 {top} {width:.0} {height}'><use href=#edges{index} /></svg>"
            );
            for &(vertex, x) in rows {
                let op = figures.places[index].get(vertex);
                let (name, detail) = (Text(&vertices[vertex].name), Text(&vertices[vertex].detail));
                let port = if vertices[vertex].sources.is_empty() { "input" } else { "output" };
                let (class, place) = op.map_or(("port", port), |op| (op.0.key(), op.0.phrase()));
                let number =
                    if op.is_some() { vertex.to_string() } else { port.replace("put", "") };
                put!(
                    self,
                    "<p class={class} title=\"{name}, {detail}, {place}\"><i style=left:{x:.1}px></i>\
                     <small>{number}</small><b>{name}</b>"
                );
                if let Some((_, Some(note))) = op {
                    put!(self, "<sup>{}</sup>", note + 1);
                }
                put!(self, "<span>{detail}</span></p>");
            }
            put!(self, "</div>\n");
        }
        put!(self, "{fence}");
    }
}

impl Bar {
    fn sum(first: f64, second: Option<f64>, spell: fn(f64) -> String) -> Self {
        let mut bar = Self { parts: vec![(first, "")], label: spell(first), ..Self::default() };
        if let Some(second) = second.filter(|&second| second > 0.0) {
            bar.parts.push((second, "faint"));
            bar.label = format!("{} + {}", bar.label, spell(second));
        }
        bar
    }

    fn length(&self) -> f64 {
        let parts: f64 = self.parts.iter().map(|part| part.0).sum();
        parts.max(self.whisker.map_or(0.0, |(_, high)| high))
    }
}
