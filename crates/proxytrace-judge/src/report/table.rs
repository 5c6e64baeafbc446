//! Columns for a terminal.

use anstyle::Style;
use proxytrace_core::text::printable;
use unicode_width::UnicodeWidthStr;

pub fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// The first row is the heading.
pub fn render(rows: &[Vec<(String, Style)>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|(text, _)| printable(text).width()).max().unwrap_or(0)
    };
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns).map(width).collect();
    let lines = rows.iter().enumerate().map(|(number, row)| {
        let cells = row.iter().enumerate().map(|(column, (text, style))| {
            let style = if number == 0 { Style::new().bold() } else { *style };
            format!(
                "{style}{}{style:#}",
                pad(&printable(text), if column + 1 == row.len() { 0 } else { widths[column] })
            )
        });
        cells.collect::<Vec<_>>().join("  ") + "\n"
    });
    lines.collect()
}

/// The same, of cells without a style.
pub(super) fn plain_rows<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    render(&rows.map(|row| row.map(plain).to_vec()).collect::<Vec<_>>())
}

pub fn plain(text: impl Into<String>) -> (String, Style) {
    (text.into(), Style::new())
}
