//! The table of routes for a terminal.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{
    layout::{Layout, colour},
    table,
};
use crate::diagnose::{Beliefs, Cell, Mark, Severity};

type Column = Vec<(String, Style)>;

/// The table and its legend. Columns that do not fit go on in a table below.
pub fn render(beliefs: &Beliefs, layout: Layout) -> String {
    let column = |heading: &str, cells: Vec<(String, Style)>| [vec![table::plain(heading)], cells].concat();
    let who = column("who would go", beliefs.rows.iter().map(|row| table::plain(&row.who)).collect());
    let from = column("from", beliefs.rows.iter().map(|row| table::plain(&row.source)).collect());
    let mut text = String::new();
    let mut columns = vec![who.clone(), from];
    for (index, heading) in beliefs.columns.iter().enumerate() {
        let next = column(heading, beliefs.rows.iter().filter_map(|row| row.cells.get(index)).map(cell).collect());
        if columns.len() > 1 && width(&columns) + 2 + width(std::slice::from_ref(&next)) > layout.width {
            text += &(side_by_side(&columns) + "\n");
            columns = vec![who.clone()];
        }
        columns.push(next);
    }
    text += &side_by_side(&columns);
    let legend = legend(beliefs);
    if !legend.is_empty() {
        text += &layout.paragraph("", "", &legend);
    }
    text + "\n"
}

fn width(columns: &[Column]) -> usize {
    let widths = columns.iter().map(|column| column.iter().map(|(text, _)| text.width()).max().unwrap_or(0));
    widths.sum::<usize>() + 2 * (columns.len() - 1)
}

fn side_by_side(columns: &[Column]) -> String {
    let row = |index: usize| columns.iter().filter_map(|column| column.get(index).cloned()).collect();
    table::render(&(0..columns[0].len()).map(row).collect::<Vec<_>>())
}

/// A cell's words with its mark, and their style.
pub fn cell(cell: &Cell) -> (String, Style) {
    match cell.mark {
        Some(Mark::Wrong) => (format!("{} !", cell.route), colour(Severity::Warning)),
        Some(Mark::Harmless) => table::plain(format!("{} *", cell.route)),
        None => table::plain(cell.route),
    }
}

/// Whether any cell has this mark.
pub fn has_mark(beliefs: &Beliefs, mark: Mark) -> bool {
    beliefs.rows.iter().flat_map(|row| &row.cells).any(|cell| cell.mark == Some(mark))
}

/// What the marks in this table mean.
pub fn legend(beliefs: &Beliefs) -> String {
    let meanings =
        [(Mark::Wrong, "! the wrong route"), (Mark::Harmless, "* the wrong route, but it is not expected to go there")];
    let used: Vec<&str> =
        meanings.iter().filter(|(mark, _)| has_mark(beliefs, *mark)).map(|(_, words)| *words).collect();
    used.join("; ")
}
