//! Aligned columns for a terminal.
//!
//! ```text
//! HOST             PORTS
//! registry.k8s.io  443
//! ```

use anstyle::Style;
use proxytrace_core::text::printable;
use unicode_width::UnicodeWidthStr;

use super::layout::BOLD;

/// What stands between two columns.
pub const SEPARATOR: &str = "  ";

/// The text of one cell, and its style.
#[derive(Clone)]
pub struct TableCell {
    pub text: String,
    pub style: Style,
}

impl TableCell {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), style: Style::new() }
    }
}

/// Appends spaces until the text is this wide.
pub fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// Aligns the rows. The first row is the heading.
pub fn render(rows: &[Vec<TableCell>]) -> String {
    let column_width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| printable(&cell.text).width()).max().unwrap_or(0)
    };
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns).map(column_width).collect();
    let mut text = String::new();
    for (number, row) in rows.iter().enumerate() {
        let mut cells = Vec::new();
        for (column, cell) in row.iter().enumerate() {
            let style = if number == 0 { BOLD } else { cell.style };
            let is_last = column + 1 == row.len();
            let width = if is_last { 0 } else { widths[column] };
            cells.push(format!("{style}{}{style:#}", pad(&printable(&cell.text), width)));
        }
        text += &cells.join(SEPARATOR);
        text.push('\n');
    }
    text
}

/// Like [`render`], for cells without a style.
pub fn plain_rows<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    render(&rows.map(|row| row.map(TableCell::plain).to_vec()).collect::<Vec<_>>())
}
